//! Behaviours: named departures from an op's definition.
//!
//! A reference is a chain of shared steps, and a behaviour is another choice at one of them. This
//! module has the vocabulary. The choices themselves are in `steps`, beside their arithmetic.

mod architecture;
mod behaves_as;
mod choice;
mod condition;
mod set;
mod trap;

pub use architecture::Architecture;
pub use behaves_as::{BehavesAs, Split};
pub use choice::{Behaviour, Choice, Parameter, Values};
pub use condition::{Condition, Fact, Facts, Test};
pub use set::Behaviours;
pub use trap::Trap;

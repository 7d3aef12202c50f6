//! Where profiles disagree with each other, or with earlier records.

mod hunk;
mod moves;
mod profiles;

pub use self::hunk::{Column, Differing, Hunk};
pub use self::moves::{Direction, Move, Moves, Vanished};
pub use self::profiles::{Difference, Differences};

//! The tightest rules that let a kernel's failed trials pass.
//!
//! `planner` tries a cause first, and a limit only where there is none. Every candidate goes
//! through a `rehearsal`, which judges the trials under it and audits it.

mod cause;
mod limits;
mod planner;
mod proposal;
mod rehearsal;
mod shown;
mod write;

pub use self::planner::{Task, propose};
pub use self::proposal::{Grounds, Obstacle, Proposal, ProposedRule};
pub use self::write::{append_rules, shares_its_file};

//! Fitting the rules that the chooser gives into a profile, so that a kernel's failed trials pass.
//!
//! `planner` gives each rule its place and its reach. Every candidate goes through a `rehearsal`,
//! which judges the trials under it and audits it.

mod planner;
mod proposal;
mod proposing;
mod rehearsal;
mod write;

pub use self::proposal::{Obstacle, Proposal, ProposedRule, Removal, case_ids};
pub use self::proposing::{Proposing, write_proposals};

//! Runs and records, rendered for people and for CI.

pub mod accuracy;
pub mod audit;
pub mod behaviour;
pub mod beyond_trials;
pub mod console;
pub mod diff;
pub mod evaluated;
pub mod explanation;
pub mod explanations;
pub mod failure;
pub mod finding;
pub mod html;
mod hunk;
pub mod junit;
pub mod located;
pub mod markdown;
mod matrix;
pub mod order;
mod part;
pub mod probe;
pub mod proposal;
mod rule;
mod shared;
pub mod swept;
pub mod trace;
mod tree;

pub use self::shared::{Report, saved_advice};

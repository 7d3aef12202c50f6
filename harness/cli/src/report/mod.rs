//! Runs and records, rendered for people and for CI.

pub mod accuracy;
pub mod behaviour;
pub mod cause;
pub mod console;
pub mod evaluated;
pub mod explanation;
pub mod explanations;
mod finding;
pub mod html;
pub mod hunk;
pub mod junit;
pub mod markdown;
mod matrix;
pub mod order;
pub mod probe;
pub mod proposal;
mod shared;
pub mod swept;
pub mod trace;
mod tree;

pub use self::shared::Report;

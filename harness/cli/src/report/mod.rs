//! Runs and records, rendered for people and for CI.

pub mod console;
mod details;
pub mod explanation;
pub mod explanations;
mod finding;
pub mod html;
pub mod hunk;
pub mod junit;
pub mod markdown;
pub mod probe;
mod shared;

pub use self::shared::Report;

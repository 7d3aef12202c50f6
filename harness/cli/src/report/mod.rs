//! Runs and records, rendered for people and for CI.

pub mod console;
mod details;
pub mod html;
pub mod hunk;
pub mod junit;
pub mod markdown;
mod shared;

pub use self::shared::Report;

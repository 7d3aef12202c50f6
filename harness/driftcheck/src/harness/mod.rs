//! The `main` of a test binary.

mod arguments;
mod blessing;
mod builder;
mod failure_log;
mod libtest;
mod profile_choice;
mod serve;
mod stdout;

pub use self::builder::Harness;

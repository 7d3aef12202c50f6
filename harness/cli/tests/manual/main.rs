//! The manual as a reader meets it. Its smaller examples are run in `tests/command/docs.rs`.

mod links;
#[path = "../support/mod.rs"]
mod support;
mod transcripts;

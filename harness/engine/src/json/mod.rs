//! What each command prints with `--json`. The schemas in docs/schemas/output come from these types,
//! and their comments with them.
//!
//! Where a field is a sentence, or the text of a rule, the command passes it in.

pub mod audit;
pub mod causes;
pub mod diff;
pub mod other;
pub mod probe;
pub mod propose;
pub mod run;
#[cfg(test)]
mod schemas;
pub mod sweep;

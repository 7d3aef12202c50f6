//! Cargo needs a target. Nothing builds it.

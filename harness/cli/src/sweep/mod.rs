//! Sweeps on the host's side: which inputs, who tries them, and what is kept of it.

mod plan;
pub mod progress;
mod workers;

pub use plan::{Plan, Shard, parse_range};
pub use workers::work;

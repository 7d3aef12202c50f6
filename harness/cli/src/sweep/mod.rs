//! Sweeps on the host's side: which inputs, who tries them, and what is kept of it.

mod found_case;
mod plan;
pub mod progress;
mod sharing;
pub mod stored;
mod worker;

pub use found_case::found_case;
pub use plan::{Plan, Shard, parse_range};
pub use sharing::work;
pub use worker::Worker;

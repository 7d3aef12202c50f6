//! Sweeps on the host's side: which inputs, who tries them, and what is kept of it.

mod found_case;
mod measured;
mod plan;
pub mod progress;
mod sharing;
pub mod stored;
mod sweeping;
mod swept;
mod worker;

pub use measured::{Earned, Measured};
pub use plan::Shard;
pub use sweeping::{SweepOptions, Sweeping, sweepable_cases};
pub use swept::Swept;

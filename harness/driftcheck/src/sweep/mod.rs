//! Trying an elementwise op on a run of input bit patterns. The command shares the runs out.

mod accuracy;
mod flat;
mod job;
mod region;
mod sweeper;
mod tally;

pub use self::accuracy::{Accuracy, Binade};
pub use self::job::{BATCH, Job};
pub use self::region::Region;
pub use self::sweeper::{Halt, Sweeper, pattern_bits};
pub use self::tally::{Example, Tally};

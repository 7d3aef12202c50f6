//! How far one tensor is from another, and whether a rule allows that.

mod allowance;
mod comparison;
mod differences;
mod gap;
mod limits;
mod sum_scale;
mod yardstick;

pub use allowance::{Allowance, Peer};
pub use comparison::Comparison;
pub use differences::{gaps, worst};
pub use gap::{Distances, Gap};
pub use limits::{Limit, Limits};
pub use sum_scale::{Overflow, SumScale, SumScales, growth};
pub use yardstick::Yardstick;

//! Trials. A trial is one case on one kernel on one profile.

mod blocks;
mod contrast;
mod describe;
mod element;
mod element_table;
mod expected;
mod judge;
mod precision;
mod rerun;
mod roster;
mod verdict;

pub use self::contrast::Contrast;
pub use self::element::WrongElement;
pub use self::element_table::element_rows;
pub use self::expected::{Expected, PeerReply};
pub use self::judge::{Trial, allowances};
pub use self::precision::Precisions;
pub use self::rerun::Rerun;
pub use self::roster::{Roster, check_rule_kernels, unknown_kernels};
pub use self::verdict::{Check, Status, Verdict};

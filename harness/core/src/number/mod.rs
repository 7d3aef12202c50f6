//! Element types, their grids and their text. Nothing here depends on the machine.

mod dtype;
mod exact;
mod format;
mod rounding;
pub mod text;

pub use dtype::{DType, FLOATS, INTEGERS, parse_dtype};
pub use exact::Exact;
pub use format::{Format, power_of_two};
pub use rounding::Rounding;

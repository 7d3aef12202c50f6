//! Element types, their grids and their text. Nothing here depends on the machine.

mod accumulator;
mod dtype;
mod exact;
mod format;
pub(crate) mod precise;
mod rounding;
pub mod text;

pub use accumulator::Accumulator;
pub use dtype::{DType, FLOATS, INFERENCE_FLOATS, INTEGERS, parse_dtype};
pub use exact::Exact;
pub(crate) use format::exponent_of;
pub use format::{Format, power_of_two};
pub use rounding::Rounding;

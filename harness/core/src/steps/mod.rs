//! The arithmetic that ops share. Each file holds a step, and every choice that a kernel has there.
//!
//! A file has three parts: its `Choice`s, functions that list the behaviours worth trying for a
//! case, and a small struct that looks the choices up once and then does the arithmetic.

pub mod block_coding;
pub mod block_sum;
pub mod catalogue;
pub mod codes;
pub mod conversion;
pub mod division;
pub mod estimate;
pub mod float;
pub mod float_sum;
pub mod integer_sum;
pub mod nan;
pub mod operands;
pub mod placement;
pub mod rescale;
pub mod root;
pub mod rounding;
pub mod some_order;
pub mod staged;
pub mod terms;
pub mod width;

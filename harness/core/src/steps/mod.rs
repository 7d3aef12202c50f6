//! The arithmetic that ops share. Each file holds a step, and every choice that a kernel has there.
//!
//! A file has three parts: its `Choice`s, functions that list the behaviours worth trying for a
//! case, and a small struct that looks the choices up once and then does the arithmetic.

pub(crate) mod block_coding;
pub mod block_sum;
pub mod catalogue;
pub mod codes;
pub(crate) mod conversion;
pub mod division;
pub mod dynamic;
pub mod estimate;
pub(crate) mod fixed_functions;
pub mod float;
pub mod float_sum;
pub(crate) mod integer_sum;
pub(crate) mod maximum;
pub mod nan;
pub(crate) mod operands;
pub mod placement;
pub(crate) mod rescale;
pub(crate) mod root;
pub(crate) mod rounding;
pub mod row_statistics;
pub mod some_order;
pub(crate) mod staged;
pub mod terms;
pub(crate) mod width;

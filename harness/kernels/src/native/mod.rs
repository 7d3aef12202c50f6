//! Safe entry to the kernels in `c/`.
#![allow(unsafe_code)]

mod arrays;
mod scalars;

pub use arrays::*;
pub use scalars::*;

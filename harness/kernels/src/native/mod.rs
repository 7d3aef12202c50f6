//! Safe entry to the kernels in `c/`.
#![allow(unsafe_code)]

mod arrays;
mod floats;
mod scalars;
mod staged;

pub use arrays::*;
pub use floats::*;
pub use scalars::*;
pub use staged::*;

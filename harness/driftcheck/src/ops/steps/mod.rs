//! Arithmetic that several ops share, each step with the behaviours that bear on it.

pub mod broadcast;
pub mod codes;
pub mod estimate;
pub mod float;
pub mod layer;
pub mod pointwise;
pub mod rescale;

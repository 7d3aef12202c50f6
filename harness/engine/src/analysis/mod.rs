//! What can be worked out from kernels' outputs. Everything here returns data, and makes no
//! sentences.

mod anchors;
pub mod audit;
pub mod blind;
pub mod explain;
pub mod failure;
pub mod finding;
pub mod groups;
pub mod next_steps;
mod other_side;
mod paths;
pub mod slack;
pub mod spread;

//! What can be worked out from kernels' outputs. Everything here returns data, and makes no
//! sentences.

mod anchors;
pub mod audit;
pub mod blind;
pub mod diagnosis;
pub mod evidence;
pub mod explain;
pub mod failure;
pub mod finding;
pub mod groups;
pub mod observation;
mod paths;
mod search;
mod separator;
pub mod slack;
pub mod spread;
pub mod tightest;

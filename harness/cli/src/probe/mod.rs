//! Finding out what a kernel does by experiment: building inputs that tell candidates apart, and running it on them.

mod investigation;
mod lab;
mod variants;

pub use investigation::{Findings, investigate};
pub use lab::Lab;

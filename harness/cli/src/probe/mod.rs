//! Finding out what a kernel does by experiment: building inputs that tell candidates apart, and running it on them.

mod bound;
mod investigation;
mod lab;
pub mod order;
mod part;
mod variants;

pub use bound::Bound;
pub use lab::Lab;
pub use part::Part;

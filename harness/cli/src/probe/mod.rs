//! Finding out what a kernel does by experiment: building inputs that tell candidates apart, and
//! running it on them.

mod bound;
mod investigation;
mod kernel;
mod lab;
pub mod order;
mod part;
mod paths;
mod variants;

pub use bound::Bound;
pub use kernel::{Probed, probe_kernel};
pub use part::Part;
pub use paths::allowance_by_path;

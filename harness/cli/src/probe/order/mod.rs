//! Revealing how a kernel adds floats, from its answers alone.
//!
//! `search` finds the order behind one output. A kernel may have several, so `paths` joins them
//! into one description, and `reveal` tries that on new inputs. `tree` measures the order without
//! any model.

mod candidates;
mod paths;
mod reveal;
mod search;
mod site;
mod terms;
mod tree;

pub use candidates::shape;
pub use reveal::{Obstacle, Revealed, reveal};
pub use tree::Tree;

//! Revealing how a kernel adds floats, from its answers alone.
//!
//! `search` finds the order behind one output. A kernel may have several, so `paths` joins them
//! into one description, and `reveal` offers that as a guess. `tree` measures the order without
//! any model.

pub mod candidates;
mod paths;
mod reveal;
mod search;
mod tree;

pub(crate) use reveal::Revealing;
pub use reveal::{NoOrder, Revealed};
pub use search::{LONGEST, added_in, is_same};
pub use tree::Tree;

//! Revealing how a kernel adds floats, from its answers alone.
//!
//! `search` finds the order behind one output. A kernel may have several, so `paths` joins them
//! into one description, and `reveal` tries that on new inputs. `tree` measures the order without
//! any model.

pub mod candidates;
mod paths;
mod reveal;
mod search;
mod site;
mod terms;
mod tree;

pub use reveal::{Obstacle, Revealed, reveal};
pub use search::{LONGEST, added_in, is_same};
pub use site::Site;
pub use terms::{Size, Term, telling};
pub use tree::Tree;

//! Looking for the simplest behaviours that reproduce some observations.
//!
//! Sets of behaviours are tried smallest first, on a small sample of telling elements. Only a set
//! that survives the sample is checked on everything, and an element that refutes it joins the
//! sample. Once there are too many sets of a size to try them all, only the most promising are
//! tried.

mod budget;
mod candidates;
mod loops;
mod promising;
mod sample;
mod searcher;
mod simplicity;

pub use budget::Budget;
pub use candidates::Vocabulary;
pub use loops::splits;
pub use searcher::{Extent, Fits, search};
pub use simplicity::simplest_first;

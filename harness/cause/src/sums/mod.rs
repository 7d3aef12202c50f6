//! Making up float sums whose results show how they were added.

mod site;
mod terms;

pub use site::Site;
pub use terms::{Size, Term, telling};

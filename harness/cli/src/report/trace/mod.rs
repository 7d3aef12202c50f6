//! A trace in words. The terminal and the HTML report share the sentences.

pub mod kinds;
pub mod overview;
pub mod screen;

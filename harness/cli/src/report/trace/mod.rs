//! A trace in words. The terminal and the HTML report share the sentences.

pub mod description;
pub mod fact;
pub mod kinds;
pub mod overview;
pub mod remedies;
mod samples;
pub mod screen;

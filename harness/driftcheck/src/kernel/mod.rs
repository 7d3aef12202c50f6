//! The one seam between trials and kernels. Rust closures and driver processes both stand behind
//! it.

mod call;
mod element;
mod examination;
mod feature;
mod fp_mode;
mod guarded;
mod offers;
mod placed;
pub mod protocol;
mod registry;
mod reply;
mod request;
mod surrounding;
#[cfg(test)]
mod tests;
mod unwritten;

pub use self::call::{Call, Outcome, Stop};
pub use self::element::{Element, F8E4M3Fn, F8E5M2, I4, U4};
pub use self::examination::{Examination, Replies, examine};
pub use self::feature::Feature;
pub use self::offers::{Kernels, Offers, REFERENCE};
pub use self::registry::Registry;
pub(crate) use self::reply::invalid_code;
pub use self::reply::{Reply, Returns};
pub use self::request::Request;
pub(crate) use self::surrounding::Needs;
pub use self::unwritten::written_answer;

//! Why a kernel's outputs differ from an op's definition, and which rule it may have.
//!
//! [`find`] works from recorded answers alone, so at best its cause *fits*. [`investigate`] also
//! runs the kernel through an [`Oracle`], so it can *confirm* a cause, and only it chooses rules.
//! Nothing here reads a file, starts a process or makes a sentence.

mod conclusions;
mod conditions;
mod confirm;
mod context;
mod diagnosis;
mod effect;
mod evidence;
mod finder;
mod findings;
mod investigation;
mod lab;
mod observation;
pub mod order;
mod ordinary;
mod partial;
mod paths;
pub mod reshape;
pub mod rules;
mod search;
mod soundness;
pub mod sums;
#[cfg(test)]
mod tests;
pub mod thresholds;
mod variants;

pub use conclusions::{Bug, Cause, Certainty, Conclusions, Part, Partial, Tried};
pub use context::{Context, Effort};
pub use diagnosis::Diagnosis;
pub use evidence::{Blanks, Claim, Doubt, doubt};
pub use finder::find;
pub use findings::{Axis, Dependence, Distortion, Element, Finding, Region, Shown, Span};
pub use investigation::{Investigation, investigate};
pub use lab::{Examined, Fault, Oracle, Repetition, Response};
pub use observation::{Observation, is_plain_sum};
pub use ordinary::Domain;
pub use paths::Path;
pub use search::Extent;
pub use soundness::{Excess, Way};

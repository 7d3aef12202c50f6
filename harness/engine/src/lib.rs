//! What the `driftcheck` command does: it builds and runs kernels, stores their results, and works
//! out what those show.
//!
//! Results are data, which the command puts into words. Nothing here prints: long work reports to
//! the [`progress::Listener`], if there is one.

pub mod analysis;
pub mod blessing;
pub mod built_in;
pub mod chosen;
pub mod chosen_cases;
pub mod diff;
pub mod drivers;
pub mod evaluation;
mod history;
pub mod hosts;
pub mod import;
pub mod inquiry;
pub mod json;
mod json_values;
pub mod locate;
pub mod new_rule;
mod no_case;
pub mod observing;
pub mod onnx;
mod operation;
pub mod probing;
pub mod progress;
pub mod propose;
pub mod recording;
pub mod records;
pub mod repository;
pub mod results;
mod running;
mod save;
pub mod shrink;
pub mod sweep;
pub mod tflite;
pub mod trace;
mod truth;

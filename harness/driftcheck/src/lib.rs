//! Tests numeric kernels against golden values, with a tolerance table for each architecture.
//!
//! Give a test target `harness = false`, and register your kernels in its `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     driftcheck::Harness::new()
//!         .kernel("mine", "quantize", |call| {
//!             let scale: f32 = call.param("output.scale")?;
//!             let zero_point: f32 = call.param("output.zero_point")?;
//!             for (y, x) in call.output::<i8>("y")?.iter_mut().zip(call.input::<f32>("x")?) {
//!                 *y = ((x / scale).round_ties_even() + zero_point) as i8;
//!             }
//!             Ok(())
//!         })
//!         .run()
//! }
//! ```
//!
//! Each case under `cases/` then becomes a test for each kernel that offers its op. The
//! `driftcheck` command, from the package `driftcheck-cli`, starts a suite, runs it on other
//! architectures and explains the differences.

mod bless;
mod build_facts;
mod document;
mod emulation;
mod error;
mod files;
mod harness;
mod kernel;
mod mistakes;
mod parallel;
mod shell;
mod suite;
mod sweep;
mod table;
mod targets;
mod trial;

#[doc(hidden)]
pub mod internals;

pub use driftcheck_core::number::DType;
pub use harness::Harness;
pub use kernel::{Call, Element, F8E4M3Fn, F8E5M2, I4, Outcome, Stop, U4};

/// Property tests run the same few hundred inputs every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

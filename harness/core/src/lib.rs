//! The arithmetic behind driftcheck: numbers, tensors, ops, behaviours, generators and comparison.
//!
//! Nothing here reads a file, starts a process or knows TOML, and every result is the same on every
//! machine. The `driftcheck` crate pins this crate's exact version, so none of it is stable API.

pub mod answer;
pub mod behaviour;
pub mod blocks;
pub mod compare;
pub mod computation;
pub mod digest;
pub mod draft;
pub mod fields;
pub mod generate;
pub mod max_size;
pub mod number;
pub mod op;
pub mod ops;
pub mod params;
pub mod prediction;
pub mod quantization;
pub mod spec;
pub mod steps;
pub mod symptom;
pub mod tensor;
pub mod wording;

/// Property tests run the same few hundred inputs every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

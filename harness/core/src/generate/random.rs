//! Seeded random numbers that are the same on every machine.

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};

use crate::number::power_of_two;

/// ChaCha's bits, mapped to values here so that no dependency's update can move them.
pub struct Random(ChaCha8Rng);

impl Random {
    /// Each input has its own stream, so that two inputs with one seed differ.
    pub fn new(seed: u64, input: usize) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut stream = ChaCha8Rng::from_seed(key);
        stream.set_stream(input as u64);
        Self(stream)
    }

    /// From 0 up to, but not including, 1.
    pub fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 * power_of_two(-53)
    }

    /// A whole number from `low` to `high`, which are whole or rounded inwards.
    pub fn whole(&mut self, low: f64, high: f64) -> f64 {
        let (low, high) = (low.ceil(), high.floor());
        (low + (self.fraction() * (high - low + 1.0)).floor()).min(high)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.0.next_u64() % choices.len() as u64) as usize]
    }
}

//! Noticing that a kernel has changed the floating-point mode, and putting it back.
#![allow(unsafe_code, reason = "Rust has no way to save or restore the mode")]

use std::ffi::c_int;
use std::hint::black_box;

use driftcheck_core::symptom::ModePart;

/// Room for any system's `fenv_t`.
type Environment = [u64; 16];

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

pub struct SavedMode {
    environment: Environment,
    results: [u32; 3],
}

/// Two sums that show the direction of rounding, and a product that flushing loses.
fn telling_results() -> [u32; 3] {
    let [one, tiny, subnormal] = black_box([1.0_f32, 1e-10, 1e-40]);
    black_box([one + tiny, one - tiny, subnormal * one]).map(f32::to_bits)
}

impl SavedMode {
    pub fn now() -> Self {
        let mut environment = Environment::default();
        // SAFETY: the buffer is large enough, and aligned.
        unsafe { fegetenv(&mut environment) };
        Self {
            environment,
            results: telling_results(),
        }
    }

    /// Returns the parts that had changed.
    pub fn restore(self) -> Vec<ModePart> {
        let results = telling_results();
        // SAFETY: `fegetenv` filled the buffer.
        unsafe { fesetenv(&self.environment) };
        let mut changed = Vec::new();
        if results[..2] != self.results[..2] {
            changed.push(ModePart::Rounding);
        }
        if results[2] != self.results[2] {
            changed.push(ModePart::Flushing);
        }
        changed
    }
}

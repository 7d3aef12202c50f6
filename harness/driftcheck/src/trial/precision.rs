//! A kernel's precision, found by watching it and never by asking.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use driftcheck_core::number::{DType, power_of_two};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use crate::kernel::{Kernels, Request};
use crate::suite::{Case, Profile};

/// This many values fill a vector body, and leave a tail.
const VALUES_TRIED: usize = 35;

/// Each kernel of one profile is measured once, when a rule first asks.
#[derive(Default)]
pub struct Precisions(Mutex<HashMap<String, Option<u32>>>);

impl Precisions {
    pub fn for_trial(
        &self,
        profile: &Profile,
        case: &Case,
        kernel: &str,
        kernels: &mut dyn Kernels,
    ) -> Option<u32> {
        if !profile.asks_precision(case, kernel) {
            return None;
        }
        let mut measured = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *measured
            .entry(kernel.to_string())
            .or_insert_with(|| measure(kernel, kernels))
    }
}

/// Runs `abs` on values that lie between two neighbours in f16. A kernel that keeps them apart has
/// 32 bits, however wrong it is; one that moves them all onto f16's grid has 16.
fn measure(kernel: &str, kernels: &mut dyn Kernels) -> Option<u32> {
    if !kernels.offers().has(kernel, "abs") {
        return None;
    }
    let x = Tensor::from_values(DType::F32, &[VALUES_TRIED], |index| {
        -1.0 - (index + 1) as f64 * power_of_two(-16)
    });
    let spec = |name| vec![Spec::new(name, DType::F32, &[VALUES_TRIED])];
    let request = Request {
        kernel: kernel.to_string(),
        op: "abs".to_string(),
        inputs: spec("x"),
        outputs: spec("y"),
        ..Request::default()
    };
    let answer = kernels.call(&request, &[x]).into_answer().ok()?;
    let y: Vec<f64> = answer.tensors().first()?.values().collect();
    let is_half = |&value: &f64| {
        (value - 1.0).abs() < 0.125 && DType::F16.decode(DType::F16.encode(value)) == value
    };
    if y.is_sorted_by(|a, b| a < b) {
        Some(32)
    } else if y.iter().all(is_half) {
        Some(16)
    } else {
        None
    }
}

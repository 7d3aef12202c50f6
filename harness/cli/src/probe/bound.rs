//! Whether the proven bound on a float sum holds for a kernel whose order is not known.

use driftcheck_core::compare::{Limit, Limits};

use super::lab::Lab;
use crate::analysis::observation::Observation;

pub struct Bound {
    /// The largest error within the bound, in the units of `sum_ulps`.
    pub largest_error: f64,
    /// The inputs on which the kernel is beyond it.
    pub beyond: Vec<String>,
    /// Whether all of those have values near the ends of the type's range.
    pub holds_for_ordinary_values: bool,
}

impl Bound {
    pub fn limits() -> Limits {
        Limits::default().with(Limit::AnyOrder, 1.0)
    }

    pub fn of(lab: &Lab<'_>) -> Self {
        let limits = Self::limits();
        let mut bound = Self {
            largest_error: 0.0,
            beyond: Vec::new(),
            holds_for_ordinary_values: true,
        };
        for it in lab.observations() {
            match it.compare(&limits) {
                Some(found) if found.meets(&limits) => {
                    bound.largest_error = bound.largest_error.max(found.used(Limit::SumUlps))
                }
                _ => {
                    bound.holds_for_ordinary_values &= !is_ordinary(&it);
                    bound.beyond.push(it.id.to_string());
                }
            }
        }
        bound
    }
}

/// Whether no product of its inputs can overflow or underflow in the output's type, and no result
/// is near zero without being zero.
fn is_ordinary(observation: &Observation<'_>) -> bool {
    let Observation { case, golden, .. } = observation;
    let format = case.outputs[0].dtype.format();
    let format = format.expect("these sums are of floats");
    let range = format.min_normal().sqrt()..format.max().sqrt();
    let tensors = case.inputs.iter().chain(golden.tensors());
    let mut values = tensors.flat_map(|tensor| tensor.values());
    values.all(|value| value == 0.0 || range.contains(&value.abs()))
}

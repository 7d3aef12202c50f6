//! How far apart two profiles' values of one tensor are.

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::compare::Gap;
use driftcheck_core::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::store::Slot;
use crate::json_values::any_float;

/// Kept tensors are compared this many elements at a time, which stay in the processor's cache.
const PART: usize = 1 << 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Distance {
    pub elements: u64,
    /// All NaNs count as equal, and the two zeros do not.
    pub differing: u64,
    /// The largest difference. It is infinite if the shapes differ, or only one value is finite.
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub largest: f64,
    /// `largest` over the largest finite magnitude on either profile.
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub relative: f64,
    /// The index of the element that differs most.
    pub worst: usize,
    pub shapes_differ: bool,
}

impl Distance {
    pub fn between(first: &Tensor, second: &Tensor) -> Self {
        let mut distance = Self {
            elements: first.len() as u64,
            ..Self::default()
        };
        if !first.is_like(second) {
            return Self {
                differing: first.len().max(second.len()).max(1) as u64,
                largest: f64::INFINITY,
                relative: f64::INFINITY,
                shapes_differ: true,
                ..distance
            };
        }
        distance.take_in_part(0, first, second);
        if distance.largest > 0.0 {
            distance.relative = distance.largest / magnitude(first).max(magnitude(second));
        }
        distance
    }

    /// The same, without ever holding a large tensor whole.
    pub(crate) fn between_kept(first: &Slot, second: &Slot) -> Result<Self> {
        if (first.dtype, &first.shape) != (second.dtype, &second.shape) {
            return Ok(Self::between(&first.read()?, &second.read()?));
        }
        let (mut distance, mut size) = (Self::default(), 0.0_f64);
        distance.elements = first.elements() as u64;
        for start in (0..first.elements()).step_by(PART) {
            let part = start..first.elements().min(start + PART);
            let (ours, theirs) = (first.read_part(part.clone())?, second.read_part(part)?);
            size = size.max(magnitude(&ours));
            if ours.bytes() != theirs.bytes() {
                size = size.max(magnitude(&theirs));
                distance.take_in_part(start, &ours, &theirs);
            }
        }
        if distance.largest > 0.0 {
            distance.relative = distance.largest / size;
        }
        Ok(distance)
    }

    fn take_in_part(&mut self, start: usize, first: &Tensor, second: &Tensor) {
        if first.dtype() == DType::F32 {
            self.take_in_floats(start, first.elements(), second.elements());
        } else {
            for index in first.differences(second) {
                self.take_in(start + index, Gap::at(first, second, index).error.abs());
            }
        }
    }

    fn take_in(&mut self, index: usize, difference: f64) {
        if self.differing == 0 || difference > self.largest {
            (self.largest, self.worst) = (difference, index);
        }
        self.differing += 1;
    }

    /// Most of a model's tensors are f32, and decoding each element as any type would take longer
    /// than the model does.
    fn take_in_floats(&mut self, start: usize, first: &[f32], second: &[f32]) {
        for (index, (&ours, &theirs)) in first.iter().zip(second).enumerate() {
            if ours.to_bits() != theirs.to_bits() && !(ours.is_nan() && theirs.is_nan()) {
                let difference = if ours.is_nan() || theirs.is_nan() {
                    f64::INFINITY
                } else {
                    (f64::from(ours) - f64::from(theirs)).abs()
                };
                self.take_in(start + index, difference);
            }
        }
    }

    pub fn differs(&self) -> bool {
        self.differing > 0
    }

    /// A key by which any difference comes after none, and larger ones after smaller.
    pub fn rank(&self) -> (bool, u64) {
        // The bits of floats that are not negative are in the order of their values.
        (self.differs(), self.relative.to_bits())
    }

    /// The same, by the difference itself and not by its size beside the values.
    pub fn absolute_rank(&self) -> (bool, u64) {
        (self.differs(), self.largest.to_bits())
    }

    /// How many times as large this is as `before`, each beside its own values.
    pub fn gain_over(&self, before: &Self) -> f64 {
        self.relative / before.relative
    }

    /// The largest of `distances`, by its relative size.
    pub(crate) fn largest_of(distances: impl IntoIterator<Item = Self>) -> Self {
        let largest = distances.into_iter().max_by_key(Self::rank);
        largest.unwrap_or_default()
    }
}

fn finite_values(tensor: &Tensor) -> impl Iterator<Item = f64> + Clone {
    tensor.values().filter(|value| value.is_finite())
}

fn magnitude(tensor: &Tensor) -> f64 {
    if tensor.dtype() == DType::F32 {
        let finite = tensor
            .elements::<f32>()
            .iter()
            .filter(|value| value.is_finite());
        // Comparing the bits gives the same order, and can be done many at a time.
        let largest = finite.map(|value| value.abs().to_bits()).max();
        return f32::from_bits(largest.unwrap_or(0)).into();
    }
    finite_values(tensor).map(f64::abs).fold(0.0, f64::max)
}

/// The root mean square of the finite values.
pub fn root_mean_square(tensor: &Tensor) -> f64 {
    if tensor.dtype() == DType::F32 {
        let finite = tensor
            .elements::<f32>()
            .iter()
            .filter(|value| value.is_finite());
        let add =
            |(squares, count): (f64, u64), &value| (squares + f64::from(value).powi(2), count + 1);
        let (squares, count) = finite.fold((0.0, 0), add);
        return (squares / count.max(1) as f64).sqrt();
    }
    let count = finite_values(tensor).count().max(1) as f64;
    // Scaling first keeps the squares of large f64 values finite.
    let scale = magnitude(tensor).max(f64::MIN_POSITIVE);
    let squares = finite_values(tensor).map(|value| (value / scale).powi(2));
    scale * (squares.sum::<f64>() / count).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::store::Store;

    fn floats(values: &[f64]) -> Tensor {
        Tensor::from_values(DType::F32, &[values.len()], |index| values[index])
    }

    #[test]
    fn a_tensor_is_measured_by_its_largest_difference_over_its_largest_magnitude() {
        let first = floats(&[1.0, -8.0, 2.0, f64::INFINITY, f64::NAN]);
        let second = floats(&[1.25, -8.0, 3.0, f64::INFINITY, f64::NAN]);
        let distance = Distance::between(&first, &second);
        assert_eq!((distance.differing, distance.worst), (2, 2));
        assert_eq!((distance.largest, distance.relative), (1.0, 0.125));
    }

    #[test]
    fn a_nan_or_another_shape_is_infinitely_far_and_a_zeros_sign_still_differs() {
        let zero = floats(&[0.0]);
        let from_zero = |other: &[f64]| Distance::between(&zero, &floats(other));
        assert_eq!(from_zero(&[f64::NAN]).relative, f64::INFINITY);
        assert_eq!(from_zero(&[0.0, 0.0]).largest, f64::INFINITY);
        assert!(from_zero(&[]).differs());
        assert!(from_zero(&[-0.0]).differs());
        assert_eq!(from_zero(&[-0.0]).relative, 0.0);
        assert!(!from_zero(&[0.0]).differs());
    }

    #[test]
    fn kept_tensors_are_as_far_apart_as_whole_ones() {
        let mut store = Store::new(tempfile::tempdir().unwrap().path()).unwrap();
        let first = Tensor::from_values(DType::F32, &[3, PART - 1], |at| -((at % 99) as f64));
        let mut second = first.clone();
        for (index, value) in [(PART + 5, 1.0), (2 * PART + 1, 300.0)] {
            second.set_bits(index, DType::F32.encode(value));
        }
        store.put("first", &first).unwrap();
        store.put("second", &second).unwrap();
        let kept = Distance::between_kept(store.slot("first"), store.slot("second")).unwrap();
        assert_eq!(
            (kept, kept.worst),
            (Distance::between(&first, &second), 2 * PART + 1)
        );
    }

    #[test]
    fn f32_tensors_are_as_far_apart_as_the_same_values_in_f64() {
        let values = [
            0.0,
            -0.0,
            1.5,
            -3.0,
            f32::MAX.into(),
            f64::INFINITY,
            -f64::INFINITY,
            f64::NAN,
        ];
        for ours in values {
            for theirs in values {
                let [narrow, wide] = [DType::F32, DType::F64].map(|dtype| {
                    let tensor = |value| Tensor::from_values(dtype, &[2], |at| [2.0, value][at]);
                    Distance::between(&tensor(ours), &tensor(theirs))
                });
                assert_eq!(narrow, wide, "{ours} against {theirs}");
            }
        }
    }
}

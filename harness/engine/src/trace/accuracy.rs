//! How far each profile's outputs of a node are from the operator's real values.

use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::distance::Distance;

/// Where only some of the differing outputs were sampled, a profile is nearer only if it leads by
/// this many standard errors.
const CLEAR_LEAD: f64 = 3.0;

/// Each pair is for the two profiles.
pub struct Accuracy {
    pub sampled: u64,
    /// Among the sampled outputs.
    pub inexact: [u64; 2],
    /// Over all of the node's outputs, as the sample estimates it.
    pub mean_errors: [f64; 2],
    pub nearer: Option<usize>,
}

/// The errors of some outputs, which stand for `count` of the node's.
struct Stratum {
    count: u64,
    errors: Vec<[f64; 2]>,
}

/// How far an output is from `real`, rounded once to its type. At a tie, either code is right.
/// `None` where an integer has no real value.
fn error(output: &Tensor, index: usize, real: f64) -> Option<f64> {
    let (dtype, actual) = (output.dtype(), output.value(index));
    if !dtype.is_float() {
        let (lowest, highest) = dtype.finite_range();
        let apart = (actual - real.clamp(lowest, highest)).abs();
        return (!real.is_nan()).then(|| (apart - 0.5).ceil().abs());
    }
    let rounded = dtype.decode(dtype.encode(real));
    Some(match (actual - rounded).abs() {
        _ if actual == rounded || (actual.is_nan() && rounded.is_nan()) => 0.0,
        apart if apart.is_nan() => f64::INFINITY,
        apart => apart,
    })
}

impl Stratum {
    /// How many outputs each sampled one stands for.
    fn weight(&self) -> f64 {
        self.count as f64 / self.errors.len().max(1) as f64
    }

    fn total(&self, profile: usize) -> f64 {
        self.weight() * self.errors.iter().map(|pair| pair[profile]).sum::<f64>()
    }

    /// The standard error of the difference between the two totals.
    fn uncertainty(&self) -> f64 {
        let (sampled, count) = (self.errors.len() as f64, self.count as f64);
        if sampled >= count {
            return 0.0;
        }
        let squares = self
            .errors
            .iter()
            .map(|[first, second]| (first - second).powi(2));
        self.weight() * (squares.sum::<f64>() * (1.0 - sampled / count)).sqrt()
    }
}

impl Accuracy {
    /// `real` has indices into `outputs`, and the real values there. A sample favours the outputs
    /// that differ, and above all the worst, so each of those sorts is weighted by how many there are.
    pub fn of(real: impl Iterator<Item = (usize, f64)>, outputs: &[Tensor; 2]) -> Self {
        let [first, second] = outputs;
        let distance = Distance::between(first, second);
        let counts = [
            distance.differing.min(1),
            distance.differing.saturating_sub(1),
            distance.elements - distance.differing,
        ];
        let mut strata = counts.map(|count| Stratum {
            count,
            errors: Vec::new(),
        });
        let in_order = real.sorted_by_key(|&(index, _)| index);
        for (index, real) in in_order.dedup_by(|a, b| a.0 == b.0) {
            let stratum = match first.differs_at(second, index) {
                true if index == distance.worst => &mut strata[0],
                true => &mut strata[1],
                false => &mut strata[2],
            };
            match error(first, index, real).zip(error(second, index, real)) {
                Some(errors) => stratum.errors.push(errors.into()),
                None => stratum.count -= 1,
            }
        }
        let sampled = || strata.iter().filter(|stratum| !stratum.errors.is_empty());
        let errors = || strata.iter().flat_map(|stratum| &stratum.errors);
        let covered: u64 = sampled().map(|stratum| stratum.count).sum();
        let totals = [0, 1].map(|own| sampled().fold(0.0, |sum, stratum| sum + stratum.total(own)));
        let lead = (totals[0] - totals[1]).abs();
        // Equal errors in another order can add up to totals that differ in the last digits.
        let noise = CLEAR_LEAD * strata[1].uncertainty() + 1e-9 * totals[0].min(totals[1]);
        let is_clear = lead == f64::INFINITY || lead > noise;
        Self {
            sampled: errors().count() as u64,
            inexact: [0, 1].map(|own| errors().filter(|pair| pair[own] != 0.0).count() as u64),
            mean_errors: totals.map(|total| total / covered.max(1) as f64),
            nearer: is_clear.then_some(usize::from(totals[1] < totals[0])),
        }
    }
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    fn pair(dtype: DType, length: usize, values: impl Fn(usize) -> [f64; 2]) -> [Tensor; 2] {
        [0, 1].map(|own| Tensor::from_values(dtype, &[length], |index| values(index)[own]))
    }

    #[test]
    fn either_code_is_right_at_a_tie_and_a_nan_has_no_right_code() {
        let outputs = pair(DType::U8, 3, |index| {
            [[2.0, 3.0], [0.0, 255.0], [255.0; 2]][index]
        });
        let accuracy = Accuracy::of([2.5, f64::NAN, 1e9].into_iter().enumerate(), &outputs);
        assert_eq!((accuracy.sampled, accuracy.inexact), (2, [0, 0]));
        assert_eq!(accuracy.nearer, None);
    }

    #[test]
    fn a_sample_that_favours_differing_outputs_still_gives_the_nodes_mean() {
        let outputs = pair(DType::F32, 1000, |index| [0.0, f64::from(index < 10)]);
        let accuracy = Accuracy::of((0..20).map(|index| (index, 0.0)), &outputs);
        assert_eq!(
            (accuracy.mean_errors, accuracy.nearer),
            ([0.0, 0.01], Some(0))
        );
    }

    #[test]
    fn a_lead_that_may_be_the_samples_luck_is_no_lead() {
        let outputs = pair(DType::F32, 1001, |index| {
            [[1.0, 0.0], [0.0, 1.0]][index % 2]
        });
        let nearer =
            |sampled| Accuracy::of((0..sampled).map(|index| (index, 0.0)), &outputs).nearer;
        assert_eq!((nearer(100), nearer(1001)), (None, Some(1)));
    }
}

//! How large errors are, and where they fall.

use std::collections::BTreeMap;
use std::fmt;

use driftcheck::internals::sweep::Region;
use driftcheck_cause::Observation;
use driftcheck_core::behaviour::Split;
use driftcheck_core::compare::{Gap, Limits, gaps};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

/// A range of errors, in steps for integers and ULPs for floats. They sort from negative to
/// positive.
///
/// Its magnitude is a position in `UP_TO`, and its sign is the error's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket(i8);

impl Bucket {
    const UP_TO: [f64; 7] = [0.0, 1.0, 2.0, 4.0, 16.0, 256.0, f64::MAX];
    const NOT_FINITE: Self = Self(i8::MAX);

    fn of(gap: Gap) -> Self {
        let size = gap.places.abs();
        match Self::UP_TO.iter().position(|&bound| size <= bound) {
            Some(position) => Self(position as i8 * gap.places.signum() as i8),
            None => Self::NOT_FINITE,
        }
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { '-' } else { '+' };
        let position = usize::from(self.0.unsigned_abs());
        let Some(&highest) = Self::UP_TO.get(position) else {
            return f.pad("NaN or infinite");
        };
        if position == 0 {
            return f.pad("zero's sign");
        }
        let lowest = Self::UP_TO[position - 1] + 1.0;
        f.pad(&if lowest == highest {
            format!("{sign}{lowest}")
        } else if highest == f64::MAX {
            format!(
                "{sign}{lowest} or {}",
                if self.0 < 0 { "less" } else { "more" }
            )
        } else if self.0 < 0 {
            format!("-{highest} to -{lowest}")
        } else {
            format!("+{lowest} to +{highest}")
        })
    }
}

/// How many elements are off by each amount. Equal ones are not counted.
pub fn histogram(spec: &Spec, expected: &Tensor, actual: &Tensor) -> BTreeMap<Bucket, u64> {
    let mut counts = BTreeMap::new();
    for (_, gap) in gaps(spec, expected, actual, &(&Limits::default()).into()) {
        *counts.entry(Bucket::of(gap)).or_default() += 1;
    }
    counts
}

/// The errors of several observations together.
#[derive(Debug, Default)]
pub struct Spread {
    pub histogram: BTreeMap<Bucket, u64>,
    /// By the kind of input, where one input decides each output.
    pub regions: BTreeMap<&'static str, u64>,
    /// These two count only built-in elementwise ops, in tensors long enough to have a vector body.
    pub in_body: u64,
    pub in_tail: u64,
}

impl Spread {
    /// The commonest vector width for 8-bit outputs.
    pub const SPLIT: Split = Split {
        lanes: 16,
        per_row: false,
    };

    pub fn of<'a>(observations: impl Iterator<Item = &'a Observation<'a>>) -> Self {
        let mut spread = Self::default();
        for observation in observations {
            spread.add(observation);
        }
        spread
    }

    fn add(&mut self, observation: &Observation<'_>) {
        let Observation {
            case,
            golden,
            actual,
            ..
        } = observation;
        if let ([spec], [golden], [actual]) =
            (&case.outputs[..], golden.tensors(), actual.tensors())
            && spec.packed().is_some()
        {
            for (bucket, count) in histogram(spec, golden, actual) {
                *self.histogram.entry(bucket).or_default() += count;
            }
            return;
        }
        let has_regions = case.is_elementwise() && case.inputs.len() == 1;
        let has_lanes = case.is_elementwise() && case.reference.is_some();
        for (golden, actual, index) in observation.wrong_elements() {
            let bucket = Bucket::of(Gap::at(golden, actual, index));
            *self.histogram.entry(bucket).or_default() += 1;
            if has_regions {
                let region = Region::of(case, index);
                *self.regions.entry(region.name()).or_default() += 1;
            }
            if !has_lanes || golden.len() < Self::SPLIT.lanes {
                continue;
            }
            if Self::SPLIT.is_in_body(index, golden.len()) {
                self.in_body += 1;
            } else {
                self.in_tail += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_errors_reads_from_its_lower_end() {
        let labels = [-6, -4, -1, 4, 6].map(|position| Bucket(position).to_string());
        assert_eq!(
            labels,
            [
                "-257 or less",
                "-16 to -5",
                "-1",
                "+5 to +16",
                "+257 or more"
            ]
        );
    }
}

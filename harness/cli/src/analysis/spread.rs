//! How large errors are, and where they fall.

use std::collections::BTreeMap;
use std::fmt;

use driftcheck::internals::compare::Gap;
use driftcheck::internals::sweep::Region;
use driftcheck::internals::tensor::Tensor;
use driftcheck::internals::trial::Trial;

/// A range of errors, in steps for integers and ULPs for floats. They sort from negative to positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket(i8);

impl Bucket {
    const UP_TO: [f64; 7] = [0.0, 1.0, 2.0, 4.0, 16.0, 256.0, f64::MAX];
    const NOT_FINITE: Self = Self(i8::MAX);

    fn of(gap: Gap) -> Self {
        match Self::UP_TO
            .iter()
            .position(|&bound| gap.places.abs() <= bound)
        {
            Some(size) => Self(size as i8 * gap.places.signum() as i8),
            None => Self::NOT_FINITE,
        }
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (
            if self.0 < 0 { '-' } else { '+' },
            usize::from(self.0.unsigned_abs()),
        );
        match size {
            0 => f.pad("zero's sign"),
            1 | 2 => f.pad(&format!("{sign}{size}")),
            3..=5 => f.pad(&format!(
                "{sign}{}..{}",
                Self::UP_TO[size - 1] + 1.0,
                Self::UP_TO[size]
            )),
            6 => f.pad(&format!("{sign}257 or more")),
            _ => f.pad("NaN or infinite"),
        }
    }
}

/// How many elements are off by each amount. Equal ones are not counted.
pub fn histogram(expected: &Tensor, actual: &Tensor) -> BTreeMap<Bucket, u64> {
    let mut counts = BTreeMap::new();
    for index in expected.differences(actual) {
        *counts
            .entry(Bucket::of(Gap::at(expected, actual, index)))
            .or_default() += 1;
    }
    counts
}

/// The errors of several trials together.
#[derive(Debug, Default)]
pub struct Spread {
    pub histogram: BTreeMap<Bucket, u64>,
    /// By the kind of input, where one input decides each output.
    pub regions: BTreeMap<&'static str, u64>,
    pub in_body: u64,
    pub in_tail: u64,
}

impl Spread {
    /// The commonest vector width for 8-bit outputs.
    pub const LANES: usize = 16;

    pub fn add(&mut self, trial: &Trial<'_>) {
        let (case, Ok(golden), Some(actual)) =
            (trial.case, trial.case.golden(), trial.reply.answer())
        else {
            return;
        };
        for (expected, actual) in golden.tensors().iter().zip(actual.tensors()) {
            for (bucket, count) in histogram(expected, actual) {
                *self.histogram.entry(bucket).or_default() += count;
            }
            let has_regions = case.is_elementwise() && case.inputs.len() == 1;
            for index in expected.differences(actual) {
                *if index < expected.len() - expected.len() % Self::LANES {
                    &mut self.in_body
                } else {
                    &mut self.in_tail
                } += 1;
                if has_regions {
                    *self
                        .regions
                        .entry(Region::NAMED[Region::of(case, index) as usize].0)
                        .or_default() += 1;
                }
            }
        }
    }

    pub fn lines(&self) -> Vec<String> {
        const BAR: u64 = 30;
        let Some(&tallest) = self.histogram.values().max() else {
            return Vec::new();
        };
        let bar = |(bucket, &count): (&Bucket, &u64)| {
            format!(
                "{bucket:>16} {} {count}",
                "#".repeat((count * BAR).div_ceil(tallest) as usize)
            )
        };
        let mut lines = vec!["errors, in steps or ULPs:".to_string()];
        lines.extend(self.histogram.iter().map(bar));
        lines.push(format!(
            "where: {} in a {}-lane body, {} in its tail",
            self.in_body,
            Self::LANES,
            self.in_tail
        ));
        let regions: Vec<String> = self
            .regions
            .iter()
            .map(|(name, count)| format!("{count} {}", name.replace('_', " ")))
            .collect();
        lines.extend((!regions.is_empty()).then(|| format!("inputs: {}", regions.join(", "))));
        lines
    }
}

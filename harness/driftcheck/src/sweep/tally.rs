//! What a sweep has found so far. Its size never depends on how much that is.

use driftcheck_core::number::DType;
use driftcheck_core::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::accuracy::Accuracy;
use super::region::Region;
use crate::trial::Check;

const EXAMPLES_KEPT: usize = 8;

/// An input that the rule does not allow for. The values are stored bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Example {
    complexity: u64,
    pub input: u64,
    pub output: usize,
    pub expected: u64,
    pub actual: u64,
}

impl Example {
    /// The element at `index` of the input `x`, and of the output at position `output`.
    #[inline]
    pub(super) fn at(
        index: usize,
        x: &Tensor,
        output: usize,
        expected: &Tensor,
        actual: &Tensor,
    ) -> Self {
        Self {
            complexity: complexity(x.dtype(), x.bits(index)),
            input: x.bits(index),
            output,
            expected: expected.bits(index),
            actual: actual.bits(index),
        }
    }
}

/// Lower for values that take fewer digits to write, that are nearer to 1, and that are positive.
#[inline]
fn complexity(dtype: DType, bits: u64) -> u64 {
    /// Infinity and NaN rank with powers of two that are this far from 1.
    const NOT_FINITE: u32 = 12;
    let value = dtype.decode(bits);
    let fraction_digits = 52 - value.to_bits().trailing_zeros().min(52);
    let exponent = ((value.to_bits() >> 52) & 0x7ff) as u32;
    let binades_from_one = if value == 0.0 {
        0
    } else if value.is_finite() {
        exponent.abs_diff(1023)
    } else {
        NOT_FINITE
    };
    // The bits break ties, so that the order is the same however a sweep is divided.
    (u64::from(2 * fraction_digits + binades_from_one) << 32) | bits
}

/// The simplest few examples, simplest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Examples(Vec<Example>);

impl Examples {
    #[inline]
    pub(super) fn offer(&mut self, example: Example) {
        let last_kept = self.0.get(EXAMPLES_KEPT - 1);
        if last_kept.is_some_and(|last| last.complexity <= example.complexity) {
            return;
        }
        self.0.push(example);
        self.0.sort_by_key(|example| example.complexity);
        self.0.dedup_by_key(|example| example.input);
        self.0.truncate(EXAMPLES_KEPT);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.iter().for_each(|&example| self.offer(example));
    }
}

impl std::ops::Deref for Examples {
    type Target = [Example];

    fn deref(&self) -> &[Example] {
        &self.0
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    pub inputs: u64,
    /// Inputs that the op does not cover.
    pub left_out: u64,
    /// For each output.
    pub checks: Vec<Check>,
    /// Mismatches in each `Region`.
    pub regions: [u64; Region::NAMES.len()],
    pub examples: Examples,
    /// Only for a function that is compared with its built-in reference.
    #[serde(default)]
    pub accuracy: Option<Accuracy>,
}

impl Tally {
    pub fn new(outputs: usize) -> Self {
        Self {
            inputs: 0,
            left_out: 0,
            checks: vec![Check::default(); outputs],
            regions: Default::default(),
            examples: Examples::default(),
            accuracy: None,
        }
    }

    pub(super) fn add_check(&mut self, output: usize, check: &Check) {
        let total = &mut self.checks[output];
        total.from_golden.merge(&check.from_golden);
        total.from_expected.merge(&check.from_expected);
    }

    pub fn merge(&mut self, other: &Self) {
        self.inputs += other.inputs;
        self.left_out += other.left_out;
        for (output, check) in other.checks.iter().enumerate().take(self.checks.len()) {
            self.add_check(output, check);
        }
        for (ours, theirs) in self.regions.iter_mut().zip(other.regions) {
            *ours += theirs;
        }
        self.examples.merge(&other.examples);
        if let Some(theirs) = &other.accuracy {
            self.accuracy.get_or_insert_default().merge(theirs);
        }
    }
}

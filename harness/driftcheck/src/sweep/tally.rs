//! What a sweep has found so far. Its size never depends on how much that is.

use serde::{Deserialize, Serialize};

use crate::number::DType;
use crate::ops::Grid;
use crate::suite::Case;
use crate::tensor::Tensor;
use crate::trial::Check;

const EXAMPLES_KEPT: usize = 8;

/// The kind of input on which a mismatch falls. An input counts under the first that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Nan,
    Subnormal,
    OutOfRange,
    NearTie,
    Other,
}

impl Region {
    pub const NAMED: [(&str, Self); 5] = [
        ("nan", Self::Nan),
        ("subnormal", Self::Subnormal),
        ("out_of_range", Self::OutOfRange),
        ("near_tie", Self::NearTie),
        ("other", Self::Other),
    ];

    /// For the element at `index` of a case whose op is elementwise.
    #[inline]
    pub fn of(case: &Case, index: usize) -> Self {
        let (x, format) = (case.inputs[0].value(index), case.inputs[0].dtype().format());
        if x.is_nan() {
            return Self::Nan;
        } else if format.is_some_and(|format| x != 0.0 && x.abs() < format.min_normal()) {
            return Self::Subnormal;
        } else if x.is_infinite() {
            return Self::OutOfRange;
        }
        let (steps, is_outside) = match case
            .reference
            .as_ref()
            .and_then(|reference| reference.grid(index))
        {
            Some(Grid::Steps {
                origin,
                unit,
                low,
                high,
            }) => {
                let steps = (x - origin) / unit;
                (steps, !(low - 1.0 < steps && steps < high + 1.0))
            }
            Some(Grid::Floats { format, unit }) => (
                x / unit / format.spacing(x / unit),
                (x / unit).abs() > format.max(),
            ),
            _ => return Self::Other,
        };
        // A few ULPs of an f32 quotient.
        let nearness = (steps.abs() * 1e-6).clamp(1e-4, 0.01);
        match is_outside {
            true => Self::OutOfRange,
            false if ((steps - steps as i64 as f64).abs() - 0.5).abs() <= nearness => Self::NearTie,
            false => Self::Other,
        }
    }
}

/// An input that the rule does not allow for. The values are stored bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Example {
    complexity: u64,
    pub input: u64,
    pub output: usize,
    pub expected: u64,
    pub actual: u64,
}

/// Lower for values that take fewer digits to write, that are nearer to 1, and that are positive.
#[inline]
fn complexity(dtype: DType, bits: u64) -> u64 {
    let value = dtype.decode(bits);
    let digits = 52 - (value.to_bits() | 1 << 52).trailing_zeros();
    let from_one = match value {
        0.0 => 0,
        _ if !value.is_finite() => 12,
        _ => ((value.to_bits() >> 52 & 0x7ff) as u32).abs_diff(1023),
    };
    u64::from(2 * digits + from_one) << 32 | bits
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    pub inputs: u64,
    /// Inputs that the op does not cover.
    pub left_out: u64,
    /// For each output.
    pub checks: Vec<Check>,
    /// Mismatches in each `Region`.
    pub regions: [u64; Region::NAMED.len()],
    /// Simplest first.
    pub examples: Vec<Example>,
}

impl Tally {
    pub fn new(outputs: usize) -> Self {
        Self {
            inputs: 0,
            left_out: 0,
            checks: vec![Check::default(); outputs],
            regions: Default::default(),
            examples: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn locate(&mut self, case: &Case, index: usize) {
        self.regions[Region::of(case, index) as usize] += 1;
    }

    #[inline]
    pub(super) fn offer_example(
        &mut self,
        case: &Case,
        output: usize,
        index: usize,
        expected: &Tensor,
        actual: &Tensor,
    ) {
        let (dtype, input) = (case.inputs[0].dtype(), case.inputs[0].bits(index));
        let complexity = complexity(dtype, input);
        if self
            .examples
            .get(EXAMPLES_KEPT - 1)
            .is_none_or(|last| complexity < last.complexity)
        {
            self.keep([Example {
                complexity,
                input,
                output,
                expected: expected.bits(index),
                actual: actual.bits(index),
            }]);
        }
    }

    fn keep(&mut self, examples: impl IntoIterator<Item = Example>) {
        self.examples.extend(examples);
        self.examples.sort_by_key(|example| example.complexity);
        self.examples.dedup_by_key(|example| example.input);
        self.examples.truncate(EXAMPLES_KEPT);
    }

    pub fn merge(&mut self, other: &Self) {
        self.inputs += other.inputs;
        self.left_out += other.left_out;
        for (ours, theirs) in self.checks.iter_mut().zip(&other.checks) {
            ours.from_golden.merge(&theirs.from_golden);
            ours.from_expected.merge(&theirs.from_expected);
        }
        self.regions = std::array::from_fn(|region| self.regions[region] + other.regions[region]);
        self.keep(other.examples.iter().copied());
    }
}

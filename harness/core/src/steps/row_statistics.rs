//! How softmax and the norms gather what a whole row shares: its largest value, its total and its
//! variance.

use super::float_sum;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Values};
use crate::compare::growth;
use crate::number::{DType, Format};

const BLOCK: &[Parameter] = &[Parameter::new("block", Values::Numbers(1, 4096))];
const USUAL_BLOCKS: [i32; 7] = [1, 4, 8, 16, 32, 64, 128];

// The extreme outcomes of a variance, numbered as those of `some_order`.
const LOWEST_RESULT: u8 = 0;
const HIGHEST_RESULT: u8 = 1;
const OUTCOMES: u8 = 5;

static RUNNING_MAXIMUM: Choice = Choice::new(
    "largest value of a row",
    "running_maximum",
    "keeps a running maximum over blocks of {block}, and takes -inf from -inf if the first is all masked",
)
.taking(BLOCK)
.bug();
pub(crate) static ONE_PASS_VARIANCE: Choice = Choice::new(
    "variance",
    "one_pass_variance",
    "takes the variance as the mean square less the squared mean, which cancels in a row far from zero",
)
.bounded(OUTCOMES)
.bug();

pub(crate) static FLOAT_EXPONENTIALS: Choice = Choice::new(
    "exponentials of codes",
    "float_exponentials",
    "takes the softmax of codes in f32, and rounds that to the output's codes",
);

pub static CHOICES: &[&Choice] = &[&RUNNING_MAXIMUM, &ONE_PASS_VARIANCE, &FLOAT_EXPONENTIALS];

pub(crate) fn running_maxima() -> Vec<Behaviour> {
    USUAL_BLOCKS
        .map(|block| RUNNING_MAXIMUM.with(&[block]))
        .into()
}

/// Whether a running maximum is still -inf after its first block of `values`.
pub(crate) fn starts_from_infinity(values: &[f64], with: &Behaviours) -> bool {
    with.get(&RUNNING_MAXIMUM).is_some_and(|chosen| {
        let mut first_block = values.iter().take(chosen.argument("block"));
        first_block.all(|&value| value == f64::NEG_INFINITY)
    })
}

/// A wider total is only a way to round, and every output of a row shares it, so none could show it.
pub(crate) fn narrow_totals() -> Vec<Behaviour> {
    let is_narrow = |(_, dtype): &&(&Choice, DType)| dtype.bits() == 16;
    let narrow = float_sum::ACCUMULATORS.iter().filter(is_narrow);
    narrow.map(|&(choice, _)| choice.into()).collect()
}

/// The running sum of `terms` in the type that `with` names, if it names one. Each term is an f32,
/// which is added as it is.
pub(crate) fn narrow_total(terms: impl Iterator<Item = f64>, with: &Behaviours) -> Option<f64> {
    let format = float_sum::accumulator(with)?.float_format();
    let add = |total, term| format.round(Format::F32.round(total + Format::F32.round(term)));
    Some(terms.fold(0.0, add))
}

/// How far a one-pass variance can be from the true one.
#[derive(Clone, Copy)]
pub struct OnePass {
    error: f64,
    outcome: u8,
}

impl OnePass {
    pub fn chosen(values: &[f64], working: Format, with: &Behaviours) -> Option<Self> {
        let outcome = with.get(&ONE_PASS_VARIANCE)?.outcome;
        let length = values.len() as f64;
        let mean_square = values.iter().map(|value| value * value).sum::<f64>() / length;
        // Both the mean square and the mean are running sums, and squaring the mean doubles its error.
        let error = 3.0 * growth(working, length + 2.0) * mean_square;
        Some(Self { error, outcome })
    }

    /// An extreme of `deviation` over the root of `under_root`.
    pub fn scaled(self, deviation: f64, under_root: f64) -> f64 {
        let (least, most) = (under_root - self.error, under_root + self.error);
        let ends = [least.max(0.0), most].map(|end| deviation / end.sqrt());
        match self.outcome {
            LOWEST_RESULT => ends[0].min(ends[1]),
            HIGHEST_RESULT => ends[0].max(ends[1]),
            // This is NaN if the variance can come out negative.
            _ => deviation / least.sqrt(),
        }
    }
}

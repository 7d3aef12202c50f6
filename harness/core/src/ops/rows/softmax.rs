//! `exp(x) / sum(exp(x))` along the last axis, rounded once.

mod codes;

use std::cell::OnceCell;

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::compare::{Overflow, SumScale, SumScales, growth};
use crate::number::{Accumulator, Exact, Format, INFERENCE_FLOATS, precise};
use crate::op::law::{BrokenLaw, Law, Results};
use crate::op::leeway::{self, APPROXIMATION, Leeways};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::rows::Rows;
use crate::op::summation::Layout;
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference};
use crate::spec::Spec;
use crate::steps::{float, row_statistics};
use crate::tensor::Tensor;

/// Bounds the relative error in f64. An exponent of up to 104 is itself rounded, in both the
/// dividend and the divisor.
const MARGIN: f64 = 1.0 / (1_u64 << 44) as f64;
/// An element this far below the largest adds less than the slow path can see.
const NEGLIGIBLE: f64 = -300.0;
/// The worst case takes a kernel's `exp` to be within 4 ULPs, which is as much as this many
/// roundings.
const ROUNDINGS_OF_EXP: f64 = 8.0;
/// Beyond this, the exponential of an f32 is zero or infinite.
const LARGEST_EXPONENT: f64 = 104.0;

pub static OP: Op = Op {
    name: "softmax",
    summary: "The exponentials of each row over their sum: rounded once for floats, and TFLite's for codes.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::OUTPUT.added_later(),
        Param::new("beta", ParamKind::Number).added_later(),
        MULTIPLIER,
        SHIFT,
    ],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    if !args
        .any("x", &[INFERENCE_FLOATS, codes::TYPES].concat())?
        .dtype
        .is_float()
    {
        return codes::build(args);
    }
    let (x, rows) = Rows::read(args)?;
    args.without_multipliers()?;
    if let Some(beta) = args.given("beta") {
        return Err(beta.error("`beta` is only for codes"));
    }
    let y = args.plain_output(&[x.dtype], &x.shape)?;
    Ok(Box::new(Softmax { rows, y }))
}

struct Softmax {
    rows: Rows,
    y: Spec,
}

/// Taking the largest value from every one changes no result, and keeps `exp` in range.
struct ShiftedRow {
    values: Vec<f64>,
    largest: f64,
    /// Of the exponentials. It is NaN if the row has a NaN or +inf, or only -inf.
    total: f64,
    precise_total: OnceCell<Exact>,
}

impl ShiftedRow {
    fn new(values: Vec<f64>) -> Self {
        let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let powers = values.iter().map(|value| libm::exp(value - largest));
        let total = if values.iter().any(|value| (value - largest).is_nan()) {
            f64::NAN
        } else {
            Accumulator::sum(powers).round(Format::F64)
        };
        Self {
            values,
            largest,
            total,
            precise_total: OnceCell::new(),
        }
    }

    /// The row, with the total that a kernel which behaves as `with` has.
    fn gathered(mut self, with: &Behaviours) -> Self {
        let powers = self
            .values
            .iter()
            .map(|value| libm::exp(value - self.largest));
        if row_statistics::starts_from_infinity(&self.values, with) {
            self.total = f64::NAN;
        } else if let Some(total) =
            row_statistics::narrow_total(powers, with).filter(|total| total.is_finite())
        {
            self.total = total;
            self.precise_total = Exact::from(total).into();
        }
        self
    }

    fn exponent(&self, position: usize) -> f64 {
        self.values[position] - self.largest
    }

    fn estimate(&self, position: usize) -> f64 {
        libm::exp(self.exponent(position)) / self.total
    }

    fn rounded(&self, position: usize, format: Format) -> f64 {
        let quick = format.round_if_clear(self.estimate(position), MARGIN);
        quick.unwrap_or_else(|| self.rounded_slowly(position, format))
    }

    fn rounded_slowly(&self, position: usize, format: Format) -> f64 {
        let power = |position: usize| {
            if self.exponent(position) < NEGLIGIBLE {
                return Exact::default();
            }
            precise::exp(&(Exact::from(self.values[position]) - self.largest.into()))
        };
        let total = self
            .precise_total
            .get_or_init(|| (0..self.values.len()).map(power).sum());
        power(position).over(total, format)
    }

    /// The relative error, at most, of a kernel's exponential of the element at `position`.
    fn error_of_power(&self, position: usize, format: Format) -> f64 {
        growth(
            format,
            ROUNDINGS_OF_EXP - self.exponent(position).max(NEGLIGIBLE),
        )
    }

    /// The same for their sum.
    fn error_of_total(&self, format: Format) -> f64 {
        let positions = 0..self.values.len();
        let of_terms: f64 = positions
            .map(|at| self.estimate(at) * self.error_of_power(at, format))
            .sum();
        (1.0 + of_terms) * (1.0 + growth(format, self.values.len() as f64 - 1.0)) - 1.0
    }

    fn sum_scale(&self, position: usize, error_of_total: f64, format: Format) -> SumScale {
        let y = self.estimate(position);
        // Dividing, or multiplying by a reciprocal, rounds twice at most, and the golden once.
        let largest_factor = (1.0 + self.error_of_power(position, format))
            * (1.0 + error_of_total)
            * (1.0 + growth(format, 4.0));
        let lost_to_underflow = (ROUNDINGS_OF_EXP / 2.0 + 1.0) * format.spacing(0.0);
        SumScale {
            magnitude: y * (1.0 - self.exponent(position).max(NEGLIGIBLE)),
            worst_case: y * (largest_factor - 1.0) + largest_factor * lost_to_underflow,
            overflow: Overflow::default(),
            usual: y,
            is_narrowed: false,
        }
    }

    /// The relative error of a sound kernel's total, and of dividing by it.
    fn leeway_of_total(&self, working: Format) -> f64 {
        let power = |position| libm::exp(self.exponent(position));
        let powers: Vec<f64> = (0..self.values.len()).map(power).collect();
        // A kernel may subtract the total's logarithm in the exponent instead of dividing.
        let in_exponent = self.largest.abs().min(LARGEST_EXPONENT) + libm::log(self.total);
        leeway::of_running_sum(&powers, working) / self.total
            + (4.0 + in_exponent) * working.unit_roundoff()
    }

    fn leeway(&self, position: usize, of_total: f64, working: Format, output: Format) -> f64 {
        let y = self.estimate(position);
        let exponent = self.exponent(position).abs().min(LARGEST_EXPONENT);
        let of_power = APPROXIMATION + (4.0 + 2.0 * exponent) * working.unit_roundoff();
        y * (of_power + of_total) + leeway::of_storing(output, y) + leeway::of_flushing(working)
    }
}

impl Reference for Softmax {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let chosen = with.clone();
        let prepare = move |values| ShiftedRow::new(values).gathered(&chosen);
        self.rows
            .formula(&inputs[0], with, prepare, ShiftedRow::rounded)
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            float::behaviours(self.y.dtype),
            row_statistics::narrow_totals(),
            row_statistics::running_maxima(),
        ]
        .concat()
    }

    fn facts(&self) -> Facts {
        self.rows.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.rows.length)
    }

    fn shares_sums(&self) -> bool {
        true
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let output = self.y.dtype.float_format();
        let prepare = move |values| {
            let row = ShiftedRow::new(values);
            (row.leeway_of_total(working), row)
        };
        let leeway = move |(of_total, row): &(f64, ShiftedRow), position| {
            row.leeway(position, *of_total, working, output)
        };
        Some(Box::new(self.rows.each(&inputs[0], prepare, leeway)))
    }

    /// Each row totals one, however coarse the kernel's exponential is.
    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        let output = self.y.dtype.float_format();
        let wrong_total = self.rows.judged(results).find_map(|(number, y)| {
            let total: f64 = y.iter().sum();
            let of_storing: f64 = y.iter().map(|&y| output.spacing(y)).sum();
            let excess = (total - 1.0).abs() - of_storing;
            let row = || ShiftedRow::new(self.rows.values(&inputs[0], number));
            let is_broken = excess > 0.0 && excess > row().leeway_of_total(results.working);
            is_broken.then(|| Law::RowTotalsOne.broken_at(number, total))
        });
        wrong_total.or_else(|| results.outside((0.0, f64::INFINITY), |_| results.rounding_of_one()))
    }

    fn is_a_mask(&self, _: usize, value: f64) -> bool {
        value == f64::NEG_INFINITY
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let format = self.y.dtype.float_format();
        let prepare = move |values| {
            let row = ShiftedRow::new(values);
            (row.error_of_total(format), row)
        };
        let scale = move |(error_of_total, row): &(f64, ShiftedRow), position| {
            row.sum_scale(position, *error_of_total, format)
        };
        Some(Box::new(self.rows.each(&inputs[0], prepare, scale)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 24, ..crate::seeded() })]

        #[test]
        fn the_fast_path_agrees_with_the_slow_one(values in prop::collection::vec(-60.0..60_f32, 1..20)) {
            let row = ShiftedRow::new(values.into_iter().map(f64::from).collect());
            for position in 0..row.values.len() {
                prop_assert_eq!(row.rounded(position, Format::F32), row.rounded_slowly(position, Format::F32));
            }
        }
    }
}

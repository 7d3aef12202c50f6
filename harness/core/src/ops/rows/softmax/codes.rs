//! TFLite's softmax of codes: by a series in fixed point for bytes, and by two tables for i16.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{DType, Rounding, power_of_two};
use crate::op::rows::Rows;
use crate::op::summation::Layout;
use crate::op::{Args, Built, Formula, Reference, Unrounded, codes, in_runs};
use crate::quantization::Quantization;
use crate::spec::Spec;
use crate::steps::fixed_functions::{self, Table};
use crate::steps::operands::{self, Codes};
use crate::steps::rescale::{Form, Multiplier, Rescaler};
use crate::steps::rounding;
use crate::steps::row_statistics::FLOAT_EXPONENTIALS;
use crate::tensor::Tensor;

pub const TYPES: [DType; 3] = [DType::I8, DType::U8, DType::I16];

/// A byte's exponent has this many bits after the point, and the row's total this many.
const EXPONENT_PLACES: i32 = 26;
const TOTAL_PLACES: u32 = 19;
/// The table of exponentials spans 10 in this many steps.
const STEPS_OF_TABLE: f64 = 65_535.0;

pub fn build(args: &mut Args<'_>) -> Built {
    let x = args.per_tensor("x", &TYPES)?;
    let rows = Rows::of(args, &x)?;
    let is_wide = x.dtype == DType::I16;
    let y = output(args, &x)?;
    let beta = args.positive("beta", 1.0)?;
    let unit = if is_wide {
        10.0 / STEPS_OF_TABLE
    } else {
        power_of_two(-EXPONENT_PLACES)
    };
    let multiplier = args.multiplier(beta * x.scale(0), unit)?;
    if !is_wide && multiplier.shift < 0 {
        return Err(args.error("the multiplier must not be below 1/2, so `beta` times the scale must not be below 2^-27"));
    }
    let least_difference = -((31 << EXPONENT_PLACES) >> multiplier.shift.max(0));
    if !is_wide {
        args.imply("diff_min", [least_difference]);
    }
    let per_step = if x.is_unscaled() {
        multiplier.real() * unit
    } else {
        beta * x.scale(0)
    };
    Ok(Box::new(OfCodes {
        x,
        y,
        rows,
        multiplier,
        per_step,
        least_difference,
    }))
}

/// The output's codes span 0 to 1. From i16, only those that are not negative do.
fn output(args: &mut Args<'_>, x: &Spec) -> crate::fields::Result<Spec> {
    let fixed = |dtype: DType| match x.dtype {
        DType::I16 => Quantization::per_tensor(1.0 / 32_768.0, 0),
        _ => Quantization::per_tensor(
            power_of_two(-(dtype.bits() as i32)) as f32,
            dtype.codes().0 as i64,
        ),
    };
    if !args.gives_output() {
        let y = Spec {
            quantization: Some(fixed(x.dtype)),
            ..Spec::new("y", x.dtype, &x.shape)
        };
        args.implied_output(&y)?;
        return Ok(y);
    }
    let types: &[DType] = if x.dtype == DType::I8 {
        &[DType::I8, DType::I16]
    } else {
        &[x.dtype]
    };
    let given = args.output(types, &x.shape)?;
    let y = Spec {
        quantization: Some(fixed(given.dtype)),
        ..given.clone()
    };
    let (scale, zero_point) = (y.scale(0), y.zero_point(0));
    if given.zero_point(0) != zero_point || (!given.is_unscaled() && given.scale(0) != scale) {
        return Err(args.error(format!(
            "`output` must have the scale {scale} and the zero point {zero_point}"
        )));
    }
    Ok(y)
}

struct OfCodes {
    x: Spec,
    y: Spec,
    rows: Rows,
    /// From a difference of codes to the exponential's argument.
    multiplier: Multiplier,
    /// The real exponent of one step.
    per_step: f64,
    /// A byte that is further below the row's largest has no exponential.
    least_difference: i64,
}

impl OfCodes {
    /// How far each code of a row is below its largest.
    fn differences(&self, x: Codes<'_>, row: usize) -> Vec<i64> {
        let codes = (row * self.rows.length..)
            .take(self.rows.length)
            .map(|at| x.at(at));
        let largest = codes.clone().max().unwrap_or(0);
        codes.map(|code| code - largest).collect()
    }

    /// A row's exponentials, and their total.
    fn exponentials(&self, differences: &[i64]) -> (Vec<i64>, i64) {
        let rescaler = Rescaler::new(DType::I32, Form::DOUBLE, &Behaviours::NONE);
        let argument = |difference| rescaler.apply(difference, self.multiplier) as i64;
        if self.x.dtype == DType::I16 {
            let power = |&difference: &i64| Table::exponential().at(argument(difference) + 32_767);
            let powers: Vec<i64> = differences.iter().map(power).collect();
            let total = powers.iter().sum();
            return (powers, total);
        }
        let power = |&difference: &i64| {
            let counts = difference >= self.least_difference;
            if counts {
                fixed_functions::exponential(argument(difference))
            } else {
                0
            }
        };
        let powers: Vec<i64> = differences.iter().map(power).collect();
        let total = powers
            .iter()
            .map(|&power| fixed_functions::shift_right(power, 31 - TOTAL_PLACES))
            .sum();
        (powers, total)
    }

    /// A row's outputs, in steps from the zero point.
    fn steps(&self, differences: &[i64]) -> Vec<i64> {
        let (powers, total) = self.exponentials(differences);
        let top_bit = total.max(1).ilog2().min(30);
        if self.x.dtype == DType::I16 {
            let fraction = ((total << (30 - top_bit)) + (1 << 13)) >> 14;
            let inverse = Table::reciprocal().at(fraction - (3 << 15));
            let share =
                |power: i64| Rounding::TiesUp.shift_right((power * inverse).into(), top_bit) as i64;
            return powers
                .into_iter()
                .map(|power| share(power).max(0))
                .collect();
        }
        let inverse = fixed_functions::reciprocal((total << (31 - top_bit)) % (1 << 31));
        let places = top_bit + 31 - TOTAL_PLACES - self.y.dtype.bits();
        let share =
            |power| fixed_functions::shift_right(fixed_functions::multiply(inverse, power), places);
        powers.into_iter().map(share).collect()
    }

    fn steps_in_f32(&self, differences: &[i64], rounding: Rounding) -> Vec<i64> {
        let power = |&difference: &i64| libm::expf(self.per_step as f32 * difference as f32);
        let total: f32 = differences.iter().map(power).sum();
        let factor = 1.0 / (total * self.y.scale(0) as f32);
        differences
            .iter()
            .map(|difference| rounding.round((power(difference) * factor).into()) as i64)
            .collect()
    }
}

impl Reference for OfCodes {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = Codes::new(&self.x, &inputs[0], with);
        let in_f32 = with
            .has(&FLOAT_EXPONENTIALS)
            .then(|| rounding::chosen(with, Rounding::TiesAway));
        let steps = move |row| match in_f32 {
            Some(rounding) => self.steps_in_f32(&self.differences(x, row), rounding),
            None => self.steps(&self.differences(x, row)),
        };
        let narrowing = crate::steps::codes::Narrowing::new(self.y.dtype, with);
        let code = move |steps: &Vec<i64>, position: usize| {
            narrowing.code(steps[position].into(), self.y.zero_point(0))
        };
        codes(self.y.dtype, in_runs(self.rows.length, steps, code)).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            [&FLOAT_EXPONENTIALS, &crate::steps::codes::WRAP]
                .map(Behaviour::from)
                .into(),
            vec![rounding::named(Rounding::TiesEven)],
            operands::behaviours(&[&Spec::new("x", self.x.dtype, &[])]),
        ]
        .concat()
    }

    /// A rounding changes only the softmax in f32.
    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesEven)]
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

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let x = Codes::new(&self.x, &inputs[0], &Behaviours::NONE);
        let differences = self.differences(x, index / self.rows.length);
        let power = |&difference: &i64| libm::exp(self.per_step * difference as f64);
        let share = power(&differences[index % self.rows.length])
            / differences.iter().map(power).sum::<f64>();
        Some(Unrounded::in_steps_of(
            &self.y,
            index,
            "share / scale",
            share / self.y.scale(0),
        ))
    }

    /// TFLite shifts by the total's bits, and by no more than 31.
    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let x = Codes::new(&self.x, &inputs[0], &Behaviours::NONE);
        let bits = if self.y.dtype.bits() == 8 { 28 } else { 31 };
        for row in 0..self.rows.count {
            let differences = self.differences(x, row);
            if self.exponentials(&differences).1 >> bits != 0 {
                return Err(format!(
                    "the exponentials of row {row} total more than {bits} bits"
                ));
            }
            if self.x.dtype == DType::I16
                && !differences.iter().all(|&each| self.multiplier.covers(each))
            {
                return Err(format!(
                    "the differences in row {row} are outside i32 once they are shifted"
                ));
            }
        }
        Ok(())
    }
}

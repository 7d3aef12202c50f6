//! The scale and zero point that cover `min` to `max`, as TFLite chooses them.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::*;
use crate::number::Rounding;
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, floats};
use crate::spec::Spec;
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "choose_qparams",
    summary: "TFLite's choice of a scale and zero point for a range.",
    inputs: &["min", "max"],
    optional_inputs: &[],
    params: &[
        Param::new("to", ParamKind::DType),
        Param::new("narrow_range", ParamKind::Flag),
    ],
    elementwise: true,
    build,
};

struct ChooseQparams {
    shape: Vec<usize>,
    lowest_code: f64,
    highest_code: f64,
}

fn build(args: &mut Args<'_>) -> Built {
    let min = args.plain("min", &[F64, F32])?;
    args.like("max", &min)?;
    let (mut lowest_code, highest_code) = args
        .target(&[I4, U4, I8, U8, I16, U16, I32])?
        .finite_range();
    if args.flag("narrow_range")? {
        lowest_code += 1.0;
    }
    Ok(Box::new(ChooseQparams {
        shape: min.shape,
        lowest_code,
        highest_code,
    }))
}

impl ChooseQparams {
    fn steps(&self) -> f64 {
        self.highest_code - self.lowest_code
    }

    fn scale(&self, min: f64, max: f64) -> f64 {
        (max - min).abs() / self.steps()
    }

    fn zero_point(&self, min: f64, max: f64, rounding: Rounding) -> f64 {
        let scale = self.scale(min, max);
        if scale == 0.0 {
            return 0.0;
        }
        let (low, high) = (self.lowest_code, self.highest_code);
        let (min_steps, max_steps) = (min / scale, max / scale);
        // The end with the smaller magnitudes has the smaller rounding error.
        let unrounded = if low.abs() + min_steps.abs() < high.abs() + max_steps.abs() {
            low - min_steps
        } else {
            high - max_steps
        };
        rounding.round(unrounded).clamp(low, high)
    }
}

impl Reference for ChooseQparams {
    fn outputs(&self) -> Vec<Spec> {
        vec![
            Spec::new("scale", F64, &self.shape),
            Spec::new("zero_point", I32, &self.shape),
        ]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let rounding = rounding::chosen(with, Rounding::TiesAway);
        let (min, max) = (&inputs[0], &inputs[1]);
        Formula::Outputs(vec![
            floats(F64, move |index| {
                self.scale(min.value(index), max.value(index))
            }),
            floats(I32, move |index| {
                self.zero_point(min.value(index), max.value(index), rounding)
            }),
        ])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        rounding::behaviours()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesAway)]
    }

    fn covers(&self, input: usize, value: f64) -> bool {
        let magnitude = if input == 0 { -value } else { value };
        let keeps_scale_above_zero = magnitude / self.steps() > 0.0;
        let keeps_width_finite = magnitude <= f64::MAX / 2.0;
        magnitude == 0.0 || (keeps_scale_above_zero && keeps_width_finite)
    }
}

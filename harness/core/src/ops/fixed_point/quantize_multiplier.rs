//! A real number as a 31-bit fixed-point multiplier and a power of two.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::{self, F32, F64, I32};
use crate::number::{Format, Rounding};
use crate::op::{Args, Built, Formula, Grid, Op, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::float::{self, ROUND_THROUGH};
use crate::steps::rescale::{Multiplier, split};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "quantize_multiplier",
    summary: "A real number as a fixed-point multiplier and a shift.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build,
};

struct QuantizeMultiplier {
    source: DType,
    shape: Vec<usize>,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F64, F32])?;
    Ok(Box::new(QuantizeMultiplier {
        source: x.dtype,
        shape: x.shape,
    }))
}

impl Reference for QuantizeMultiplier {
    fn outputs(&self) -> Vec<Spec> {
        vec![
            Spec::new("multiplier", I32, &self.shape),
            Spec::new("shift", I32, &self.shape),
        ]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let rounding = rounding::chosen(with, Rounding::TiesAway);
        let through = float::intermediate(with, &ROUND_THROUGH);
        let at = move |index| {
            let x = inputs[0].value(index);
            Multiplier::rounded(through.map_or(x, |format| format.round(x)), rounding)
        };
        Formula::Outputs(vec![
            codes(I32, move |index| at(index).multiplier.into()),
            codes(I32, move |index| at(index).shift.into()),
        ])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let through_f32 = float::behaviours_between(self.source.float_format(), Format::F16);
        [rounding::behaviours(), through_f32].concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesAway)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let (value, _) = split(inputs[0].value(index));
        Some(Unrounded::plain("x * 2^(31 - shift)", value))
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        Multiplier::new(value).is_some()
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        // A float of 31 digits and 6 exponent bits spans just what a multiplier and its shift do.
        Some(Grid::Floats {
            format: Format::ieee(37, 31),
            unit: 1.0,
        })
    }
}

//! ONNX's DynamicQuantizeLinear: u8 codes at the scale and zero point that cover `x` and 0.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::{F32, U8};
use crate::number::Rounding;
use crate::op::{Args, Built, Formula, Grid, Op, Reference, Unrounded, codes, floats};
use crate::spec::Spec;
use crate::steps::codes::{Coder, ZERO_POINT_FIRST, narrowing};
use crate::steps::float::{self, FUSED};
use crate::steps::{division, rounding};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "dynamic_quantize",
    summary: "ONNX's DynamicQuantizeLinear: u8 codes, at a scale taken from the input's range.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: false,
    build,
};

const STEPS: f32 = 255.0;

struct DynamicQuantize {
    shape: Vec<usize>,
    /// This and the zero point depend on the whole input, so `accept` works them out once.
    scale: f32,
    zero_point: u8,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32])?;
    Ok(Box::new(DynamicQuantize {
        shape: x.shape,
        scale: 1.0,
        zero_point: 0,
    }))
}

impl Reference for DynamicQuantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![
            Spec::new("y", U8, &self.shape),
            Spec::new("scale", F32, &[]),
            Spec::new("zero_point", U8, &[]),
        ]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let coder = Coder::new(U8, Rounding::TiesEven, with);
        let (scale, zero_point) = (f64::from(self.scale), i64::from(self.zero_point));
        Formula::Outputs(vec![
            codes(U8, move |index| {
                coder.quotient(inputs[0].value(index), scale, zero_point)
            }),
            floats(F32, move |_| scale),
            codes(U8, move |_| zero_point.into()),
        ])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            rounding::behaviours_of_f32(),
            division::behaviours_of_scales(),
            vec![(&FUSED).into(), (&ZERO_POINT_FIRST).into()],
            narrowing(U8),
            float::behaviours(F32),
            float::in_f64(),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesEven)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let steps = inputs[0].value(index) as f32 / self.scale;
        Some(Unrounded {
            formula: "x / scale",
            value: steps.into(),
            scale: Some(self.scale.into()),
            zero_point: Some(self.zero_point.into()),
        })
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        value.is_finite()
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let x = inputs[0].elements::<f32>().iter().copied();
        let low = x.clone().fold(0.0, f32::min);
        let high = x.fold(0.0, f32::max);
        let scale = if low == high {
            1.0
        } else {
            (high - low) / STEPS
        };
        if !scale.is_normal() {
            return Err(format!(
                "the range of `x` gives the scale {scale:?}, which is not a normal f32"
            ));
        }
        self.scale = scale;
        self.zero_point = (-low / scale).round_ties_even() as u8;
        Ok(())
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        Some(Grid::Spanning(STEPS.into()))
    }
}

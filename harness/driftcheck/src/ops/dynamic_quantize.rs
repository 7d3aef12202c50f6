//! ONNX's DynamicQuantizeLinear: u8 codes at the scale and zero point that cover `x` and 0.

use super::Behaviour::*;
use super::steps::codes::Coder;
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::{DType, Rounding};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "dynamic_quantize",
    inputs: &["x"],
    params: &[],
    elementwise: false,
    build,
};

const STEPS: f32 = 255.0;

struct DynamicQuantize {
    y: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    Ok(Box::new(DynamicQuantize {
        y: Spec::new("y", DType::U8, &args.plain("x", &[DType::F32])?.shape),
    }))
}

fn choose(x: &Tensor) -> (f32, u8) {
    let (low, high) = x
        .elements::<f32>()
        .iter()
        .fold((0.0_f32, 0.0_f32), |(low, high), &x| {
            (low.min(x), high.max(x))
        });
    let scale = if low == high {
        1.0
    } else {
        (high - low) / STEPS
    };
    (scale, (-low / scale).round_ties_even() as u8)
}

impl Reference for DynamicQuantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![
            self.y.clone(),
            Spec::new("scale", DType::F32, &[]),
            Spec::new("zero_point", DType::U8, &[]),
        ]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let (scale, zero_point) = choose(&inputs[0]);
        let coder = Coder {
            dtype: DType::U8,
            zero_point: zero_point.into(),
            rounding: Rounding::TiesEven,
            with,
        };
        Answer::Outputs(vec![
            self.y
                .codes(|index| coder.quotient(inputs[0].value(index), scale.into())),
            Tensor::from_values(DType::F32, &[], |_| scale.into()),
            Tensor::from_values(DType::U8, &[], |_| zero_point.into()),
        ])
    }

    fn behaviours(&self) -> Behaviours {
        let dividing = [Reciprocal, ReciprocalEstimate, Fused, FlushSubnormals];
        Behaviours::roundings_but(Rounding::TiesEven)
            .and(dividing)
            .and([ZeroPointFirst, Wrap])
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        let (scale, zero_point) = choose(&inputs[0]);
        Some(f64::from(inputs[0].value(index) as f32 / scale) + f64::from(zero_point))
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        value.is_finite()
    }

    fn check(&self, inputs: &[Tensor]) -> Result<(), String> {
        match choose(&inputs[0]).0 {
            scale if scale.is_normal() => Ok(()),
            scale => Err(format!(
                "the range of `x` gives the scale {scale:?}, which is not a normal f32"
            )),
        }
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        Some(Grid::Spanning(STEPS.into()))
    }
}

//! The scale and zero point that cover `min` to `max`, as TFLite chooses them.

use super::steps::codes::UP_TO_16_BITS;
use super::{Args, Behaviours, Built, Op, Reference, Spec};
use crate::number::{DType, Rounding};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "choose_qparams",
    inputs: &["min", "max"],
    params: &["to", "narrow_range"],
    elementwise: true,
    build,
};

struct ChooseQparams {
    scale: Spec,
    zero_point: Spec,
    low: f64,
    high: f64,
}

fn build(args: &mut Args<'_>) -> Built {
    let min = args.plain("min", &[DType::F64, DType::F32])?;
    args.like("max", &min)?;
    let (low, high) = args
        .target(&[&[DType::I4, DType::U4][..], &UP_TO_16_BITS, &[DType::I32]].concat())?
        .limits();
    Ok(Box::new(ChooseQparams {
        scale: Spec::new("scale", DType::F64, &min.shape),
        zero_point: Spec::new("zero_point", DType::I32, &min.shape),
        low: low + f64::from(args.flag("narrow_range")?),
        high,
    }))
}

impl ChooseQparams {
    fn scale(&self, inputs: &[Tensor], index: usize) -> f64 {
        (inputs[1].value(index) - inputs[0].value(index)).abs() / (self.high - self.low)
    }

    fn zero_point(&self, inputs: &[Tensor], index: usize, rounding: Rounding) -> f64 {
        let scale = self.scale(inputs, index);
        if scale == 0.0 {
            return 0.0;
        }
        let (a, b) = (
            inputs[0].value(index) / scale,
            inputs[1].value(index) / scale,
        );
        let from_smaller_end = if self.low.abs() + a.abs() < self.high.abs() + b.abs() {
            self.low - a
        } else {
            self.high - b
        };
        rounding.round(from_smaller_end).clamp(self.low, self.high)
    }
}

impl Reference for ChooseQparams {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.scale.clone(), self.zero_point.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let rounding = with.rounding(Rounding::TiesAway);
        let zero_points = self
            .zero_point
            .floats(|index| self.zero_point(inputs, index, rounding));
        Answer::Outputs(vec![
            self.scale.floats(|index| self.scale(inputs, index)),
            zero_points,
        ])
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::roundings_but(Rounding::TiesAway)
    }

    fn covers(&self, input: usize, value: f64) -> bool {
        // The bounds keep the width finite and the scale above zero.
        let magnitude = if input == 0 { -value } else { value };
        magnitude == 0.0
            || (magnitude / (self.high - self.low) > 0.0 && magnitude <= f64::MAX / 2.0)
    }
}

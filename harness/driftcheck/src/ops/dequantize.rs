//! `y = f32(f32(x − zero_point) × scale)`.

use super::steps::codes;
use super::steps::float::Float;
use super::{Args, Behaviour, Behaviours, Built, Op, Reference, Spec};
use crate::number::DType::*;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "dequantize",
    inputs: &["x"],
    params: &[],
    elementwise: true,
    build,
};

struct Dequantize {
    x: Spec,
    y: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.quantized("x", &[I4, U4, I8, U8, I16, U16, I32, F8E4M3Fn, F8E5M2])?;
    Ok(Box::new(Dequantize {
        y: Spec::new("y", F32, &x.shape),
        x,
    }))
}

impl Reference for Dequantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let (float, x) = (Float::f32(with), &inputs[0]);
        let value = |index| {
            let (scale, zero_point) = self.x.affine(index);
            let steps = if x.dtype().is_float() {
                x.value(index)
            } else {
                (codes::read(x, index, with) - zero_point) as f64
            };
            float.multiply(float.round(steps), scale)
        };
        self.y.floats(value).into()
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::of([Behaviour::FlushSubnormals]).and(codes::char_sign(&[&self.x]))
    }
}

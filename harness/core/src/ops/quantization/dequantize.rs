//! `y = f32(f32(x − zero_point) × scale)`.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::*;
use crate::number::Format;
use crate::op::leeway::{self, Leeways};
use crate::op::{Args, Built, Formula, Op, Reference};
use crate::spec::Spec;
use crate::steps::float::{self, Float};
use crate::steps::nan::NanEncoder;
use crate::steps::operands::{self, Codes, Coding};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "dequantize",
    summary: "Codes as the f32 values that they stand for.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build,
};

struct Dequantize {
    x: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.quantized("x", &[I4, U4, I8, U8, I16, U16, I32, F8E4M3Fn, F8E5M2])?;
    Ok(Box::new(Dequantize { x }))
}

impl Reference for Dequantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", F32, &self.x.shape)]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = &inputs[0];
        let float = Float::f32(with);
        let codes = Codes::new(&self.x, x, with);
        let coding = Coding::new(&self.x, with);
        let encoder = NanEncoder::new(F32, with);
        Formula::Outputs(vec![Box::new(move |index| {
            let steps = if x.dtype().is_float() {
                x.value(index)
            } else {
                coding.centre(codes.at(index), coding.zero_point(index)) as f64
            };
            let y = float.multiply(float.round(steps), coding.scale(index));
            encoder.encode(y, [(x.dtype(), x.bits(index))].into_iter())
        })])
    }

    /// A kernel may scale the code and the zero point apart.
    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        Some(Box::new(move |index| {
            let steps = inputs[0].value(index).abs() + (self.x.zero_point(index) as f64).abs();
            2.0 * working.spacing(steps * self.x.scale(index)) + leeway::of_flushing(working)
        }))
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            float::behaviours(F32),
            float::in_f64(),
            operands::behaviours(&[&self.x]),
        ]
        .concat()
    }
}

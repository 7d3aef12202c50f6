//! The exact sum of products: rounded once for floats, and an i32 for 8-bit integers.

use super::Behaviour::*;
use super::steps::codes::{self, BYTES};
use super::steps::float::Float;
use super::{Args, Behaviours, Built, Op, Reference, Spec};
use crate::number::{DType, FLOATS};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "dot",
    inputs: &["a", "b"],
    params: &[],
    elementwise: false,
    build,
};

struct Dot {
    y: Spec,
    behaviours: Behaviours,
}

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &[&FLOATS[..], &BYTES].concat())?;
    let (dtype, behaviours) = if a.dtype.is_float() {
        args.like("b", &a)?;
        (
            a.dtype,
            Behaviours::of([Fused, FlushSubnormals, F32Accumulate, F16Accumulate]),
        )
    } else {
        let b = args.plain("b", &BYTES)?;
        args.same_shape(&b, &a)?;
        (
            DType::I32,
            Behaviours::of([SaturatingPairs]).and(codes::char_sign(&[&a, &b])),
        )
    };
    Ok(Box::new(Dot {
        y: Spec::new("y", dtype, &[]),
        behaviours,
    }))
}

fn integer_sum(inputs: &[Tensor], with: Behaviours) -> i64 {
    let product =
        |index| codes::read(&inputs[0], index, with) * codes::read(&inputs[1], index, with);
    codes::sum_products((0..inputs[0].len()).map(product), with)
}

impl Reference for Dot {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        if !self.y.dtype.is_float() {
            return self.y.codes(|_| integer_sum(inputs, with).into()).into();
        }
        let (float, terms) = (
            Float::new(self.y.dtype, with),
            inputs[0].values().zip(inputs[1].values()),
        );
        let sum = match Float::accumulator(with).or(with.has(Fused).then_some(float)) {
            Some(running) => terms.fold(0.0, |sum, (a, b)| {
                running.multiply_add(running.round(a), running.round(b), sum)
            }),
            None => float.exact_mean(terms, 1.0),
        };
        self.y.floats(|_| sum).into()
    }

    fn behaviours(&self) -> Behaviours {
        self.behaviours
    }

    fn check(&self, inputs: &[Tensor]) -> Result<(), String> {
        codes::check_accumulators(usize::from(!self.y.dtype.is_float()), |_| {
            integer_sum(inputs, Behaviours::NONE)
        })
    }
}

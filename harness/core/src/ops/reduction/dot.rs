//! The exact sum of products: rounded once for floats, and an i32 for 8-bit integers.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::{DType, FLOATS};
use crate::op::{Args, BYTES, Built, Formula, Op, Reference, codes};
use crate::spec::Spec;
use crate::steps::float::{self, FUSED, Float};
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::integer_sum::{self, IntegerSum, SATURATING_PAIRS, Term, check_sums_fit};
use crate::steps::nan::{self, NanEncoder};
use crate::steps::operands::{self, Codes};
use crate::steps::terms;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "dot",
    summary: "The exact sum of products, of floats or of 8-bit integers.",
    inputs: &["a", "b"],
    params: &[],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &[&FLOATS[..], &BYTES].concat())?;
    if a.dtype.is_float() {
        args.like("b", &a)?;
        return Ok(Box::new(FloatDot {
            dtype: a.dtype,
            length: a.element_count(),
        }));
    }
    let b = args.plain("b", &BYTES)?;
    args.same_shape(&b, &a)?;
    Ok(Box::new(IntegerDot { a, b }))
}

struct FloatDot {
    dtype: DType,
    length: usize,
}

impl Reference for FloatDot {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", self.dtype, &[])]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let float = Float::new(self.dtype, with);
        // Fusing is something that a running sum does, so it implies one.
        let accumulator = float_sum::accumulator(with).or(float.is_fused().then_some(self.dtype));
        let running = accumulator.map(|dtype| RunningSum::new(dtype, self.length, with));
        let kept = terms::kept(self.length, with);
        let encoder = NanEncoder::new(self.dtype, with);
        Formula::Outputs(vec![Box::new(move |_| {
            let term = |position| (inputs[0].value(position), inputs[1].value(position));
            let sum = match &running {
                Some(running) => running.of_products(term),
                None => float.exact_mean(kept.clone().map(term), 1.0),
            };
            let operands = |position| {
                inputs
                    .iter()
                    .map(move |input| (self.dtype, input.bits(position)))
            };
            encoder.encode(sum, kept.clone().flat_map(operands))
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            vec![(&FUSED).into()],
            float::behaviours(self.dtype),
            float_sum::behaviours(),
            nan::behaviours(true),
        ]
        .concat()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.length)
    }
}

struct IntegerDot {
    a: Spec,
    b: Spec,
}

impl IntegerDot {
    fn sum<'a>(&self, inputs: &'a [Tensor], with: &Behaviours) -> impl Fn() -> i128 + use<'a> {
        let a = Codes::new(&self.a, &inputs[0], with);
        let b = Codes::new(&self.b, &inputs[1], with);
        let length = self.a.element_count();
        let sum = IntegerSum::new(length, with);
        move || {
            let term = |position| {
                let product = a.at(position) * b.at(position);
                Term {
                    centred: product,
                    stored: product,
                }
            };
            sum.add(0, (0..length).map(term)).into()
        }
    }
}

impl Reference for IntegerDot {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", DType::I32, &[])]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let sum = self.sum(inputs, with);
        codes(DType::I32, move |_| sum()).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let unsigned = self.a.dtype == DType::U8 && self.b.dtype == DType::U8;
        [
            vec![(&SATURATING_PAIRS).into()],
            operands::behaviours(&[&self.a, &self.b]),
            integer_sum::behaviours(unsigned),
        ]
        .concat()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.a.element_count())
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let sum = self.sum(inputs, &Behaviours::NONE);
        check_sums_fit(32, 1, |_| sum())
    }
}

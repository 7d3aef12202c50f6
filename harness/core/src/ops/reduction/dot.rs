//! The exact sum of products: rounded once for floats, and an i32 for 8-bit integers.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{DType, FLOATS};
use crate::op::summation::{Kind, Layout, Place, Summation};
use crate::op::{Along, Args, BYTES, Built, Formula, Op, Param, Reference, codes};
use crate::spec::Spec;
use crate::steps::integer_sum::{self, IntegerSum, SATURATING_PAIRS, Term, check_sums_fit};
use crate::steps::operands::{self, Codes};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "dot",
    summary: "The exact sum of products, of floats or of 8-bit integers.",
    inputs: &["a", "b"],
    optional_inputs: &[],
    params: &[Param::OUTPUT.added_later()],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &[&FLOATS[..], &BYTES].concat())?;
    if a.dtype.is_float() {
        args.like("b", &a)?;
        let y = args.output_of_products(a.dtype, &[])?;
        let kind = Kind::SumOfProducts(a.dtype);
        return Ok(Box::new(Summation::new(
            kind,
            Vectors(a.element_count()),
            y,
        )));
    }
    let b = args.plain("b", &BYTES)?;
    args.same_shape(&b, &a)?;
    args.plain_output(&[DType::I32], &[])?;
    Ok(Box::new(IntegerDot { a, b }))
}

/// Two inputs of this many elements each.
struct Vectors(usize);

impl Layout for Vectors {
    fn depth(&self) -> usize {
        self.0
    }

    fn terms(&self, _index: usize) -> impl Fn(usize) -> Place {
        |position| (Some(position), position)
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![Along::Everything; 2])
    }

    fn facts(&self) -> Facts {
        Vec::new()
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
        let [a_offset, b_offset] =
            [&self.a, &self.b].map(|spec| integer_sum::offset(spec.dtype, with));
        move || {
            let term = |position| {
                let (a, b) = (a.at(position), b.at(position));
                Term {
                    centred: a * b,
                    stored: (a - a_offset) * (b - b_offset),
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
        [
            vec![
                (&SATURATING_PAIRS).into(),
                (&integer_sum::SIGNED_PRODUCTS).into(),
            ],
            operands::behaviours(&[&self.a, &self.b]),
            integer_sum::behaviours(&[self.a.dtype, self.b.dtype]),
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

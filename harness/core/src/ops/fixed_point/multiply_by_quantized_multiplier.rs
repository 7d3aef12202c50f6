//! An i32 times a fixed-point multiplier, rounded twice or once.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::I32;
use crate::op::{Args, Built, Formula, Grid, Op, Param, ParamKind, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::narrowing;
use crate::steps::rescale::{self, DOUBLE_ROUNDING, Form, Multiplier, Rescaler, SINGLE_ROUNDING};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "multiply_by_quantized_multiplier",
    summary: "An i32 times a fixed-point multiplier, rounded twice or once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::new("multiplier", ParamKind::Integer),
        Param::new("shift", ParamKind::Integer),
        Param::new("rounding", ParamKind::Choice(&["double", "single"])),
    ],
    elementwise: true,
    build,
};

struct Multiply {
    y: Spec,
    multiplier: Multiplier,
    form: Form,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[I32])?;
    let form = args.choice("rounding", &[Form::DOUBLE, Form::Single])?;
    let lowest = if form == Form::Single { 0 } else { i32::MIN };
    let multiplier = args.required("multiplier", |field| field.integer(lowest..=i32::MAX))?;
    let shifts = Multiplier::SMALLEST_SHIFT..=Multiplier::LARGEST_SHIFT;
    let shift = args.required("shift", |field| field.integer(shifts))?;
    Ok(Box::new(Multiply {
        y: Spec::new("y", I32, &x.shape),
        multiplier: Multiplier::from_parts(multiplier, shift),
        form,
    }))
}

impl Reference for Multiply {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = inputs[0].elements::<i32>();
        let rescaler = Rescaler::new(I32, self.form, with);
        codes(I32, move |index| {
            rescaler.code(x[index].into(), self.multiplier, 0)
        })
        .into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        // Every result fits in i32, so there is nothing to narrow.
        let of_narrowing = narrowing(I32);
        let mut behaviours = rescale::behaviours(I32);
        behaviours.retain(|behaviour| !of_narrowing.contains(behaviour));
        behaviours
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        let form = if self.form == Form::Single {
            &SINGLE_ROUNDING
        } else {
            &DOUBLE_ROUNDING
        };
        vec![rounding::named(self.form.rounding()), form.into()]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        // Adding zero turns −0 into 0.
        let value = inputs[0].value(index) * self.multiplier.real() + 0.0;
        Some(Unrounded::plain("x * multiplier", value))
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        self.multiplier.covers(value as i64)
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let factor = self.multiplier.real().abs();
        (factor > 0.0).then(|| Grid::codes_of(&self.y, index, 0.0, 1.0 / factor))
    }
}

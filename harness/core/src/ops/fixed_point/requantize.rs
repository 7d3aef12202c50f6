//! Codes at one scale and zero point as codes at another, by a fixed-point multiplier.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::DType::*;
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::{Args, Built, Formula, Grid, Op, Param, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::operands::{self, Codes, Coding};
use crate::steps::rescale::{self, Form, Multiplier, Rescaler};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "requantize",
    summary: "Codes at one scale and zero point as codes at another.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[Param::OUTPUT, ACTIVATION, CLAMP, MULTIPLIER, SHIFT],
    elementwise: true,
    build,
};

struct Requantize {
    x: Spec,
    y: Spec,
    multiplier: Multiplier,
}

fn build(args: &mut Args<'_>) -> Built {
    let dtypes = [I4, U4, I8, U8, I16, U16, I32];
    let x = args.per_tensor("x", &dtypes)?;
    let y = args.output(&dtypes, &x.shape)?;
    let multiplier = args.multiplier(x.scale(0), y.scale(0))?;
    args.clamp(&y)?;
    Ok(Box::new(Requantize { x, y, multiplier }))
}

impl Reference for Requantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = Codes::new(&self.x, &inputs[0], with);
        let [from, to] = Coding::pair(&self.x, &self.y, with);
        let multiplier = if self.y.is_unscaled() {
            self.multiplier
        } else {
            Multiplier::saturating_between(from.scale(0), to.scale(0)).as_worked_out(with)
        };
        let rescaler = Rescaler::new(self.y.dtype, Form::DOUBLE, with);
        let code = move |index| {
            let centred = from.centre(x.at(index), from.zero_point(0));
            rescaler.code(centred, multiplier, to.zero_point(0))
        };
        codes(self.y.dtype, code).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            rescale::behaviours(self.y.dtype),
            operands::behaviours(&[&self.x]),
            operands::coding_behaviours(&self.y),
            operands::exchanges(),
            vec![(&rescale::F32_MULTIPLIER).into()],
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        Form::DOUBLE.own_behaviours()
    }

    fn facts(&self) -> Facts {
        vec![operands::scales_fact(&self.x, &self.y)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let centred = inputs[0].value(index) - self.x.zero_point(0) as f64;
        let value = centred * self.multiplier.real();
        Some(Unrounded::in_steps_of(&self.y, index, "x rescaled", value))
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        self.multiplier.covers(value as i64 - self.x.zero_point(0))
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let unit = if self.y.is_unscaled() {
            self.multiplier.real().max(f64::EPSILON).recip()
        } else {
            self.y.scale(0) / self.x.scale(0)
        };
        Some(Grid::codes_of(
            &self.y,
            index,
            self.x.zero_point(0) as f64,
            unit,
        ))
    }
}

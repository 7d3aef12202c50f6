//! The largest value in each window.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::Format;
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::convolution::{CEIL_MODE, Convolution, FILTER};
use crate::op::leeway::Leeways;
use crate::op::summation::Layout;
use crate::op::window::{DILATION, PADDING, PADS, STRIDE};
use crate::op::{Args, Built, Formula, Op, Reference, floats};
use crate::spec::Spec;
use crate::steps::float::{FLUSH_SUBNORMALS, Float};
use crate::steps::maximum::{self, Maximum};
use crate::steps::operands::{self, Codes, ZERO_PADDING};
use crate::steps::terms;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "max_pool",
    summary: "The largest value in each window, of codes or of floats.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        FILTER, STRIDE, DILATION, PADDING, PADS, CEIL_MODE, ACTIVATION, CLAMP,
    ],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let (x, y, pool) = Convolution::of_pool(args)?;
    Ok(Box::new(MaxPool { x, y, pool }))
}

struct MaxPool {
    x: Spec,
    y: Spec,
    pool: Convolution,
}

impl Reference for MaxPool {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let (x, dtype) = (&inputs[0], self.y.dtype);
        let float = dtype.is_float().then(|| Float::new(dtype, with));
        let codes = Codes::new(&self.x, x, with);
        let read =
            move |at| float.map_or_else(|| codes.at(at) as f64, |float| float.read(x.value(at)));
        let padding = with.has(&ZERO_PADDING).then_some(0.0);
        let kept = terms::kept(self.pool.depth(), with);
        let maximum = Maximum::new(false, with);
        let largest = move |index| {
            let places = kept.clone().map(self.pool.terms(index));
            maximum
                .of(places.filter_map(|(at, _)| at.map(read).or(padding)))
                .1
        };
        if dtype.is_float() {
            return floats(dtype, largest).into();
        }
        crate::op::codes(dtype, move |index| largest(index) as i64 as i128).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let dtype = self.x.dtype;
        let mut behaviours = [maximum::behaviours(dtype), terms::behaviours()].concat();
        if dtype.is_float() {
            behaviours.push((&FLUSH_SUBNORMALS).into());
        } else {
            behaviours.extend(operands::behaviours(&[&Spec::new("x", dtype, &[])]));
        }
        behaviours.extend(
            self.pool
                .has_padding()
                .then(|| Behaviour::from(&ZERO_PADDING)),
        );
        behaviours
    }

    fn facts(&self) -> Facts {
        self.pool.facts()
    }

    /// Choosing a value rounds nothing.
    fn leeways<'a>(&'a self, _: &'a [Tensor], _: Format) -> Option<Leeways<'a>> {
        Some(Box::new(|_| 0.0))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(self.pool.sources(input, index))
    }
}

//! Where the largest value along an axis lies.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{DType, INFERENCE_FLOATS};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, codes, fact};
use crate::quantization::read_axis;
use crate::spec::Spec;
use crate::steps::float::{FLUSH_SUBNORMALS, Float};
use crate::steps::maximum::{self, Maximum, OTHER_OF_EQUALS};
use crate::steps::operands::{self, Codes};
use crate::steps::terms;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "argmax",
    summary: "The index of the largest value along an axis.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::OUTPUT,
        Param::new("axis", ParamKind::Integer).added_later(),
        Param::new("keep_dims", ParamKind::Flag),
        Param::new("last", ParamKind::Flag).added_later(),
    ],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let integers = [DType::I8, DType::U8, DType::I16, DType::I32];
    let x = args.any("x", &[&INFERENCE_FLOATS[..], &integers].concat())?;
    args.ensure(
        x.axis().is_none(),
        "x",
        "have one scale and no `axis` for this op",
    )?;
    let rank = x.shape.len();
    args.ensure(rank > 0, "x", "have at least one axis")?;
    let axis = args.optional("axis", -1, |field| Ok(read_axis(field, rank)?.0))?;
    let axis = axis.rem_euclid(rank as i64) as usize;
    let length = x.shape[axis];
    args.ensure(length > 0, "x", "not be empty along `axis`")?;
    let mut shape = x.shape.clone();
    shape[axis] = 1;
    if !args.flag("keep_dims")? {
        shape.remove(axis);
    }
    Ok(Box::new(Argmax {
        takes_last: args.flag("last")?,
        y: args.plain_output(&[DType::I32, DType::I64], &shape)?,
        stride: x.shape[axis + 1..].iter().product(),
        length,
        x,
    }))
}

struct Argmax {
    x: Spec,
    y: Spec,
    length: usize,
    stride: usize,
    takes_last: bool,
}

impl Argmax {
    /// The element of `x` at `position` along the axis, for the output at `index`.
    fn source(&self, index: usize, position: usize) -> usize {
        (index / self.stride * self.length + position) * self.stride + index % self.stride
    }
}

impl Reference for Argmax {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = &inputs[0];
        let float = x.dtype().is_float().then(|| Float::new(x.dtype(), with));
        let stored = Codes::new(&self.x, x, with);
        let read =
            move |at| float.map_or_else(|| stored.at(at) as f64, |float| float.read(x.value(at)));
        let kept = terms::kept(self.length, with);
        let maximum = Maximum::new(self.takes_last, with);
        let position = move |index| {
            let values = kept
                .clone()
                .map(|position| read(self.source(index, position)));
            (kept.start + maximum.of(values).0) as i128
        };
        codes(self.y.dtype, position).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let dtype = self.x.dtype;
        let of_reading = if dtype.is_float() {
            vec![(&FLUSH_SUBNORMALS).into()]
        } else {
            operands::behaviours(&[&Spec::new("x", dtype, &[])])
        };
        [
            vec![(&OTHER_OF_EQUALS).into()],
            maximum::behaviours(dtype),
            of_reading,
            terms::behaviours(),
        ]
        .concat()
    }

    fn facts(&self) -> Facts {
        vec![
            fact("rows", self.y.element_count()),
            fact("stride", self.stride),
        ]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.length)
    }

    fn sources(&self, _: usize, index: usize) -> Option<Vec<usize>> {
        Some(
            (0..self.length)
                .map(|position| self.source(index, position))
                .collect(),
        )
    }
}

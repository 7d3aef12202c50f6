//! The exact mean over `axes`, rounded once.

mod groups;
mod quantized;

use self::groups::Groups;
use self::quantized::QuantizedMean;
use crate::fields::Result;
use crate::number::DType;
use crate::op::summation::{Kind, Summation};
use crate::op::{Args, Built, Op, Param, ParamKind, UP_TO_16_BITS};
use crate::params::Value;
use crate::quantization::read_axis;

pub static OP: Op = Op {
    name: "reduce_mean",
    summary: "The exact mean over some axes, of floats or of codes.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::new("axes", ParamKind::Integers),
        Param::new("keep_dims", ParamKind::Flag),
        Param::OUTPUT,
    ],
    elementwise: false,
    build,
};

/// The axes to reduce, counted from the start.
fn read_axes(args: &mut Args<'_>, rank: usize) -> Result<Vec<usize>> {
    let field = args.require("axes")?;
    let (written, axes): (Vec<i64>, Vec<usize>) = field
        .list(|axis| read_axis(axis, rank))?
        .into_iter()
        .unzip();
    if axes.is_empty() {
        return Err(field.error("`axes` must name at least one axis"));
    }
    for (position, axis) in axes.iter().enumerate() {
        if axes[..position].contains(axis) {
            return Err(field.error(format!("axis {axis} is repeated in `axes`")));
        }
    }
    args.send("axes", Value::list(written));
    Ok(axes)
}

fn build(args: &mut Args<'_>) -> Built {
    let is_float = args.dtype_of("x").is_float();
    let x = if is_float {
        args.plain("x", &[DType::F16, DType::Bf16, DType::F32, DType::F64])?
    } else {
        args.per_tensor("x", &UP_TO_16_BITS)?
    };
    let axes = read_axes(args, x.shape.len())?;
    let keep_dims = args.flag("keep_dims")?;
    let groups = Groups::new(&x.shape, &axes);
    args.ensure(
        groups.size() > 0,
        "x",
        "have something to average along `axes`",
    )?;

    let mut shape = Vec::new();
    for (axis, &length) in x.shape.iter().enumerate() {
        if !axes.contains(&axis) {
            shape.push(length);
        } else if keep_dims {
            shape.push(1);
        }
    }
    if is_float {
        let y = args.plain_output(&[x.dtype], &shape)?;
        Ok(Box::new(Summation::new(Kind::Mean, groups, y)))
    } else {
        Ok(Box::new(QuantizedMean {
            y: args.output(&UP_TO_16_BITS, &shape)?,
            x,
            groups,
        }))
    }
}

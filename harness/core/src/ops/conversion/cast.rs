//! A float, rounded once to a narrower one.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::{self, *};
use crate::number::Rounding;
use crate::op::{Args, Built, Formula, Grid, Op, Param, ParamKind, Reference};
use crate::spec::Spec;
use crate::steps::conversion::{self, Conversion};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "cast",
    summary: "An f32 or f64, rounded once to a 16-bit or 8-bit float.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::new("to", ParamKind::DType),
        Param::new("saturate", ParamKind::Flag),
    ],
    elementwise: true,
    build,
};

struct Cast {
    source: DType,
    y: Spec,
    saturate: bool,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32, F64])?;
    let to = args.target(&[F16, Bf16, F8E4M3Fn, F8E5M2])?;
    let saturate = args.flag("saturate")?;
    Ok(Box::new(Cast {
        source: x.dtype,
        y: Spec::new("y", to, &x.shape),
        saturate,
    }))
}

impl Reference for Cast {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let conversion = Conversion::new(self.source, self.y.dtype, self.saturate, with);
        Formula::Outputs(vec![Box::new(move |index| {
            conversion.convert(inputs[0].bits(index))
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        conversion::behaviours(self.source, self.y.dtype, self.saturate)
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesEven)]
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        Some(Grid::Floats {
            format: self.y.dtype.float_format(),
            unit: 1.0,
        })
    }
}

//! A float as an integer: the fraction is dropped, the range saturates, and NaN gives 0.

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::{self, *};
use crate::number::{Format, Rounding};
use crate::op::{Args, Built, Formula, Grid, Op, Param, ParamKind, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::{Coder, narrowing, special_values_of_casts};
use crate::steps::float::{self, ROUND_THROUGH};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "safe_cast",
    summary: "A float as an integer, truncated and saturated.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[Param::new("to", ParamKind::DType)],
    elementwise: true,
    build,
};

struct SafeCast {
    source: DType,
    y: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32, F64])?;
    let to = args.target(&[I8, U8, I16, U16, I32, U32, I64, U64])?;
    Ok(Box::new(SafeCast {
        source: x.dtype,
        y: Spec::new("y", to, &x.shape),
    }))
}

impl Reference for SafeCast {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let coder = Coder::new(self.y.dtype, Rounding::Truncate, with);
        let through = float::intermediate(with, &ROUND_THROUGH);
        let code = move |index| {
            let x = inputs[0].value(index);
            coder.steps(through.map_or(x, |format| format.round(x)), 0)
        };
        codes(self.y.dtype, code).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            rounding::behaviours(),
            narrowing(self.y.dtype),
            special_values_of_casts(),
            float::behaviours_between(self.source.float_format(), Format::F16),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::Truncate)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        Some(Unrounded::plain("x", inputs[0].value(index)))
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        Some(Grid::codes_of(&self.y, index, 0.0, 1.0))
    }
}

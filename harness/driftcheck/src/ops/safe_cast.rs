//! A float as an integer: the fraction is dropped, the range saturates, and NaN gives 0.

use super::steps::codes;
use super::{Args, Behaviour, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::DType::*;
use crate::number::Rounding;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "safe_cast",
    inputs: &["x"],
    params: &["to"],
    elementwise: true,
    build,
};

struct SafeCast {
    y: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32, F64])?;
    Ok(Box::new(SafeCast {
        y: Spec::new(
            "y",
            args.target(&[I8, U8, I16, U16, I32, U32, I64, U64])?,
            &x.shape,
        ),
    }))
}

impl Reference for SafeCast {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let rounding = with.rounding(Rounding::Truncate);
        self.y
            .codes(|index| {
                codes::from_rounded(
                    rounding.round(inputs[0].value(index)),
                    0,
                    self.y.dtype,
                    with,
                )
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::roundings_but(Rounding::Truncate)
            .and([Behaviour::Wrap, Behaviour::Int32Overflow])
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(inputs[0].value(index))
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        Some(Grid::codes_of(&self.y, index, 0.0, 1.0))
    }
}

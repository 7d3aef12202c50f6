//! A float, rounded once to a narrower one.

use super::steps::float::Float;
use super::{Args, Behaviour, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::DType::*;
use crate::number::{Format, Rounding};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "cast",
    inputs: &["x"],
    params: &["to", "saturate"],
    elementwise: true,
    build,
};

struct Cast {
    y: Spec,
    format: Format,
    saturate: bool,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32, F64])?;
    let to = args.target(&[F16, Bf16, F8E4M3Fn, F8E5M2])?;
    let format = to.format().expect("a float type");
    Ok(Box::new(Cast {
        y: Spec::new("y", to, &x.shape),
        format,
        saturate: args.flag("saturate")?,
    }))
}

impl Reference for Cast {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let (float, rounding) = (
            Float::new(self.y.dtype, with),
            with.rounding(Rounding::TiesEven),
        );
        let limit = if self.saturate {
            self.format.max()
        } else {
            f64::INFINITY
        };
        self.y
            .floats(|i| {
                self.format
                    .round_by(float.flush(inputs[0].value(i)), rounding)
                    .clamp(-limit, limit)
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::roundings_but(Rounding::TiesEven).and([Behaviour::FlushSubnormals])
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        Some(Grid::Floats {
            format: self.format,
            unit: 1.0,
        })
    }
}

//! Codes at one scale and zero point as codes at another, by a fixed-point multiplier.

use super::steps::codes;
use super::steps::rescale::Multiplier;
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::DType::*;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "requantize",
    inputs: &["x"],
    params: &["output"],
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
    let multiplier =
        Multiplier::for_scales(x.affine(0).0 / y.affine(0).0).map_err(|cause| args.error(cause))?;
    Ok(Box::new(Requantize { x, y, multiplier }))
}

impl Requantize {
    fn centred(&self, x: &Tensor, index: usize, with: Behaviours) -> i64 {
        codes::read(x, index, with) - self.x.affine(0).1
    }
}

impl Reference for Requantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        self.y
            .codes(|index| {
                self.multiplier
                    .to_code(self.centred(&inputs[0], index, with), &self.y, with)
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        Multiplier::behaviours().and(codes::char_sign(&[&self.x]))
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(
            self.multiplier
                .before_rounding(self.centred(&inputs[0], index, Behaviours::NONE), &self.y),
        )
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        self.multiplier.covers(value as i64 - self.x.affine(0).1)
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let (scale, zero_point) = self.x.affine(0);
        Some(Grid::codes_of(
            &self.y,
            index,
            zero_point as f64,
            self.y.affine(0).0 / scale,
        ))
    }
}

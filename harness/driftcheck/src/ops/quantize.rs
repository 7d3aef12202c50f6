//! `y = saturate(round(f32(x / scale)) + zero_point)`, or for fp8 the saturating cast of that quotient.

use super::Behaviour::*;
use super::steps::codes::Coder;
use super::steps::float::Float;
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::DType::*;
use crate::number::Rounding;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "quantize",
    inputs: &["x"],
    params: &["output", "rounding"],
    elementwise: true,
    build,
};

pub(super) struct Quantize {
    pub y: Spec,
    pub rounding: Rounding,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32])?;
    let y = args.output_along_axis(&[I4, U4, I8, U8, I16, U16, F8E4M3Fn, F8E5M2], &x.shape)?;
    let rounding = args.choice(
        "rounding",
        &[
            ("half_even", Rounding::TiesEven),
            ("half_away", Rounding::TiesAway),
        ],
    )?;
    Ok(Box::new(Quantize { y, rounding }))
}

impl Quantize {
    pub fn one_at_a_time(&self, x: &Tensor, with: Behaviours) -> Tensor {
        let (x, dtype) = (x.elements::<f32>(), self.y.dtype);
        if dtype.is_float() {
            let (low, high) = dtype.limits();
            let quotient =
                |index: usize| Float::f32(with).divide(x[index].into(), self.y.affine(index).0);
            return self.y.floats(|index| quotient(index).clamp(low, high));
        }
        self.y.codes(|index| {
            let (scale, zero_point) = self.y.affine(index);
            Coder {
                dtype,
                zero_point,
                rounding: self.rounding,
                with,
            }
            .quotient(x[index].into(), scale)
        })
    }
}

impl Reference for Quantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        #[cfg(target_arch = "x86_64")]
        if let Some(y) = super::quantize_avx2::compute(self, &inputs[0], with) {
            return y.into();
        }
        self.one_at_a_time(&inputs[0], with).into()
    }

    fn behaviours(&self) -> Behaviours {
        let dividing = Behaviours::of([Reciprocal, ReciprocalEstimate, FlushSubnormals]);
        if self.y.dtype.is_float() {
            return dividing;
        }
        let rounding = Behaviours::roundings_but(self.rounding).and([Fused, ZeroPointFirst]);
        dividing.union(rounding).and([
            Wrap,
            Int32Overflow,
            Int32Wrap,
            ZeroPointOverflow,
            NanToZero,
            NanToHighest,
        ])
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        let (scale, zero_point) = self.y.affine(index);
        Some(f64::from((inputs[0].value(index) / scale) as f32) + zero_point as f64)
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let scale = self.y.affine(index).0;
        Some(match self.y.dtype.format() {
            Some(format) => Grid::Floats {
                format,
                unit: scale,
            },
            None => Grid::codes_of(&self.y, index, 0.0, scale),
        })
    }
}

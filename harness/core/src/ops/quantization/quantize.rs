//! `y = saturate(round(f32(x / scale)) + zero_point)`, or for fp8 the saturating cast of that
//! quotient.

#[cfg(target_arch = "x86_64")]
mod avx2;

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::DType::*;
use crate::number::Rounding;
use crate::op::{Args, Built, Formula, Grid, Op, Param, ParamKind, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::{Coder, ZERO_POINT_FIRST, narrowing, special_values};
use crate::steps::float::{self, FUSED, Float};
use crate::steps::nan::NanEncoder;
use crate::steps::operands::{self, Coding};
use crate::steps::{division, rounding};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "quantize",
    summary: "f32 values as codes, at a scale and zero point.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::OUTPUT,
        Param::new("rounding", ParamKind::Choice(&["half_even", "half_away"])),
    ],
    elementwise: true,
    build,
};

struct Quantize {
    y: Spec,
    rounding: Rounding,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32])?;
    let y = args.output_along_axis(&[I4, U4, I8, U8, I16, U16, F8E4M3Fn, F8E5M2], &x.shape)?;
    let rounding = args.choice("rounding", &[Rounding::TiesEven, Rounding::TiesAway])?;
    Ok(Box::new(Quantize { y, rounding }))
}

impl Reference for Quantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = inputs[0].elements::<f32>();
        let dtype = self.y.dtype;
        let coding = Coding::new(&self.y, with);
        if dtype.is_float() {
            let float = Float::f32(with);
            let encoder = NanEncoder::new(dtype, with);
            let (low, high) = dtype.finite_range();
            return Formula::Outputs(vec![Box::new(move |index| {
                let quotient = float.divide(x[index].into(), coding.scale(index));
                encoder.encode(
                    quotient.clamp(low, high),
                    [(F32, x[index].to_bits().into())].into_iter(),
                )
            })]);
        }
        let coder = Coder::new(dtype, self.rounding, with);
        let code = move |index: usize| {
            coder.quotient(
                x[index].into(),
                coding.scale(index),
                coding.zero_point(index),
            )
        };
        codes(dtype, code).into()
    }

    #[cfg(target_arch = "x86_64")]
    fn fast_path(&self, inputs: &[Tensor], with: &Behaviours) -> Option<crate::answer::Answer> {
        avx2::quantize(&inputs[0], &self.y, self.rounding, with).map(Into::into)
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let mut steps = vec![
            division::behaviours_of_scales(),
            float::behaviours(F32),
            float::in_f64(),
            operands::coding_behaviours(&self.y),
        ];
        if !self.y.dtype.is_float() {
            steps.extend([
                rounding::behaviours_of_f32(),
                vec![(&FUSED).into(), (&ZERO_POINT_FIRST).into()],
                narrowing(self.y.dtype),
                special_values(),
            ]);
        }
        steps.concat()
    }

    fn is_monotone(&self) -> bool {
        self.y.axis().is_none()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(self.rounding)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let steps = (inputs[0].value(index) / self.y.scale(index)) as f32;
        Some(Unrounded::in_steps_of(
            &self.y,
            index,
            "x / scale",
            steps.into(),
        ))
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let scale = self.y.scale(index);
        Some(match self.y.dtype.format() {
            Some(format) => Grid::Floats {
                format,
                unit: scale,
            },
            None => Grid::codes_of(&self.y, index, 0.0, scale),
        })
    }
}

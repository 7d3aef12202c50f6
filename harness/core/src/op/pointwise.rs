//! An op that does IEEE arithmetic on inputs of one float type.

use super::args::Args;
use super::broadcast;
use super::declaration::Built;
use super::leeway::{self, Leeways};
use super::reference::{Formula, Reference, fact};
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::fields::Result;
use crate::number::{DType, FLOATS, Format, INFERENCE_FLOATS};
use crate::spec::Spec;
use crate::steps::float::{self, Float};
use crate::steps::nan::{self, NanEncoder};
use crate::steps::operands::EXCHANGED_OPERANDS;
use crate::tensor::Tensor;

/// One op's arithmetic, on `N` operands.
pub struct Arithmetic<const N: usize> {
    pub inputs: [&'static str; N],
    /// The op's behaviours in a type, beyond those of all float arithmetic.
    pub behaviours: fn(DType) -> Vec<Behaviour>,
    pub compute: fn(&Float, [f64; N]) -> f64,
    /// How far off a sound kernel that computes in a format may be, before it stores its result.
    pub leeway: fn(Format, [f64; N]) -> f64,
    /// The op only changes a sign bit, so it neither quiets a NaN nor makes one.
    pub clears_sign: bool,
}

impl<const N: usize> Arithmetic<N> {
    pub fn build(&'static self, args: &Args<'_>) -> Built {
        let first = args.plain(self.inputs[0], &FLOATS)?;
        for name in &self.inputs[1..] {
            args.like(name, &first)?;
        }
        let y = Spec::new("y", first.dtype, &first.shape);
        Ok(Box::new(Pointwise {
            y,
            arithmetic: self,
            broadcast_from: None,
        }))
    }
}

impl Arithmetic<2> {
    /// The same, for operands that broadcast. It also gives the output.
    pub fn broadcasting(&'static self, args: &Args<'_>) -> Result<(Spec, Box<dyn Reference>)> {
        let a = args.plain(self.inputs[0], &INFERENCE_FLOATS)?;
        let b = args.plain(self.inputs[1], &[a.dtype])?;
        let y = Spec::new("y", a.dtype, &args.broadcast(&a, &b)?);
        let reference = Pointwise {
            y: y.clone(),
            arithmetic: self,
            broadcast_from: Some([a.shape, b.shape]),
        };
        Ok((y, Box::new(reference)))
    }

    /// The float form of an op that is a layer on codes.
    pub fn as_layer(&'static self, args: &mut Args<'_>) -> Built {
        args.without_multipliers()?;
        let (y, reference) = self.broadcasting(args)?;
        args.plain_output(&[y.dtype], &y.shape)?;
        args.clamp(&y)?;
        Ok(reference)
    }
}

struct Pointwise<const N: usize> {
    y: Spec,
    arithmetic: &'static Arithmetic<N>,
    /// The operands' shapes, if they need not be the output's.
    broadcast_from: Option<[Vec<usize>; N]>,
}

impl<const N: usize> Pointwise<N> {
    #[inline]
    fn source(&self, input: usize, index: usize) -> usize {
        match &self.broadcast_from {
            Some(shapes) => broadcast::source(index, &self.y.shape, &shapes[input]),
            None => index,
        }
    }
}

impl<const N: usize> Reference for Pointwise<N> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let dtype = self.y.dtype;
        let float = Float::new(dtype, with);
        let encoder = NanEncoder::new(dtype, with);
        let mut operands: [usize; N] = std::array::from_fn(|input| input);
        if with.has(&EXCHANGED_OPERANDS) {
            operands.reverse();
        }
        Formula::Outputs(vec![Box::new(move |index| {
            let bits = operands.map(|input| inputs[input].bits(self.source(input, index)));
            let value = (self.arithmetic.compute)(&float, bits.map(|bits| dtype.decode(bits)));
            if value.is_nan() && self.arithmetic.clears_sign {
                return bits[0] & !dtype.float_format().sign();
            }
            encoder.encode(value, bits.into_iter().map(|bits| (dtype, bits)))
        })])
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let float = Float::new(self.y.dtype, &Behaviours::NONE);
        Some(Box::new(move |index| {
            let operands =
                std::array::from_fn(|input| inputs[input].value(self.source(input, index)));
            let y = (self.arithmetic.compute)(&float, operands);
            (self.arithmetic.leeway)(working, operands)
                + leeway::of_storing(float.format(), y)
                + leeway::of_flushing(working)
        }))
    }

    fn facts(&self) -> Facts {
        let shapes = self.broadcast_from.iter();
        shapes
            .map(|own| {
                fact(
                    "broadcast",
                    broadcast::direction(&own[0], &own[N - 1], &self.y.shape),
                )
            })
            .collect()
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(vec![self.source(input, index)])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let dtype = self.y.dtype;
        let mut behaviours = [
            (self.arithmetic.behaviours)(dtype),
            float::behaviours(dtype),
        ]
        .concat();
        if N > 1 {
            behaviours.extend(nan::behaviours_of_several_operands());
        } else if !self.arithmetic.clears_sign {
            behaviours.extend(nan::behaviours_of_passing_on());
        }
        behaviours
    }
}

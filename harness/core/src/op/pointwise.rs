//! An op that does IEEE arithmetic on inputs of one float type and shape.

use super::args::Args;
use super::declaration::Built;
use super::leeway::{self, Leeways};
use super::reference::{Formula, Reference};
use crate::behaviour::{Behaviour, Behaviours};
use crate::number::{DType, FLOATS, Format};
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
        }))
    }
}

struct Pointwise<const N: usize> {
    y: Spec,
    arithmetic: &'static Arithmetic<N>,
}

impl<const N: usize> Reference for Pointwise<N> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let dtype = self.y.dtype;
        let float = Float::new(dtype, with);
        let encoder = NanEncoder::new(dtype, with);
        let mut operands: [&Tensor; N] = std::array::from_fn(|position| &inputs[position]);
        if with.has(&EXCHANGED_OPERANDS) {
            operands.reverse();
        }
        Formula::Outputs(vec![Box::new(move |index| {
            let bits = operands.map(|operand| operand.bits(index));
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
            let operands = std::array::from_fn(|position| inputs[position].value(index));
            let y = (self.arithmetic.compute)(&float, operands);
            (self.arithmetic.leeway)(working, operands)
                + leeway::of_storing(float.format(), y)
                + leeway::of_flushing(working)
        }))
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

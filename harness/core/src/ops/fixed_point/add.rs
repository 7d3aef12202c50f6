//! TFLite's quantized addition: both operands go to a common fine scale, and their sum to the
//! output's.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{Rounding, power_of_two};
use crate::op::{
    Args, BYTES, Built, Formula, Op, Param, Reference, Unrounded, broadcast, codes, fact,
};
use crate::spec::Spec;
use crate::steps::codes::Narrowing;
use crate::steps::integer_sum::check_sums_fit;
use crate::steps::operands::{self, Codes, Coding, EXCHANGED_OPERANDS};
use crate::steps::rescale::{self, FLOAT_RESCALE, Form, Multiplier, Rescaler, WEIGHTED_SUM};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "add",
    summary: "TFLite's quantized addition, with broadcasting.",
    inputs: &["a", "b"],
    params: &[Param::OUTPUT],
    elementwise: false,
    build,
};

/// Each operand is scaled up by this first, so that its rescaling loses little.
const HEADROOM: i64 = 1 << 20;

struct Add {
    operands: [Spec; 2],
    y: Spec,
    /// Twice the larger of the operands' scales.
    common_scale: f64,
    /// From the sum to the output.
    multiplier: Multiplier,
}

fn build(args: &mut Args<'_>) -> Built {
    let a = args.per_tensor("a", &BYTES)?;
    let b = args.per_tensor("b", &BYTES)?;
    let shape = broadcast::shape(&a.shape, &b.shape);
    args.ensure(
        shape.is_some(),
        "b",
        format!("have a shape that broadcasts with {:?}", a.shape),
    )?;
    let y = args.output(&BYTES, &shape.unwrap_or_default())?;

    let common_scale = 2.0 * a.scale(0).max(b.scale(0));
    let multiplier = Multiplier::between(common_scale, HEADROOM as f64 * y.scale(0));
    let multiplier = multiplier.map_err(|cause| args.error(cause))?;
    Ok(Box::new(Add {
        operands: [a, b],
        y,
        common_scale,
        multiplier,
    }))
}

impl Add {
    /// The element of the operand at position `input` that feeds the output at `index`.
    fn source(&self, input: usize, index: usize) -> usize {
        broadcast::source(index, &self.y.shape, &self.operands[input].shape)
    }

    fn codings(&self, with: &Behaviours) -> [Coding<'_>; 2] {
        Coding::pair(&self.operands[0], &self.operands[1], with)
    }

    /// Gives both operands of the output at any index, less their zero points.
    fn centred<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> [i64; 2] + use<'a> {
        let codes = [0, 1].map(|input| Codes::new(&self.operands[input], &inputs[input], with));
        let codings = self.codings(with);
        move |index| {
            [0, 1].map(|input| {
                let code = codes[input].at(self.source(input, index));
                codings[input].centre(code, codings[input].zero_point(0))
            })
        }
    }

    /// Gives the sum for the output at any index, at the common scale.
    fn sums<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> i64 + use<'a> {
        let centred = self.centred(inputs, with);
        let to_common =
            |coding: Coding<'_>| Multiplier::saturating_between(coding.scale(0), self.common_scale);
        let multipliers = self.codings(with).map(to_common);
        let rescaler = Rescaler::new(self.y.dtype, Form::DOUBLE, with).with_usual_rounding();
        move |index| {
            let operands = centred(index);
            let rescaled =
                |input: usize| rescaler.apply(operands[input] * HEADROOM, multipliers[input]);
            (rescaled(0) + rescaled(1)) as i64
        }
    }

    /// XNNPACK's way: both ratios of scales become whole numbers at one shift, the larger of them
    /// with `bits` bits.
    fn weighted_formula<'a>(
        &'a self,
        inputs: &'a [Tensor],
        bits: i32,
        with: &Behaviours,
    ) -> Formula<'a> {
        let centred = self.centred(inputs, with);
        let ratio = |coding: Coding<'_>| f64::from(coding.scale(0) as f32 / self.y.scale(0) as f32);
        let ratios = self.codings(with).map(ratio);
        let exponent = libm::ilogb(ratios[0].max(ratios[1])).clamp(-150, 128);
        let unit = power_of_two(exponent + 1 - bits);
        let weights = ratios.map(|ratio| Rounding::TiesEven.round(ratio / unit));
        let rounding = rounding::chosen(with, Rounding::TiesUp);
        let narrowing = Narrowing::new(self.y.dtype, with);
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        let code = move |index| {
            let [a, b] = centred(index);
            let steps = (a as f64 * weights[0] + b as f64 * weights[1]) * unit;
            narrowing.code(rounding.round(steps) as i128, zero_point)
        };
        codes(self.y.dtype, code).into()
    }

    /// A kernel that rescales in f32 dequantizes both operands, adds them, and quantizes the sum.
    fn formula_in_f32<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let centred = self.centred(inputs, with);
        let [a_scale, b_scale] = self.codings(with).map(|coding| coding.scale(0) as f32);
        let rounding = rounding::chosen(with, Rounding::TiesEven);
        let narrowing = Narrowing::new(self.y.dtype, with);
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        let code = move |index| {
            let [a, b] = centred(index);
            let steps = (a as f32 * a_scale + b as f32 * b_scale) / self.y.scale(0) as f32;
            narrowing.code(rounding.round(steps.into()) as i128, zero_point)
        };
        codes(self.y.dtype, code).into()
    }
}

impl Reference for Add {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        if with.has(&FLOAT_RESCALE) {
            return self.formula_in_f32(inputs, with);
        }
        if let Some(chosen) = with.get(&WEIGHTED_SUM) {
            return self.weighted_formula(inputs, chosen.arguments[0], with);
        }
        let sums = self.sums(inputs, with);
        let rescaler = Rescaler::new(self.y.dtype, Form::DOUBLE, with);
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        codes(self.y.dtype, move |index| {
            rescaler.code(sums(index), self.multiplier, zero_point)
        })
        .into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let [a, b] = &self.operands;
        [
            rescale::behaviours(self.y.dtype),
            operands::behaviours(&[a, b]),
            operands::coding_behaviours(&self.y),
            vec![(&EXCHANGED_OPERANDS).into(), WEIGHTED_SUM.with(&[21])],
            operands::exchanges(),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        Form::DOUBLE.own_behaviours()
    }

    fn facts(&self) -> Facts {
        let [a, b] = &self.operands;
        let direction = broadcast::direction(&a.shape, &b.shape, &self.y.shape);
        vec![fact("broadcast", direction), operands::scales_fact(a, b)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let sum = self.sums(inputs, &Behaviours::NONE)(index);
        let value = sum as f64 * self.multiplier.real();
        Some(Unrounded::in_steps_of(&self.y, index, "sum / scale", value))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(vec![self.source(input, index)])
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let sums = self.sums(inputs, &Behaviours::NONE);
        check_sums_fit(32, self.y.element_count(), |index| {
            self.multiplier.shifted(sums(index))
        })
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        Some(self.source(input, index))
    }
}

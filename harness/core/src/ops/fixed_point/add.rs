//! TFLite's quantized addition: both operands go to a common fine scale, and their sum to the
//! output's.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{DType, Rounding, power_of_two};
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::operand_pair::OperandPair;
use crate::op::pointwise::Arithmetic;
use crate::op::{Args, Built, Formula, Op, Param, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::Narrowing;
use crate::steps::integer_sum::check_sums_fit;
use crate::steps::operands::{self, Coding, EXCHANGED_OPERANDS};
use crate::steps::rescale::{FLOAT_RESCALE, Form, Multiplier, Rescaler, WEIGHTED_SUM};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "add",
    summary: "TFLite's addition of codes or of floats, with broadcasting.",
    inputs: &["a", "b"],
    optional_inputs: &[],
    params: &[Param::OUTPUT, ACTIVATION, CLAMP, MULTIPLIER, SHIFT],
    elementwise: false,
    build,
};

static OF_FLOATS: Arithmetic<2> = Arithmetic {
    inputs: ["a", "b"],
    behaviours: |_| Vec::new(),
    compute: |float, [a, b]| float.add(a, b),
    leeway: |_, _| 0.0,
    clears_sign: false,
};

struct Add {
    pair: OperandPair,
    /// Each operand is shifted left by this first, so that its rescaling loses little.
    left_shift: i32,
    /// From each operand to the common scale.
    to_common: [Multiplier; 2],
    /// From the sum to the output.
    multiplier: Multiplier,
}

fn build(args: &mut Args<'_>) -> Built {
    let Some(pair) = OperandPair::read(args)? else {
        return OF_FLOATS.as_layer(args);
    };
    let [a, b] = &pair.specs;
    let left_shift = if a.dtype == DType::I16 { 15 } else { 20 };
    args.imply("left_shift", [left_shift]);
    let common = 2.0 * a.scale(0).max(b.scale(0));
    let ratios = [
        (a.scale(0), common),
        (b.scale(0), common),
        (common, power_of_two(left_shift) * pair.y.scale(0)),
    ];
    let multipliers = args.multipliers(&ratios, &[3])?;
    if multipliers[..2]
        .iter()
        .any(|of_operand| of_operand.shift > 0)
    {
        return Err(args
            .require("shift")?
            .error("the first two of `shift` must not be above 0"));
    }
    Ok(Box::new(Add {
        pair,
        left_shift,
        to_common: [multipliers[0], multipliers[1]],
        multiplier: multipliers[2],
    }))
}

impl Add {
    /// The multiplier that each operand gets.
    fn of_operands(&self, with: &Behaviours) -> [Multiplier; 2] {
        let [a, b] = self.to_common;
        if operands::exchanges_scales(with) {
            [b, a]
        } else {
            [a, b]
        }
    }

    /// The scales of both operands and of the output, or some that give the case's multipliers.
    fn scales(&self, with: &Behaviours) -> [f32; 3] {
        let ([a, b], y) = if self.pair.y.is_unscaled() {
            let to_output = self.multiplier.real() * power_of_two(self.left_shift);
            (
                self.of_operands(with).map(|own| own.real() * to_output),
                1.0,
            )
        } else {
            (
                self.pair.codings(with).map(|coding| coding.scale(0)),
                self.pair.y.scale(0),
            )
        };
        [a, b, y].map(|scale| scale as f32)
    }

    /// Gives the sum for the output at any index, at the common scale.
    fn sums<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> i64 + use<'a> {
        let centred = self.pair.centred(inputs, with);
        let multipliers = self.of_operands(with);
        let rescaler = Rescaler::new(self.pair.y.dtype, Form::DOUBLE, with).with_usual_rounding();
        move |index| {
            let operands = centred(index);
            let rescaled = |input: usize| {
                rescaler.apply(operands[input] << self.left_shift, multipliers[input])
            };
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
        let centred = self.pair.centred(inputs, with);
        let [a_scale, b_scale, y_scale] = self.scales(with);
        let ratios = [a_scale, b_scale].map(|scale| f64::from(scale / y_scale));
        let exponent = libm::ilogb(ratios[0].max(ratios[1])).clamp(-150, 128);
        let unit = power_of_two(exponent + 1 - bits);
        let weights = ratios.map(|ratio| Rounding::TiesEven.round(ratio / unit));
        let rounding = rounding::chosen(with, Rounding::TiesUp);
        let narrowing = Narrowing::new(self.pair.y.dtype, with);
        let zero_point = Coding::new(&self.pair.y, with).zero_point(0);
        let code = move |index| {
            let [a, b] = centred(index);
            let steps = (a as f64 * weights[0] + b as f64 * weights[1]) * unit;
            narrowing.code(rounding.round(steps) as i128, zero_point)
        };
        codes(self.pair.y.dtype, code).into()
    }

    /// A kernel that rescales in f32 dequantizes both operands, adds them, and quantizes the sum.
    fn formula_in_f32<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let centred = self.pair.centred(inputs, with);
        let [a_scale, b_scale, y_scale] = self.scales(with);
        let rounding = rounding::chosen(with, Rounding::TiesEven);
        let narrowing = Narrowing::new(self.pair.y.dtype, with);
        let zero_point = Coding::new(&self.pair.y, with).zero_point(0);
        let code = move |index| {
            let [a, b] = centred(index);
            let steps = (a as f32 * a_scale + b as f32 * b_scale) / y_scale;
            narrowing.code(rounding.round(steps.into()) as i128, zero_point)
        };
        codes(self.pair.y.dtype, code).into()
    }
}

impl Reference for Add {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.pair.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        if with.has(&FLOAT_RESCALE) {
            return self.formula_in_f32(inputs, with);
        }
        if let Some(chosen) = with.get(&WEIGHTED_SUM) {
            return self.weighted_formula(inputs, chosen.arguments[0], with);
        }
        let sums = self.sums(inputs, with);
        let rescaler = Rescaler::new(self.pair.y.dtype, Form::DOUBLE, with);
        let zero_point = Coding::new(&self.pair.y, with).zero_point(0);
        codes(self.pair.y.dtype, move |index| {
            rescaler.code(sums(index), self.multiplier, zero_point)
        })
        .into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            self.pair.behaviours(),
            vec![(&EXCHANGED_OPERANDS).into(), WEIGHTED_SUM.with(&[21])],
            operands::exchanges(),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        Form::DOUBLE.own_behaviours()
    }

    fn facts(&self) -> Facts {
        self.pair.facts()
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let sum = self.sums(inputs, &Behaviours::NONE)(index);
        let value = sum as f64 * self.multiplier.real();
        Some(Unrounded::in_steps_of(
            &self.pair.y,
            index,
            "sum / scale",
            value,
        ))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(vec![self.pair.source(input, index)])
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let sums = self.sums(inputs, &Behaviours::NONE);
        check_sums_fit(32, self.pair.y.element_count(), |index| {
            self.multiplier.shifted(sums(index))
        })
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        Some(self.pair.source(input, index))
    }
}

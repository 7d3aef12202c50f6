//! TFLite's multiplication: the product of two codes, rescaled to the output's.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::operand_pair::OperandPair;
use crate::op::pointwise::Arithmetic;
use crate::op::{Args, Built, Formula, Op, Param, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::integer_sum::check_sums_fit;
use crate::steps::operands::{Coding, EXCHANGED_ZERO_POINTS};
use crate::steps::rescale::{F32_MULTIPLIER, Form, Multiplier, Rescaler};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "multiply",
    summary: "TFLite's multiplication of codes or of floats, with broadcasting.",
    inputs: &["a", "b"],
    optional_inputs: &[],
    params: &[Param::OUTPUT, ACTIVATION, CLAMP, MULTIPLIER, SHIFT],
    elementwise: false,
    build,
};

static OF_FLOATS: Arithmetic<2> = Arithmetic {
    inputs: ["a", "b"],
    behaviours: |_| Vec::new(),
    compute: |float, [a, b]| float.multiply(a, b),
    leeway: |_, _| 0.0,
    clears_sign: false,
};

struct Multiply {
    pair: OperandPair,
    multiplier: Multiplier,
}

fn build(args: &mut Args<'_>) -> Built {
    let Some(pair) = OperandPair::read(args)? else {
        return OF_FLOATS.as_layer(args);
    };
    let [a, b] = &pair.specs;
    let multiplier = args.multiplier(a.scale(0) * b.scale(0), pair.y.scale(0))?;
    Ok(Box::new(Multiply { pair, multiplier }))
}

impl Multiply {
    fn products<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> i64 + use<'a> {
        let centred = self.pair.centred(inputs, with);
        move |index| centred(index).iter().product()
    }
}

impl Reference for Multiply {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.pair.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let (y, products) = (&self.pair.y, self.products(inputs, with));
        let rescaler = Rescaler::new(y.dtype, Form::DOUBLE, with);
        let multiplier = self.multiplier.as_worked_out(with);
        let zero_point = Coding::new(y, with).zero_point(0);
        codes(y.dtype, move |index| {
            rescaler.code(products(index), multiplier, zero_point)
        })
        .into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let own = [&F32_MULTIPLIER, &EXCHANGED_ZERO_POINTS].map(Behaviour::from);
        [self.pair.behaviours(), own.into()].concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        Form::DOUBLE.own_behaviours()
    }

    fn facts(&self) -> Facts {
        self.pair.facts()
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let value = self.products(inputs, &Behaviours::NONE)(index) as f64 * self.multiplier.real();
        Some(Unrounded::in_steps_of(
            &self.pair.y,
            index,
            "product / scale",
            value,
        ))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(vec![self.pair.source(input, index)])
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let products = self.products(inputs, &Behaviours::NONE);
        check_sums_fit(32, self.pair.y.element_count(), |index| {
            self.multiplier.shifted(products(index))
        })
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        Some(self.pair.source(input, index))
    }
}

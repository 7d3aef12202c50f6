//! TFLite's quantized addition: both operands go to a common fine scale, and their sum to the output's.

use super::steps::broadcast;
use super::steps::codes::{self, BYTES};
use super::steps::rescale::Multiplier;
use super::{Args, Behaviour, Behaviours, Built, Op, Reference, Spec};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "add",
    inputs: &["a", "b"],
    params: &["output"],
    elementwise: false,
    build,
};

const HEADROOM: i32 = 1 << 20;

struct Add {
    operands: [(Spec, Multiplier); 2],
    y: Spec,
    multiplier: Multiplier,
}

fn build(args: &mut Args<'_>) -> Built {
    let (a, b) = (args.per_tensor("a", &BYTES)?, args.per_tensor("b", &BYTES)?);
    let shape = broadcast::shape(&a.shape, &b.shape);
    args.ensure(
        shape.is_some(),
        "b",
        format_args!("have a shape that broadcasts with {:?}", a.shape),
    )?;
    let y = args.output(&BYTES, &shape.unwrap_or_default())?;

    let common = 2.0 * a.affine(0).0.max(b.affine(0).0);
    let multiplier = |ratio| Multiplier::for_scales(ratio).map_err(|cause| args.error(cause));
    let (for_a, for_b) = (
        multiplier(a.affine(0).0 / common)?,
        multiplier(b.affine(0).0 / common)?,
    );
    let multiplier = multiplier(common / (f64::from(HEADROOM) * y.affine(0).0))?;
    Ok(Box::new(Add {
        operands: [(a, for_a), (b, for_b)],
        y,
        multiplier,
    }))
}

impl Add {
    fn source(&self, input: usize, index: usize) -> usize {
        broadcast::source(index, &self.y.shape, &self.operands[input].0.shape)
    }

    fn sum(&self, inputs: &[Tensor], index: usize, with: Behaviours) -> i64 {
        let rescaled = |input: usize| {
            let (spec, multiplier) = &self.operands[input];
            let centred =
                codes::read(&inputs[input], self.source(input, index), with) - spec.affine(0).1;
            // The other roundings replace only the last one.
            multiplier.apply(
                centred * i64::from(HEADROOM),
                with.among(Behaviours::of([Behaviour::SingleRounding])),
            )
        };
        (rescaled(0) + rescaled(1)) as i64
    }
}

impl Reference for Add {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        self.y
            .codes(|index| {
                self.multiplier
                    .to_code(self.sum(inputs, index, with), &self.y, with)
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        Multiplier::behaviours().and(codes::char_sign(&[
            &self.operands[0].0,
            &self.operands[1].0,
        ]))
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(
            self.multiplier
                .before_rounding(self.sum(inputs, index, Behaviours::NONE), &self.y),
        )
    }

    fn check(&self, inputs: &[Tensor]) -> Result<(), String> {
        let shifted =
            |index| self.sum(inputs, index, Behaviours::NONE) << self.multiplier.shift.max(0);
        codes::check_accumulators(self.y.element_count(), shifted)
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        Some(self.source(input, index))
    }
}

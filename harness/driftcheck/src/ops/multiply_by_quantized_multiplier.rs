//! An i32 times a fixed-point multiplier, rounded twice or once.

use super::Behaviour::*;
use super::steps::rescale::Multiplier;
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::{DType, Rounding};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "multiply_by_quantized_multiplier",
    inputs: &["x"],
    params: &["multiplier", "shift", "rounding"],
    elementwise: true,
    build,
};

struct Multiply {
    y: Spec,
    multiplier: Multiplier,
    single: bool,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[DType::I32])?;
    let single = args.choice("rounding", &[("double", false), ("single", true)])?;
    let lowest = if single { 0 } else { i32::MIN };
    let multiplier = Multiplier {
        multiplier: args.param("multiplier", None, |node| node.integer(lowest..=i32::MAX))?,
        shift: args.param("shift", None, |node| {
            node.integer(-31..=Multiplier::LARGEST_SHIFT)
        })?,
    };
    Ok(Box::new(Multiply {
        y: Spec::new("y", DType::I32, &x.shape),
        multiplier,
        single,
    }))
}

impl Reference for Multiply {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let with = with.and((self.single && !with.has(DoubleRounding)).then_some(SingleRounding));
        self.y
            .codes(|index| {
                self.multiplier
                    .to_code(inputs[0].integer(index) as i64, &self.y, with)
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        if self.single {
            Behaviours::roundings_but(Rounding::TiesUp).and([DoubleRounding])
        } else {
            Behaviours::roundings_but(Rounding::TiesAway).and([SingleRounding])
        }
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(
            self.multiplier
                .before_rounding(inputs[0].integer(index) as i64, &self.y),
        )
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        self.multiplier.covers(value as i64)
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let factor = self.multiplier.real().abs();
        (factor > 0.0).then(|| Grid::codes_of(&self.y, index, 0.0, 1.0 / factor))
    }
}

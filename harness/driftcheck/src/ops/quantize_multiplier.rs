//! A real number as a 31-bit fixed-point multiplier and a power of two.

use super::steps::rescale::{Multiplier, split};
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::number::{DType, Format, Rounding};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "quantize_multiplier",
    inputs: &["x"],
    params: &[],
    elementwise: true,
    build,
};

struct QuantizeMultiplier {
    multiplier: Spec,
    shift: Spec,
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[DType::F64, DType::F32])?;
    let output = |name| Spec::new(name, DType::I32, &x.shape);
    Ok(Box::new(QuantizeMultiplier {
        multiplier: output("multiplier"),
        shift: output("shift"),
    }))
}

impl Reference for QuantizeMultiplier {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.multiplier.clone(), self.shift.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let at =
            |index| Multiplier::rounded(inputs[0].value(index), with.rounding(Rounding::TiesAway));
        let multipliers = self.multiplier.codes(|index| at(index).multiplier.into());
        Answer::Outputs(vec![
            multipliers,
            self.shift.codes(|index| at(index).shift.into()),
        ])
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::roundings_but(Rounding::TiesAway)
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(split(inputs[0].value(index)).0)
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        Multiplier::new(value).is_some()
    }

    fn grid(&self, _: usize) -> Option<Grid> {
        // 31 digits and 6 exponent bits span just what a multiplier and its shift do.
        Some(Grid::Floats {
            format: Format::ieee(37, 31),
            unit: 1.0,
        })
    }
}

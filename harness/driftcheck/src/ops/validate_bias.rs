//! Arm NN's check that each bias scale is the input's scale times that channel's weight scale.

use super::steps::float::Float;
use super::{Args, Behaviour, Behaviours, Built, Op, Reference, Spec};
use crate::document::Node;
use crate::number::{DType, Exact, Format};
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "validate_bias",
    inputs: &[
        "input_scale",
        "weight_scales",
        "bias_scales",
        "bias_zero_point",
    ],
    params: &["tolerance"],
    elementwise: false,
    build,
};

struct ValidateBias {
    tolerance: f64,
}

fn build(args: &mut Args<'_>) -> Built {
    for (name, dtype) in [("input_scale", DType::F32), ("bias_zero_point", DType::I32)] {
        args.ensure(
            args.plain(name, &[dtype])?.element_count() == 1,
            name,
            "hold one value",
        )?;
    }
    args.plain("weight_scales", &[DType::F32])?;
    args.plain("bias_scales", &[DType::F32])?;
    Ok(Box::new(ValidateBias {
        tolerance: args.param("tolerance", Some(1e-8), Node::amount)?,
    }))
}

impl ValidateBias {
    fn matches(&self, input: f64, weight: f64, bias: f64, with: Behaviours) -> bool {
        let float = Float::f32(with);
        if with.has(Behaviour::Fused) {
            return float.multiply_add(-input, weight, bias).abs() <= self.tolerance;
        }
        let product = float.multiply(input, weight);
        let excess = |a: f64, b: f64| {
            (Exact::from(a) + (-b).into() + (-self.tolerance).into()).round(Format::F64)
        };
        product.is_finite()
            && bias.is_finite()
            && excess(bias, product) <= 0.0
            && excess(product, bias) <= 0.0
    }
}

impl Reference for ValidateBias {
    fn outputs(&self) -> Vec<Spec> {
        Vec::new()
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let (input, weights, biases) = (inputs[0].value(0), &inputs[1], &inputs[2]);
        let kind = if inputs[3].integer(0) != 0 {
            "zero_point"
        } else if weights.len() != biases.len() {
            "scale_count"
        } else if weights
            .values()
            .zip(biases.values())
            .all(|(weight, bias)| self.matches(input, weight, bias, with))
        {
            return Answer::Outputs(Vec::new());
        } else {
            "scale_mismatch"
        };
        Answer::Refused(kind.to_string())
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::of([Behaviour::Fused])
    }
}

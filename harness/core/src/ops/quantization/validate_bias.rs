//! Arm NN's check that each bias scale is the input's scale times that channel's weight scale.

use crate::behaviour::{Behaviour, Behaviours};
use crate::fields::{Field, Result};
use crate::number::{DType, Exact, Format};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference};
use crate::spec::Spec;
use crate::steps::float::{FUSED, Float};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "validate_bias",
    summary: "Arm NN's check of a bias tensor's quantization. It accepts or refuses.",
    inputs: &[
        "input_scale",
        "weight_scales",
        "bias_scales",
        "bias_zero_point",
    ],
    optional_inputs: &[],
    params: &[Param::new("tolerance", ParamKind::Number)],
    elementwise: false,
    build,
};

struct ValidateBias {
    tolerance: f64,
}

fn read_tolerance(field: Field<'_>) -> Result<f64> {
    let tolerance = field.float(DType::F64)?;
    if tolerance.is_finite() && tolerance >= 0.0 {
        Ok(tolerance)
    } else {
        Err(field.expected("finite and not negative"))
    }
}

fn build(args: &mut Args<'_>) -> Built {
    for (name, dtype) in [("input_scale", DType::F32), ("bias_zero_point", DType::I32)] {
        let spec = args.plain(name, &[dtype])?;
        args.ensure(spec.element_count() == 1, name, "hold one value")?;
    }
    args.plain("weight_scales", &[DType::F32])?;
    args.plain("bias_scales", &[DType::F32])?;
    let tolerance = args.optional("tolerance", 1e-8, read_tolerance)?;
    Ok(Box::new(ValidateBias { tolerance }))
}

impl ValidateBias {
    fn matches(&self, input: f64, weight: f64, bias: f64, float: &Float) -> bool {
        if float.is_fused() {
            return float.multiply_add(-input, weight, bias).abs() <= self.tolerance;
        }
        let product = float.multiply(input, weight);
        product.is_finite()
            && bias.is_finite()
            && !self.exceeds(bias, product)
            && !self.exceeds(product, bias)
    }

    /// Whether `a` is above `b` by more than the tolerance, with nothing rounded.
    fn exceeds(&self, a: f64, b: f64) -> bool {
        let excess = Exact::from(a) + Exact::from(-b) + Exact::from(-self.tolerance);
        excess.round(Format::F64) > 0.0
    }
}

impl Reference for ValidateBias {
    fn outputs(&self) -> Vec<Spec> {
        Vec::new()
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let [input_scale, weight_scales, bias_scales, bias_zero_point] = inputs else {
            unreachable!("the op has four inputs");
        };
        let float = Float::f32(with);
        let matches = |(weight, bias)| self.matches(input_scale.value(0), weight, bias, &float);
        if bias_zero_point.integer(0) != 0 {
            Formula::Refused("zero_point")
        } else if weight_scales.len() != bias_scales.len() {
            Formula::Refused("scale_count")
        } else if !weight_scales
            .values()
            .zip(bias_scales.values())
            .all(matches)
        {
            Formula::Refused("scale_mismatch")
        } else {
            Formula::Outputs(Vec::new())
        }
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        vec![(&FUSED).into()]
    }
}

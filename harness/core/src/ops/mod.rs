//! The built-in ops, in families. Each file holds one op's parameters, checks and reference.

use crate::op::Op;
use crate::wording::{is_word, unknown};

mod arithmetic {
    pub mod abs;
    pub mod divide;
    pub mod multiply_add;
    pub mod prelu;
    pub mod reciprocal;
}

mod blocks {
    pub mod block_dequantize;
    pub mod block_dot;
    pub mod block_quantize;
}

mod conversion {
    pub mod cast;
    pub mod safe_cast;
}

mod fixed_point {
    pub mod add;
    pub mod multiply;
    pub mod multiply_by_quantized_multiplier;
    pub mod quantize_multiplier;
    pub mod requantize;
}

mod functions {
    pub mod cos;
    pub mod erf;
    pub mod exp;
    pub mod gelu;
    pub mod log;
    pub mod rsqrt;
    pub mod sigmoid;
    pub mod silu;
    pub mod sin;
    pub mod sqrt;
    pub mod tanh;
}

mod images {
    pub mod average_pool;
    pub mod max_pool;
    pub mod resize;
}

mod quantization {
    pub mod choose_qparams;
    pub mod dequantize;
    pub mod dynamic_quantize;
    pub mod fake_quant;
    pub mod quantize;
    pub mod validate_bias;
}

mod reduction {
    pub mod conv2d;
    pub mod depthwise_conv2d;
    pub mod dot;
    pub mod fully_connected;
    pub mod matmul;
    pub mod qlinear_matmul;
    pub mod reduce_mean;
}

mod rows {
    pub mod argmax;
    pub mod layer_norm;
    pub mod rms_norm;
    pub mod softmax;
    pub mod sum;
}

mod transformer {
    pub mod attention;
    pub mod matmul_nbits;
    pub mod rope;
}

pub static OPS: &[&Op] = &[
    &arithmetic::abs::OP,
    &fixed_point::add::OP,
    &rows::argmax::OP,
    &transformer::attention::OP,
    &images::average_pool::OP,
    &blocks::block_dequantize::OP,
    &blocks::block_dot::OP,
    &blocks::block_quantize::OP,
    &conversion::cast::OP,
    &quantization::choose_qparams::OP,
    &reduction::conv2d::OP,
    &functions::cos::OP,
    &reduction::depthwise_conv2d::OP,
    &quantization::dequantize::OP,
    &arithmetic::divide::OP,
    &reduction::dot::OP,
    &quantization::dynamic_quantize::OP,
    &functions::erf::OP,
    &functions::exp::OP,
    &quantization::fake_quant::OP,
    &reduction::fully_connected::OP,
    &functions::gelu::OP,
    &rows::layer_norm::OP,
    &functions::log::OP,
    &reduction::matmul::OP,
    &transformer::matmul_nbits::OP,
    &images::max_pool::OP,
    &fixed_point::multiply::OP,
    &arithmetic::multiply_add::OP,
    &fixed_point::multiply_by_quantized_multiplier::OP,
    &arithmetic::prelu::OP,
    &reduction::qlinear_matmul::OP,
    &quantization::quantize::OP,
    &fixed_point::quantize_multiplier::OP,
    &arithmetic::reciprocal::OP,
    &reduction::reduce_mean::OP,
    &fixed_point::requantize::OP,
    &images::resize::OP,
    &rows::rms_norm::OP,
    &transformer::rope::OP,
    &functions::rsqrt::OP,
    &conversion::safe_cast::OP,
    &functions::sigmoid::OP,
    &functions::silu::OP,
    &functions::sin::OP,
    &rows::softmax::OP,
    &functions::sqrt::OP,
    &rows::sum::OP,
    &functions::tanh::OP,
    &quantization::validate_bias::OP,
];

pub const CUSTOM_PREFIX: &str = "custom.";

/// The built-in op of that name, or `None` for a custom one.
pub fn find(name: &str) -> Result<Option<&'static Op>, String> {
    match name.strip_prefix(CUSTOM_PREFIX) {
        Some(rest) if is_word(rest) => Ok(None),
        Some(_) => Err(format!(
            "`{name}` needs a name without spaces after `{CUSTOM_PREFIX}`"
        )),
        None => match OPS.iter().find(|op| op.name == name) {
            Some(op) => Ok(Some(op)),
            None => Err(unknown("op", name, OPS.iter().map(|op| op.name))),
        },
    }
}

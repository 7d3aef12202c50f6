//! The `portable` kernel, in plain Rust. It has every op that needs no function or root, for every
//! type. It is written from docs/ops.md, and is exact on every target.

mod affine;
mod block_decoding;
mod block_encoding;
pub(crate) mod broadcast;
mod calibration;
mod exact;
mod fixed_point;
mod floats;
mod layers;
mod matmul;
mod pools;
mod resize;
mod softmax;
mod sums;
mod windows;

use driftcheck::{Call, Harness, Outcome};

pub use calibration::check_bias;
pub use fixed_point::FixedPoint;

type Op = (&'static str, fn(&mut Call) -> Outcome);

const OPS: &[Op] = &[
    ("abs", floats::abs),
    ("add", fixed_point::add),
    ("argmax", pools::argmax),
    ("average_pool", pools::average_pool),
    ("block_dequantize", block_decoding::dequantize),
    ("block_dot", block_decoding::dot),
    ("block_quantize", block_encoding::quantize),
    ("cast", floats::cast),
    ("choose_qparams", calibration::choose_qparams),
    ("conv2d", layers::conv2d),
    ("depthwise_conv2d", layers::depthwise_conv2d),
    ("dequantize", affine::dequantize),
    ("divide", floats::divide),
    ("dot", sums::dot),
    ("dynamic_quantize", calibration::dynamic_quantize),
    ("fake_quant", calibration::fake_quant),
    ("fully_connected", layers::fully_connected),
    ("matmul", sums::matmul),
    ("matmul_nbits", sums::matmul_nbits),
    ("max_pool", pools::max_pool),
    ("multiply", fixed_point::product),
    ("multiply_add", floats::multiply_add),
    ("multiply_by_quantized_multiplier", fixed_point::multiply),
    ("prelu", floats::prelu),
    ("qlinear_matmul", matmul::qlinear_matmul),
    ("quantize", affine::quantize),
    ("quantize_multiplier", fixed_point::quantize_multiplier),
    ("reciprocal", floats::reciprocal),
    ("reduce_mean", sums::reduce_mean),
    ("requantize", fixed_point::requantize),
    ("resize", resize::resize),
    ("rope", sums::rope),
    ("safe_cast", floats::safe_cast),
    ("softmax", softmax::softmax),
    ("sum", sums::sum),
    ("validate_bias", calibration::validate_bias),
];

pub fn offer(mut harness: Harness) -> Harness {
    for &(op, kernel) in OPS {
        harness = harness.kernel("portable", op, kernel);
    }
    harness
}

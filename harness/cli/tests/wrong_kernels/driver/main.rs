//! Kernels that each have one fault, written apart from the references. A kernel is named for its op and its fault.

mod blocks;
mod floats;
mod quantizers;
mod rescaling;
mod sums;
mod tensors;

use driftcheck::{Call, Harness, Outcome};

type Kernel = fn(&mut Call<'_>, &str) -> Outcome;

const KERNELS: &[(&str, Kernel)] = &[
    ("add", rescaling::add),
    ("block_dot", blocks::dot),
    ("block_quantize", blocks::quantize),
    ("cast", floats::cast),
    ("conv2d", sums::conv2d),
    ("dequantize", quantizers::dequantize),
    ("divide", floats::divide),
    ("dot", sums::dot),
    ("fake_quant", quantizers::fake_quant),
    ("fully_connected", sums::fully_connected),
    ("multiply_add", floats::multiply_add),
    ("multiply_by_quantized_multiplier", rescaling::multiply),
    ("qlinear_matmul", sums::matmul),
    ("quantize", quantizers::quantize),
    ("reciprocal", floats::reciprocal),
    ("reduce_mean", sums::mean),
    ("requantize", rescaling::requantize),
    ("safe_cast", floats::safe_cast),
];

/// Takes an op, and the faults to offer it with.
fn main() -> std::process::ExitCode {
    let arguments: Vec<String> = std::env::args().collect();
    let &(op, kernel) = KERNELS
        .iter()
        .find(|(op, _)| *op == arguments[1])
        .expect("the op has a kernel");
    let mut harness = Harness::new();
    for fault in &arguments[2..] {
        let fault = fault.clone();
        harness = harness.kernel(&fault.clone(), op, move |call| kernel(call, &fault));
    }
    harness.run()
}

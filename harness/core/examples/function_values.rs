//! Prints what a function's reference gives, for `ci/oracle` to check.
//!
//! Each line has a type, the path that was taken, and the bits of an input and of its result. The
//! inputs are every f16 and bf16, a seeded sample of f32, and those among every `STRIDE`-th f32
//! that take the slow path.

use std::fmt::Write;
use std::thread;

use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::generate::random::Random;
use driftcheck_core::number::{DType, Format};
use driftcheck_core::op::function::Function;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

fn case(op: &str, dtype: DType, inputs: &[u64]) -> Computation {
    let spec = Spec::new("x", dtype, &[inputs.len()]);
    let x = Tensor::from_bits(dtype, &spec.shape, |index| inputs[index]);
    let draft = Draft {
        op: op.to_string(),
        inputs: vec![Input::given(&spec, x)],
        ..Draft::default()
    };
    draft.build().expect("the op is a function")
}

fn is_slow(function: &Function, format: Format, bits: u64) -> bool {
    let estimate = (function.estimate)(format.decode(bits));
    format.round_if_clear(estimate, function.margin).is_none()
}

fn slow_inputs(function: &Function, stride: usize) -> Vec<u64> {
    let of_sign = |sign: u64| -> Vec<u64> {
        let patterns = (sign..sign + Format::F32.first_not_finite()).step_by(stride);
        patterns
            .filter(|&bits| is_slow(function, Format::F32, bits))
            .collect()
    };
    thread::scope(|scope| {
        let negative = scope.spawn(|| of_sign(Format::F32.sign()));
        [of_sign(0), negative.join().expect("no estimate panics")].concat()
    })
}

/// Half are any bits at all. The others lie from -128 to 128, where most functions do their work.
fn sample(count: usize) -> Vec<u64> {
    let mut random = Random::new(1, 0);
    let draw = |position: usize| {
        if position.is_multiple_of(2) {
            return random.whole(0.0, u32::MAX.into()) as u64;
        }
        let reach = random.pick(&[1.0, 8.0, 128.0]);
        Format::F32.encode((2.0 * random.fraction() - 1.0) * reach)
    };
    (0..count).map(draw).collect()
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [op, count, stride] = &arguments[..] else {
        panic!("usage: function_values OP SAMPLE_SIZE STRIDE");
    };
    let [count, stride] = [count, stride].map(|text| text.parse().expect("a number"));
    let reference = case(op, DType::F32, &[]).reference;
    let function = reference
        .and_then(|reference| reference.function())
        .expect("the op is a function");

    let every_16_bits = Vec::from_iter(0..1 << 16);
    let of_f32 = [sample(count), slow_inputs(function, stride)].concat();
    let mut lines = String::new();
    for (dtype, inputs) in [
        (DType::F16, &every_16_bits),
        (DType::Bf16, &every_16_bits),
        (DType::F32, &of_f32),
    ] {
        let format = dtype.format().expect("these are floats");
        let answer = case(op, dtype, inputs)
            .compute(&Behaviours::NONE)
            .expect("the op is built in");
        for (index, &bits) in inputs.iter().enumerate() {
            let path = if is_slow(function, format, bits) {
                "slow"
            } else {
                "fast"
            };
            let result = answer.tensors()[0].bits(index);
            writeln!(lines, "{dtype} {path} {bits:x} {result:x}").expect("a string has room");
        }
    }
    print!("{lines}");
}

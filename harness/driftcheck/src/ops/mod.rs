//! The ops. Each file holds one op's parameters, checks and reference; `steps` holds the arithmetic they share.

mod abs;
mod add;
mod args;
mod behaves_as;
mod behaviour;
mod cast;
mod choose_qparams;
mod conv2d;
mod dequantize;
mod divide;
mod dot;
mod dynamic_quantize;
mod fake_quant;
mod fully_connected;
mod multiply_add;
mod multiply_by_quantized_multiplier;
mod qlinear_matmul;
mod quantize;
#[cfg(target_arch = "x86_64")]
mod quantize_avx2;
mod quantize_multiplier;
mod reciprocal;
mod reduce_mean;
mod requantize;
mod safe_cast;
mod spec;
mod steps;
mod validate_bias;

pub use args::Args;
pub use behaves_as::BehavesAs;
pub use behaviour::{Behaviour, Behaviours};
pub use spec::{Quantization, Spec};

use crate::error::Result;
use crate::number::{DType, Format};
use crate::tensor::{Answer, Tensor};

/// An op with its parameters and the types and shapes of its inputs settled.
pub trait Reference: Send + Sync {
    fn outputs(&self) -> Vec<Spec>;

    /// The definition, with the departures in `with`. The caller has left out those that mean nothing here.
    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer;

    /// The behaviours that can change the result here. The definition's own rounding is not one of them.
    fn behaviours(&self) -> Behaviours;

    /// The first output's element at `index` before its last rounding, in steps of that rounding.
    fn before_rounding(&self, _inputs: &[Tensor], _index: usize) -> Option<f64> {
        None
    }

    /// Whether the definition covers `value` as an element of the input at position `input`.
    fn covers(&self, _input: usize, _value: f64) -> bool {
        true
    }

    /// The first element of `tensor` that `covers` rejects. It costs nothing for an op that covers every f32.
    fn first_uncovered(&self, input: usize, tensor: &Tensor) -> Option<usize> {
        match tensor.dtype() {
            DType::F32 => tensor
                .elements::<f32>()
                .iter()
                .position(|&value| !self.covers(input, value.into())),
            _ => tensor.values().position(|value| !self.covers(input, value)),
        }
    }

    /// Says why, if the definition does not cover these inputs together.
    fn check(&self, _inputs: &[Tensor]) -> Result<(), String> {
        Ok(())
    }

    /// Where the ties lie for the element at `index` of the first input, if it decides an output by itself.
    fn grid(&self, _index: usize) -> Option<Grid> {
        None
    }

    /// Otherwise: an element of the input at position `input` that moves the output at `index`.
    fn lever(&self, _input: usize, _index: usize) -> Option<usize> {
        None
    }
}

/// The values that an op rounds to, in terms of its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grid {
    /// Step `k` is the input `origin + k × unit`. Steps from `low` to `high` do not saturate.
    Steps {
        origin: f64,
        unit: f64,
        low: f64,
        high: f64,
    },
    /// This many steps between the smallest input and the largest.
    Spanning(f64),
    /// The values of a narrower float, times `unit`.
    Floats { format: Format, unit: f64 },
}

impl Grid {
    /// The codes of `y`, for an op whose input moves by `unit` for each step of them.
    fn codes_of(y: &Spec, index: usize, origin: f64, unit: f64) -> Self {
        let ((low, high), zero_point) = (y.dtype.limits(), y.affine(index).1 as f64);
        Self::Steps {
            origin,
            unit,
            low: low - zero_point,
            high: high - zero_point,
        }
    }
}

pub type Built = Result<Box<dyn Reference>>;

pub struct Op {
    pub name: &'static str,
    pub inputs: &'static [&'static str],
    pub params: &'static [&'static str],
    /// Each output element depends on the input elements at its own index alone.
    pub elementwise: bool,
    pub build: fn(&mut Args<'_>) -> Built,
}

pub const CUSTOM_PREFIX: &str = "custom.";

pub static OPS: [&Op; 21] = [
    &abs::OP,
    &add::OP,
    &cast::OP,
    &choose_qparams::OP,
    &conv2d::OP,
    &dequantize::OP,
    &divide::OP,
    &dot::OP,
    &dynamic_quantize::OP,
    &fake_quant::OP,
    &fully_connected::OP,
    &multiply_add::OP,
    &multiply_by_quantized_multiplier::OP,
    &qlinear_matmul::OP,
    &quantize::OP,
    &quantize_multiplier::OP,
    &reciprocal::OP,
    &reduce_mean::OP,
    &requantize::OP,
    &safe_cast::OP,
    &validate_bias::OP,
];

/// The built-in op of that name, or `None` for a custom one.
pub fn find(name: &str) -> Result<Option<&'static Op>, String> {
    match name.strip_prefix(CUSTOM_PREFIX) {
        Some(rest) if is_word(rest) => Ok(None),
        Some(_) => Err(format!(
            "`{name}` needs a name without spaces after `{CUSTOM_PREFIX}`"
        )),
        None => match OPS.iter().find(|op| op.name == name) {
            Some(op) => Ok(Some(op)),
            None => Err(crate::error::unknown(
                "op",
                name,
                OPS.iter().map(|op| op.name),
            )),
        },
    }
}

/// Whether `name` can stand as one word in the driver protocol.
pub fn is_word(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control())
}

//! The value that an op's last rounding is applied to.

use crate::spec::Spec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unrounded {
    /// How the definition arrives at the value, such as `x / scale`.
    pub formula: &'static str,
    /// In steps of the rounding. The zero point is not part of it.
    pub value: f64,
    /// The size of one step, if the op has a scale.
    pub scale: Option<f64>,
    /// What is added after the rounding, if the output is an integer code.
    pub zero_point: Option<i64>,
}

impl Unrounded {
    /// For an output that has no scale or zero point.
    pub fn plain(formula: &'static str, value: f64) -> Self {
        Self {
            formula,
            value,
            scale: None,
            zero_point: None,
        }
    }

    /// For the element at `index` of the quantized output `y`.
    pub fn in_steps_of(y: &Spec, index: usize, formula: &'static str, value: f64) -> Self {
        Self {
            formula,
            value,
            scale: Some(y.scale(index)),
            zero_point: (!y.dtype.is_float()).then(|| y.zero_point(index)),
        }
    }

    /// Where the value lies among the output's codes.
    pub fn with_zero_point(&self) -> f64 {
        self.value + self.zero_point.unwrap_or(0) as f64
    }
}

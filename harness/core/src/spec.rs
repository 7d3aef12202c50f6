//! What is known of a tensor apart from its elements.

use crate::blocks::BlockFormat;
use crate::number::DType;
use crate::quantization::{Axis, Quantization};

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub quantization: Option<Quantization>,
    /// The format of the blocks that a u8 tensor holds, or that a float tensor's values are divided
    /// into.
    pub blocks: Option<&'static BlockFormat>,
}

impl Spec {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Self {
        Self {
            name: name.to_string(),
            dtype,
            shape: shape.to_vec(),
            quantization: None,
            blocks: None,
        }
    }

    /// A tensor that holds `count` blocks.
    pub fn of_blocks(name: &str, format: &'static BlockFormat, count: usize) -> Self {
        Self {
            blocks: Some(format),
            ..Self::new(name, DType::U8, &[count, format.bytes])
        }
    }

    /// The format of the blocks that it holds, if it does.
    pub fn packed(&self) -> Option<&'static BlockFormat> {
        self.blocks.filter(|_| self.dtype == DType::U8)
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has a zero point and no scale.
    pub(crate) fn is_unscaled(&self) -> bool {
        let quantization = self.quantization.as_ref();
        quantization.is_some_and(|known| known.scales.is_empty())
    }

    /// The scale of the element at `index`, or 1 if it has none.
    #[inline]
    pub fn scale(&self, index: usize) -> f64 {
        match &self.quantization {
            Some(known) if !known.scales.is_empty() => known.scales[known.slot(index)].into(),
            _ => 1.0,
        }
    }

    /// The zero point of the element at `index`. A tensor that is not quantized has 0.
    #[inline]
    pub fn zero_point(&self, index: usize) -> i64 {
        match &self.quantization {
            Some(quantization) => quantization.zero_points[quantization.slot(index)],
            None => 0,
        }
    }

    /// The axis along which the scales vary, if they do.
    pub fn axis(&self) -> Option<Axis> {
        self.quantization.as_ref()?.axis
    }
}

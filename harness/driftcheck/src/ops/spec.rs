//! What is known of a tensor apart from its elements.

use crate::document::Node;
use crate::error::Result;
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::DType;
use crate::params::{Params, Value};
use crate::tensor::Tensor;

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub quantization: Option<Quantization>,
}

impl Spec {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Self {
        Self {
            name: name.to_string(),
            dtype,
            shape: shape.to_vec(),
            quantization: None,
        }
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The scale and zero point of the element at `index`. A plain tensor has 1 and 0.
    #[inline]
    pub fn affine(&self, index: usize) -> (f64, i64) {
        self.quantization.as_ref().map_or((1.0, 0), |quantization| {
            let slot = quantization.slot(index);
            (
                quantization.scales[slot].into(),
                quantization.zero_points[slot],
            )
        })
    }

    pub fn axis(&self) -> Option<Axis> {
        self.quantization.as_ref()?.axis
    }

    #[inline]
    pub(super) fn floats(&self, value: impl FnMut(usize) -> f64) -> Tensor {
        Tensor::from_values(self.dtype, &self.shape, value)
    }

    #[inline]
    pub(super) fn codes(&self, mut code: impl FnMut(usize) -> i128) -> Tensor {
        Tensor::from_bits(self.dtype, &self.shape, |index| code(index) as u64)
    }
}

#[derive(Clone, Debug)]
pub struct Quantization {
    pub scales: Vec<f32>,
    /// As many as there are scales.
    pub zero_points: Vec<i64>,
    pub axis: Option<Axis>,
}

/// The axis along which scales vary.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub index: usize,
    /// Kernels get the axis as the case has it, so that their handling of negative ones is tested.
    written: i64,
    pub block_size: Option<usize>,
    length: usize,
    stride: usize,
}

/// An axis of a tensor of `rank`, as written and counted from the start.
pub(super) fn read_axis(node: Node<'_>, rank: usize) -> Result<(i64, usize)> {
    if rank == 0 {
        return Err(node.error("a scalar has no axis"));
    }
    let rank = rank as i64;
    let written = node.integer(-rank..=rank - 1)?;
    Ok((written, written.rem_euclid(rank) as usize))
}

impl Quantization {
    pub const KEYS: [&str; 4] = ["scale", "zero_point", "axis", "block_size"];

    /// Reads the keys that `table` has beside the tensor's own.
    pub fn read(table: Node<'_>, dtype: DType, shape: &[usize]) -> Result<Option<Self>> {
        let Some(scale) = table.get("scale") else {
            return match Self::KEYS.iter().find_map(|key| table.get(key)) {
                Some(stray) => {
                    Err(stray.error(format!("`{}` needs a `scale` beside it", stray.key())))
                }
                None => Ok(None),
            };
        };
        let scales = scale.one_or_list(|node| match node.number(DType::F32)? as f32 {
            scale if scale.is_finite() && scale > 0.0 => Ok(scale),
            _ => Err(node.expected("positive and finite as an f32")),
        })?;

        let block_size = table.optional("block_size", |node| node.integer(1..=TENSOR_ELEMENTS))?;
        let axis = table
            .optional("axis", |node| read_axis(node, shape.len()))?
            .map(|(written, index)| Axis {
                index,
                written,
                block_size,
                length: shape[index],
                stride: shape[index + 1..].iter().product(),
            });
        let (needed, why) = match (axis, block_size) {
            (None, Some(_)) => {
                return Err(table
                    .require("block_size")?
                    .error("`block_size` needs an `axis`"));
            }
            (None, None) => (1, "there is no `axis`".to_string()),
            (Some(axis), None) => (
                axis.length,
                format!("axis {} of shape {shape:?} has that length", axis.written),
            ),
            (Some(axis), Some(size)) => {
                let outer: usize = shape[..axis.index].iter().product();
                (
                    outer * axis.length.div_ceil(size) * axis.stride,
                    format!("shape {shape:?} has that many blocks"),
                )
            }
        };
        let wrong_length = |node: Node<'_>, length| {
            node.error(format!(
                "`{}` has length {length}, but needs {needed}: {why}",
                node.key()
            ))
        };
        if scales.len() != needed {
            return Err(wrong_length(scale, scales.len()));
        }

        let (low, high) = if dtype.is_float() {
            (0, 0)
        } else {
            dtype.codes()
        };
        let zero_point =
            |node: Node<'_>| node.integer(low as i64..=high.min(i64::MAX.into()) as i64);
        let zero_points = match table.get("zero_point") {
            None => vec![0; needed],
            Some(list) if list.raw().is_array() => match list.list(zero_point)? {
                zero_points if zero_points.len() == needed => zero_points,
                other => return Err(wrong_length(list, other.len())),
            },
            Some(shared) => vec![zero_point(shared)?; needed],
        };
        Ok(Some(Self {
            scales,
            zero_points,
            axis,
        }))
    }

    /// Which scale and zero point serve the element at `index`.
    #[inline]
    pub fn slot(&self, index: usize) -> usize {
        let Some(Axis {
            length,
            stride,
            block_size,
            ..
        }) = self.axis
        else {
            return 0;
        };
        let along = index / stride % length;
        match block_size {
            None => along,
            Some(size) => {
                (index / stride / length * length.div_ceil(size) + along / size) * stride
                    + index % stride
            }
        }
    }

    /// Under the keys that a case file uses.
    pub fn params(&self) -> Params {
        let values: Vec<Value> = match self.axis {
            None => vec![self.scales[0].into(), self.zero_points[0].into()],
            Some(axis) => [
                Value::list(self.scales.clone()),
                Value::list(self.zero_points.clone()),
                axis.written.into(),
            ]
            .into_iter()
            .chain(axis.block_size.map(|size| Value::from(size as i64)))
            .collect(),
        };
        Self::KEYS
            .into_iter()
            .map(String::from)
            .zip(values)
            .collect()
    }
}

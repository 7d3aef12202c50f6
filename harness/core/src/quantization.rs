//! A tensor's scales and zero points.

use crate::fields::{Field, Fields, Result};
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::DType;
use crate::params::{Params, Value};

#[derive(Clone, Debug)]
pub struct Quantization {
    /// Empty if the case gives multipliers in their place.
    pub scales: Vec<f32>,
    /// As many as there are scales, and at least one.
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

/// An axis of a tensor of `rank`: as it is written, and counted from the start.
pub(crate) fn read_axis(field: Field<'_>, rank: usize) -> Result<(i64, usize)> {
    if rank == 0 {
        return Err(field.error("a scalar has no axis"));
    }
    let rank = rank as i64;
    let written = field.integer(-rank..=rank - 1)?;
    Ok((written, written.rem_euclid(rank) as usize))
}

impl Axis {
    fn read(table: Fields<'_>, shape: &[usize]) -> Result<Option<Self>> {
        let block_size = table.get("block_size");
        let Some(axis) = table.get("axis") else {
            return match block_size {
                Some(field) => Err(field.error("`block_size` needs an `axis`")),
                None => Ok(None),
            };
        };
        let block_size = block_size
            .map(|field| field.integer(1..=TENSOR_ELEMENTS))
            .transpose()?;
        let (written, index) = read_axis(axis, shape.len())?;
        Ok(Some(Self {
            index,
            written,
            block_size,
            length: shape[index],
            stride: shape[index + 1..].iter().product(),
        }))
    }

    /// The same axis, in a tensor of the same rank and another `shape`.
    #[must_use]
    pub fn in_shape(self, shape: &[usize]) -> Self {
        Self {
            length: shape[self.index],
            stride: shape[self.index + 1..].iter().product(),
            ..self
        }
    }

    /// How many scales a tensor of `shape` needs.
    fn scale_count(self, shape: &[usize]) -> usize {
        let Some(block_size) = self.block_size else {
            return self.length;
        };
        let outer: usize = shape[..self.index].iter().product();
        outer * self.length.div_ceil(block_size) * self.stride
    }
}

fn read_scale(field: Field<'_>) -> Result<f32> {
    let scale = field.float(DType::F32)? as f32;
    if scale.is_finite() && scale > 0.0 {
        Ok(scale)
    } else {
        Err(field.expected("positive and finite as an f32"))
    }
}

fn read_zero_point(field: Field<'_>, dtype: DType) -> Result<i64> {
    let (low, high) = if dtype.is_float() {
        (0, 0)
    } else {
        dtype.codes()
    };
    field.integer(low as i64..=high.min(i64::MAX.into()) as i64)
}

impl Quantization {
    pub const KEYS: [&str; 4] = ["scale", "zero_point", "axis", "block_size"];

    pub fn per_tensor(scale: f32, zero_point: i64) -> Self {
        Self {
            scales: vec![scale],
            zero_points: vec![zero_point],
            axis: None,
        }
    }

    pub fn unscaled(zero_point: i64) -> Self {
        Self {
            scales: Vec::new(),
            zero_points: vec![zero_point],
            axis: None,
        }
    }

    /// Reads the `KEYS` of a tensor of `dtype` and `shape`. Without them, it is not quantized.
    pub fn read(table: Fields<'_>, dtype: DType, shape: &[usize]) -> Result<Option<Self>> {
        let Some(scale) = table.get("scale") else {
            if let Some(stray) = table.get("axis").or(table.get("block_size")) {
                return Err(stray.error(format!("`{}` needs a `scale` beside it", stray.key())));
            }
            let unscaled = |field| read_zero_point(field, dtype).map(Self::unscaled);
            return table.get("zero_point").map(unscaled).transpose();
        };
        let scales = scale.one_or_list(read_scale)?;
        let axis = Axis::read(table, shape)?;

        let needed = axis.map_or(1, |axis| axis.scale_count(shape));
        let check_length = |field: Field<'_>, length: usize| {
            if length == needed {
                return Ok(());
            }
            let why = match axis {
                None => "there is no `axis`".to_string(),
                Some(Axis {
                    block_size: None,
                    written,
                    ..
                }) => {
                    format!("axis {written} of shape {shape:?} has that length")
                }
                Some(_) => format!("shape {shape:?} has that many blocks"),
            };
            let key = field.key();
            Err(field.error(format!(
                "`{key}` has length {length}, but needs {needed}: {why}"
            )))
        };
        check_length(scale, scales.len())?;

        let zero_points = match table.get("zero_point") {
            None => vec![0; needed],
            Some(list) if list.is_list() => {
                let zero_points = list.list(|item| read_zero_point(item, dtype))?;
                check_length(list, zero_points.len())?;
                zero_points
            }
            Some(shared) => vec![read_zero_point(shared, dtype)?; needed],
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
        let Some(axis) = self.axis else { return 0 };
        let along = index / axis.stride % axis.length;
        let Some(block_size) = axis.block_size else {
            return along;
        };
        let outer = index / axis.stride / axis.length;
        let block = outer * axis.length.div_ceil(block_size) + along / block_size;
        block * axis.stride + index % axis.stride
    }

    /// The values that `read` would read back as this.
    pub fn params(&self) -> Params {
        if self.scales.is_empty() {
            return vec![("zero_point".to_string(), self.zero_points[0].into())];
        }
        let mut values: Vec<Value> = Vec::new();
        match self.axis {
            None => values.extend([self.scales[0].into(), self.zero_points[0].into()]),
            Some(axis) => {
                values.push(Value::list(self.scales.iter().copied()));
                values.push(Value::list(self.zero_points.iter().copied()));
                values.push(axis.written.into());
                if let Some(block_size) = axis.block_size {
                    values.push((block_size as i64).into());
                }
            }
        }
        Self::KEYS
            .into_iter()
            .map(String::from)
            .zip(values)
            .collect()
    }

    /// The same values, with `tensor` and a dot before each key.
    pub fn params_of(&self, tensor: &str) -> Params {
        let prefixed = |(key, value)| (format!("{tensor}.{key}"), value);
        self.params().into_iter().map(prefixed).collect()
    }
}

//! ONNX's tensors as ours.

use std::path::Path;

use driftcheck::DType::{self, *};
use driftcheck::internals::error::Place;
use driftcheck::internals::tensor::{Tensor, element_count};

use super::{Obstacle, proto};

/// ONNX's data types in the order of their numbers, with ours where an imported op can take it.
const TYPES: [(&str, Option<DType>); 25] = [
    ("undefined", None),
    ("float", Some(F32)),
    ("uint8", Some(U8)),
    ("int8", Some(I8)),
    ("uint16", Some(U16)),
    ("int16", Some(I16)),
    ("int32", Some(I32)),
    ("int64", None),
    ("string", None),
    ("bool", None),
    ("float16", Some(F16)),
    ("double", None),
    ("uint32", None),
    ("uint64", None),
    ("complex64", None),
    ("complex128", None),
    ("bfloat16", Some(Bf16)),
    ("float8e4m3fn", Some(F8E4M3Fn)),
    ("float8e4m3fnuz", None),
    ("float8e5m2", Some(F8E5M2)),
    ("float8e5m2fnuz", None),
    ("uint4", Some(U4)),
    ("int4", Some(I4)),
    ("float4e2m1", None),
    ("float8e8m0", None),
];

pub fn dtype(number: i64) -> Result<DType, Obstacle> {
    match usize::try_from(number)
        .ok()
        .and_then(|number| TYPES.get(number))
    {
        Some(&(_, Some(dtype))) => Ok(dtype),
        Some((name, None)) => Err(Obstacle::Unsupported(format!(
            "driftcheck does not have {name} for this op"
        ))),
        None => Err(Obstacle::Unsupported(format!(
            "driftcheck does not have ONNX's data type {number}"
        ))),
    }
}

pub fn convert(stored: &proto::Tensor, file: &Path) -> Result<Tensor, Obstacle> {
    let damaged = |cause: String| {
        Place::file(file.display()).error(format!("the tensor `{}` {cause}", stored.name))
    };
    if stored.data_type == 0 {
        return Err(damaged("has no type".to_string()).into());
    } else if stored.is_external {
        return Err(Obstacle::Unsupported(format!(
            "the data of `{}` is in another file",
            stored.name
        )));
    }
    let dtype = dtype(stored.data_type.into())?;
    let shape: Result<Vec<usize>, _> = stored.dims.iter().map(|&dim| dim.try_into()).collect();
    let shape = shape.map_err(|_| damaged(format!("has the shape {:?}", stored.dims)))?;
    let count = element_count(&shape).map_err(Obstacle::Unsupported)?;

    let bytes: Vec<u8> = match dtype {
        _ if !stored.raw_data.is_empty() => stored.raw_data.clone(),
        F32 => stored
            .float_data
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect(),
        _ => stored
            .int32_data
            .iter()
            .flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()))
            .collect(),
    };
    let needed = (count * dtype.bits() as usize).div_ceil(8);
    let wrong_size = || {
        damaged(format!(
            "has {} bytes, but {dtype} {shape:?} needs {needed}",
            bytes.len()
        ))
        .into()
    };
    let nibble = |index: usize| bytes[index / 2] >> (index % 2 * 4) & 0xf;
    match dtype {
        I4 | U4 if bytes.len() != needed => Err(wrong_size()),
        I4 => Ok(Tensor::from_bits(dtype, &shape, |index| {
            ((nibble(index) << 4).cast_signed() >> 4) as u64
        })),
        U4 => Ok(Tensor::from_bits(dtype, &shape, |index| {
            nibble(index).into()
        })),
        _ => Tensor::from_bytes(dtype, &shape, &bytes).ok_or_else(wrong_size),
    }
}

//! ONNX's tensors as ours.

use std::path::Path;

use driftcheck::DType::{self, *};
use driftcheck::internals::error::Place;
use driftcheck_core::tensor::{Tensor, element_count};

use super::obstacle::Obstacle;
use super::proto;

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

fn known_type(number: i64) -> Option<(&'static str, Option<DType>)> {
    TYPES.get(usize::try_from(number).ok()?).copied()
}

/// What to call one of ONNX's data types in a message.
pub fn type_name(number: i64) -> String {
    match known_type(number) {
        Some((name, _)) => name.to_string(),
        None => format!("ONNX's data type {number}"),
    }
}

pub fn dtype(number: i64) -> Result<DType, Obstacle> {
    match known_type(number) {
        Some((_, Some(dtype))) => Ok(dtype),
        _ => Err(Obstacle::Unsupported(format!(
            "driftcheck does not have {} for this op",
            type_name(number)
        ))),
    }
}

/// The elements as little-endian bytes, from whichever of its fields the tensor keeps them in.
fn stored_bytes(stored: &proto::Tensor, dtype: DType) -> Vec<u8> {
    if !stored.raw_data.is_empty() {
        return stored.raw_data.clone();
    }
    if dtype == F32 {
        let values = stored.float_data.iter();
        return values.flat_map(|value| value.to_le_bytes()).collect();
    }
    let low_bytes = |entry: &i32| entry.to_le_bytes().into_iter().take(dtype.size());
    stored.int32_data.iter().flat_map(low_bytes).collect()
}

/// ONNX packs two 4-bit elements into a byte, the first in its low half.
fn unpack_nibbles(dtype: DType, shape: &[usize], bytes: &[u8]) -> Tensor {
    Tensor::from_bits(dtype, shape, |index| {
        let byte = bytes[index / 2];
        let nibble = i64::from(if index % 2 == 0 {
            byte & 0xf
        } else {
            byte >> 4
        });
        let is_negative = dtype == I4 && nibble >= 8;
        let value = if is_negative { nibble - 16 } else { nibble };
        value.cast_unsigned()
    })
}

pub fn convert(stored: &proto::Tensor, file: &Path) -> Result<Tensor, Obstacle> {
    let damaged = |cause: String| {
        Place::file(file.display()).error(format!("the tensor `{}` {cause}", stored.name))
    };
    if stored.data_type == 0 {
        return Err(damaged("has no type".to_string()).into());
    }
    if stored.is_external {
        return Err(Obstacle::Unsupported(format!(
            "the data of `{}` is in another file",
            stored.name
        )));
    }
    let dtype = dtype(stored.data_type.into())?;
    let shape: Result<Vec<usize>, _> = stored.dims.iter().map(|&dim| dim.try_into()).collect();
    let shape = shape.map_err(|_| damaged(format!("has the shape {:?}", stored.dims)))?;
    let count = element_count(&shape).map_err(Obstacle::Unsupported)?;

    let bytes = stored_bytes(stored, dtype);
    let needed = (count * dtype.bits() as usize).div_ceil(8);
    let tensor = match dtype {
        I4 | U4 if bytes.len() == needed => Some(unpack_nibbles(dtype, &shape, &bytes)),
        I4 | U4 => None,
        _ => Tensor::from_bytes(dtype, &shape, &bytes),
    };
    tensor.ok_or_else(|| {
        let present = bytes.len();
        damaged(format!(
            "has {present} bytes, but {dtype} {shape:?} needs {needed}"
        ))
        .into()
    })
}

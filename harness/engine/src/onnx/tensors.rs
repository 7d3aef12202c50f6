//! ONNX's tensors as ours.

use std::path::Path;

use driftcheck::DType::{self, *};
use driftcheck::internals::error::Place;
use driftcheck_core::tensor::{Tensor, element_count};

use super::proto;
use crate::no_case::NoCase;

/// ONNX's data types in the order of their numbers, with ours where we have it.
const TYPES: [(&str, Option<DType>); 25] = [
    ("undefined", None),
    ("float", Some(F32)),
    ("uint8", Some(U8)),
    ("int8", Some(I8)),
    ("uint16", Some(U16)),
    ("int16", Some(I16)),
    ("int32", Some(I32)),
    ("int64", Some(I64)),
    ("string", None),
    ("bool", None),
    ("float16", Some(F16)),
    ("double", Some(F64)),
    ("uint32", Some(U32)),
    ("uint64", Some(U64)),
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

pub(crate) const BOOL: i32 = 9;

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

/// The type in which we hold one of ONNX's. Booleans are held as bytes.
pub(crate) fn held_as(number: i32) -> Option<DType> {
    match number {
        BOOL => Some(U8),
        _ => known_type(number.into())?.1,
    }
}

pub(crate) fn type_number(dtype: DType) -> i32 {
    let position = TYPES.iter().position(|(_, ours)| *ours == Some(dtype));
    position.expect("ONNX has each of our types") as i32
}

/// The type in which an imported op takes one of ONNX's.
pub fn dtype(number: i64) -> Result<DType, NoCase> {
    match i32::try_from(number).ok().and_then(held_as) {
        Some(dtype) => Ok(dtype),
        _ => Err(NoCase::Unsupported(format!(
            "driftcheck does not have {} for this op",
            type_name(number)
        ))),
    }
}

/// The elements as little-endian bytes, from whichever of its fields the tensor keeps them in.
fn stored_bytes(stored: &proto::Tensor, dtype: DType) -> Vec<u8> {
    if !stored.raw_data.is_empty() {
        return stored.raw_data.to_vec();
    }
    let entries: Vec<u64> = match dtype {
        F32 => Vec::from_iter(stored.float_data.iter().map(|value| value.to_bits().into())),
        F64 => Vec::from_iter(stored.double_data.iter().map(|value| value.to_bits())),
        I64 => Vec::from_iter(stored.int64_data.iter().map(|&value| value as u64)),
        U32 | U64 => stored.uint64_data.clone(),
        _ => Vec::from_iter(stored.int32_data.iter().map(|&value| value as u64)),
    };
    let low_bytes = |entry: u64| entry.to_le_bytes().into_iter().take(dtype.size());
    entries.into_iter().flat_map(low_bytes).collect()
}

/// Two 4-bit elements share a byte, with the first in its low half.
pub(crate) fn unpack_nibbles(dtype: DType, shape: &[usize], bytes: &[u8]) -> Tensor {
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

/// An error's words follow the tensor's name.
pub fn shape(stored: &proto::Tensor) -> Result<Vec<usize>, String> {
    let shape: Result<Vec<usize>, _> = stored.dims.iter().map(|&dim| dim.try_into()).collect();
    shape.map_err(|_| format!("has the shape {:?}", stored.dims))
}

/// The elements of a tensor that is not external, and whose `shape` is within our limits.
pub fn elements(stored: &proto::Tensor, dtype: DType, shape: &[usize]) -> Result<Tensor, String> {
    let bytes = stored_bytes(stored, dtype);
    let needed = (shape.iter().product::<usize>() * dtype.bits() as usize).div_ceil(8);
    let tensor = match dtype {
        I4 | U4 if bytes.len() == needed => Some(unpack_nibbles(dtype, shape, &bytes)),
        I4 | U4 => None,
        _ => Tensor::from_bytes(dtype, shape, &bytes),
    };
    let present = bytes.len();
    tensor.ok_or_else(|| format!("has {present} bytes, but {dtype} {shape:?} needs {needed}"))
}

pub fn convert(stored: &proto::Tensor, file: &Path) -> Result<Tensor, NoCase> {
    let damaged = |cause: String| {
        Place::file(file.display()).error(format!("the tensor `{}` {cause}", stored.name))
    };
    if stored.data_type == 0 {
        return Err(damaged("has no type".to_string()).into());
    }
    if stored.is_external {
        return Err(NoCase::Unsupported(format!(
            "the data of `{}` is in another file",
            stored.name
        )));
    }
    let dtype = dtype(stored.data_type.into())?;
    let shape = shape(stored).map_err(damaged)?;
    element_count(&shape).map_err(NoCase::Unsupported)?;
    Ok(elements(stored, dtype, &shape).map_err(damaged)?)
}

//! 32 values of five bits around zero, with one scale.

use super::q4_0::{encode_around, one_scale};
use crate::blocks::field::{Bits, Field, nibble, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::{F16, U8};

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q5_0",
    values: 32,
    bytes: 22,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field::codes(U8, 32, |at| [nibble(6, at), Bits::at(2, at, 1)]),
    ],
    group_length: 32,
    group: one_scale,
    level: |code| code - 16,
    quantizer: Quantizer::AddsHalf,
    encode: |values, coder, block| encode_around(16.0, values, coder, block),
    unit_span: [-16.0, 15.0],
};

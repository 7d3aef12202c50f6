//! 32 values of five bits above a minimum, with one scale.

use super::q4_1::{encode_up_to, scale_and_minimum};
use crate::blocks::field::{Bits, Field, nibble, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::{F16, U8};

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q5_1",
    values: 32,
    bytes: 24,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field::float("minimum", F16, |_| whole(2, 2)),
        Field::codes(U8, 32, |at| [nibble(8, at), Bits::at(4, at, 1)]),
    ],
    group_length: 32,
    group: scale_and_minimum,
    level: |code| code,
    quantizer: Quantizer::AddsHalf,
    encode: |values, coder, block| encode_up_to(31.0, values, coder, block),
    unit_span: [-11.0, 20.0],
};

//! `q4_K` with a fifth bit for each value.

use super::q4_k::{GROUP_MINIMUMS, GROUP_SCALES, MINIMUM, SCALE, encode_up_to, group, nibble};
use crate::blocks::field::{Bits, Field};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::U8;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q5_K",
    values: 256,
    bytes: 176,
    fields: &[
        SCALE,
        MINIMUM,
        GROUP_SCALES,
        GROUP_MINIMUMS,
        Field::codes(U8, 256, |at| {
            [nibble(48, at), Bits::at(16 + at % 32, at / 32, 1)]
        }),
    ],
    group_length: 32,
    group,
    level: |code| code,
    quantizer: Quantizer::Undefined,
    encode: |values, _, block| encode_up_to(31.0, values, block),
    unit_span: [-11.0, 20.0],
};

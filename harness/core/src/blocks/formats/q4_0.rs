//! 32 values of four bits around zero, with one scale.

use crate::blocks::block::Block;
use crate::blocks::field::{Bits, Field, nibble, whole};
use crate::blocks::format::{BlockFormat, Group, Quantizer};
use crate::number::DType::{F16, U8};
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q4_0",
    values: 32,
    bytes: 18,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field::codes(U8, 32, |at| [nibble(2, at), Bits::NONE]),
    ],
    group_length: 32,
    group: one_scale,
    level: |code| code - 8,
    quantizer: Quantizer::AddsHalf,
    encode: |values, coder, block| encode_around(8.0, values, coder, block),
    unit_span: [-8.0, 7.0],
};

pub fn one_scale(block: &Block<'_>, _group: usize) -> Group {
    Group {
        scale: block.get("scale", 0),
        offset: None,
    }
}

/// The peak gets the code 0, and zero the code `middle`.
pub fn encode_around(middle: f64, values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let scale = coder.scale(coder.peak(values), -middle);
    block.set("scale", 0, scale.value);
    block.set_codes(
        values
            .iter()
            .map(|&value| coder.code_by_adding(value, &scale, middle)),
    );
}

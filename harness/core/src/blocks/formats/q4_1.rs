//! 32 values of four bits above a minimum, with one scale.

use crate::blocks::block::Block;
use crate::blocks::field::{Bits, Field, nibble, whole};
use crate::blocks::format::{BlockFormat, Group, Quantizer};
use crate::number::DType::{F16, U8};
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q4_1",
    values: 32,
    bytes: 20,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field::float("minimum", F16, |_| whole(2, 2)),
        Field::codes(U8, 32, |at| [nibble(4, at), Bits::NONE]),
    ],
    group_length: 32,
    group: scale_and_minimum,
    level: |code| code,
    quantizer: Quantizer::AddsHalf,
    encode: |values, coder, block| encode_up_to(15.0, values, coder, block),
    unit_span: [-3.0, 12.0],
};

pub fn scale_and_minimum(block: &Block<'_>, _group: usize) -> Group {
    Group {
        scale: block.get("scale", 0),
        offset: Some(block.get("minimum", 0)),
    }
}

/// The least value gets the code 0, and the greatest the code `highest`.
pub fn encode_up_to(highest: f64, values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let [least, greatest] = coder.ends(values);
    let above_least = |value| coder.float.add(value, -least);
    let scale = coder.scale(above_least(greatest), highest);
    block.set("scale", 0, scale.value);
    block.set("minimum", 0, least);
    block.set_codes(
        values
            .iter()
            .map(|&value| coder.code_by_adding(above_least(value), &scale, 0.0)),
    );
}

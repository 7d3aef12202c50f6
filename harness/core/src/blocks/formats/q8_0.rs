//! 32 signed bytes, with one scale.

use super::q4_0::one_scale;
use crate::blocks::block::Block;
use crate::blocks::field::{Field, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::{F16, I8};
use crate::number::Rounding;
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q8_0",
    values: 32,
    bytes: 34,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field::codes(I8, 32, |at| whole(2 + at, 1)),
    ],
    group_length: 32,
    group: one_scale,
    level: |code| code,
    quantizer: Quantizer::TiesAway,
    encode: |values, coder, block| {
        encode_bytes(values, coder, block);
    },
    unit_span: [127.0, -127.0],
};

/// Returns the scale before it was rounded to f16.
pub fn encode_bytes(values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) -> f64 {
    let scale = coder.scale(coder.peak(values).abs(), 127.0);
    block.set("scale", 0, scale.value);
    block.set_codes(
        values
            .iter()
            .map(|&value| coder.code(value, &scale, Rounding::TiesAway)),
    );
    scale.value
}

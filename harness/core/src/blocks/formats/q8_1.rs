//! `q8_0` with the sum of its values, which a product with a format that has a minimum needs.

use super::q4_0::one_scale;
use super::q8_0::encode_bytes;
use crate::blocks::block::Block;
use crate::blocks::field::{Field, Role, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::{F16, I8};
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q8_1",
    values: 32,
    bytes: 36,
    fields: &[
        Field::float("scale", F16, |_| whole(0, 2)),
        Field {
            role: Role::Sum,
            ..Field::float("sum", F16, |_| whole(2, 2))
        },
        Field::codes(I8, 32, |at| whole(4 + at, 1)),
    ],
    group_length: 32,
    group: one_scale,
    level: |code| code,
    quantizer: Quantizer::TiesAway,
    encode,
    unit_span: [127.0, -127.0],
};

fn encode(values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let scale = encode_bytes(values, coder, block);
    let sum: i64 = block.codes().iter().sum();
    block.set("sum", 0, coder.float.multiply(sum as f64, scale));
}

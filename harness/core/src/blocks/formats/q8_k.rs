//! 256 signed bytes, with an f32 scale and the sum of each 16 codes.

use super::q4_0::one_scale;
use crate::blocks::block::Block;
use crate::blocks::field::{Field, Kind, Role, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::number::DType::{F32, I8, I16};
use crate::number::Rounding;
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q8_K",
    values: 256,
    bytes: 292,
    fields: &[
        Field::float("scale", F32, |_| whole(0, 4)),
        Field::codes(I8, 256, |at| whole(4 + at, 1)),
        Field {
            name: "sum",
            role: Role::Sum,
            kind: Kind::Plain(I16),
            count: 16,
            place: |at| whole(260 + 2 * at, 2),
        },
    ],
    group_length: 256,
    group: one_scale,
    level: |code| code,
    quantizer: Quantizer::TiesEven,
    encode,
    unit_span: [-127.0, 126.0],
};

fn encode(values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let peak = coder.peak(values);
    if peak == 0.0 {
        return;
    }
    let scale = coder.scale_from_inverse(peak, -127.0);
    block.set("scale", 0, scale.value);
    block.set_codes(
        values
            .iter()
            .map(|&value| coder.code(value, &scale, Rounding::TiesEven)),
    );
    block.update_sums();
}

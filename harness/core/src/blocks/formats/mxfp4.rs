//! 32 four-bit floats, with a scale that is a power of two.

use super::q4_0::one_scale;
use crate::blocks::block::Block;
use crate::blocks::field::{Bits, Field, Kind, Role, nibble, whole};
use crate::blocks::format::{BlockFormat, Quantizer};
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "mxfp4",
    values: 32,
    bytes: 17,
    fields: &[
        Field {
            name: "scale",
            role: Role::Scale,
            kind: Kind::Exponent,
            count: 1,
            place: |_| whole(0, 1),
        },
        Field {
            name: "code",
            role: Role::Code,
            kind: Kind::SignAndMagnitude,
            count: 32,
            place: |at| [nibble(1, at), Bits::NONE],
        },
    ],
    group_length: 32,
    group: one_scale,
    level: |code| LEVELS[code as usize],
    quantizer: Quantizer::Nearest,
    encode,
    unit_span: [12.0, -12.0],
};

/// Twice the values of the four-bit floats, so that they are whole.
const LEVELS: [i64; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

fn encode(values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let peak = coder.peak(values).abs();
    if peak > 0.0 {
        block.set("scale", 0, coder.exponent(peak) + 125.0);
    }
    let scale = block.get("scale", 0);
    block.set_codes(
        values
            .iter()
            .map(|&value| coder.nearest(value, scale, &LEVELS)),
    );
}

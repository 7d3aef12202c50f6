//! 256 values of six bits around zero, in 16 groups that each have a signed byte for a scale.

use crate::blocks::block::Block;
use crate::blocks::field::{Bits, Field, Kind, Role, whole};
use crate::blocks::format::{BlockFormat, Group, Quantizer};
use crate::number::DType::{F16, I8, U8};
use crate::steps::block_coding::BlockCoder;

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q6_K",
    values: 256,
    bytes: 210,
    fields: &[
        Field::float("scale", F16, |_| whole(208, 2)),
        Field {
            name: "group scale",
            role: Role::Scale,
            kind: Kind::Plain(I8),
            count: 16,
            place: |group| whole(192 + group, 1),
        },
        Field::codes(U8, 256, place_of_code),
    ],
    group_length: 16,
    group,
    level: |code| code - 32,
    quantizer: Quantizer::Undefined,
    encode,
    unit_span: [-32.0, 31.0],
};

fn place_of_code(position: usize) -> [Bits; 2] {
    let (half, quarter, along) = (position / 128, position % 128 / 32, position % 32);
    [
        Bits::at(64 * half + quarter % 2 * 32 + along, quarter / 2 * 4, 4),
        Bits::at(128 + 32 * half + along, 2 * quarter, 2),
    ]
}

fn group(block: &Block<'_>, group: usize) -> Group {
    Group {
        scale: block.get("scale", 0) * block.get("group scale", group),
        offset: None,
    }
}

/// Each group's peak gets the code 0.
fn encode(values: &[f64], coder: &BlockCoder, block: &mut Block<'_>) {
    let steps: Vec<f64> = values
        .chunks(16)
        .map(|group| coder.peak(group) / -32.0)
        .collect();
    block.set("scale", 0, coder.peak(&steps) / -128.0);
    for (group, step) in steps.into_iter().enumerate() {
        block.set("group scale", group, step / block.get("scale", 0));
    }
    let code =
        |(position, value): (usize, &f64)| (value / block.group_at(position).scale).round() + 32.0;
    let codes: Vec<f64> = values.iter().enumerate().map(code).collect();
    block.set_codes(codes.into_iter());
}

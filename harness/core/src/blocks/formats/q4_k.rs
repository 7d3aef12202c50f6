//! 256 values of four bits, in eight groups that each have a six-bit scale and minimum.

use crate::blocks::block::Block;
use crate::blocks::field::{Bits, Field, Kind, Role, whole};
use crate::blocks::format::{BlockFormat, Group, Quantizer};
use crate::number::DType::{F16, U8};

pub static FORMAT: BlockFormat = BlockFormat {
    name: "q4_K",
    values: 256,
    bytes: 144,
    fields: &[
        SCALE,
        MINIMUM,
        GROUP_SCALES,
        GROUP_MINIMUMS,
        Field::codes(U8, 256, |at| [nibble(16, at), Bits::NONE]),
    ],
    group_length: 32,
    group,
    level: |code| code,
    quantizer: Quantizer::Undefined,
    encode: |values, _, block| encode_up_to(15.0, values, block),
    unit_span: [-3.0, 12.0],
};

pub const SCALE: Field = Field::float("scale", F16, |_| whole(0, 2));
pub const MINIMUM: Field = Field::float("minimum", F16, |_| whole(2, 2));
pub const GROUP_SCALES: Field = Field {
    name: "group scale",
    role: Role::Scale,
    kind: Kind::Plain(U8),
    count: 8,
    place: |group| six_bits(0, group),
};
pub const GROUP_MINIMUMS: Field = Field {
    name: "group minimum",
    place: |group| six_bits(1, group),
    ..GROUP_SCALES
};

/// `which` is 0 for the scales and 1 for the minimums. The last four groups keep their top bits
/// above the first four's.
fn six_bits(which: usize, group: usize) -> [Bits; 2] {
    let own_byte = 4 + 4 * which + group % 4;
    if group < 4 {
        [Bits::at(own_byte, 0, 6), Bits::NONE]
    } else {
        [Bits::at(8 + group, 4 * which, 4), Bits::at(own_byte, 6, 2)]
    }
}

/// Each two groups share 32 of the bytes from `first` on.
pub fn nibble(first: usize, position: usize) -> Bits {
    let group = position / 32;
    Bits::at(first + group / 2 * 32 + position % 32, group % 2 * 4, 4)
}

pub fn group(block: &Block<'_>, group: usize) -> Group {
    Group {
        scale: block.get("scale", 0) * block.get("group scale", group),
        offset: Some(-block.get("minimum", 0) * block.get("group minimum", group)),
    }
}

/// The greatest of `values`, or zero if none is positive.
fn greatest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

/// Stores each of `wanted` as a six-bit multiple of one float that the whole block shares.
fn store_multiples(wanted: &[f64], shared: Field, multiples: Field, block: &mut Block<'_>) {
    block.set(shared.name, 0, greatest(wanted.iter().copied()) / 63.0);
    let unit = block.get(shared.name, 0);
    for (group, value) in wanted.iter().enumerate() {
        block.set(multiples.name, group, (value / unit).round());
    }
}

/// Each group reaches from its least value, or from zero, to its greatest.
pub fn encode_up_to(highest: f64, values: &[f64], block: &mut Block<'_>) {
    let (mut scales, mut depths) = (Vec::new(), Vec::new());
    for group in values.chunks(32) {
        let depth = greatest(group.iter().map(|value| -value));
        scales.push(greatest(group.iter().map(|value| value + depth)) / highest);
        depths.push(depth);
    }
    store_multiples(&scales, SCALE, GROUP_SCALES, block);
    store_multiples(&depths, MINIMUM, GROUP_MINIMUMS, block);

    let code = |(position, value): (usize, &f64)| {
        let Group { scale, offset } = block.group_at(position);
        ((value - offset.unwrap_or(0.0)) / scale).round()
    };
    let codes: Vec<f64> = values.iter().enumerate().map(code).collect();
    block.set_codes(codes.into_iter());
}

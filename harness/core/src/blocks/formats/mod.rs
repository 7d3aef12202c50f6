//! One file for each format. docs/blocks.md defines them.

mod mxfp4;
mod q4_0;
mod q4_1;
mod q4_k;
mod q5_0;
mod q5_1;
mod q5_k;
mod q6_k;
mod q8_0;
mod q8_1;
mod q8_k;

use super::format::BlockFormat;
use crate::wording::unknown;

pub static FORMATS: &[&BlockFormat] = &[
    &mxfp4::FORMAT,
    &q4_0::FORMAT,
    &q4_1::FORMAT,
    &q4_k::FORMAT,
    &q5_0::FORMAT,
    &q5_1::FORMAT,
    &q5_k::FORMAT,
    &q6_k::FORMAT,
    &q8_0::FORMAT,
    &q8_1::FORMAT,
    &q8_k::FORMAT,
];

pub fn find(name: &str) -> Result<&'static BlockFormat, String> {
    let found = FORMATS.iter().find(|format| format.name == name).copied();
    found.ok_or_else(|| unknown("format", name, FORMATS.iter().map(|format| format.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocks::Block;
    use crate::blocks::field::Kind;
    use crate::steps::block_coding::BlockCoder;

    #[test]
    fn each_bit_of_a_block_belongs_to_one_slot() {
        for format in FORMATS {
            for bit in 0..8 * format.bytes {
                let mut bytes = vec![0; format.bytes];
                bytes[bit / 8] = 1 << (bit % 8);
                let set_in = |field: &super::super::Field| {
                    (0..field.count)
                        .filter(|&at| field.bits(&bytes, at) != 0)
                        .count()
                };
                assert_eq!(
                    format.fields.iter().map(set_in).sum::<usize>(),
                    1,
                    "{format:?} {bit}"
                );
            }
        }
    }

    #[test]
    fn packing_keeps_each_value_to_within_a_step() {
        for format in FORMATS {
            let values = Vec::from_iter(
                (0..format.values).map(|at| (at as f64 * 0.37).rem_euclid(2.0) - 0.9),
            );
            let block: Block<'_> = format.pack(&values, &BlockCoder::definition());
            let is_coarse = matches!(format.field("code").kind, Kind::SignAndMagnitude);
            for (packed, value) in block.values().into_iter().zip(values) {
                assert!(
                    (packed - value).abs() < if is_coarse { 0.26 } else { 0.14 },
                    "{format:?} {value} {packed}"
                );
            }
            assert!(block.wrong_sums().is_empty());
        }
    }
}

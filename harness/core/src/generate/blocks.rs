//! Inputs that are divided into blocks. Most generators give their usual floats, and a few know the
//! format.

use super::maker::Maker;
use crate::blocks::{Block, BlockFormat};
use crate::number::{DType, Format, power_of_two};
use crate::steps::block_coding::BlockCoder;
use crate::tensor::Tensor;

/// A kind of block that quantizers get wrong.
#[derive(Clone, Copy)]
enum Edge {
    /// Two values of opposite signs share the greatest magnitude.
    NegativePeakFirst,
    PositivePeakFirst,
    Constant(f64),
    SingleValue,
    Scaled(f64),
    AllNegative,
}

const EDGES: [Edge; 9] = [
    Edge::NegativePeakFirst,
    Edge::Constant(0.0),
    Edge::PositivePeakFirst,
    Edge::Constant(0.3),
    Edge::SingleValue,
    // The scale is subnormal in f16, and then too small for it.
    Edge::Scaled(1e-4),
    Edge::Scaled(1e-9),
    Edge::Scaled(1000.0),
    Edge::AllNegative,
];

impl Maker<'_> {
    fn each_block(
        &mut self,
        format: &BlockFormat,
        mut block: impl FnMut(&mut Self, usize) -> Vec<f64>,
    ) -> Tensor {
        let count = self.spec.element_count() / format.values;
        let values: Vec<f64> = (0..count).flat_map(|index| block(self, index)).collect();
        Tensor::from_values(DType::F32, &self.spec.shape, |index| values[index])
    }

    /// In even blocks the scale is a power of two, and the values are exact ties. In odd ones they
    /// lie just beside ties.
    pub(super) fn block_ties(&mut self, format: &'static BlockFormat) -> Tensor {
        self.each_block(format, |maker, index| {
            let is_exact = index % 2 == 0;
            let mut unit = power_of_two(maker.random.whole(-6.0, 1.0) as i32);
            if !is_exact {
                unit *= 1.0 + maker.random.fraction();
            }
            let mut values = maker.boundaries(format, unit);
            for value in &mut values[2..] {
                *value = if is_exact {
                    (*value / unit * 2.0).round() / 2.0 * unit
                } else {
                    Format::F32.step(*value, maker.random.whole(-2.0, 1.0) as i64)
                };
            }
            values
        })
    }

    /// A block whose scale is `unit`. Each value but the first two is the least one with its code.
    fn boundaries(&mut self, format: &'static BlockFormat, unit: f64) -> Vec<f64> {
        let span = format.unit_span.map(|end| Format::F32.round(end * unit));
        let (least, width) = (span[0].min(span[1]), (span[0] - span[1]).abs());
        let mut draw = |_| Format::F32.round(least + width * 0.8 * self.random.fraction());
        let mut below: Vec<f64> = span
            .into_iter()
            .chain((2..format.values).map(&mut draw))
            .collect();
        let mut above = below.clone();
        above[2..]
            .iter_mut()
            .for_each(|value| *value = Format::F32.round(*value + width * 0.19));

        // Every value is bisected at once, since the first two fix the scale.
        let coder = BlockCoder::definition();
        let first_codes = format.pack(&below, &coder).codes();
        for _ in 0..32 {
            let middles: Vec<f64> = below
                .iter()
                .zip(&above)
                .map(|(low, high)| Format::F32.round((low + high) / 2.0))
                .collect();
            let codes = format.pack(&middles, &coder).codes();
            for (at, &middle) in middles.iter().enumerate() {
                if codes[at] == first_codes[at] {
                    below[at] = middle;
                } else {
                    above[at] = middle;
                }
            }
        }
        above
    }

    /// Each block is of the next kind, and the seed chooses the first.
    pub(super) fn block_edges(&mut self, format: &BlockFormat, seed: u64) -> Tensor {
        self.each_block(format, |maker, index| {
            let mut values: Vec<f64> = (0..format.values)
                .map(|_| 2.0 * maker.random.fraction() - 1.0)
                .collect();
            let last = values.len() - 1;
            let turn = index + (seed % EDGES.len() as u64) as usize;
            match EDGES[turn % EDGES.len()] {
                Edge::NegativePeakFirst => (values[3], values[last]) = (-1.5, 1.5),
                Edge::PositivePeakFirst => (values[0], values[17]) = (1.25, -1.25),
                Edge::Constant(value) => values.fill(value),
                Edge::SingleValue => {
                    values.fill(0.0);
                    values[last] = -7.0;
                }
                Edge::Scaled(factor) => values.iter_mut().for_each(|value| *value *= factor),
                Edge::AllNegative => values
                    .iter_mut()
                    .for_each(|value| *value = -1.0 - value.abs()),
            }
            values
        })
    }

    /// Blocks whose scales are 1, with codes from `level`, which gives the wanted level at a block
    /// and position.
    fn blocks_of_levels(
        &mut self,
        format: &'static BlockFormat,
        mut level: impl FnMut(&mut Self, usize, usize) -> f64,
    ) -> Tensor {
        let template = Block::with_unit_scales(format);
        let codes = format.possible_codes();
        let count = self.spec.shape[0];
        let block = |index| {
            let mut block = template.clone();
            let nearest = |wanted: f64| {
                let distance = |&code: &i64| ((format.level)(code) - wanted as i64).abs();
                codes.clone().min_by_key(distance).unwrap_or(0) as f64
            };
            block.set_codes(
                (0..format.values).map(|position| nearest(level(self, index, position))),
            );
            block.update_sums();
            block
        };
        format.tensor((0..count).map(block))
    }

    /// The first block has the largest code throughout, the second the lowest, and each later one a
    /// run of the largest and then a mixture. As in ggml, no byte is -128.
    pub(super) fn extreme_blocks(&mut self, format: &'static BlockFormat) -> Tensor {
        self.blocks_of_levels(format, |maker, index, position| match index {
            1 => -127.0,
            _ if index == 0 || position < 18 => 127.0,
            _ => maker.random.pick(&[127.0, -127.0, 0.0]),
        })
    }

    /// Small levels at the scale 1, so that an f32 holds every partial sum.
    pub(super) fn exact_blocks(&mut self, format: &'static BlockFormat) -> Tensor {
        self.blocks_of_levels(format, |maker, _, _| {
            maker.random.whole(1.0, 7.0) * maker.random.pick(&[1.0, 1.0, -1.0])
        })
    }
}

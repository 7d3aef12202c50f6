//! The description of a block format.

use std::fmt;
use std::ops::RangeInclusive;

use super::block::Block;
use super::field::{Field, Kind};
use crate::number::DType;
use crate::steps::block_coding::BlockCoder;
use crate::tensor::Tensor;

/// Neighbouring values that are each `scale` times their level, plus `offset`.
#[derive(Clone, Copy)]
pub struct Group {
    pub scale: f64,
    pub offset: Option<f64>,
}

/// How a format's quantizer rounds, which decides the behaviours that it can have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantizer {
    /// It adds a half and truncates.
    AddsHalf,
    TiesAway,
    TiesEven,
    /// It takes the first of the nearest levels in a table.
    Nearest,
    /// ggml searches for the best scales, so no one result is right. `encode` only serves to pack a
    /// case's floats.
    Undefined,
}

pub struct BlockFormat {
    /// As ggml spells it.
    pub name: &'static str,
    pub values: usize,
    pub bytes: usize,
    pub fields: &'static [Field],
    /// The number of values in a `Group`.
    pub group_length: usize,
    pub group: fn(&Block<'_>, usize) -> Group,
    /// The whole number that a stored code stands for.
    pub level: fn(i64) -> i64,
    pub quantizer: Quantizer,
    /// Fills a block of zero bytes from its values. Goldens depend on every bit of this.
    pub encode: fn(&[f64], &BlockCoder, &mut Block<'_>),
    /// A block that starts with these two values, and has all the others between them, has the
    /// scale 1 or -1.
    pub unit_span: [f64; 2],
}

impl BlockFormat {
    pub fn field(&self, name: &str) -> &'static Field {
        let found = self.fields.iter().find(|field| field.name == name);
        found.expect("a format reads only the fields that it lists")
    }

    pub fn possible_codes(&self) -> RangeInclusive<i64> {
        let field = self.field("code");
        match field.kind {
            Kind::Plain(DType::I8) => -128..=127,
            _ => 0..=field.bits(&vec![u8::MAX; self.bytes], 0) as i64,
        }
    }

    /// The first code whose level is 0.
    pub fn code_of_zero(&self) -> i64 {
        self.possible_codes()
            .find(|&code| (self.level)(code) == 0)
            .unwrap_or(0)
    }

    /// The exact values of a tensor of blocks.
    pub fn values_of(&'static self, blocks: &Tensor) -> Tensor {
        let values: Vec<f64> = self
            .blocks(blocks.bytes())
            .flat_map(|block| block.values())
            .collect();
        Tensor::from_values(DType::F64, &[values.len()], |index| values[index])
    }

    /// Whether each group's scale is an integer multiple of the block's.
    pub fn has_groups(&self) -> bool {
        self.group_length < self.values
    }

    pub fn has_minimum(&self) -> bool {
        self.fields.iter().any(|field| field.name == "minimum")
    }

    pub fn has_f16_scale(&self) -> bool {
        matches!(self.field("scale").kind, Kind::Plain(DType::F16))
    }

    /// The block that holds `values`.
    pub fn pack(&'static self, values: &[f64], coder: &BlockCoder) -> Block<'static> {
        let mut block = Block::zeros(self);
        (self.encode)(values, coder, &mut block);
        block
    }

    /// Block number `index` of those that the floats of `tensor` fill.
    pub fn pack_at(
        &'static self,
        tensor: &Tensor,
        index: usize,
        coder: &BlockCoder,
    ) -> Block<'static> {
        let positions = index * self.values..(index + 1) * self.values;
        let values: Vec<f64> = positions.map(|at| tensor.value(at)).collect();
        self.pack(&values, coder)
    }

    /// The tensor of blocks that holds the floats of `values`, which fill whole blocks.
    pub fn pack_all(&'static self, values: &Tensor) -> Tensor {
        let coder = BlockCoder::definition();
        let count = values.len() / self.values;
        self.tensor((0..count).map(|index| self.pack_at(values, index, &coder)))
    }

    pub fn tensor<'a>(&self, blocks: impl ExactSizeIterator<Item = Block<'a>>) -> Tensor {
        let mut tensor = Tensor::junk(DType::U8, &[blocks.len(), self.bytes]);
        for (bytes, block) in tensor.bytes_mut().chunks_mut(self.bytes).zip(blocks) {
            bytes.copy_from_slice(&block.bytes);
        }
        tensor
    }

    /// The blocks in a tensor's `bytes`.
    pub fn blocks<'a>(&'static self, bytes: &'a [u8]) -> impl Iterator<Item = Block<'a>> + Clone {
        bytes
            .chunks(self.bytes)
            .map(move |bytes| Block::of(self, bytes))
    }

    pub fn block<'a>(&'static self, bytes: &'a [u8], index: usize) -> Block<'a> {
        Block::of(self, &bytes[index * self.bytes..][..self.bytes])
    }
}

impl PartialEq for BlockFormat {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

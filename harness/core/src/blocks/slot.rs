//! One number in a tensor of blocks, such as a code or a scale. Blocks are compared and shown by
//! these, and not by bytes.

use std::fmt;

use super::field::{Field, Kind};
use super::format::BlockFormat;
use crate::number::{DType, text};
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub struct Slot {
    format: &'static BlockFormat,
    pub block: usize,
    pub field: &'static Field,
    pub position: usize,
}

impl BlockFormat {
    pub fn slots_in_a_block(&self) -> usize {
        self.fields.iter().map(|field| field.count).sum()
    }

    /// Slots are numbered through the blocks, and within each in the order of its fields.
    pub fn slot(&'static self, index: usize) -> Slot {
        let mut position = index % self.slots_in_a_block();
        let mut fields = self.fields.iter();
        loop {
            let field = fields.next().expect("the position is within a block");
            if position < field.count {
                return Slot {
                    format: self,
                    block: index / self.slots_in_a_block(),
                    field,
                    position,
                };
            }
            position -= field.count;
        }
    }
}

impl Slot {
    fn bytes<'a>(&self, tensor: &'a Tensor) -> &'a [u8] {
        &tensor.bytes()[self.block * self.format.bytes..][..self.format.bytes]
    }

    /// A type and bits for measuring distances.
    pub fn comparable(&self, tensor: &Tensor) -> (DType, u64) {
        self.field.comparable(self.bytes(tensor), self.position)
    }

    pub fn value(&self, tensor: &Tensor) -> f64 {
        self.field.get(self.bytes(tensor), self.position)
    }

    /// Its value, and for a float its stored bits too.
    pub fn show(&self, tensor: &Tensor) -> String {
        let bits = self.field.bits(self.bytes(tensor), self.position);
        match self.field.kind {
            Kind::Plain(dtype) => text::show_with_bits(bits, dtype),
            Kind::Exponent => format!("2^{} ({bits:02x})", bits as i32 - 128),
            Kind::SignAndMagnitude => bits.to_string(),
        }
    }

    /// For a code, the index of the value that it stands for.
    pub fn value_index(&self) -> Option<usize> {
        (self.field.count == self.format.values)
            .then_some(self.block * self.format.values + self.position)
    }
}

/// As in "block 2, code 17" or "block 0, scale".
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {}, {}", self.block, self.field.name)?;
        if self.field.count > 1 {
            write!(f, " {}", self.position)?;
        }
        Ok(())
    }
}

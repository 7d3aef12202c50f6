//! One kind of number in a block, and where its bits lie.

use crate::number::{DType, Format, power_of_two};

/// A run of bits. They count from the lowest bit of the block's first byte.
#[derive(Clone, Copy)]
pub struct Bits {
    start: usize,
    width: usize,
}

impl Bits {
    pub const NONE: Self = Self::at(0, 0, 0);

    pub const fn at(byte: usize, shift: usize, width: usize) -> Self {
        Self {
            start: 8 * byte + shift,
            width,
        }
    }

    fn bytes(self) -> std::ops::Range<usize> {
        self.start / 8..(self.start + self.width).div_ceil(8)
    }

    fn mask(self) -> u64 {
        ((1 << self.width) - 1) << (self.start % 8)
    }

    fn word(self, block: &[u8]) -> u64 {
        block[self.bytes()]
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    fn read(self, block: &[u8]) -> u64 {
        (self.word(block) & self.mask()) >> (self.start % 8)
    }

    fn write(self, block: &mut [u8], value: u64) {
        let word = (self.word(block) & !self.mask()) | ((value << (self.start % 8)) & self.mask());
        let bytes = self.bytes();
        let length = bytes.len();
        block[bytes].copy_from_slice(&word.to_le_bytes()[..length]);
    }
}

/// Which limits of a rule apply to a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `steps` applies.
    Code,
    /// `ulps` applies, or `steps` if it is an integer.
    Scale,
    /// It follows from the codes, and has to agree with them.
    Sum,
}

/// What a field's bits stand for.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A value of this type. An unsigned one may have fewer bits.
    Plain(DType),
    /// The power of two whose exponent is the byte less 128.
    Exponent,
    /// A sign bit above three bits of magnitude.
    SignAndMagnitude,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub role: Role,
    pub kind: Kind,
    pub count: usize,
    /// The low bits and the high bits of the element at a position.
    pub place: fn(usize) -> [Bits; 2],
}

impl Field {
    /// A single float, such as a block's scale.
    pub const fn float(name: &'static str, dtype: DType, place: fn(usize) -> [Bits; 2]) -> Self {
        Self {
            name,
            role: Role::Scale,
            kind: Kind::Plain(dtype),
            count: 1,
            place,
        }
    }

    pub const fn codes(dtype: DType, count: usize, place: fn(usize) -> [Bits; 2]) -> Self {
        Self {
            name: "code",
            role: Role::Code,
            kind: Kind::Plain(dtype),
            count,
            place,
        }
    }

    pub(super) fn bits(&self, block: &[u8], position: usize) -> u64 {
        let [low, high] = (self.place)(position);
        low.read(block) | high.read(block) << low.width
    }

    /// The number that the format's formulas use.
    pub(super) fn get(&self, block: &[u8], position: usize) -> f64 {
        let bits = self.bits(block, position);
        match self.kind {
            Kind::Plain(dtype) => dtype.decode(bits),
            Kind::Exponent => power_of_two(bits as i32 - 128),
            Kind::SignAndMagnitude => bits as f64,
        }
    }

    /// Stores the nearest value that the field can hold. An `Exponent` takes its byte.
    pub(super) fn set(&self, block: &mut [u8], position: usize, value: f64) {
        let [low, high] = (self.place)(position);
        let bits = match self.kind {
            Kind::Plain(dtype) if dtype.is_signed() => dtype.encode(value),
            _ => (value as u64).min((1 << (low.width + high.width)) - 1),
        };
        low.write(block, bits);
        high.write(block, bits >> low.width);
    }

    /// The element as a type and bits whose neighbours are the field's neighbours, for measuring
    /// distances.
    pub(super) fn comparable(&self, block: &[u8], position: usize) -> (DType, u64) {
        let bits = self.bits(block, position);
        match self.kind {
            Kind::Plain(dtype) => (dtype, bits),
            Kind::Exponent => (DType::F32, Format::F32.encode(self.get(block, position))),
            // An 8-bit float is a sign and a magnitude too, and `steps` applies to it.
            Kind::SignAndMagnitude => {
                let (sign, magnitude) = (bits >> 3, bits & 7);
                (DType::F8E5M2, sign << 7 | magnitude)
            }
        }
    }
}

/// The place of an element that fills `bytes` whole bytes from `first` on.
pub const fn whole(first: usize, bytes: usize) -> [Bits; 2] {
    [Bits::at(first, 0, 8 * bytes), Bits::NONE]
}

/// In the formats of 32 values, the 16 bytes from `first` on hold elements 0 to 15 in their low
/// halves, and the rest above.
pub const fn nibble(first: usize, position: usize) -> Bits {
    Bits::at(first + position % 16, position / 16 * 4, 4)
}

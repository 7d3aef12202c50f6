//! One lane of a register.

use driftcheck::DType;
use driftcheck_core::number::text;

use super::instruction::Relation;

/// A number with no more significant bits than this may turn up anywhere.
const MOST_BITS_OF_A_PLAIN_NUMBER: u32 = 8;

/// What is the same for one number on both sides, whatever its type and sign. Compilers move signs about freely.
pub type Magnitude = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub dtype: DType,
    pub bits: u64,
}

impl Value {
    pub fn each_in(bytes: &[u8], dtype: DType) -> Vec<Self> {
        bytes
            .chunks_exact(dtype.size())
            .map(|lane| Self {
                dtype,
                bits: little_endian(lane),
            })
            .collect()
    }

    /// The result of a comparison that sets flags.
    pub fn of_relation(relation: Relation) -> Self {
        Self {
            dtype: DType::U8,
            bits: relation as u64,
        }
    }

    pub fn relation(self) -> Relation {
        Relation::ALL[self.bits as usize]
    }

    pub fn number(self) -> f64 {
        self.dtype.decode(self.bits)
    }

    pub fn magnitude(self) -> Magnitude {
        let number = self.number();
        if number.is_nan() {
            f64::NAN
        } else {
            number.abs()
        }
        .to_bits()
    }

    /// Like its magnitude, but with its sign.
    pub fn signed(self) -> u64 {
        if self.number() < 0.0 {
            self.number().to_bits()
        } else {
            self.magnitude()
        }
    }

    pub fn is_zero(self) -> bool {
        self.magnitude() == 0
    }

    pub fn is_subnormal(self) -> bool {
        !self.is_zero()
            && self
                .dtype
                .format()
                .is_some_and(|format| self.number().abs() < format.min_normal())
    }

    /// Whether it is one of the values that machines treat differently.
    pub fn is_special(self) -> bool {
        self.is_subnormal() || !self.number().is_finite()
    }

    pub fn significant_bits(self) -> u32 {
        f64::MANTISSA_DIGITS
            - self
                .magnitude()
                .trailing_zeros()
                .min(f64::MANTISSA_DIGITS - 1)
    }

    /// Whether it is a number such as 0, 2 or 0.75, whose presence on both sides shows nothing.
    pub fn is_plain(self) -> bool {
        !self.is_special() && self.significant_bits() <= MOST_BITS_OF_A_PLAIN_NUMBER
    }

    fn sign_bit(self) -> u64 {
        1 << (8 * self.dtype.size() - 1)
    }

    pub fn negated(self) -> Self {
        let bits = if self.dtype.is_float() {
            self.bits ^ self.sign_bit()
        } else {
            self.dtype
                .encode_integer(-self.dtype.decode_integer(self.bits))
        };
        Self { bits, ..self }
    }

    pub fn inverted(self) -> Self {
        Self {
            bits: self.dtype.encode_integer(!self.bits as i128),
            ..self
        }
    }

    /// Its bits, and those that it may have had before a change of sign or of width.
    pub fn disguises(self) -> [u64; 3] {
        let widened = if self.dtype.is_float() {
            self.bits
        } else {
            self.dtype.decode_integer(self.bits) as u64
        };
        let flipped = if self.dtype.size() > 1 {
            self.bits ^ self.sign_bit()
        } else {
            self.bits
        };
        [self.bits, widened, flipped]
    }

    /// `None` if `dtype` has no such number. An integer wraps, as it does in a narrower register.
    pub fn cast(self, dtype: DType) -> Option<Self> {
        if dtype == self.dtype {
            return Some(self);
        }
        if !dtype.is_float() && !self.dtype.is_float() {
            return Some(Self {
                dtype,
                bits: dtype.encode_integer(self.dtype.decode_integer(self.bits)),
            });
        }
        let cast = Self {
            dtype,
            bits: dtype.encode(self.number()),
        };
        (cast.magnitude() == self.magnitude()).then_some(cast)
    }

    pub fn show(self) -> String {
        text::show(self.bits, self.dtype)
    }
}

/// The first eight of `bytes` as a number.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |number, &byte| number << 8 | u64::from(byte))
}

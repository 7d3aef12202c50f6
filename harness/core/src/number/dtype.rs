use std::fmt;

use super::Format;
use crate::wording::unknown;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    F16,
    Bf16,
    F32,
    F64,
    F8E4M3Fn,
    F8E5M2,
    I4,
    U4,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
}

use DType::*;

pub const FLOATS: [DType; 6] = [F16, Bf16, F32, F64, F8E4M3Fn, F8E5M2];
/// The floats that functions and rows are defined for. An f64 holds the product of any two exactly.
pub const INFERENCE_FLOATS: [DType; 3] = [F16, Bf16, F32];
pub const INTEGERS: [DType; 10] = [I4, U4, I8, U8, I16, U16, I32, U32, I64, U64];

pub fn parse_dtype(name: &str) -> Result<DType, String> {
    let all = || FLOATS.into_iter().chain(INTEGERS);
    all()
        .find(|dtype| dtype.name() == name)
        .ok_or_else(|| unknown("dtype", name, all().map(DType::name)))
}

impl DType {
    /// The name that case files use, such as `i8`.
    pub fn name(self) -> &'static str {
        match self {
            F16 => "f16",
            Bf16 => "bf16",
            F32 => "f32",
            F64 => "f64",
            F8E4M3Fn => "f8e4m3fn",
            F8E5M2 => "f8e5m2",
            I4 => "i4",
            U4 => "u4",
            I8 => "i8",
            U8 => "u8",
            I16 => "i16",
            U16 => "u16",
            I32 => "i32",
            U32 => "u32",
            I64 => "i64",
            U64 => "u64",
        }
    }

    /// The bits that one value takes.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            I4 | U4 => 4,
            I8 | U8 | F8E4M3Fn | F8E5M2 => 8,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
        }
    }

    /// The bytes that one element is stored in. A 4-bit value has a byte to itself.
    #[inline]
    pub fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        self.format().is_some()
    }

    #[inline]
    #[doc(hidden)]
    pub fn is_signed(self) -> bool {
        !matches!(self, U4 | U8 | U16 | U32 | U64)
    }

    #[inline]
    #[doc(hidden)]
    pub fn format(self) -> Option<Format> {
        Some(match self {
            F16 => Format::F16,
            Bf16 => Format::ieee(16, 8),
            F32 => Format::F32,
            F64 => Format::F64,
            F8E4M3Fn => Format::E4M3FN,
            F8E5M2 => Format::ieee(8, 3),
            _ => return None,
        })
    }

    /// The format of a type that is known to be a float.
    #[inline]
    pub(crate) fn float_format(self) -> Format {
        self.format()
            .expect("the op has checked that this is a float type")
    }

    /// The lowest and highest code of an integer type.
    #[inline]
    #[doc(hidden)]
    pub fn codes(self) -> (i128, i128) {
        let span = 1_i128 << self.bits();
        if self.is_signed() {
            (-span / 2, span / 2 - 1)
        } else {
            (0, span - 1)
        }
    }

    /// The lowest and highest finite value.
    #[doc(hidden)]
    pub fn finite_range(self) -> (f64, f64) {
        match self.format() {
            Some(format) => (-format.max(), format.max()),
            None => (self.codes().0 as f64, self.codes().1 as f64),
        }
    }

    /// The stored bits of the value of this type that is nearest to `value`.
    #[inline]
    #[doc(hidden)]
    pub fn encode(self, value: f64) -> u64 {
        match self.format() {
            Some(format) => format.encode(value),
            None => self.encode_integer(
                (value.round_ties_even() as i128).clamp(self.codes().0, self.codes().1),
            ),
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn encode_integer(self, code: i128) -> u64 {
        code as u64 & (u64::MAX >> (64 - 8 * self.size()))
    }

    #[inline]
    #[doc(hidden)]
    pub fn decode(self, bits: u64) -> f64 {
        match self.format() {
            Some(format) => format.decode(bits),
            None if self.is_signed() => self.decode_integer(bits) as i64 as f64,
            None => bits as f64,
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn decode_integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        if self.is_signed() {
            i128::from((bits << unused) as i64 >> unused)
        } else {
            i128::from(bits)
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

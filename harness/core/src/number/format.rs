use super::Rounding;

/// A binary floating-point format. An f64 holds every value of each one exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    width: u32,
    /// Bits in the significand, counting the leading one.
    pub digits: u32,
    /// Without infinities, the top exponent holds finite values and one NaN.
    pub has_infinity: bool,
}

/// `2^exponent`, down to the smallest subnormal. `powi` is not exact everywhere.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        1024.. => f64::INFINITY,
        -1022.. => f64::from_bits(((exponent + 1023) as u64) << 52),
        -1074.. => f64::from_bits(1 << (exponent + 1074)),
        _ => 0.0,
    }
}

/// The exponent of the leading digit of a normal f64.
#[inline]
pub(crate) fn exponent_of(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

impl Format {
    pub const F16: Self = Self::ieee(16, 11);
    pub const F32: Self = Self::ieee(32, 24);
    pub const F64: Self = Self::ieee(64, 53);
    pub const E4M3FN: Self = Self {
        width: 8,
        digits: 4,
        has_infinity: false,
    };

    pub const fn ieee(width: u32, digits: u32) -> Self {
        Self {
            width,
            digits,
            has_infinity: true,
        }
    }

    /// The exponent of the smallest normal value.
    #[inline]
    pub fn min_exponent(self) -> i32 {
        2 - (1 << (self.width - self.digits - 1))
    }

    #[inline]
    pub fn max_exponent(self) -> i32 {
        1 - self.min_exponent() + i32::from(!self.has_infinity)
    }

    #[inline]
    pub fn min_normal(self) -> f64 {
        power_of_two(self.min_exponent())
    }

    #[inline]
    pub fn max(self) -> f64 {
        // With no infinity, the largest significand is taken for NaN.
        let short_of_two = power_of_two(1 - self.digits as i32 + i32::from(!self.has_infinity));
        (2.0 - short_of_two) * power_of_two(self.max_exponent())
    }

    /// The sign's bit.
    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    /// The bits of infinity, or of NaN in a format that has no infinity.
    pub fn first_not_finite(self) -> u64 {
        if self.has_infinity {
            self.sign() - (1 << (self.digits - 1))
        } else {
            self.sign() - 1
        }
    }

    /// The bits of the canonical NaN: positive and quiet, with no payload.
    pub fn nan(self) -> u64 {
        self.first_not_finite() | 1 << (self.digits - 2)
    }

    /// The gap between neighbouring values around `value`.
    #[inline]
    pub fn spacing(self, value: f64) -> f64 {
        power_of_two(exponent_of(value).max(self.min_exponent()) + 1 - self.digits as i32)
    }

    /// Rounds as if the exponent had no upper limit, then makes what is too large infinite.
    pub fn round_by(self, value: f64, rounding: Rounding) -> f64 {
        if !value.is_finite() {
            return value;
        }
        let spacing = self.spacing(value);
        let rounded = (rounding.round(value / spacing) * spacing).abs();
        if rounded > self.max() {
            return f64::INFINITY.copysign(value);
        }
        rounded.copysign(value)
    }

    #[inline]
    pub fn round(self, value: f64) -> f64 {
        match self.width {
            64 => value,
            32 => f64::from(value as f32),
            _ => self.round_narrow(value),
        }
    }

    /// `round_by` to even. A search spends much of its time here, so the processor does the rounding.
    #[inline]
    fn round_narrow(self, value: f64) -> f64 {
        if value.abs() <= self.max() {
            // The last digit of a sum with this is worth one spacing.
            let large = self.spacing(value) * power_of_two(Self::F64.digits as i32 - 1);
            return (value.abs() + large - large).copysign(value);
        }
        self.round_by(value, Rounding::TiesEven)
    }

    /// The nearest value, if that is the same for everything within a relative `margin` of
    /// `estimate`.
    #[inline]
    pub fn round_if_clear(self, estimate: f64, margin: f64) -> Option<f64> {
        let nearer_zero = self.round(estimate * (1.0 - margin));
        let further = self.round(estimate * (1.0 + margin));
        (nearer_zero == further || estimate.is_nan()).then_some(further)
    }

    /// The largest relative error of one rounding, above the subnormals.
    pub fn unit_roundoff(self) -> f64 {
        power_of_two(-(self.digits as i32))
    }

    /// The bits of the nearest value. Every NaN gives the canonical one, because machines disagree
    /// on the sign and payload of a computed NaN.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self.width {
            _ if value.is_nan() => self.nan(),
            64 => value.to_bits(),
            32 => u64::from((value as f32).to_bits()),
            _ => self.encode_narrow(self.round(value)),
        }
    }

    fn encode_narrow(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() {
            self.sign()
        } else {
            0
        };
        if value.is_infinite() {
            return if self.has_infinity {
                sign | self.first_not_finite()
            } else {
                self.nan()
            };
        }
        let binade = (exponent_of(value).max(self.min_exponent()) - self.min_exponent()) as u64;
        sign | ((binade << (self.digits - 1)) + (value.abs() / self.spacing(value)) as u64)
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self.width {
            64 => f64::from_bits(bits),
            32 => f64::from(f32::from_bits(bits as u32)),
            _ => self.decode_narrow(bits),
        }
    }

    fn decode_narrow(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign() - 1);
        let value = if magnitude < self.first_not_finite() {
            let binade = (magnitude >> (self.digits - 1)).saturating_sub(1);
            let significand = magnitude - (binade << (self.digits - 1));
            significand as f64
                * power_of_two(binade as i32 + self.min_exponent() + 1 - self.digits as i32)
        } else if self.has_infinity && magnitude == self.first_not_finite() {
            f64::INFINITY
        } else {
            return f64::NAN;
        };
        if bits & self.sign() == 0 {
            value
        } else {
            -value
        }
    }

    /// Numbers the values in order, so that neighbours differ by one. Both zeros are 0.
    #[inline]
    pub fn ordinal(self, bits: u64) -> i64 {
        let magnitude = (bits & (self.sign() - 1)) as i64;
        if bits & self.sign() == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    /// The finite value that lies `ulps` places above the one nearest to `value`.
    pub fn step(self, value: f64, ulps: i64) -> f64 {
        let top = self.first_not_finite() as i64 - 1;
        let ordinal = (self.ordinal(self.encode(value)) + ulps).clamp(-top, top);
        self.decode(ordinal.unsigned_abs()).copysign(ordinal as f64)
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half};
    use rustc_apfloat::{Float, FloatConvert};

    use super::*;

    /// Checks every value, every midpoint, and both neighbours of each midpoint against a soft
    /// float.
    fn agrees_with<T: Float + FloatConvert<Double>>(format: Format)
    where
        Double: FloatConvert<T>,
    {
        for bits in 0..1_u64 << format.width {
            let wide: Double = T::from_bits(bits.into()).convert(&mut false).value;
            let value = format.decode(bits);
            assert_eq!(value.is_nan(), wide.is_nan(), "{bits:x}");
            if !value.is_finite() {
                continue;
            }
            assert_eq!(u128::from(value.to_bits()), wide.to_bits(), "{bits:x}");
            let tie = value + format.spacing(value).copysign(value) / 2.0;
            for input in [value, tie.next_down(), tie, tie.next_up()] {
                let narrow: T = Double::from_bits(input.to_bits().into())
                    .convert(&mut false)
                    .value;
                let expected = if narrow.is_nan() {
                    format.nan()
                } else {
                    narrow.to_bits() as u64
                };
                assert_eq!(format.encode(input), expected, "{input:e}");
            }
        }
    }

    #[test]
    fn narrow_formats_agree_with_a_soft_float() {
        agrees_with::<Half>(Format::F16);
        agrees_with::<BFloat>(Format::ieee(16, 8));
        agrees_with::<Float8E5M2>(Format::ieee(8, 3));
        agrees_with::<Float8E4M3FN>(Format::E4M3FN);
    }

    #[test]
    fn stepping_crosses_zero_and_stops_at_the_largest_value() {
        assert_eq!(Format::F32.step(0.0, -1), -power_of_two(-149));
        assert_eq!(Format::F32.step(f32::MAX.into(), 3), f64::from(f32::MAX));
        assert_eq!(Format::E4M3FN.step(416.0, 2), 448.0);
    }
}

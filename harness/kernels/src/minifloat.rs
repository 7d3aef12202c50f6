//! Floats of 16 bits or fewer, to and from f64.

/// 2^`exponent`, subnormals included.
pub fn two_to(exponent: i32) -> f64 {
    match exponent {
        1024.. => f64::INFINITY,
        -1022.. => f64::from_bits(((exponent + 1023) as u64) << 52),
        _ => f64::from_bits(1 << (exponent + 1074)),
    }
}

#[derive(Clone, Copy)]
pub struct Minifloat {
    sign_bit: u16,
    pub fraction_bits: i32,
    /// The exponent of the smallest normal value.
    pub min_exponent: i32,
    /// The bits of the largest finite value. The pattern after it is infinity, if there is one.
    largest: u16,
}

pub const F16: Minifloat = Minifloat {
    sign_bit: 0x8000,
    fraction_bits: 10,
    min_exponent: -14,
    largest: 0x7bff,
};
pub const BF16: Minifloat = Minifloat {
    sign_bit: 0x8000,
    fraction_bits: 7,
    min_exponent: -126,
    largest: 0x7f7f,
};
pub const E4M3FN: Minifloat = Minifloat {
    sign_bit: 0x80,
    fraction_bits: 3,
    min_exponent: -6,
    largest: 0x7e,
};
pub const E5M2: Minifloat = Minifloat {
    sign_bit: 0x80,
    fraction_bits: 2,
    min_exponent: -14,
    largest: 0x7b,
};

impl Minifloat {
    fn nan(self) -> u16 {
        self.sign_bit - 1
    }

    pub fn max(self) -> f64 {
        self.decode(self.largest)
    }

    /// The bits of the nearest value, with ties to even.
    pub fn encode(self, value: f64) -> u16 {
        if value.is_nan() {
            return self.nan();
        }
        let own_exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        let exponent = own_exponent.max(self.min_exponent);
        // `units` counts last places, and includes the leading digit. Adding it therefore raises
        // the exponent's field by one for a normal value, and again if the rounding carried.
        let units = (value.abs() / two_to(exponent - self.fraction_bits)).round_ties_even();
        let magnitude = f64::from((exponent - self.min_exponent) << self.fraction_bits) + units;
        let overflow = f64::from(self.largest + 1);
        let sign = if value.is_sign_negative() {
            self.sign_bit
        } else {
            0
        };
        sign | magnitude.min(overflow) as u16
    }

    pub fn decode(self, bits: u16) -> f64 {
        let magnitude = bits & !self.sign_bit;
        let value = if magnitude <= self.largest {
            // Subnormals have the same spacing as the first binade of normal values.
            let binade = (i32::from(magnitude) >> self.fraction_bits).max(1) - 1;
            let units = i32::from(magnitude) - (binade << self.fraction_bits);
            f64::from(units) * two_to(self.min_exponent + binade - self.fraction_bits)
        } else if magnitude == self.largest + 1 && magnitude != self.nan() {
            f64::INFINITY
        } else {
            f64::NAN
        };
        let is_negative = bits & self.sign_bit != 0;
        if is_negative { -value } else { value }
    }
}

//! Fixed-point multipliers, and the elementwise ops that use them.

use driftcheck::{Call, DType, Outcome, Stop};

use super::{broadcast, floats};
use crate::elements::{
    read_centred, read_codes, read_floats, write, write_clamped_steps, write_codes,
};
use crate::minifloat::two_to;

/// `multiplier × 2^(shift − 31)`.
#[derive(Clone, Copy)]
pub struct FixedPoint {
    pub multiplier: i32,
    pub shift: i32,
}

pub fn scale_of(call: &Call, prefix: &str) -> Result<f64, Stop> {
    call.param::<f32>(&format!("{prefix}.scale")).map(f64::from)
}

impl FixedPoint {
    pub fn nearest(real: f64) -> Self {
        const LEADING_DIGIT: u64 = 1 << 52;
        let bits = real.abs().to_bits();
        let significand = (LEADING_DIGIT + bits % LEADING_DIGIT) as i64;
        // 31 of the 53 digits stay. Adding half of the last one first rounds ties away from zero.
        let magnitude = (significand + (1 << 21)) >> 22;
        let mut multiplier = if real < 0.0 { -magnitude } else { magnitude };
        let mut shift = (bits >> 52) as i32 - 1022;
        // Rounding can carry into a digit that an i32 does not have.
        if multiplier == 1 << 31 {
            multiplier /= 2;
            shift += 1;
        }
        if shift < -31 {
            multiplier = 0;
            shift = 0;
        }
        Self {
            multiplier: multiplier as i32,
            shift,
        }
    }

    /// The factor that turns steps of one scale into steps of another.
    pub fn between(call: &Call, from: &str, to: &str) -> Result<Self, Stop> {
        Ok(Self::nearest(scale_of(call, from)? / scale_of(call, to)?))
    }

    /// The case's multiplier at `position` if it has no scales, and else the nearest to `real`.
    /// This kernel is a check on the references, so it does not take the multipliers that they imply.
    fn unless_given(
        call: &Call,
        position: usize,
        real: impl FnOnce() -> Result<f64, Stop>,
    ) -> Result<Self, Stop> {
        if call.optional::<f32>("output.scale")?.is_some() {
            return Ok(Self::nearest(real()?));
        }
        Ok(Self::all_given(call)?[position])
    }

    pub fn all_given(call: &Call) -> Result<Vec<Self>, Stop> {
        let parts = call
            .list("multiplier")?
            .into_iter()
            .zip(call.list("shift")?);
        Ok(parts
            .map(|(multiplier, shift)| Self { multiplier, shift })
            .collect())
    }

    pub fn real(self) -> f64 {
        f64::from(self.multiplier) * two_to(self.shift - 31)
    }

    /// Multiplies `x`, rounding the high half of the product and then the shift.
    pub fn round_twice(self, x: i64) -> i64 {
        // A layer with 16-bit inputs has sums of up to 48 bits.
        let product = i128::from(x << self.shift.max(0)) * i128::from(self.multiplier);
        let mut high = ((product + (1 << 30)) >> 31) as i64;
        if self.multiplier == i32::MIN {
            high = high.min(i32::MAX.into());
        }
        let divisor = 1_i64 << (-self.shift).max(0);
        (high + high.signum() * (divisor / 2)) / divisor
    }

    /// Multiplies a sum of up to 48 bits by the top 16 bits of the multiplier, and rounds once.
    pub fn round_wide(self, x: i64) -> i64 {
        let short = ((i128::from(self.multiplier) + (1 << 15)) >> 16).min(i16::MAX.into());
        let places = 31 - self.shift;
        ((((i128::from(x) * short) << 16) + (1 << (places - 1))) >> places) as i64
    }

    /// Multiplies `x`, rounding only the final result, with ties up.
    fn round_once(self, x: i64) -> i64 {
        let places = 31 - self.shift;
        let half = 1 << (places - 1);
        (x * i64::from(self.multiplier) + half) >> places
    }
}

pub fn quantize_multiplier(call: &mut Call) -> Outcome {
    let results: Vec<FixedPoint> = read_floats(call, "x")?
        .into_iter()
        .map(FixedPoint::nearest)
        .collect();
    write(
        call,
        "multiplier",
        results.iter().map(|result| result.multiplier),
    )?;
    write(call, "shift", results.iter().map(|result| result.shift))
}

pub fn multiply(call: &mut Call) -> Outcome {
    let factor = FixedPoint {
        multiplier: call.param("multiplier")?,
        shift: call.param("shift")?,
    };
    let apply = if call.param::<String>("rounding")? == "single" {
        FixedPoint::round_once
    } else {
        FixedPoint::round_twice
    };
    let x = read_codes(call, "x")?;
    write_codes(call, "y", x.into_iter().map(|x| apply(factor, x)))
}

pub fn requantize(call: &mut Call) -> Outcome {
    let factor = FixedPoint::unless_given(call, 0, || {
        Ok(scale_of(call, "x")? / scale_of(call, "output")?)
    })?;
    let x = read_centred(call, "x")?;
    write_clamped_steps(call, x.into_iter().map(|steps| factor.round_twice(steps)))
}

pub fn add(call: &mut Call) -> Outcome {
    if call.dtype("a")?.is_float() {
        return floats::pairwise(call, |a, b| a + b);
    }
    let spare_bits = if call.dtype("a")? == DType::I16 {
        15
    } else {
        20
    };
    let shared_scale = || Ok::<_, Stop>(2.0 * scale_of(call, "a")?.max(scale_of(call, "b")?));
    let operand = |position: usize, name: &str| -> Result<Vec<i64>, Stop> {
        let factor = FixedPoint::unless_given(call, position, || {
            Ok(scale_of(call, name)? / shared_scale()?)
        })?;
        let steps = broadcast::to_output(call, name, &read_centred(call, name)?)?;
        Ok(steps
            .into_iter()
            .map(|steps| factor.round_twice(steps << spare_bits))
            .collect())
    };
    let (a, b) = (operand(0, "a")?, operand(1, "b")?);
    let to_output =
        || Ok(shared_scale()? / (f64::from(1 << spare_bits) * scale_of(call, "output")?));
    let factor = FixedPoint::unless_given(call, 2, to_output)?;
    let sums = a.into_iter().zip(b).map(|(a, b)| a + b);
    write_clamped_steps(call, sums.map(|sum| factor.round_twice(sum)))
}

pub fn product(call: &mut Call) -> Outcome {
    if call.dtype("a")?.is_float() {
        return floats::pairwise(call, |a, b| a * b);
    }
    let ratio = || Ok(scale_of(call, "a")? * scale_of(call, "b")? / scale_of(call, "output")?);
    let factor = FixedPoint::unless_given(call, 0, ratio)?;
    let a = broadcast::to_output(call, "a", &read_centred(call, "a")?)?;
    let b = broadcast::to_output(call, "b", &read_centred(call, "b")?)?;
    write_clamped_steps(
        call,
        a.into_iter().zip(b).map(|(a, b)| factor.round_twice(a * b)),
    )
}

//! Fixed-point multipliers, and the elementwise ops that use them.

use driftcheck::{Call, Outcome, Stop};

use super::broadcast;
use crate::elements::{read_centred, read_codes, read_floats, write, write_codes, write_steps};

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
        let bits = real.abs().to_bits();
        let significand = (bits & ((1 << 52) - 1) | 1 << 52) as i64;
        // Of 53 digits 31 stay, and adding half of the last one rounds ties away.
        let magnitude = (significand + (1 << 21)) >> 22;
        let shift = (bits >> 52) as i32 - 1022;
        match i32::try_from(if real < 0.0 { -magnitude } else { magnitude }) {
            Ok(multiplier) if shift >= -31 => Self { multiplier, shift },
            Err(_) if shift + 1 >= -31 => Self {
                multiplier: 1 << 30,
                shift: shift + 1,
            },
            _ => Self {
                multiplier: 0,
                shift: 0,
            },
        }
    }

    /// What turns steps of one scale into steps of another.
    pub fn between(call: &Call, from: &str, to: &str) -> Result<Self, Stop> {
        Ok(Self::nearest(scale_of(call, from)? / scale_of(call, to)?))
    }

    pub fn round_twice(self, x: i64) -> i64 {
        let product = (x << self.shift.max(0)) * i64::from(self.multiplier);
        let high = ((product + (1 << 30)) >> 31).min(i32::MAX.into());
        let divisor = 1_i64 << (-self.shift).max(0);
        (high + high.signum() * (divisor / 2)) / divisor
    }

    fn round_once(self, x: i64) -> i64 {
        (x * i64::from(self.multiplier) + (1 << (30 - self.shift))) >> (31 - self.shift)
    }
}

pub fn quantize_multiplier(call: &mut Call) -> Outcome {
    let results: Vec<FixedPoint> = read_floats(call, "x")?
        .into_iter()
        .map(FixedPoint::nearest)
        .collect();
    write(call, "multiplier", results.iter().map(|it| it.multiplier))?;
    write(call, "shift", results.iter().map(|it| it.shift))
}

pub fn multiply(call: &mut Call) -> Outcome {
    let factor = FixedPoint {
        multiplier: call.param("multiplier")?,
        shift: call.param("shift")?,
    };
    let single = call.param::<String>("rounding")? == "single";
    let x = read_codes(call, "x")?;
    write_codes(
        call,
        "y",
        x.into_iter().map(|x| {
            if single {
                factor.round_once(x)
            } else {
                factor.round_twice(x)
            }
        }),
    )
}

pub fn requantize(call: &mut Call) -> Outcome {
    let (factor, x) = (
        FixedPoint::between(call, "x", "output")?,
        read_centred(call, "x")?,
    );
    write_steps(call, x.into_iter().map(|steps| factor.round_twice(steps)))
}

pub fn add(call: &mut Call) -> Outcome {
    const SPARE_BITS: u32 = 20;
    let shared_scale = 2.0 * scale_of(call, "a")?.max(scale_of(call, "b")?);
    let operand = |name: &str| -> Result<Vec<i64>, Stop> {
        let (factor, steps) = (
            FixedPoint::nearest(scale_of(call, name)? / shared_scale),
            read_centred(call, name)?,
        );
        let sources = broadcast::sources(call.shape(name)?, call.shape("y")?);
        Ok(sources
            .into_iter()
            .map(|index| factor.round_twice(steps[index] << SPARE_BITS))
            .collect())
    };
    let (a, b) = (operand("a")?, operand("b")?);
    let factor = FixedPoint::nearest(
        shared_scale / (f64::from(1 << SPARE_BITS) * scale_of(call, "output")?),
    );
    write_steps(
        call,
        a.into_iter().zip(b).map(|(a, b)| factor.round_twice(a + b)),
    )
}

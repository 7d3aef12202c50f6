//! armv7 NEON has no division. It has an 8-bit estimate of a reciprocal and a step that refines it, and both
//! flush subnormals.

use super::float::Float;
use crate::ops::{Behaviour, Behaviours};

/// `vrecpe.f32`.
fn estimate(value: f32) -> f32 {
    let exponent = value.to_bits() >> 23 & 0xff;
    let magnitude = match exponent {
        _ if value.is_nan() => f32::NAN,
        0 => f32::INFINITY,
        253.. => 0.0,
        _ => {
            let middle_of_interval = (256 | value.to_bits() >> 15 & 0xff) * 2 + 1;
            let nine_bits = ((1 << 19) / middle_of_interval).div_ceil(2);
            f32::from_bits((253 - exponent) << 23 | (nine_bits & 0xff) << 15)
        }
    };
    magnitude.copysign(value)
}

/// The estimate, after two rounds of `vrecps.f32` and `vmul.f32`.
pub fn newton_reciprocal(value: f32) -> f32 {
    let neon = Float::f32(Behaviours::of([Behaviour::FlushSubnormals]));
    let refine = |guess: f64| {
        let product = neon.multiply(value.into(), guess);
        // The step takes zero times infinity as zero.
        let correction = if product.is_nan() && !value.is_nan() {
            2.0
        } else {
            neon.add(2.0, -product)
        };
        neon.multiply(guess, correction)
    };
    refine(refine(estimate(value).into())) as f32
}

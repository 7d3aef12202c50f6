//! The arithmetic of two backends that both take and return f32, though one has only f16 inside.

use half::f16;

fn in_f16(x: f32) -> f32 {
    f16::from_f32(x).to_f32()
}

/// `None` unless the value is within f16's range.
pub fn f16_abs(x: f32) -> Option<f32> {
    Some(in_f16(x).abs()).filter(|y| y.is_finite())
}

/// `None` unless the value and its reciprocal are within f16's range.
pub fn f16_reciprocal(x: f32) -> Option<f32> {
    Some(in_f16(1.0 / in_f16(x))).filter(|y| y.is_normal())
}

/// A guess made by negating the exponent, and then one Newton step where f32 needs three.
/// `None` at the ends of f32's range, where the guess is no use.
pub fn rough_reciprocal(x: f32) -> Option<f32> {
    // Subtracting a float's bits from these gives roughly the bits of its reciprocal.
    const MIRROR: u32 = 0x7ef3_11c7;
    if !(1e-37..1e37).contains(&x.abs()) {
        return None;
    }
    let guess = f32::from_bits(MIRROR.wrapping_sub(x.to_bits()));
    Some(guess * (2.0 - x * guess))
}

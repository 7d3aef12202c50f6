//! The definition of `quantize`, eight elements at a time. A sweep spends most of its time here.

use super::quantize::Quantize;
use crate::tensor::Tensor;

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn compute(_: &Quantize, _: &Tensor) -> Option<Tensor> {
    None
}

/// `None` if this CPU or these parameters need the plain path.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
pub(super) fn compute(op: &Quantize, x: &Tensor) -> Option<Tensor> {
    if op.y.dtype.is_float() || op.y.axis().is_some() || !is_x86_feature_detected!("avx2") {
        return None;
    }
    let mut y = Tensor::junk(op.y.dtype, &op.y.shape);
    // SAFETY: the CPU has AVX2, which is all that the function asks of its caller.
    unsafe {
        match op.y.dtype.size() {
            1 => vectorised(op, x.elements(), y.elements_mut(), |code| code as u8),
            _ => vectorised(op, x.elements(), y.elements_mut(), |code| code as u16),
        }
    }
    Some(y)
}

/// Branch-free f32 arithmetic, which the compiler turns into vector instructions.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn vectorised<T>(op: &Quantize, x: &[f32], y: &mut [T], store: impl Fn(u32) -> T) {
    // Adding this to a small whole number leaves it in the low bits, which spares a saturating conversion.
    const INTO_LOW_BITS: f32 = 12_582_912.0;
    let ((scale, zero_point), (low, high)) = (op.y.affine(0), op.y.dtype.limits());
    let (scale, zero_point) = (scale as f32, zero_point as f32);
    let (low, high) = (low as f32 - zero_point, high as f32 - zero_point);
    let clamped = |x: f32| {
        let steps = x / scale;
        let steps = if steps.is_nan() { 0.0 } else { steps };
        let steps = if steps < low { low } else { steps };
        if steps > high { high } else { steps }
    };
    let code = |rounded: f32| store((rounded + (zero_point + INTO_LOW_BITS)).to_bits());
    if op.rounding == crate::number::Rounding::TiesEven {
        y.iter_mut().zip(x).for_each(|(y, &x)| *y = code(clamped(x).round_ties_even()));
    } else {
        y.iter_mut().zip(x).for_each(|(y, &x)| *y = code(clamped(x).round()));
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::number::DType::*;
    use crate::number::Rounding::*;
    use crate::ops::{Behaviours, Quantization, Spec};

    const BLOCK: usize = 1 << 16;

    /// Compares the paths on every `stride`-th block of bit patterns, for each width and rounding.
    fn paths_agree(stride: usize) {
        if !is_x86_feature_detected!("avx2") {
            return eprintln!("this CPU has no AVX2, so it never takes the vectorised path");
        }
        let agree = |(dtype, scale, zero_point, rounding)| {
            let quantization = Some(Quantization { scales: vec![scale], zero_points: vec![zero_point], axis: None });
            let op = Quantize { y: Spec { quantization, ..Spec::new("y", dtype, &[BLOCK]) }, rounding };
            for first in (0..1_u64 << 32).step_by(BLOCK * stride) {
                let x = Tensor::from_bits(F32, &[BLOCK], |index| first + index as u64);
                let plain = op.one_at_a_time(&x, Behaviours::NONE);
                assert!(compute(&op, &x).unwrap().equals(&plain), "{dtype} differs from {first:08x} on");
            }
        };
        let ops = [
            (I8, 0.1, -3, TiesEven),
            (U4, 0.5, 7, TiesAway),
            (U16, 1e-40, 40_001, TiesEven),
            (I16, 3.0, -77, TiesAway),
        ];
        std::thread::scope(|scope| ops.into_iter().for_each(|op| drop(scope.spawn(move || agree(op)))));
    }

    #[test]
    fn paths_agree_on_a_sample() {
        paths_agree(1021);
    }

    #[test]
    #[ignore = "takes minutes; ci/sweep runs it"]
    fn paths_agree_on_every_input() {
        paths_agree(1);
    }
}

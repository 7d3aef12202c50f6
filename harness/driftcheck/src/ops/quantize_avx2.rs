//! `quantize` with one scale, eight elements at a time. A sweep spends most of its time here.

use super::Behaviour::*;
use super::Behaviours;
use super::quantize::Quantize;
use super::steps::float::Float;
use crate::number::Rounding;
use crate::tensor::Tensor;

/// `None` if this CPU, these parameters or these behaviours need the plain path.
#[allow(unsafe_code)]
pub(super) fn compute(op: &Quantize, x: &Tensor, with: Behaviours) -> Option<Tensor> {
    let handled = Behaviours::of([
        Truncate,
        TiesEven,
        TiesAway,
        Reciprocal,
        ReciprocalEstimate,
        FlushSubnormals,
    ]);
    if op.y.dtype.is_float()
        || op.y.axis().is_some()
        || !handled.includes(with)
        || !is_x86_feature_detected!("avx2")
    {
        return None;
    }
    let mut y = Tensor::junk(op.y.dtype, &op.y.shape);
    // SAFETY: the CPU has AVX2, which is all that the function asks of its caller.
    unsafe { by_scaling(op, x.elements(), &mut y, with) };
    Some(y)
}

// Each choice below picks a closure, so that the innermost loop is branch-free and the compiler vectorises it.

#[target_feature(enable = "avx2")]
fn by_scaling(op: &Quantize, x: &[f32], y: &mut Tensor, with: Behaviours) {
    let (float, scale, rounding) = (
        Float::f32(with),
        op.y.affine(0).0,
        with.rounding(op.rounding),
    );
    // Flushing a result would change no code: it rounds to zero either way.
    let least = if with.has(FlushSubnormals) {
        f32::MIN_POSITIVE
    } else {
        0.0
    };
    let flushed = move |x: f32| if x.abs() < least { 0.0 } else { x };
    if with.has(Reciprocal) || with.has(ReciprocalEstimate) {
        let factor = flushed(float.reciprocal(scale) as f32);
        by_rounding(op, x, y, rounding, move |x| flushed(x) * factor);
    } else {
        let scale = flushed(scale as f32);
        by_rounding(op, x, y, rounding, move |x| flushed(x) / scale);
    }
}

#[target_feature(enable = "avx2")]
fn by_rounding(
    op: &Quantize,
    x: &[f32],
    y: &mut Tensor,
    rounding: Rounding,
    steps: impl Fn(f32) -> f32,
) {
    match rounding {
        Rounding::TiesEven => codes(op, x, y, move |x| steps(x).round_ties_even()),
        Rounding::TiesAway => codes(op, x, y, move |x| steps(x).round()),
        _ => codes(op, x, y, move |x| steps(x).trunc()),
    }
}

#[target_feature(enable = "avx2")]
fn codes(op: &Quantize, x: &[f32], y: &mut Tensor, rounded: impl Fn(f32) -> f32) {
    // Adding this to a small whole number leaves it in the low bits, which spares a saturating conversion.
    const INTO_LOW_BITS: f32 = 12_582_912.0;
    let (zero_point, (low, high)) = (op.y.affine(0).1 as f32, op.y.dtype.limits());
    let (low, high) = (low as f32 - zero_point, high as f32 - zero_point);
    let code = move |x: f32| {
        let steps = rounded(x);
        let steps = if steps.is_nan() { 0.0 } else { steps };
        let steps = if steps < low { low } else { steps };
        let steps = if steps > high { high } else { steps };
        (steps + (zero_point + INTO_LOW_BITS)).to_bits()
    };
    match y.dtype().size() {
        1 => y
            .elements_mut()
            .iter_mut()
            .zip(x)
            .for_each(|(y, &x)| *y = code(x) as u8),
        _ => y
            .elements_mut()
            .iter_mut()
            .zip(x)
            .for_each(|(y, &x)| *y = code(x) as u16),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::DType::{self, *};
    use crate::ops::{Behaviour, Quantization, Spec};

    const BLOCK: usize = 1 << 16;

    /// Between them, each width, each rounding and each way to scale.
    const OPS: [(DType, f32, i64, &[Behaviour]); 4] = [
        (I8, 0.1, -3, &[]),
        (U16, 1e-40, 40_001, &[TiesAway]),
        (
            I8,
            0.1,
            -3,
            &[Truncate, ReciprocalEstimate, FlushSubnormals],
        ),
        (U4, 2e-38, 7, &[Reciprocal, FlushSubnormals]),
    ];

    /// Compares the paths on every `stride`-th block of bit patterns.
    fn paths_agree(stride: usize) {
        if !is_x86_feature_detected!("avx2") {
            return eprintln!("this CPU has no AVX2, so it never takes the vectorised path");
        }
        crate::suite::in_parallel(&OPS, |&(dtype, scale, zero_point, with)| {
            let quantization = Some(Quantization {
                scales: vec![scale],
                zero_points: vec![zero_point],
                axis: None,
            });
            let op = Quantize {
                y: Spec {
                    quantization,
                    ..Spec::new("y", dtype, &[BLOCK])
                },
                rounding: Rounding::TiesEven,
            };
            let with = Behaviours::of(with.iter().copied());
            for first in (0..1_u64 << 32).step_by(BLOCK * stride) {
                let x = Tensor::from_bits(F32, &[BLOCK], |index| first + index as u64);
                let agree = compute(&op, &x, with)
                    .unwrap()
                    .equals(&op.one_at_a_time(&x, with));
                assert!(agree, "{dtype} {with} differs from {first:08x} on");
            }
        });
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

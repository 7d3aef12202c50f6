//! `quantize` with one scale, eight elements at a time. A sweep spends much of its time here.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use crate::behaviour::{Behaviour, Behaviours};
use crate::number::Rounding;
use crate::spec::Spec;
use crate::steps::division::{RECIPROCAL, RECIPROCAL_ESTIMATE};
use crate::steps::float::{FLUSH_SUBNORMALS, Float};
use crate::steps::rounding;
use crate::tensor::Tensor;

/// Four vectors of f32 pack into one vector of bytes.
const BLOCK: usize = 32;

/// `None` if this CPU, this output or these behaviours need the plain path.
pub fn quantize(x: &Tensor, y: &Spec, own_rounding: Rounding, with: &Behaviours) -> Option<Tensor> {
    if y.dtype.is_float()
        || y.axis().is_some()
        || !with.iter().all(is_handled)
        || !is_x86_feature_detected!("avx2")
    {
        return None;
    }
    let float = Float::f32(with);
    let scale = if float.uses_reciprocal() {
        float.reciprocal(y.scale(0))
    } else {
        y.scale(0)
    };
    let (lowest_code, highest_code) = y.dtype.finite_range();
    let zero_point = y.zero_point(0) as f64;
    let settings = Settings {
        // Flushing the quotient too would change no code: it rounds to zero either way.
        flushes: with.has(&FLUSH_SUBNORMALS),
        multiplies: float.uses_reciprocal(),
        scale: float.read(scale) as f32,
        rounding: rounding::chosen(with, own_rounding),
        lowest_step: (lowest_code - zero_point) as f32,
        highest_step: (highest_code - zero_point) as f32,
        zero_point: zero_point as i32,
    };
    let mut codes = Tensor::junk(y.dtype, &y.shape);
    // SAFETY: the CPU has AVX2, which is all that the function asks of its caller.
    unsafe { settings.fill(x.elements(), &mut codes) };
    Some(codes)
}

fn is_handled(behaviour: &Behaviour) -> bool {
    let roundings = [Rounding::Truncate, Rounding::TiesEven, Rounding::TiesAway];
    let choices = [&RECIPROCAL, &RECIPROCAL_ESTIMATE, &FLUSH_SUBNORMALS];
    roundings.map(rounding::named).contains(behaviour)
        || choices.iter().any(|choice| behaviour.is(choice))
}

#[derive(Clone, Copy)]
struct Settings {
    flushes: bool,
    /// `scale` is a reciprocal.
    multiplies: bool,
    scale: f32,
    rounding: Rounding,
    lowest_step: f32,
    highest_step: f32,
    zero_point: i32,
}

impl Settings {
    #[target_feature(enable = "avx2")]
    fn fill(self, x: &[f32], y: &mut Tensor) {
        let code_size = y.dtype().size();
        let (x_blocks, x_rest) = x.as_chunks::<BLOCK>();
        let (y_blocks, y_rest) = y
            .bytes_mut()
            .split_at_mut(x_blocks.len() * BLOCK * code_size);
        self.fill_blocks(x_blocks, y_blocks, code_size);

        let mut last_x = [0.0; BLOCK];
        let mut last_y = [0; 2 * BLOCK];
        last_x[..x_rest.len()].copy_from_slice(x_rest);
        self.fill_blocks(&[last_x], &mut last_y, code_size);
        y_rest.copy_from_slice(&last_y[..y_rest.len()]);
    }

    #[target_feature(enable = "avx2")]
    fn fill_blocks(self, x: &[[f32; BLOCK]], y: &mut [u8], code_size: usize) {
        // Each code keeps just its low bits, so that the packing instructions never saturate.
        let low_bits = _mm256_set1_epi32(if code_size == 1 { 0xff } else { 0xffff });
        for (x, y) in x.iter().zip(y.chunks_exact_mut(BLOCK * code_size)) {
            let [a, b, c, d]: [__m256; 4] = bytemuck::cast(*x);
            let codes = |x| _mm256_and_si256(self.codes(x), low_bits);
            let first = _mm256_packus_epi32(codes(a), codes(b));
            let second = _mm256_packus_epi32(codes(c), codes(d));
            // Packing works within each half of a vector, so the results must be put back in order.
            if code_size == 1 {
                let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
                let bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), order);
                y.copy_from_slice(bytemuck::bytes_of(&bytes));
            } else {
                let in_order = |words| _mm256_permute4x64_epi64::<0b11_01_10_00>(words);
                y.copy_from_slice(bytemuck::bytes_of(&[in_order(first), in_order(second)]));
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn codes(self, mut x: __m256) -> __m256i {
        let sign = _mm256_set1_ps(-0.0);
        if self.flushes {
            let magnitude = _mm256_andnot_ps(sign, x);
            let is_subnormal =
                _mm256_cmp_ps::<_CMP_LT_OQ>(magnitude, _mm256_set1_ps(f32::MIN_POSITIVE));
            x = _mm256_andnot_ps(is_subnormal, x);
        }
        let scale = _mm256_set1_ps(self.scale);
        let steps = if self.multiplies {
            _mm256_mul_ps(x, scale)
        } else {
            _mm256_div_ps(x, scale)
        };
        // NaN becomes 0. The limits are whole numbers, so clamping may come before rounding.
        let steps = _mm256_and_ps(steps, _mm256_cmp_ps::<_CMP_ORD_Q>(steps, steps));
        let steps = _mm256_max_ps(steps, _mm256_set1_ps(self.lowest_step));
        let steps = _mm256_min_ps(steps, _mm256_set1_ps(self.highest_step));
        let whole = match self.rounding {
            Rounding::TiesEven => _mm256_cvtps_epi32(steps),
            Rounding::TiesAway => {
                // A whole half would take the value just below a half up to 1.
                let nearly_half = _mm256_or_ps(
                    _mm256_and_ps(steps, sign),
                    _mm256_set1_ps(0.5_f32.next_down()),
                );
                _mm256_cvttps_epi32(_mm256_add_ps(steps, nearly_half))
            }
            _ => _mm256_cvttps_epi32(steps),
        };
        _mm256_add_epi32(whole, _mm256_set1_epi32(self.zero_point))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Quantize;
    use super::*;
    use crate::number::DType::{self, *};
    use crate::op::{Formula, Reference};
    use crate::quantization::Quantization;

    /// Not a multiple of `BLOCK`, so that the last, partial block is compared too.
    const LENGTH: usize = (1 << 16) + 5;

    /// Between them, these have each width, each rounding and each way to scale.
    const SETTINGS: [(DType, f32, i64, &[&str]); 5] = [
        (I8, 0.1, -3, &[]),
        (U16, 1e-40, 40_001, &["ties_away"]),
        (
            I8,
            0.1,
            -3,
            &["truncate", "reciprocal_estimate", "flush_subnormals"],
        ),
        (U4, 2e-38, 7, &["reciprocal", "flush_subnormals"]),
        (I16, 1.0, -7, &["ties_away"]),
    ];

    /// Compares the two paths on every `stride`-th run of bit patterns.
    fn paths_agree(stride: usize) {
        assert!(
            is_x86_feature_detected!("avx2"),
            "this CPU has no AVX2, so the paths cannot be compared; run with `qemu-x86_64 -cpu Haswell` as cargo's runner"
        );
        std::thread::scope(|scope| {
            for settings in SETTINGS {
                scope.spawn(move || paths_agree_at(settings, stride));
            }
        });
    }

    fn paths_agree_at(
        (dtype, scale, zero_point, names): (DType, f32, i64, &[&str]),
        stride: usize,
    ) {
        let quantization = Some(Quantization::per_tensor(scale, zero_point));
        let op = Quantize {
            y: Spec {
                quantization,
                ..Spec::new("y", dtype, &[LENGTH])
            },
            rounding: Rounding::TiesEven,
        };
        let with = Behaviours::of(names.iter().map(|name| name.parse::<Behaviour>().unwrap()));
        for first in (0..1_u64 << 32).step_by(LENGTH * stride) {
            let inputs = [Tensor::from_bits(F32, &[LENGTH], |index| {
                first + index as u64
            })];
            let Formula::Outputs(plain) = op.formula(&inputs, &with) else {
                panic!("quantize never refuses")
            };
            let fast = quantize(&inputs[0], &op.y, op.rounding, &with).unwrap();
            let agree = fast.equals(&Tensor::from_bits(dtype, &[LENGTH], &plain[0]));
            assert!(agree, "{dtype} {with} differs from {first:08x} on");
        }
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

//! The mechanisms' kernels give the values in docs/incidents.md, on whichever target this runs.

use driftcheck_kernels::native::{self, Coding, Dequantizer, Quantizer, Rescaler};

fn on_this_target<T>(x86_64: T, aarch64: T, armv7: T) -> T {
    match std::env::consts::ARCH {
        "x86_64" => x86_64,
        "aarch64" => aarch64,
        _ => armv7,
    }
}

fn to_i8(quantizer: Quantizer, x: f32, scale: f32, zero_point: i32) -> i8 {
    let mut y = [0];
    quantizer.run(
        &[x],
        &mut y,
        Coding {
            scale,
            zero_point,
            lowest: -128,
        },
    );
    y[0] as i8
}

#[test]
fn fusing_the_zero_point_skips_a_rounding() {
    assert_eq!(
        to_i8(Quantizer::FUSED, 8.15, 0.1, -128),
        if native::compiler_has_fma() { -47 } else { -46 }
    );
}

#[test]
fn a_reciprocal_moves_a_quotient_off_its_tie() {
    assert_eq!(to_i8(Quantizer::SIMD, 3.0, 0.24, 0), 12);
    assert_eq!(to_i8(Quantizer::RECIPROCAL, 3.0, 0.24, 0), 13);
}

#[test]
fn armv7_flushes_subnormals_in_the_vector_body_only() {
    let mut y = [f32::NAN; 5];
    native::vector_multiply_add([&[f32::MIN_POSITIVE; 5], &[0.5; 5], &[0.0; 5]], &mut y);
    let body = on_this_target(0x40_0000, 0x40_0000, 0);
    assert_eq!(y.map(f32::to_bits), [body, body, body, body, 0x40_0000]);
}

#[test]
fn adding_a_half_rounds_up_a_tie_and_the_value_below_a_half() {
    let codes = [2.5, f32::from_bits(0x3eff_ffff)].map(|x| to_i8(Quantizer::ADD_HALF, x, 1.0, 0));
    assert_eq!(codes, on_this_target([2, 0], [2, 0], [3, 1]));
}

#[test]
fn two_roundings_take_a_quarter_to_one() {
    assert_eq!(
        Rescaler::FIXED_POINT.run(1, 1 << 30, -1),
        on_this_target(0, 1, 1)
    );
}

#[test]
fn a_code_that_is_not_clamped_wraps_around() {
    assert_eq!(to_i8(Quantizer::UNCLAMPED, 130.0, 1.0, 0), -126);
}

#[test]
fn an_f16_sum_stops_growing_at_2048() {
    assert_eq!(
        native::dot_in_f16(&[2048.0, 1.0, 1.0], &[1.0; 3]),
        Some(2048.0)
    );
}

#[test]
fn pair_sums_saturate_on_x86() {
    assert_eq!(
        native::dot_by_pairs(&[255, 255], &[127, 127]),
        Some(on_this_target(32767, 64770, 64770))
    );
}

#[test]
fn converting_before_packing_turns_infinity_into_the_lowest_on_x86() {
    assert_eq!(
        to_i8(Quantizer::CONVERT_PACK, f32::INFINITY, 1.0, 0),
        on_this_target(-128, 127, 127)
    );
}

#[test]
fn plain_char_is_unsigned_on_arm() {
    let mut y = [f32::NAN];
    Dequantizer::PLAIN_CHAR.run(
        &[0x80],
        &mut y,
        Coding {
            scale: 1.0,
            zero_point: 0,
            lowest: -128,
        },
    );
    assert_eq!(y, [on_this_target(-128.0, 128.0, 128.0)]);
}

#[test]
fn aarch64_sums_neighbouring_lanes_first() {
    assert_eq!(
        native::dot_of_four(&[1e8, 1.0, -1e8, 1.0], &[1.0; 4]),
        on_this_target(2.0, 0.0, 2.0)
    );
}

#[test]
fn the_half_crate_rounds_an_f64_rightly_only_with_the_aarch64_instruction() {
    #[cfg(target_arch = "aarch64")]
    let has_instruction = std::arch::is_aarch64_feature_detected!("fp16");
    #[cfg(not(target_arch = "aarch64"))]
    let has_instruction = false;
    let just_above_a_tie = 1.0 + 1.0 / f64::from(1 << 11) + 1.0 / (1_u64 << 40) as f64;
    assert_eq!(
        half::f16::from_f64(just_above_a_tie).to_bits(),
        if has_instruction { 0x3c01 } else { 0x3c00 }
    );
}

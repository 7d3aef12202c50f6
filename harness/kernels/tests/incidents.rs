//! The incidents' kernels give the values in docs/incidents.md, on whichever target this runs.

use driftcheck_kernels::backends;
use driftcheck_kernels::native::{self, Coding, MeanOutput, Range};

const X86: bool = cfg!(target_arch = "x86_64");
const ARMV7: bool = cfg!(target_arch = "arm");

fn fake_quant(kernel: native::FakeQuant, min: f32, max: f32, x: f32) -> u32 {
    kernel(
        x,
        Range {
            min,
            max,
            low: 0.0,
            high: 255.0,
        },
    )
    .to_bits()
}

#[test]
fn only_aarch64_or_a_flag_lets_the_compiler_fuse() {
    let flags = option_env!("CFLAGS").unwrap_or_default();
    let expected =
        cfg!(target_arch = "aarch64") || flags.contains("-mfma") || flags.contains("vfpv4");
    assert_eq!(
        native::compiler_has_fma(),
        expected,
        "with CFLAGS `{flags}`"
    );
}

#[test]
fn fake_quant_by_reciprocal_drifts_where_the_compiler_fuses() {
    let expected = if native::compiler_has_fma() {
        0x3f7e_ff00
    } else {
        0x3f80_8081
    };
    assert_eq!(
        fake_quant(native::fake_quant_reciprocal, -1.0, 1.0, 1.0),
        expected
    );
    assert_eq!(
        fake_quant(native::fake_quant_direct, -1.0, 1.0, 1.0),
        0x3f80_8081
    );
}

#[test]
fn the_direct_inverse_still_drifts_elsewhere() {
    let expected = if native::compiler_has_fma() {
        0x403f_3f3f
    } else {
        0x4040_c0c1
    };
    assert_eq!(
        fake_quant(native::fake_quant_direct, -1.0, 5.0, 3.0),
        expected
    );
}

#[test]
fn the_direct_inverse_moves_a_result_on_every_target() {
    assert_eq!(
        fake_quant(native::fake_quant_reciprocal, -1.0, 3.0, 2.0),
        0x3ffe_ff00
    );
    assert_eq!(
        fake_quant(native::fake_quant_direct, -1.0, 3.0, 2.0),
        0x4000_8081
    );
}

#[test]
fn the_vector_mean_truncates_on_armv7() {
    let from = Coding {
        scale: 1.0,
        zero_point: 0,
        lowest: -128,
    };
    let to = Coding {
        scale: 2.0,
        zero_point: -10,
        lowest: -128,
    };
    let mean = |x: &[u8]| {
        let mut y = [0];
        native::vector_mean(x, &mut y, x.len(), from, to);
        y[0] as i8
    };
    assert_eq!(mean(&[1, 1, 3]), if ARMV7 { -10 } else { -9 });
    assert_eq!(mean(&[1, 0, 0, 1, 1, 4, 0, 0, 1]), -10);
}

#[test]
fn the_staged_mean_is_up_to_two_steps_high() {
    let output = MeanOutput {
        scale: 2.0,
        zero_point: -10.0,
        lowest: -128.0,
        highest: 127.0,
    };
    let mean = |x, shape, axes| native::staged_mean(x, 1.0, shape, axes, output);
    assert_eq!(mean(&[1, 1, 3], &[3, 1], &[0, 1]), [-8]);
    assert_eq!(
        mean(&[1, 0, 0, 1, 1, 4, 0, 0, 1], &[3, 3, 1], &[0, 1, 2]),
        [-8]
    );
}

#[test]
fn casting_before_clamping_turns_large_values_into_the_lowest_on_x86() {
    for large in [f64::INFINITY, 3e9] {
        assert_eq!(
            native::round_cast_clamp(large, 0, 255),
            if X86 { 0 } else { 255 }
        );
        assert_eq!(
            native::round_cast_clamp(large, -32768, 32767),
            if X86 { -32768 } else { 32767 }
        );
        assert_eq!(native::saturating_cast_unsigned(large, 255), 255);
    }
    assert_eq!(
        native::round_cast_clamp(f64::NAN, -32768, 32767),
        if X86 { -32768 } else { 0 }
    );
}

#[test]
fn a_fused_bias_check_refuses_valid_scales() {
    for (input, weight) in [(0.7, 0.9), (1.1, 1.1)] {
        assert_eq!(
            native::bias_inline_product(input, weight, input * weight, 1e-8),
            !native::compiler_has_fma()
        );
        assert!(native::bias_rounded_product(
            input,
            weight,
            input * weight,
            1e-8
        ));
    }
}

#[test]
fn asking_whether_the_distance_is_too_large_accepts_nan() {
    assert!(native::bias_passes_nan(1.5, 2.5, f32::NAN, 1e-8));
    assert!(!native::bias_rounded_product(1.5, 2.5, f32::NAN, 1e-8));
}

#[test]
fn the_rough_reciprocal_is_off_by_a_hundredth() {
    let error = 4.0 - backends::rough_reciprocal(0.25).unwrap();
    assert!((0.01..0.011).contains(&error), "off by {error}");
}

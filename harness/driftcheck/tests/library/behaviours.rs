//! The exact value that behaviours give, from real instructions or worked by hand.

use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::number::text::show_bits;

use crate::{case, set};

/// Checks the first output's elements under the definition, and then under each list of behaviours.
#[track_caller]
fn check(op: &str, keys: &str, right: &str, departures: &[(&[&str], &str)]) {
    let case = case(&format!("[[case]]\nname = 'a'\nop = '{op}'\n{keys}"));
    let shown = |with: &Behaviours| {
        let answer = case.compute(with).unwrap();
        let y = &answer.tensors()[0];
        let show = |index| {
            if y.dtype().is_float() {
                show_bits(y.bits(index), y.dtype())
            } else {
                y.show(index)
            }
        };
        Vec::from_iter((0..y.len()).map(show)).join(" ")
    };
    assert_eq!(shown(&Behaviours::NONE), right);
    for (names, expected) in departures {
        assert_eq!(shown(&set(names)), *expected, "{names:?}");
    }
}

#[test]
fn roundings() {
    let keys = "params.output = { dtype = 'i8', scale = 1 }\n\
                inputs.x = { dtype = 'f32', data = [2.5, -2.5, -2.7, 'bits:3effffff'] }";
    check(
        "quantize",
        keys,
        "2 -2 -3 0",
        &[
            (&["truncate"], "2 -2 -2 0"),
            (&["floor"], "2 -3 -3 0"),
            (&["ceiling"], "3 -2 -2 1"),
            (&["ties_away"], "3 -3 -3 0"),
            (&["ties_up"], "3 -2 -3 0"),
            (&["ties_down"], "2 -3 -3 0"),
            (&["ties_toward_zero"], "2 -2 -3 0"),
            (&["add_signed_half"], "3 -3 -3 1"),
            (&["add_half_floor"], "3 -2 -3 1"),
            (&["add_half_truncate"], "3 -2 -2 1"),
        ],
    );
}

#[test]
fn overflow_and_placement() {
    let keys = "params.output = { dtype = 'i8', scale = 1, zero_point = 3 }\n\
                inputs.x = { dtype = 'f32', data = [300, -300, inf, nan] }";
    check(
        "quantize",
        keys,
        "127 -128 127 3",
        &[
            (&["wrap"], "47 -41 2 3"),
            (&["symmetric_clamp"], "127 -127 127 3"),
            (&["saturating_result(bits=8)"], "127 -125 127 3"),
            (&["wrapping_result(bits=16)"], "127 -128 2 3"),
            (&["int32_overflow"], "127 -128 -128 -128"),
            (&["zero_point_overflow"], "127 -128 -128 3"),
            (&["int32_wrap"], "127 -128 2 3"),
            (&["nan_to_zero"], "127 -128 127 0"),
            (&["nan_to_highest"], "127 -128 127 127"),
            (&["nan_to_lowest"], "127 -128 127 -128"),
            (&["unwritten(last=1)"], "127 -128 127 90"),
            (&["zeroed"], "0 0 0 0"),
            (&["shifted(by=1, fill=zero)"], "0 127 -128 127"),
        ],
    );
}

#[test]
fn rescaling() {
    let single = |shift: i32, x: &str| {
        format!(
            "params = {{ multiplier = 1073741824, shift = {shift}, rounding = 'single' }}\n\
             inputs.x = {{ dtype = 'i32', data = [{x}] }}"
        )
    };
    let op = "multiply_by_quantized_multiplier";
    check(
        op,
        &single(-1, "1, 0, 0, 0"),
        "0 0 0 0",
        &[
            (&["double_rounding"], "1 0 0 0"),
            (&["truncated_product"], "0 0 0 0"),
        ],
    );
    check(
        op,
        &single(0, "2147483647"),
        "1073741824",
        &[
            (&["wrapping_rounding(bits=32)"], "-1073741824"),
            (&["wrapping_product(bits=32)"], "0"),
        ],
    );
}

#[test]
fn integer_sums() {
    let lowest = "{ dtype = 'i8', data = [-128, 0, 0, 0, 0, 0, 0, 0, -128] }";
    check(
        "dot",
        &format!("inputs = {{ a = {lowest}, b = {lowest} }}"),
        "32768",
        &[
            (&["wrapping_sum(bits=16, terms=2, stride=8)"], "-32768"),
            (&["wrapping_sum(bits=16, terms=2)"], "32768"),
            (&["saturating_sum(bits=16)"], "32767"),
            (&["wrapping_sum(bits=16)", "wide_tail(lanes=8)"], "32768"),
            (&["unsigned(operand=a)"], "-32768"),
            (&["dropped_first(terms=1)"], "16384"),
            (&["dropped_tail(lanes=8)"], "16384"),
        ],
    );
    let keys = "params.output = { dtype = 'u8', scale = 512 }\n\
                inputs.a = { dtype = 'u8', data = [[255, 255]], scale = 1 }\n\
                inputs.b = { dtype = 'i8', data = [[127], [127]], scale = 1 }";
    check(
        "qlinear_matmul",
        keys,
        "127",
        &[(&["saturating_pairs"], "64")],
    );
    let filled = |dtype: &str, code: i32| {
        format!(
            "{{ dtype = '{dtype}', shape = [1, 512], generate = 'ramp', range = [{code}, {code}], scale = 1 }}"
        )
    };
    let keys = format!(
        "params.output = {{ dtype = 'i16', scale = 131072 }}\n\
         inputs = {{ x = {}, weights = {}, bias = {{ dtype = 'i64', data = [0] }} }}",
        filled("i16", -32768),
        filled("i8", -128)
    );
    check(
        "fully_connected",
        &keys,
        "16384",
        &[(&["wrapping_sum(bits=32)"], "-16384")],
    );
}

#[test]
fn conversions() {
    let cast = |to: &str, from: &str, x: &str| {
        format!("params.to = '{to}'\ninputs.x = {{ dtype = '{from}', data = [{x}] }}")
    };
    check(
        "cast",
        &cast("bf16", "f32", "'bits:7f800001', 'bits:7fffffff'"),
        "7fc0 7fff",
        &[
            (&["nan_payload_rounded"], "7f80 8000"),
            (&["nan_payload_truncated"], "7f80 7fff"),
            (&["canonical_nan"], "7fc0 7fc0"),
            (&["nan_as_overflow"], "7f80 7f80"),
        ],
    );
    check(
        "cast",
        &cast("f16", "f64", "'0x1.0020000001p0'"),
        "3c01",
        &[(&["round_through(type=f32)"], "3c00")],
    );
    check(
        "cast",
        &cast("f16", "f32", "1e5, -1e5, inf"),
        "7c00 fc00 7c00",
        &[
            (&["truncate"], "7bff fbff 7c00"),
            (&["floor"], "7bff fc00 7c00"),
            (&["always_saturates"], "7bff fbff 7bff"),
        ],
    );
}

#[test]
fn float_arithmetic() {
    let zero = "{ dtype = 'f32', data = [0] }";
    check(
        "divide",
        &format!("inputs = {{ a = {zero}, b = {zero} }}"),
        "7fc00000",
        &[(&["negative_default_nan"], "ffc00000")],
    );
    check(
        "reciprocal",
        "inputs.x = { dtype = 'f32', data = [1] }",
        "3f800000",
        &[
            (&["armv7_estimate(steps=0)"], "3f7f8000"),
            (&["aarch64_estimate(steps=1)"], "3f7fffc0"),
            (&["aarch64_estimate(steps=2)"], "3f800000"),
        ],
    );
    let keys = "inputs.a = { dtype = 'f16', data = [256, -256] }\n\
                inputs.b = { dtype = 'f16', data = [256, 256] }";
    check("dot", keys, "0000", &[(&["f16_accumulate"], "7e00")]);
    // 0.5019608 and 0.49803925.
    check(
        "fake_quant",
        "params = { min = 0, max = 1 }\ninputs.x = { dtype = 'f32', data = [0.5] }",
        "3f008081",
        &[(&["true_division"], "3efeff00")],
    );
}

#[test]
fn shortcuts_of_real_libraries() {
    let keys = "inputs.a = { dtype = 'u8', data = [0, 0] }\n\
                inputs.b = { dtype = 'i8', data = [-128, -128] }";
    let pairs = "wrapping_sum(bits=16, terms=2)";
    check(
        "dot",
        keys,
        "0",
        &[
            (&[pairs], "0"),
            (&["signed_products"], "0"),
            (&[pairs, "signed_products"], "-65536"),
        ],
    );

    // In two bits, the weight 0.3 becomes 0.5.
    let keys = "params.output = { dtype = 'i8', scale = 1 }\n\
                inputs.a = { dtype = 'i8', data = [10, -1], scale = 0.3 }\n\
                inputs.b = { dtype = 'i8', data = [0, 0], scale = 1 }";
    check("add", keys, "3 0", &[(&["weighted_sum(bits=2)"], "5 0")]);

    let keys =
        "params = { min = -2, max = 1, num_bits = 2 }\ninputs.x = { dtype = 'f32', data = [-0.5] }";
    check(
        "fake_quant",
        keys,
        "00000000",
        &[
            (&["ties_away"], "bf800000"),
            (&["ties_away", "from_lowest_level"], "00000000"),
        ],
    );
}

#[test]
fn bf16_pairs_round_to_odd_and_take_two_terms_for_each_lane() {
    let keys = "params.output = { dtype = 'f32' }\n\
                inputs.a = { dtype = 'bf16', data = [1, '0x1p-40', -1, 0] }\n\
                inputs.b = { dtype = 'bf16', data = [1, 1, 1, 1] }";
    let departures: [(&[&str], &str); 2] = [
        (&["bf16_pairs"], "34000000"),
        (&["bf16_pairs", "in_lanes(lanes=2)"], "34000000"),
    ];
    check("dot", keys, "2b800000", &departures);
}

#[test]
fn a_fused_result_just_below_the_least_normal_is_flushed() {
    let keys = ["a", "b", "c"]
        .map(|name| format!("inputs.{name} = {{ dtype = 'f32', data = ['-0x1p-126'] }}"))
        .join("\n");
    check(
        "multiply_add",
        &keys,
        "80800000",
        &[(&["fused", "flush_subnormals"], "80000000")],
    );
}

#[test]
fn x86s_estimate_allows_what_gccs_newton_step_makes_of_the_largest_divisors() {
    let with = set(&["x86_estimate(steps=1)"]);
    let case = case(
        "[[case]]\nname = 'a'\nop = 'reciprocal'\ninputs.x = { dtype = 'f32', data = ['bits:7e7fffff', -1e38] }",
    );
    let bits = |outcome| {
        let answer = case.compute(&with.at_outcome(outcome)).unwrap();
        [0, 1].map(|index| answer.tensors()[0].bits(index))
    };
    let outcomes = Vec::from_iter((0..with.outcomes()).map(bits));
    assert!(
        outcomes.iter().any(|&[doubled, _]| doubled == 0x0100_0000)
            && outcomes.iter().any(|&[_, zero]| zero == 0)
    );
}

#[test]
fn maxima_treat_nans_and_equals_in_several_ways() {
    check(
        "argmax",
        "inputs.x = { dtype = 'f32', data = [[nan, 1, 2, 2], [3, nan, 1, 0]] }",
        "0 1",
        &[
            (&["nan_skipped"], "2 0"),
            (&["nan_skipped", "other_of_equals"], "3 0"),
            (&["nan_if_first"], "0 0"),
            (&["nan_restarts"], "2 2"),
        ],
    );
}

#[test]
fn a_pool_may_divide_by_its_whole_filter_or_leave_out_its_clamp() {
    let keys = "params = { filter = [2], stride = [2], ceil_mode = true, clamp = [-9, 5] }\n\
                inputs.x = { dtype = 'i8', shape = [1, 3, 1], data = [6, 7, 4] }";
    check(
        "average_pool",
        keys,
        "5 4",
        &[(&["whole_window"], "5 2"), (&["dropped_clamp"], "7 4")],
    );
}

#[test]
fn a_running_sum_may_start_at_its_bias() {
    let keys = "inputs.a = { dtype = 'f32', data = [[1, 1]] }\ninputs.b = { dtype = 'f32', data = [[1], [1]] }\n\
                inputs.bias = { dtype = 'f32', data = [16777216] }";
    let departures: [(&[&str], &str); 3] = [
        (&["f32_accumulate"], "4b800001"),
        (&["f32_accumulate", "bias_first"], "4b800000"),
        (&["dropped_bias"], "40000000"),
    ];
    check("matmul", keys, "4b800001", &departures);
}

#[test]
fn activations_may_be_quantized_on_the_fly() {
    // Only the second activation has a weight. It is 0.25 beside a peak of 127.
    let keys = "inputs.a = { dtype = 'f32', data = [[127, 0.25]] }\ninputs.b = { dtype = 'i4', data = [[0, 1]] }\n\
                inputs.block_scales = { dtype = 'f32', data = [['0x1.01p0']] }";
    check(
        "matmul_nbits",
        keys,
        "3e808000",
        &[
            (&["int8_blocks(block=32)"], "00000000"),
            (&["int8_rows(range=symmetric)"], "00000000"),
            // One step of 127 / 255.
            (&["int8_rows", "scales_through(type=bf16)"], "3efefeff"),
            (&["scales_through(type=bf16)"], "3e800000"),
        ],
    );
    check(
        "matmul_nbits",
        &keys.replace("0x1.01p0", "0x1.03p0"),
        "3e818000",
        &[
            (&["scales_through(type=bf16)"], "3e820000"),
            (&["scales_through(type=bf16, toward=zero)"], "3e810000"),
        ],
    );
}

#[test]
fn litert_rounds_a_sum_once_where_tflite_micro_rounds_twice() {
    let keys = "params.output = { dtype = 'i8', scale = 4 }\ninputs.x = { dtype = 'i8', data = [[5]], scale = 1 }\n\
                inputs.weights = { dtype = 'i8', data = [[1]], scale = 1 }\ninputs.bias = { dtype = 'i32', data = [0] }";
    check("fully_connected", keys, "2", &[(&["f64_rescale"], "1")]);
}

#[test]
fn minimums_may_join_a_sum_of_blocks_in_many_ways() {
    // Of each pair of blocks: the first one's scale, minimum and code, and the second one's scale, sum and code.
    let blocks: [(u16, u16, u8, u16, u16, u8); 4] = [
        (0x3624, 0xc046, 12, 0x319b, 0x5a7b, 37),
        (0x38e3, 0xc3b4, 3, 0x396b, 0x5fca, 23),
        (0x31c7, 0xc035, 12, 0x374e, 0x662a, 108),
        (0x3b81, 0xbcef, 7, 0x37f5, 0x55f8, 6),
    ];
    let bytes = |floats: [u16; 2], codes: &[u8]| {
        [floats.map(u16::to_le_bytes).as_flattened(), codes].concat()
    };
    let a = blocks.map(|(scale, minimum, code, ..)| bytes([scale, minimum], &[code * 0x11; 16]));
    let b = blocks.map(|(.., scale, sum, code)| bytes([scale, sum], &[code; 32]));
    let keys = format!(
        "params = {{ a_format = 'q4_1', b_format = 'q8_1' }}\n\
         inputs.a = {{ dtype = 'u8', data = {a:?} }}\ninputs.b = {{ dtype = 'u8', data = {b:?} }}"
    );
    check(
        "block_dot",
        &keys,
        "42e45d50",
        &[
            (&["f32_accumulate"], "42e45d76"),
            (&["f32_accumulate", "fused"], "42e45d46"),
            (
                &["f32_accumulate", "fused", "minimums(added=rounded)"],
                "42e45d56",
            ),
            (&["f32_accumulate", "minimums(added=before)"], "42e45d58"),
            (&["f32_accumulate", "minimums(added=paired)"], "42e45d60"),
            (&["f32_accumulate", "minimums(added=factored)"], "42e45d54"),
            (&["f32_accumulate", "minimums(added=apart)"], "42e45d40"),
            (&["f32_accumulate", "minimums(added=in_pairs)"], "42e45d80"),
        ],
    );
}

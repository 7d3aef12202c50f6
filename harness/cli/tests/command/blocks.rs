//! Block formats: their errors, how they are compared and shown, and the commands that analyse them.

use serde_json::json;

use crate::*;

/// At the scale 1, ties to even give the codes 0 and 2 where the definition has 1 and 3.
fn halves() -> String {
    let mut x = [0.0; 64];
    x[32..36].copy_from_slice(&[127.0, 0.5, 1.5, 2.5]);
    quantize("q8_0", &format!("data = {x:?}"))
}

fn quantize(format: &str, x: &str) -> String {
    format!(
        "[[case]]\nname = 'q'\nop = 'block_quantize'\nparams.format = '{format}'\ninputs.x = {{ dtype = 'f32', {x} }}\n"
    )
}

fn dot(a_format: &str, b_format: &str, [a, b]: [&str; 2]) -> String {
    format!(
        "[[case]]\nname = 'd'\nop = 'block_dot'\nparams = {{ a_format = '{a_format}', b_format = '{b_format}' }}\ninputs.a = {{ {a} }}\ninputs.b = {{ {b} }}\n"
    )
}

/// The profile `host`, with one of the wrong kernels.
fn use_kernel(suite: &Suite, op: &str, fault: &str, rules: &str) {
    let driver = fixture().with_file_name("wrong-kernels");
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\n[[driver]]\ncommand = [{driver:?}, '{op}', '{fault}']\nenv.DRIFTCHECK_SERVE = '1'\n{rules}"),
    );
}

fn probe_and_use_its_rule(suite: &Suite, fault: &str) -> serde_json::Value {
    let command = format!("probe --kernel {fault} --op block_quantize");
    let probe = suite.json(&command, 0)["probes"][0].take();
    let rule = probe["rule"].as_str().unwrap();
    use_kernel(suite, "block_quantize", fault, rule);
    probe
}

#[test]
fn bad_formats_and_lengths_are_refused() {
    let suite = Suite::new(ABS_CASE);
    let floats = |count: usize| format!("dtype = 'f32', shape = [{count}], generate = 'normal'");
    let mut wrong_sum = [0; 36];
    wrong_sum[..4].copy_from_slice(&[0, 0x3c, 0, 0x3c]);
    for (case, cause) in [
        (
            quantize("q8_0", "data = [1, 2]"),
            "5: `x` must have a whole number of q8_0 blocks of 32 values, but it has 2",
        ),
        (
            quantize("q8_k", "data = [1]"),
            "4: unknown format `q8_k`; did you mean `q8_K`?",
        ),
        (
            quantize("q4_K", "data = [1]"),
            "4: q4_K can only be decoded",
        ),
        (
            dot(
                "q4_0",
                "q8_0",
                ["dtype = 'u8', data = [[1, 2]]", &floats(32)],
            ),
            "as a q4_0 block has 18 bytes, but it has [1, 2]",
        ),
        (
            dot("q4_0", "q8_0", [&floats(32), &floats(64)]),
            "`b` must have as many blocks as `a`, 1, but it has 2",
        ),
        (
            dot("q4_K", "q8_0", [&floats(256), &floats(256)]),
            "cannot be paired",
        ),
        (
            dot(
                "q4_1",
                "q8_1",
                [
                    &floats(32),
                    &format!("dtype = 'u8', data = [{wrong_sum:?}]"),
                ],
            ),
            "in block 0 of `b`, sum 0 is not that of its codes",
        ),
    ] {
        suite.write("bad.toml", &case);
        suite.run("eval bad.toml").expect(2, &["bad.toml:", cause]);
    }
}

#[test]
fn eval_shows_scales_and_codes() {
    let suite = Suite::new(&halves());
    suite.run("eval cases/a.toml").expect(
        0,
        &[
            "out y: 2 blocks of q8_0\n",
            "block 1, scale = 1.0 (3c00)\n",
            "block 1, codes = 127 1 2 3 0 ",
        ],
    );
}

#[test]
fn steps_apply_to_codes() {
    let suite = Suite::new(&halves());
    use_kernel(&suite, "block_quantize", "rint", &rule("ulps = 100"));
    suite.run("run").expect(
        1,
        &[
            "block 1, code 1: 0, golden 1",
            "block 1, code 3: 2, golden 3",
        ],
    );
    use_kernel(&suite, "block_quantize", "rint", &rule("steps = 1"));
    suite.run("run").expect(0, &["1 tolerated"]);
    suite.run("diff").expect(0, &[]);
}

#[test]
fn ulps_apply_to_scales() {
    let suite = Suite::new(&halves());
    for too_little in ["steps = 100", "ulps = 15"] {
        use_kernel(&suite, "block_quantize", "over_128", &rule(too_little));
        suite.run("run").expect(1, &["block 1, scale: 16 ULPs"]);
    }
    use_kernel(&suite, "block_quantize", "over_128", &rule("ulps = 16"));
    suite.run("run").expect(0, &["1 tolerated"]);
}

#[test]
fn sum_ulps_allows_rounding_and_not_a_lost_block() {
    let input = "dtype = 'f32', shape = [1056], generate = 'normal'";
    let suite = Suite::new(&dot("q4_0", "q8_0", [input, input]));
    for (fault, limit, code) in [
        ("backward", "sum_ulps = 0", 1),
        ("backward", "sum_ulps = 'any_order'", 0),
        ("even_blocks", "sum_ulps = 'any_order'", 1),
    ] {
        use_kernel(&suite, "block_dot", fault, &rule(limit));
        suite.run("run").expect(code, &["1 trial"]);
    }
}

#[test]
fn shrink_keeps_whole_blocks() {
    let suite = Suite::new(&quantize("q8_0", "shape = [128], generate = 'ties'"));
    use_kernel(&suite, "block_quantize", "rint", "");
    let shrunk = suite
        .run("shrink a::q --kernel rint")
        .expect(0, &["shape = [32]"]);
    assert!(
        shrunk.stdout.matches(" 0.0,").count() >= 30,
        "{}",
        shrunk.stdout
    );
}

#[test]
fn a_probed_rule_passes_and_a_loose_one_is_blind() {
    let suite = Suite::new(&quantize("q8_0", "shape = [288], generate = 'ties'"));
    use_kernel(&suite, "block_quantize", "rint", &rule("steps = 1"));
    suite.run("run").expect(0, &[]);
    suite.run("audit").expect(1, &["blind", "`truncate`"]);

    let probe = probe_and_use_its_rule(&suite, "rint");
    assert_eq!(probe["survivors"][0], json!(["ties_even"]));
    suite.run("run").expect(0, &["1 tolerated"]);
}

#[test]
fn formats_with_different_code_are_probed_apart() {
    let ties = |format| {
        quantize(format, "shape = [288], generate = 'ties', seed = 9")
            .replace("'q'", &format!("'{format}'"))
    };
    let suite = Suite::new(&(ties("q8_0") + &ties("q4_0")));
    use_kernel(&suite, "block_quantize", "by_format", "");
    let probe = probe_and_use_its_rule(&suite, "by_format");
    assert_eq!(
        probe["survivors"],
        json!([["fused"], ["ties_even", "stored_scale"]])
    );
    assert_eq!(probe["left_out_nans"], true);
    suite.run("run").expect(0, &["2 tolerated"]);
}

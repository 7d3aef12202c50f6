use serde_json::json;

use crate::*;

const SWEEP: &str = "sweep a::two --kernel mine";

fn swept(suite: &Suite, args: &str, code: i32) -> Value {
    suite.json(&format!("{SWEEP} {args}"), code)["profiles"][0].clone()
}

#[test]
fn one_wrong_input_is_named_and_saved() {
    let suite = Suite::new(&small_cases());
    // With a runner the inputs cross a pipe; without, the binary does it all.
    for runner in ["", "runner = ['env']"] {
        suite.profile("host", "one_input", runner);
        let found = swept(&suite, "--range 1..1.125", 1);
        assert_eq!([&found["inputs"], &found["mismatches"]], [(1 << 20) + 1, 1]);
        assert_eq!(column(&found["examples"], "bits"), json!(["3f812345"]));
    }
    suite
        .run(&format!("{SWEEP} --range 1..1.125 --save"))
        .expect(1, &["saved as a::two/sweep/mine/host"]);
    suite.run("bless").expect(0, &["added"]);
    suite
        .run("run")
        .expect(1, &["3f812345", "2 exact, 1 failed"]);
}

#[test]
fn a_short_block_sweeps_the_tail_under_the_rule() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "tail", "");
    assert_eq!(swept(&suite, "--range 1.24..1.26", 0)["mismatches"], 0);
    let tail = swept(&suite, "--range 1.24..1.26 --block 7", 1);
    assert_eq!(
        [&tail["examples"][0]["input"], &tail["regions"]["near_tie"]],
        [1.25, 1.0]
    );
    suite.profile(
        "host",
        "tail",
        &rule("behaves_as = { lanes = 8, tail = ['ties_away'] }"),
    );
    assert_eq!(
        swept(&suite, "--range 1.24..1.26 --block 7", 0)["status"],
        "tolerated"
    );
}

#[test]
fn what_cannot_be_swept_is_an_error() {
    let per_axis = "[[case]]\nname = 'axis'\nop = 'dequantize'\ninputs.x = { dtype = 'i8', data = [1], scale = [1], axis = 0 }\n";
    let suite = Suite::new(&format!(
        "{}{per_axis}[[case]]\nname = 'wide'\nop = 'abs'\ninputs.x = {{ dtype = 'f64', data = [1] }}",
        small_cases()
    ));
    suite
        .run("sweep a::axis --kernel mine")
        .expect(2, &["vary along an axis"]);
    suite
        .run("sweep a::wide --kernel mine")
        .expect(2, &["too many values"]);
    suite
        .run("sweep a::tow --kernel mine")
        .expect(2, &["did you mean `a::two`"]);
    suite
        .run("sweep a::two --kernel min")
        .expect(2, &["nothing was swept"]);
    suite.profile("host", "decline", &rule("unsupported = true"));
    suite
        .run(&format!("{SWEEP} --range 1..2"))
        .expect(1, &["not today"]);
}

#[test]
fn shards_merge_only_when_they_are_all_there_and_alike() {
    let suite = Suite::new(&small_cases());
    let (shard, merge) = (
        |args: &str| swept(&suite, &format!("--range -1e-42..1e-42 {args}"), 0),
        || suite.run(&format!("{SWEEP} --merge")),
    );
    merge().expect(2, &["no shards"]);
    assert_eq!(shard("--shard 1/2")["inputs"], 715);
    merge().expect(2, &["shard 2/2", "is missing"]);
    shard("--shard 2/2 --block 64");
    merge().expect(2, &["does not match"]);
    shard("--shard 2/2");
    merge().expect(0, &["1430 inputs"]);
    suite.profile("host", "", &rule("steps = 1"));
    merge().expect(2, &["stale"]);
    shard("--shard 2/3");
    merge().expect(2, &["overlaps"]);
}

#[test]
fn an_interrupted_sweep_resumes() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "one_input", "");
    let args = "--range 1..1e30 --jobs 1";
    let mut first = suite
        .program(COMMAND, &format!("{SWEEP} {args}"))
        .spawn()
        .unwrap();
    let files = || {
        suite
            .path("target/driftcheck/sweeps")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let has_found_it = |path: PathBuf| {
        std::fs::read_to_string(path).is_ok_and(|saved| saved.contains("\"mismatches\":1"))
    };
    eventually(|| {
        files()
            .filter(|path| path.extension().is_some())
            .any(has_found_it)
    });
    first.kill().unwrap();
    first.wait().unwrap();
    suite
        .run(&format!("{SWEEP} --merge"))
        .expect(2, &["not finished"]);
    let second = swept(&suite, "--range 1..1e30", 1);
    assert!(second["resumed_after"].as_u64().unwrap() > 0);
    assert_eq!(
        [&second["inputs"], &second["mismatches"]],
        [1e30_f32.to_bits() - 1_f32.to_bits() + 1, 1]
    );
}

#[test]
fn a_failing_case_shrinks() {
    let suite = Suite::new(&quantize_case(
        "big",
        0.5,
        "shape = [7, 11, 13], generate = 'ties'",
    ));
    suite
        .run("shrink a::big --kernel mine")
        .expect(2, &["nothing to shrink"]);
    suite.profile("host", "truncate", "");
    suite
        .run("shrink a::big --kernel mine --save")
        .expect(0, &["shape = [1], data = ["]);
    suite
        .run("shrink a::big --kernel mine --save")
        .expect(0, &["saved as a::big/shrunk/mine/host-2"]);
    suite.run("bless").expect(0, &["added"]);
    suite
        .run("run shrunk --full")
        .expect(1, &["1 of 1 elements differ"]);

    let inline = "case = [{ name = 'x', op = 'abs', inputs.x = { dtype = 'f32', data = [1, 2] } }]";
    suite.write("cases/b.toml", inline);
    suite.profile("host", "offset", "");
    suite
        .run("shrink b::x --kernel mine --save")
        .expect(0, &["saved as b-found::x/"]);
    assert_eq!(suite.read("cases/b.toml"), inline);
}

#[test]
fn a_shard_that_holds_nothing_does_not_pass_but_can_be_merged() {
    let suite = Suite::new(&small_cases());
    let sweep = |args: &str| suite.run(&format!("sweep a::three --kernel mine {args}"));
    sweep("--range 1..1.01 --shard 2/2").expect(2, &["nothing was checked"]);
    sweep("--range 1..1.01 --shard 1/2").expect(0, &[]);
    sweep("--merge").expect(0, &["exact"]);
}

#[test]
fn an_op_that_covers_few_inputs_is_swept_on_those() {
    let suite = Suite::new(
        "[[case]]\nname = 'a'\nop = 'multiply_by_quantized_multiplier'\nparams = { multiplier = 1073741824, shift = 30 }\ninputs.x = { dtype = 'i32', data = [1] }",
    );
    suite.profile("host", "rescale", "");
    let swept = &suite.json("sweep a::a --kernel mine --range -100..100", 0)["profiles"][0];
    assert_eq!([&swept["inputs"], &swept["left_out"]], [4, 197]);
}

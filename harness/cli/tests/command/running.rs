use std::process::Stdio;

use serde_json::json;

use crate::*;

#[test]
fn the_generators_catch_every_wrong_quantizer() {
    let suite = Suite::new(&hard_cases());
    suite.run("run").expect(0, &["2 exact"]);
    for fault in [
        "truncate",
        "floor",
        "away",
        "up",
        "reciprocal",
        "fused",
        "zero_first",
        "wrap",
        "x86",
        "skip",
    ] {
        suite.profile("host", fault, "");
        assert_eq!(suite.run("run").code, Some(1), "{fault} passed");
    }
    let suite = Suite::new(&quantize_case(
        "tiny",
        1e-40,
        "shape = [20], generate = 'ties'",
    ));
    suite.profile("host", "flush", "");
    suite.run("run").expect(1, &["[\"flush_subnormals\"]"]);
}

#[test]
fn nothing_checked_is_an_error() {
    let suite = Suite::new(&small_cases());
    suite.run("run nothing").expect(2, &["matches no trial"]);
    suite
        .run("run --profile hots")
        .expect(2, &["did you mean `host`"]);
    suite.write(
        "cases/b.toml",
        "[[case]]\nname = 'b'\nop = 'reciprocal'\ninputs.x = { dtype = 'f32', data = [2] }",
    );
    suite.run("bless").expect(0, &[]);
    suite
        .run("run")
        .expect(2, &["cases/b.toml:1: no kernel offers reciprocal on host"]);
    suite.profile(
        "host",
        "",
        "[[skip]]\nop = 'reciprocal'\nreason = 'Not here.'",
    );
    suite.run("run").expect(0, &[]);
    suite.write("arch-configs/host.toml", "target = 'x'");
    suite.run("run").expect(2, &["no kernels"]);
}

#[test]
fn a_wrong_set_up_is_an_error() {
    let suite = Suite::new(&small_cases());
    suite.run("doctor").expect(0, &["found"]);
    suite.profile("host", "", "runner = ['qemu-nothing']");
    suite.run("run").expect(2, &["cannot start `qemu-nothing`"]);
    suite.run("doctor").expect(2, &["install qemu-user"]);
    suite.profile("host", "", "env.CFLAGS = '-mfma'");
    suite.run("run").expect(2, &["CFLAGS=\"-mfma\""]);
    suite.profile(
        "host",
        "",
        "[[driver]]\nbuild = ['sh', '-c', 'echo no rule; false']\ncommand = ['true']",
    );
    suite
        .run("run")
        .expect(2, &["host.toml:2: the build", "no rule"]);
    suite.profile("host", "", "");
    suite.write(
        "arch-configs/twice.toml",
        &format!("extends = 'host'\n{}", suite.read("arch-configs/host.toml")),
    );
    suite
        .run("run --profile twice")
        .expect(2, &["another driver of twice also offers"]);
    suite.write(
        "arch-configs/host.toml",
        &suite
            .read("arch-configs/host.toml")
            .replace(TRIPLE, "riscv64gc-unknown-linux-gnu"),
    );
    suite
        .run("run --profile host")
        .expect(2, &["was built for"]);
}

#[test]
fn declining_or_dropping_an_op_fails() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "decline", "");
    suite
        .run("run")
        .expect(1, &["not today", "unsupported = true"]);
    suite.profile("host", "decline", &rule("unsupported = true"));
    assert_eq!(
        column(&suite.json("run", 0)["trials"], "status"),
        json!(["unsupported", "unsupported"])
    );
    suite
        .run("run")
        .expect(0, &["not checked on host: 2 cases"]);
    suite.profile("host", "", "require.mine = ['quantize', 'divide']");
    suite
        .run("run")
        .expect(1, &["requires kernel `mine` to offer divide"]);
}

#[test]
fn a_panic_or_a_print_stays_in_its_own_trial() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "panic", "");
    assert_eq!(
        column(&suite.json("run", 1)["trials"], "status"),
        json!(["failed", "exact"])
    );
    suite.profile("host", "print", "");
    suite.run("run").expect(0, &["2 exact"]);
}

#[test]
fn precision_is_measured() {
    let suite = Suite::new(
        "[[case]]\nname = 'a'\nop = 'abs'\ninputs.x = { dtype = 'f32', data = [-1.0005, 3.3] }",
    );
    let loose = rule("kernel = 'mine'\nprecision = 16\nabs = 0.1");
    suite.profile("host", "sixteen", &loose);
    assert_eq!(suite.json("run", 0)["trials"][0]["precision"], 16);
    suite.profile("host", "offset", &loose);
    suite.run("run").expect(1, &["32-bit, as measured"]);
}

#[test]
fn eval_needs_no_suite_and_checks_pins() {
    let suite = Suite::new(&small_cases());
    suite.write(
        "x.toml",
        "[[case]]\nname = 'a'\nop = 'reciprocal'\ninputs.x = { dtype = 'f32', data = [0, 10, nan] }\n",
    );
    assert_eq!(
        suite.json("eval x.toml", 0)["cases"][0]["outputs"]["y"]["data"],
        json!(["inf", f64::from(0.1_f32), "nan"])
    );
    suite.write("x.toml", &(suite.read("x.toml") + "refused = 'zero'"));
    suite.run("eval x.toml").expect(1, &["pins refused zero"]);
    assert_eq!(suite.json("eval y.toml", 2)["errors"][0]["file"], "y.toml");
}

#[test]
fn included_cases_keep_their_own_goldens() {
    let suite = Suite::new(&small_cases());
    suite.write(
        "inner/driftcheck.toml",
        "[[include]]\nsuite = '..'\ncases = '*::two'",
    );
    suite.write(
        "inner/arch-configs/host.toml",
        &suite.read("arch-configs/host.toml"),
    );
    assert_eq!(
        column(&suite.json("run --root inner", 0)["trials"], "case"),
        json!(["a::two"])
    );
    std::fs::remove_file(suite.path("golden/a.toml")).unwrap();
    suite
        .run("run --root inner")
        .expect(1, &["driftcheck bless --exact a::two --root inner/.."]);
}

#[test]
fn output_suits_its_reader() {
    let suite = Suite::new(&hard_cases());
    let has_colour = |variables: &[&str]| {
        let mut command = suite.program(COMMAND, "run");
        Ran::of(
            command
                .env_remove("NO_COLOR")
                .envs(variables.iter().map(|name| (name, "1"))),
        )
        .text
        .contains('\x1b')
    };
    assert!(
        !has_colour(&[])
            && has_colour(&["CLICOLOR_FORCE"])
            && !has_colour(&["CLICOLOR_FORCE", "NO_COLOR"])
    );
    suite
        .run("completions zsh")
        .expect(0, &["#compdef driftcheck"]);

    let (closed, pipe) = std::io::pipe().unwrap();
    drop(closed);
    let ran = Ran::of(
        suite
            .program(COMMAND, "eval cases/a.toml --json")
            .stdout(pipe)
            .stderr(Stdio::piped()),
    );
    assert_eq!(ran.expect(0, &[]).text, "");
}

//! Ways in which less could be checked than it seems. Each must be refused, or at least be told.

use serde_json::json;

use crate::*;

fn cases_run(suite: &Suite, args: &str) -> Value {
    column(&suite.json(args, 0)["trials"], "case")
}

#[test]
fn each_filter_must_match_on_its_own() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    assert_eq!(
        cases_run(&suite, "run abs two"),
        json!(["a::two", "a::abs"])
    );
    suite.run("run").expect(0, &[]);
    for command in ["diff", "explain", "bless", "run"] {
        let told = ["the filter `thre3` matches no", "did you mean `a::three"];
        suite.run(&format!("{command} two thre3")).expect(2, &told);
    }
    suite
        .run("run --exact a::tw")
        .expect(2, &["matches no trial"]);
}

#[test]
fn a_filter_may_miss_a_profile_unless_that_is_named() {
    let suite = Suite::new(&small_cases());
    suite.profile("other", "also:extra", "");
    suite.run("run extra").expect(0, &["2 exact"]);
    let named = "run extra --profile host --profile other";
    suite.run(named).expect(2, &["match no trial on host"]);
}

#[test]
fn each_glob_of_an_include_must_match() {
    let suite = Suite::new(ABS_CASE);
    suite.write("common/cases/layers.toml", &small_cases());
    suite.run("bless --root common").expect(0, &[]);
    let include = |cases: &str| {
        let table = format!("[[include]]\nsuite = 'common'\ncases = {cases}");
        suite.write("driftcheck.toml", &table);
        suite.run("run")
    };
    include("['layers::*']").expect(0, &["3 exact"]);
    let told = ["driftcheck.toml:4: `layer::t*`", "did you mean `layers::t"];
    include("['layers::two',\n'layer::t*']").expect(2, &told);
    include("[]").expect(2, &["at least one glob"]);

    fs::rename(suite.path("driftcheck.toml"), suite.path("Driftcheck.toml")).unwrap();
    suite
        .run("run")
        .expect(2, &["rename it to `driftcheck.toml`"]);
}

#[test]
fn each_glob_of_a_skip_must_match() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    for (keys, told) in [
        ("cases = ['a::two', 'a::thre']", "did you mean `a::three`"),
        ("op = ['abs', 'divide']", "`divide` matches no op"),
        (
            "op = 'abs'\ncases = 'a::two'",
            "no case matches all the keys",
        ),
        ("cases = []", "no case matches all the keys"),
    ] {
        suite.profile("host", "", &skip(keys));
        suite
            .run("run")
            .expect(2, &["arch-configs/host.toml:", told]);
    }
}

#[test]
fn a_skip_leaves_out_a_case_that_a_kernel_offers_and_says_so() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    for keys in ["cases = 'a::abs'", "op = 'abs'"] {
        suite.profile("host", "offset", &skip(keys));
        let told = [
            "2 exact",
            "1 case that a kernel offers and a skip leaves out",
        ];
        suite.run("run").expect(0, &told);
        suite.strict_report().expect(0, &[]);
    }
    // A shared table skips an op for the profiles that lack it, and takes nothing from those that have it.
    suite.write("arch-configs/common.toml", &skip("op = 'abs'"));
    suite.profile("host", "offset", "extends = 'common'");
    suite.profile("other", "no_abs", "extends = 'common'");
    suite.run("run").expect(1, &["FAIL a::abs::mine on host"]);
}

#[test]
fn a_profile_or_a_record_with_no_trials_is_refused() {
    let suite = Suite::new(&small_cases());
    suite.profile("other", "", &skip("cases = '*'"));
    suite
        .run("run")
        .expect(2, &["every case is skipped on other"]);
    suite
        .strict_report()
        .expect(2, &["no records for profile other"]);

    let mut record: Value = serde_json::from_str(include_str!("fixtures/format-1.json")).unwrap();
    record["trials"] = json!([]);
    suite.write("old/host.record.json", &record.to_string());
    suite.write(
        "arch-configs/host.toml",
        "target = 'x86_64-unknown-linux-gnu'",
    );
    suite
        .run("audit --records old --profile host")
        .expect(2, &["has no trials"]);
}

#[test]
fn each_kernel_of_a_case_must_exist_on_some_profile() {
    let suite = Suite::new(&with_key(&small_cases(), "kernels = ['mine', 'neon']"));
    suite.profile("other", "also:neon", "");
    suite.run("run").expect(0, &["6 exact"]);
    suite.run("run --profile host").expect(0, &[]);
    suite.edit("cases/a.toml", "neon", "noen");
    let told = [
        "cases/a.toml:1: `kernels` lists `noen`",
        "did you mean `neon`",
    ];
    suite.run("run").expect(2, &told);
    suite.strict_report().expect(2, &told);
}

#[test]
fn golden_from_must_name_a_profile_and_its_kernel() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "also:first", "");
    suite.write(
        "cases/a.toml",
        &recorded(&small_cases()).replace("mine", "first"),
    );
    suite.run("bless").expect(0, &[]);
    suite.profile("host", "also:firts", "");
    suite
        .run("run")
        .expect(2, &["no kernel `first`", "did you mean `firts`"]);
    fs::rename(
        suite.path("arch-configs/host.toml"),
        suite.path("arch-configs/hosts.toml"),
    )
    .unwrap();
    suite
        .run("run")
        .expect(2, &["unknown profile `host`; did you mean `hosts`"]);
}

#[test]
fn a_required_kernel_must_exist_and_answer_something() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    suite.profile("host", "", "require.nine = 'abs'");
    suite.run("run").expect(1, &["did you mean `mine`"]);
    suite.profile("host", "", "require.mine = []");
    suite.run("run").expect(2, &["at least one op"]);

    let tables = format!("require.mine = 'quantize'\n{}", rule("unsupported = true"));
    suite.profile("host", "decline", &tables);
    suite.run("run two").expect(0, &[]);
    suite.run("run").expect(1, &["declined every case"]);
    suite.strict_report().expect(1, &["declined every case"]);
}

#[test]
fn a_filtered_run_does_not_hide_a_dropped_op() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    suite.run("run").expect(0, &[]);
    suite
        .run_edited("no_abs", "run mine")
        .expect(2, &["no kernel offers abs"]);
    suite.run("run").expect(0, &[]);
    suite.run_edited("no_abs", "run two").expect(0, &[]);
    suite
        .strict_report()
        .expect(2, &["no longer offers the op"]);
}

#[test]
fn a_file_that_would_not_be_read_is_refused_and_keeps_its_golden() {
    let suite = Suite::new(&small_cases());
    suite.write("cases/b.toml", ABS_CASE);
    suite.run("bless").expect(0, &[]);
    fs::remove_file(suite.path("cases/b.toml")).unwrap();
    for (file, code) in [
        ("cases/b.TOML", 2),
        ("cases/b.toml.txt", 2),
        ("cases/b.tml", 2),
        ("cases/b", 2),
        ("arch-configs/arm.Toml", 2),
        ("cases/b.toml.disabled", 0),
    ] {
        suite.write(file, ABS_CASE);
        for command in ["run", "bless"] {
            suite.run(command).expect(code, &[file, "is not read"]);
        }
        assert!(suite.path("golden/b.toml").exists(), "{file}");
        fs::remove_file(suite.path(file)).unwrap();
    }
    std::os::unix::fs::symlink("gone", suite.path("cases/b.toml")).unwrap();
    suite
        .run("bless")
        .expect(2, &["cases/b.toml: this symbolic link leads nowhere"]);
}

#[test]
fn the_litter_of_editors_is_passed_over_in_silence() {
    let suite = Suite::new(&small_cases());
    for file in [
        "a.toml~",
        "a.toml.orig",
        ".a.toml.swp",
        "README.md",
        "make.py",
    ] {
        suite.write(&format!("cases/{file}"), ABS_CASE);
    }
    std::os::unix::fs::symlink("user@host", suite.path("cases/.#a.toml")).unwrap();
    let ran = suite.run("run").expect(0, &["2 exact"]);
    assert_eq!(ran.text, ran.stdout);
}

#[test]
fn a_rule_that_does_not_mean_what_it_says_is_refused() {
    let custom = "[[case]]\nname = 'c'\nop = 'custom.times'\nparams = { by.factor = 1, word = 'a' }\n\
                  inputs.x = { dtype = 'f32', data = [1] }\noutputs.y = { dtype = 'f32', shape = [1] }\n";
    let suite = Suite::new(&(small_cases() + custom));
    for (selector, code) in [
        ("op = 'custom.*'", 2),
        ("cases = 'a::c'", 2),
        ("kernel = 'mine'", 0),
    ] {
        suite.profile(
            "host",
            "",
            &rule(&format!("{selector}\nbehaves_as = ['reciprocal']")),
        );
        let told: &[&str] = if code == 2 {
            &["does nothing for custom."]
        } else {
            &[]
        };
        suite.run("run").expect(code, told);
    }
    suite.profile(
        "host",
        "also:k[12],k1",
        &rule("kernel = 'k[12]'\nsteps = 1"),
    );
    suite
        .run("run")
        .expect(2, &["also matches `k1`", "`k[[]12[]]`"]);
}

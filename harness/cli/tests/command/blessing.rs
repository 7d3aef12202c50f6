use crate::*;

const CUSTOM: &str = "[[case]]\nname = 'c'\nop = 'custom.times'\nparams = { by.factor = 0.5, word = 'a %b' }\n\
                      inputs.x = { dtype = 'f32', data = [1, 3] }\noutputs.y = { dtype = 'f32', shape = [2] }\n";

#[test]
fn check_previews_and_ci_refuses() {
    let suite = Suite::new(&small_cases());
    let golden = suite.read("golden/a.toml");
    suite.run("bless --check").expect(0, &["up to date"]);
    suite.write("cases/a.toml", &small_cases().replace("0.4", "0.8"));
    suite
        .run("run")
        .expect(1, &["run `driftcheck bless --exact a::three`"]);
    suite
        .run("bless --check")
        .expect(1, &["changed a::three", "[1] 4 -> 5"]);
    Ran::of(suite.program(COMMAND, "bless").env("CI", "true")).expect(2, &["CI is set"]);
    suite.run("bless nothing").expect(2, &["matches no case"]);
    assert_eq!(suite.read("golden/a.toml"), golden);
}

#[test]
fn golden_from_records_a_kernel() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "truncate", "");
    suite.write(
        "cases/a.toml",
        &small_cases().replace(
            "op =",
            "golden_from = { kernel = 'mine', profile = 'host' }\nop =",
        ),
    );
    suite.run("bless").expect(0, &["[1] 4 -> 3"]);
    suite.run("run").expect(0, &["2 exact"]);
    suite.profile("host", "", "");
    suite.run("run").expect(1, &[]);
    suite.write(
        "cases/a.toml",
        &suite.read("cases/a.toml").replace("'mine'", "'yours'"),
    );
    suite.run("bless").expect(2, &["has no kernel `yours`"]);
}

#[test]
fn a_custom_op_takes_its_golden_from_a_registered_reference() {
    let suite = Suite::new(CUSTOM);
    assert!(suite.read("golden/a.toml").contains("0: 2.0 6.0"));
    suite.run("run").expect(0, &["1 exact"]);
    suite.profile("host", "reference", "");
    suite
        .run("run")
        .expect(1, &["not what the reference gives"]);
    suite.write("cases/a.toml", &CUSTOM.replace("times", "other"));
    suite
        .run("bless")
        .expect(2, &["a registered reference for custom.other"]);
}

#[test]
fn a_golden_too_large_to_read_is_not_written() {
    let suite = Suite::new(CUSTOM);
    let golden = suite.read("golden/a.toml");
    let large = CUSTOM
        .replace("data = [1, 3]", "shape = [2], generate = 'uniform'")
        .replace("[2]", "[3000000]");
    suite.write("cases/a.toml", &large);
    suite
        .run("bless")
        .expect(2, &["golden/a.toml: this would be over the limit"]);
    assert_eq!(suite.read("golden/a.toml"), golden);
}

fn many_files(seed: u32) -> impl Iterator<Item = (String, String)> {
    (0..40).map(move |file| {
        (
            format!("{file}.toml"),
            quantize_case(
                "a",
                0.1,
                &format!("shape = [999], generate = 'ties', seed = {seed}"),
            ),
        )
    })
}

#[test]
fn a_kill_or_a_full_disk_leaves_each_golden_old_or_new() {
    let suite = Suite::new(&small_cases());
    let reseed = |seed| {
        many_files(seed).for_each(|(file, case)| suite.write(&format!("cases/{file}"), &case))
    };
    let blessed = |seed| {
        reseed(seed);
        suite.run("bless").expect(0, &[]);
        suite.read("golden/0.toml")
    };
    let versions = [blessed(0), blessed(1)];
    let all_whole =
        || many_files(0).all(|(file, _)| versions.contains(&suite.read(&format!("golden/{file}"))));
    for round in 0..12 {
        reseed(round % 2);
        let mut bless = suite
            .program(COMMAND, "bless")
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| suite.read("golden/0.toml") == versions[round as usize % 2]);
        bless.kill().unwrap();
        bless.wait().unwrap();
        assert!(all_whole());
    }

    // A limit on the size of files fails a write part way, as a full disk does.
    reseed(2);
    Ran::of(
        suite
            .program("sh", "-c")
            .args(["trap '' XFSZ; ulimit -f 1; exec \"$0\" bless", COMMAND]),
    )
    .expect(2, &["too large"]);
    assert!(all_whole() && suite.path("golden").read_dir().unwrap().count() == 41);
}

#[test]
fn past_a_limit_is_refused_under_a_cap_on_memory() {
    let suite = Suite::new(&small_cases());
    suite.write(
        "cases/b.toml",
        &quantize_case(
            "b",
            1.0,
            "shape = [60000000], generate = 'ramp', seed = '$s' }\nvary = { s = [1, 2, 3]",
        ),
    );
    Ran::of(
        suite
            .program("sh", "-c")
            .args(["ulimit -v 200000; ulimit -t 5; exec \"$0\" bless", COMMAND]),
    )
    .expect(2, &["limit"]);
}

#[test]
fn an_unwritten_output_is_not_blessed_but_a_result_like_the_filler_is() {
    let suite = Suite::new(&small_cases());
    // 43.5 / 0.5 + 3 is 0x5a.
    let like_filler = quantize_case("a", 0.5, "data = [43.5, 43.5, 43.5, 43.5]");
    suite.write("cases/a.toml", &recorded(&like_filler));
    suite
        .run_edited("skip", "bless")
        .expect(1, &["y[0] was never written"]);
    suite
        .run_edited("accumulate", "bless")
        .expect(1, &["y[0] depends on what the output held"]);
    suite.run("bless").expect(0, &["added"]);
    assert!(suite.read("golden/a.toml").contains("0: 90 90 90 90"));
}

#[test]
fn an_unreadable_golden_stops_bless_before_it_changes_another() {
    let suite = Suite::new(&small_cases());
    let golden = suite.read("golden/a.toml");
    suite.edit("cases/a.toml", "0.4", "0.8");
    suite.write("golden/z.toml", "format = 1");
    suite
        .run("bless")
        .expect(2, &["golden/z.toml:1", "truncated"]);
    assert_eq!(suite.read("golden/a.toml"), golden);
}

#[test]
fn a_write_that_fails_tells_what_was_already_changed() {
    let suite = Suite::new(&small_cases());
    suite.edit("cases/a.toml", "0.4", "0.8");
    suite.write("cases/z/b.toml", ABS_CASE);
    suite.write("golden/z", "This file is where a folder has to be.");
    suite
        .run("bless")
        .expect(2, &["golden/z/b.toml", "changed a::three"]);
}

#[test]
fn a_linked_golden_stays_a_link() {
    let suite = Suite::new(&small_cases());
    fs::remove_file(suite.path("golden/a.toml")).unwrap();
    std::os::unix::fs::symlink("../store/a.toml", suite.path("golden/a.toml")).unwrap();
    for (x, codes) in [("0.4", "3 4 3"), ("0.8", "3 5 3")] {
        suite.write("cases/a.toml", &small_cases().replace("0.4", x));
        suite.run("bless").expect(0, &[]);
        assert!(suite.path("golden/a.toml").is_symlink());
        assert!(suite.read("store/a.toml").contains(codes));
    }
}

#[test]
fn a_reference_that_differs_between_profiles_is_not_sent_to_bless() {
    let suite = Suite::new(CUSTOM);
    suite.profile("other", "reference", "");
    let ran = suite.run("run").expect(1, &["differs between targets"]);
    assert!(!ran.text.contains("driftcheck bless"), "{}", ran.text);
}

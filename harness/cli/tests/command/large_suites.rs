//! The short cuts that keep large suites quick must give what the plain way gives.

use serde_json::json;

use crate::*;

/// Cases `c0`, `c1` and so on, five lines each.
fn many_cases(count: usize) -> String {
    let case = |at| {
        quantize_case(
            &format!("c{at}"),
            0.5,
            &format!("data = [{}.25, 1]", at % 50),
        )
    };
    (0..count).map(case).collect()
}

/// Runs until both the case file and its golden have an index, which a file gets only once it is no longer fresh.
fn index(suite: &Suite, args: &str) {
    eventually(|| {
        suite.run(args).expect(0, &[]);
        let indexes = suite.path("target/driftcheck-index").read_dir();
        indexes.is_ok_and(|files| files.count() == 2)
    });
}

#[test]
fn a_filter_that_names_a_file_reads_no_other() {
    let suite = Suite::new(&small_cases());
    suite.write("cases/beta.toml", &small_cases());
    suite.write(
        "cases/z.toml",
        &ABS_CASE.replace("name = 'abs'", "name = 'a'"),
    );
    suite.run("bless").expect(0, &[]);
    let cases_run = |args| column(&suite.json(args, 0)["trials"], "case");
    assert_eq!(cases_run("run a::tw"), json!(["a::two", "beta::two"]));
    // This matches `a::mine` in `z::a::mine` too, which only the kernel's name reveals.
    suite.write("cases/a.toml", &small_cases().replace("two", "minus"));
    suite.run("bless").expect(0, &[]);
    assert_eq!(cases_run("run a::min"), json!(["a::minus", "z::a"]));

    suite.write("cases/z.toml", "broken");
    assert_eq!(
        cases_run("run a::three::mine"),
        json!(["a::three", "beta::three"])
    );
    suite.run("run three").expect(2, &["cases/z.toml:1"]);
}

#[test]
fn an_index_never_changes_a_result() {
    let suite = Suite::new(&many_cases(700));
    let run = "run --exact a::c600";
    index(&suite, run);
    suite.run_edited("floor", run).expect(0, &[]);
    suite
        .run_edited("away", run)
        .expect(1, &["case    cases/a.toml:3001"]);

    // This edit keeps the file's size, inode and time of modification, and swaps two cases' names.
    let path = suite.path("cases/a.toml");
    let modified = path.metadata().unwrap().modified().unwrap();
    let swapped = suite
        .read("cases/a.toml")
        .replace("c600", "c_")
        .replace("c601", "c600");
    suite.write("cases/a.toml", &swapped.replace("c_", "c601"));
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(modified).unwrap();
    suite
        .run(run)
        .expect(1, &["the case has changed", "cases/a.toml:3006"]);

    suite.run("bless").expect(0, &[]);
    index(&suite, run);
    for entry in suite.path("target/driftcheck-index").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let index = fs::read_to_string(&path).unwrap();
        fs::write(path, index.replace("c600\t", "c6oo\t")).unwrap();
    }
    suite.run(run).expect(0, &["1 exact"]);

    fs::remove_dir_all(suite.path("target/driftcheck-index")).unwrap();
    suite.write("target/driftcheck-index", "This file is in the way.");
    suite.run(run).expect(0, &["1 exact"]);
}

#[test]
fn an_index_serves_every_spelling_of_a_file() {
    let varied = quantize_case("v", 0.5, "data = ['$x'] }\nvary = { x = [1, 2]");
    let with_sub_table = "[[case]] # [[case]]\nname = 'n[12]'\nop = 'abs'\nabout = \"\"\"\n[[case]]\n\"\"\"\n\
                          [case.inputs.x]\ndtype = 'f32'\ndata = [1]\n";
    let headed =
        format!("\u{feff}{with_sub_table}{}{varied}", many_cases(700)).replace('\n', "\r\n");
    let inline_case = |at| {
        format!(
            "{{ name = 'c{at}', op = 'abs', inputs.x = {{ dtype = 'f32', data = [{at}] }} }},\n"
        )
    };
    let inline = format!(
        "case = [\n{}]",
        (0..1000).map(inline_case).collect::<String>()
    );
    for (text, filters) in [
        (headed, &["a::c69", "a::v/x=2", "a::v", "a::n[12]"][..]),
        (inline, &["a::c99", "a::c0"]),
    ] {
        let suite = Suite::new(&text);
        let trials = |filter| suite.json(&format!("run {filter}"), 0)["trials"].clone();
        let whole = trials("");
        index(&suite, "run a::c1::mine");
        for filter in filters {
            let mut expected = whole.as_array().unwrap().clone();
            expected.retain(|trial| trial["case"].as_str().unwrap().contains(filter));
            assert_eq!(trials(filter), json!(expected), "{filter}");
        }
    }
}

#[test]
fn a_filtered_run_replaces_only_its_own_trials_in_a_large_record() {
    let suite = Suite::new(&many_cases(2600));
    suite.run("run").expect(0, &["2600 exact"]);
    for (filter, verdict) in [
        ("--exact a::c0", "1 of 2600 trials failed"),
        ("a::c950::mine", "2 of 2600 trials failed"),
        ("c2550::mine", "3 of 2600 trials failed"),
    ] {
        suite
            .run_edited("away", &format!("run {filter}"))
            .expect(1, &[]);
        suite.run("report --junit junit.xml").expect(0, &[verdict]);
    }
}

#[test]
fn requests_that_are_sent_ahead_are_judged_as_those_sent_alone() {
    let third = quantize_case("third", 0.5, "data = [1, 2, 3]");
    let later = many_cases(50).replace("'c", "'later");
    let suite = Suite::new(&[many_cases(50), third, later].concat());
    for fault in ["away", "panic", "abort"] {
        let trials = |args: &str| {
            let ran = suite.run_edited(fault, &format!("run --json {args}"));
            let json: Value = serde_json::from_str(&ran.stdout).unwrap();
            assert_eq!(json["driver_faults"], json!([]));
            json["trials"].as_array().unwrap().clone()
        };
        // Each of these runs is too short to send anything ahead.
        let alone = ["a::c", "a::third", "a::later"].map(trials).concat();
        assert!(alone.iter().any(|trial| trial["status"] != "exact"));
        assert_eq!(trials(""), alone, "{fault}");
    }
}

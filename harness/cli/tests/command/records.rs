use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::*;

fn record_files(suite: &Suite) -> Vec<PathBuf> {
    suite
        .path("target/driftcheck")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn diff_shows_even_what_a_rule_tolerates() {
    let suite = Suite::new(&small_cases());
    suite.profile("other", "truncate", &rule("steps = 1"));
    suite.run("run").expect(0, &["tolerated 1/2"]);
    let expected = "\
@@ a::three::mine @@ cases/a.toml:1
  index  x               golden  host  other  before rounding  scale  zero point
  [1]    0.4 (3ecccccd)  4       4     3      0.8              0.5    3
- host: exact: equal to the golden
+ other: tolerated: 1 of 3 elements differ, by up to 1 step (arch-configs/other.toml:2)

profiles disagree on 1 of 2 tests that more than one of them ran
";
    assert_eq!(suite.run("diff").expect(0, &[]).text, expected);
    assert_eq!(
        column(&suite.json("diff", 0)["differences"], "case"),
        json!(["a::three"])
    );
    suite.run("diff --all --profile other").expect(
        0,
        &["index  x               golden  other", "on 0 of 0 tests"],
    );
    suite
        .run("diff nothing")
        .expect(2, &["matches no recorded trial"]);
}

#[test]
fn a_filtered_run_replaces_only_its_own_trials() {
    let suite = Suite::new(&small_cases());
    suite
        .run("diff")
        .expect(2, &["no records for profile host"]);
    suite.run("run two").expect(0, &[]);
    suite.run("audit").expect(2, &["partial"]);
    suite.run("diff").expect(0, &["they lack 1 trial"]);
    suite.run("run three").expect(0, &[]);
    suite.run("run three").expect(0, &[]);
    assert_eq!(
        (
            suite.json("diff", 0)["not_run"].clone(),
            record_files(&suite).len()
        ),
        (json!(0), 2)
    );
}

#[test]
fn a_run_that_breaks_leaves_no_earlier_result() {
    let suite = Suite::new(&small_cases());
    suite.run("run").expect(0, &[]);
    suite.profile("host", "", "runner = ['nothing-of-this-name']");
    suite.run("run").expect(2, &[]);
    suite.run("diff").expect(2, &["no records"]);
}

#[test]
fn stale_records_are_refused() {
    let suite = Suite::new(&small_cases());
    suite.run("run").expect(0, &[]);
    suite.profile("host", "", &rule("steps = 1"));
    suite.run("explain").expect(2, &["its rule has changed"]);
    suite.profile("host", "", "env.A = 'b'");
    suite
        .run("explain")
        .expect(2, &["`target` or `env` has changed"]);
    suite.profile("host", "", "");
    suite.write("cases/a.toml", &small_cases().replace("two", "deux"));
    suite.run("explain").expect(2, &["its case is gone"]);
    suite.write("cases/a.toml", &small_cases().replace("0.4", "0.6"));
    suite.run("explain").expect(2, &["its case has changed"]);
    suite.write("cases/a.toml", &small_cases());
    fs::remove_file(suite.path("golden/a.toml")).unwrap();
    suite.run("explain").expect(2, &["its golden has changed"]);
}

#[test]
fn copied_records_merge_unless_they_conflict_or_are_damaged() {
    let suite = Suite::new(&small_cases());
    suite.run("run").expect(0, &[]);
    let path = record_files(&suite).remove(0);
    let first = fs::read_to_string(&path).unwrap();
    let with_copy = |text: &str| {
        fs::write(&path, text).unwrap();
        suite.run("diff")
    };
    suite.run("run").expect(0, &[]);
    with_copy(&first).expect(0, &[]);
    with_copy(&first[..first.len() / 2]).expect(2, &["record.json:1:", "truncated"]);
    with_copy(&first.replace("\"format\":1", "\"format\":2")).expect(2, &["newer"]);
    with_copy(&first.replace("AwQD", "AwQE")).expect(2, &["do not match their digest"]);
    suite.run_edited("truncate", "run").expect(1, &[]);
    with_copy(&first).expect(2, &["conflicts with", "a::three::mine"]);
}

const RELEASED_PROFILE: &str =
    "target = 'x86_64-unknown-linux-gnu'\n[[driver]]\ncommand = ['driver']";

/// Format 1, as released. Every later version must still read it.
#[test]
fn a_released_record_still_opens() {
    let whole = include_str!("fixtures/format-1.json");
    let contents = r#"{"contents":{"kernels":["mine"],"ranges":[]},"#;
    let part_of_a_large_run = whole.replacen('{', contents, 1);
    for (run, text) in [("1", whole), ("1-1cd74baa-1", &part_of_a_large_run)] {
        let suite = Suite::new(&small_cases());
        suite.write("arch-configs/host.toml", RELEASED_PROFILE);
        suite.write(&format!("target/driftcheck/host.{run}.record.json"), text);
        assert_eq!(
            suite.json("explain", 0)["explanations"][0]["causes"],
            json!([["truncate"]])
        );
    }
}

#[test]
fn diff_with_a_base_says_which_way_things_moved() {
    let suite = Suite::new(&small_cases());
    suite.profile("other", "truncate", "");
    suite.run("run").expect(1, &[]);
    fs::rename(suite.path("target/driftcheck"), suite.path("base")).unwrap();
    suite.profile("host", "away", &rule("steps = 1"));
    suite.profile("other", "", "");
    suite.run("run").expect(0, &[]);
    let moved = &suite.json("diff --base base", 0)["differences"];
    assert_eq!(
        [column(moved, "profile"), column(moved, "direction")],
        [json!(["host", "other"]), json!(["further", "closer"])]
    );
    suite.run("diff --base cases").expect(2, &["no records"]);
}

#[test]
fn a_released_shard_still_merges() {
    let suite = Suite::new(&small_cases());
    suite.write("arch-configs/host.toml", RELEASED_PROFILE);
    suite.write(
        "shards/a.sweep.json",
        include_str!("fixtures/format-1.sweep.json"),
    );
    let merged = suite.json("sweep a::three --kernel mine --merge shards", 0);
    assert_eq!(merged["profiles"][0]["inputs"], 8390);
}

#[test]
fn whatever_in_a_profile_can_change_a_result_makes_it_stale() {
    let suite = Suite::new(&small_cases());
    let profile = suite.read("arch-configs/host.toml");
    suite.run("run").expect(0, &[]);
    suite
        .run("sweep a::two --kernel mine --range 1..1.001")
        .expect(0, &[]);
    for (from, to, code) in [
        ("[[driver]]", "runner = ['env']\n[[driver]]", 2),
        ("[[driver]]", "cargo.test = 't'\n[[driver]]", 2),
        ("command =", "runner = ['env']\ncommand =", 2),
        ("command =", "build = ['true']\ncommand =", 2),
        ("command =", "timeout = 5\ncommand =", 2),
        ("command = [", "command = ['env', ", 2),
        ("FAULT = ''", "FAULT = 'floor'", 2),
        ("[[driver]]", "# A comment.\ndefault = true\n[[driver]]", 0),
    ] {
        suite.write("arch-configs/host.toml", &profile.replace(from, to));
        let told: &[&str] = if code == 2 { &["stale"] } else { &[] };
        suite.strict_report().expect(code, told);
        suite
            .run("sweep a::two --kernel mine --merge")
            .expect(code, told);
    }
    suite.profile("host", "", &rule("precision = 32\nknown_failure = true"));
    suite.strict_report().expect(2, &["its rule has changed"]);
}

#[test]
fn an_older_run_never_replaces_a_newer_one() {
    // The newer run fails, fails on one trial alone, or never gets as far as a record.
    for (fault, args, verdict) in [
        ("truncate", "run", "1 of 2 trials failed"),
        ("truncate", "run three", "1 of 2 trials failed"),
        ("typo", "run", "no records"),
    ] {
        let suite = Suite::new(&small_cases());
        let mut older = suite.program(COMMAND, "run");
        let mut older = older
            .env("EDIT", "gated")
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| suite.path("waiting").exists());
        assert_ne!(suite.run_edited(fault, args).code, Some(0));
        suite.write("gate", "");
        assert!(older.wait().unwrap().success());
        let report = suite.strict_report();
        assert!(report.text.contains(verdict), "{}", report.text);
    }
}

#[test]
fn a_run_replaces_a_record_that_was_copied_in_under_another_name() {
    let suite = Suite::new(&small_cases());
    suite.run("run").expect(0, &[]);
    let renamed = suite.path("target/driftcheck/job.7.record.json");
    fs::rename(record_files(&suite).remove(0), &renamed).unwrap();
    suite.run("run").expect(0, &[]);
    assert!(!renamed.exists());
}

#[test]
fn diff_with_a_base_says_what_it_could_not_compare() {
    let suite = Suite::new(&small_cases());
    suite.run("run").expect(0, &[]);
    fs::rename(suite.path("target/driftcheck"), suite.path("base")).unwrap();
    suite.run("run two").expect(0, &[]);
    let told = ["partial", "only in the earlier records: 1 trial"];
    suite.run("diff --base base").expect(0, &told);
    let vanished = &suite.json("diff --base base", 0)["vanished"];
    assert_eq!(column(vanished, "case"), json!(["a::three"]));
}

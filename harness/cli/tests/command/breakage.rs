//! Takes a passing suite, breaks one thing at random, and requires that it no longer passes.
//!
//! The suite is built so that every word in it matters. A change that has no meaning, such as a comment, is tried too,
//! and must leave it passing.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::*;

const RUN: &str = "run --profile host --exact a::three a::two a::abs lib::kept";
const REPORT: &str = "report --strict --profile host --markdown report.md";
const CASES: &str = "cases/a.toml";
const PROFILE: &str = "arch-configs/host.toml";
const SETTINGS: &str = "driftcheck.toml";
const GOLDEN: &str = "golden/a.toml";

/// A file, and a name, pattern or key in it.
const WORDS: [(&str, &str); 22] = [
    (CASES, "three"),
    (CASES, "quantize"),
    (CASES, "kernels"),
    (CASES, "extra"),
    (CASES, "golden_from"),
    (CASES, "host"),
    (CASES, "mine"),
    (CASES, "zero_point"),
    (PROFILE, "common"),
    (PROFILE, "require"),
    (PROFILE, "mine"),
    (PROFILE, "abs"),
    (PROFILE, "b::abs"),
    (PROFILE, "skip"),
    (PROFILE, TRIPLE),
    (SETTINGS, "include"),
    (SETTINGS, "other"),
    (SETTINGS, "lib::k"),
    (SETTINGS, "cases"),
    (GOLDEN, "three"),
    (GOLDEN, "case_digest"),
    (GOLDEN, "[end]"),
];
const FILES: [&str; 6] = [
    CASES,
    PROFILE,
    SETTINGS,
    GOLDEN,
    "arch-configs/common.toml",
    "other/cases/lib.toml",
];
const WRONG_REPLIES: [&str; 7] = [
    "truncate", "away", "skip", "panic", "decline", "offset", "no_abs",
];
/// What comes just before a value that a verdict rests on.
const GOLDEN_VALUES: [&str; 3] = ["case_digest = \"", "\"0: ", "shape = ["];
const RECORD_VALUES: [&str; 8] = [
    "\"profile\":\"",
    "\"profile_digest\":\"",
    "\"case\":\"",
    "\"kernel\":\"",
    "\"case_digest\":\"",
    "\"golden_digest\":\"",
    "\"rule_digest\":\"",
    "\"digest\":\"",
];

/// One letter of a word, mistyped.
#[derive(Clone, Debug)]
struct Typo {
    position: Index,
    /// `Q` is in none of the words, so a word with a typo is never another valid one.
    replaces: bool,
}

impl Typo {
    fn apply(&self, word: &str) -> String {
        let (start, rest) = word.split_at(self.position.index(word.len()));
        format!("{start}Q{}", if self.replaces { &rest[1..] } else { rest })
    }
}

#[derive(Clone, Debug)]
enum Change {
    Word((&'static str, &'static str), Typo),
    FileName(&'static str, Typo),
    Argument(Index, Typo),
    Reply(&'static str),
    GoldenValue(&'static str, Index),
    RecordValue(&'static str, Index),
    RecordLosesTrial(Index),
    /// This one has no meaning.
    Reformat(&'static str),
}

fn any_change() -> impl Strategy<Value = Change> {
    let typo =
        || any::<(Index, bool)>().prop_map(|(position, replaces)| Typo { position, replaces });
    let index = any::<Index>;
    prop_oneof![
        5 => (select(&WORDS), typo()).prop_map(|(word, typo)| Change::Word(word, typo)),
        2 => (select(&FILES), typo()).prop_map(|(file, typo)| Change::FileName(file, typo)),
        2 => (index(), typo()).prop_map(|(at, typo)| Change::Argument(at, typo)),
        2 => select(&WRONG_REPLIES).prop_map(Change::Reply),
        2 => (select(&GOLDEN_VALUES), index()).prop_map(|(key, at)| Change::GoldenValue(key, at)),
        2 => (select(&RECORD_VALUES), index()).prop_map(|(key, at)| Change::RecordValue(key, at)),
        1 => index().prop_map(Change::RecordLosesTrial),
        1 => select(&FILES).prop_map(Change::Reformat),
    ]
}

fn passing_suite() -> Suite {
    let suite = Suite::new(ABS_CASE);
    let cases = [
        recorded(ABS_CASE),
        with_key(&small_cases(), "kernels = ['mine', 'extra']"),
    ];
    suite.write(CASES, &cases.concat());
    suite.write(
        "cases/b.toml",
        &ABS_CASE.replace("op = 'abs'", "op = 'reciprocal'"),
    );
    let included =
        quantize_case("kept", 1.0, "data = [1]") + &quantize_case("left", 1.0, "data = [2]");
    suite.write("other/cases/lib.toml", &included);
    suite.write(
        SETTINGS,
        "[[include]]\nsuite = 'other'\ncases = ['lib::k*']\n",
    );
    suite.write(
        "arch-configs/common.toml",
        &rule("op = 'quantize'\nunsupported = true"),
    );
    let tables = "extends = 'common'\nrequire.mine = ['abs', 'quantize']\n".to_string()
        + &skip("cases = 'b::abs'");
    suite.profile("host", "also:extra", &tables);
    suite.run("bless --root other").expect(0, &[]);
    suite.run("bless").expect(0, &[]);
    suite
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// Changes the first character after one of the places where `key` is in `file`.
fn change_value(suite: &Suite, file: &str, key: &str, which: Index) {
    let mut text = suite.read(file);
    let places: Vec<usize> = text
        .match_indices(key)
        .map(|(at, _)| at + key.len())
        .collect();
    let at = *which.get(&places);
    let other = if text[at..].starts_with('7') {
        "8"
    } else {
        "7"
    };
    text.replace_range(at..=at, other);
    suite.write(file, &text);
}

fn record_file(suite: &Suite) -> String {
    let mut entries = suite.path("target/driftcheck").read_dir().unwrap();
    entries
        .next()
        .unwrap()
        .unwrap()
        .path()
        .display()
        .to_string()
}

/// Makes the change, and returns what the check that it could fool then gives.
fn check_after(suite: &Suite, change: &Change) -> Ran {
    match *change {
        Change::Word((file, word), ref typo) => {
            let text = suite.read(file);
            suite.write(file, &text.replacen(word, &typo.apply(word), 1));
        }
        Change::FileName(file, ref typo) => {
            let stem = file.strip_suffix("toml").unwrap();
            let renamed = stem.to_string() + &typo.apply("toml");
            fs::rename(suite.path(file), suite.path(&renamed)).unwrap();
        }
        Change::Argument(which, ref typo) => {
            let mut words: Vec<String> = RUN.split(' ').map(String::from).collect();
            let word = which.get_mut(&mut words);
            *word = typo.apply(word);
            return suite.run(&words.join(" "));
        }
        Change::Reply(fault) => return suite.run_edited(&format!("{fault}also:extra"), "run"),
        Change::GoldenValue(key, which) => {
            change_value(suite, GOLDEN, key, which);
        }
        Change::RecordValue(key, which) => {
            change_value(suite, &record_file(suite), key, which);
            return suite.run(REPORT);
        }
        Change::RecordLosesTrial(which) => {
            let file = record_file(suite);
            let mut record: Value = serde_json::from_str(&suite.read(&file)).unwrap();
            let trials = record["trials"].as_array_mut().unwrap();
            trials.remove(which.index(trials.len()));
            suite.write(&file, &record.to_string());
            return suite.run(REPORT);
        }
        Change::Reformat(file) => {
            let text = format!("\u{feff}# A comment.\n\n{}", suite.read(file));
            suite.write(file, &text.replace('\n', "\r\n"));
            suite.run(REPORT).expect(0, &[]);
        }
    }
    suite.run("run")
}

#[test]
fn one_broken_thing_is_never_a_pass() {
    let passing = passing_suite();
    passing.run(RUN).expect(0, &["7 exact"]);
    passing.run(REPORT).expect(0, &[]);

    let mut runner = TestRunner::new(Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&any_change(), |change| {
        let suite = Suite(tempfile::tempdir().unwrap());
        copy_folder(&passing.path(""), &suite.path(""));
        let ran = check_after(&suite, &change);
        let expected: &[i32] = match change {
            Change::Reformat(_) => &[0],
            _ => &[1, 2],
        };
        prop_assert!(
            ran.code.is_some_and(|code| expected.contains(&code)),
            "{}",
            ran.text
        );
        Ok(())
    });
    outcome.unwrap();
}

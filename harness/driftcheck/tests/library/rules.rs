use driftcheck::DType;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::{Rule, Suite};
use driftcheck::internals::trial::Status::{self, *};
use driftcheck::internals::trial::{Rerun, Trial};
use driftcheck_core::answer::Answer;
use driftcheck_core::tensor::Tensor;
use proptest::prelude::*;

use crate::{Folder, QUANTIZE, assert_has};

const GOLDEN: [i8; 4] = [3, 5, 3, 127];
const TIES_AWAY: [i8; 4] = [4, 5, 2, 127];

fn codes(codes: [i8; 4]) -> Reply {
    Reply::Answer(Tensor::from_values(DType::I8, &[4], |index| codes[index].into()).into())
}

fn rule(keys: &str) -> String {
    format!("[[tolerance]]\nreason = 'why'\n{keys}\n")
}

/// `rules` are separated by `;`, and the keys of a rule by `&`.
fn judge(rules: &str, reply: Reply) -> (Status, String) {
    let table: String = rules
        .split_terminator(';')
        .map(|keys| rule(&keys.replace('&', "\n")))
        .collect();
    let files = [
        ("cases/a.toml", QUANTIZE),
        ("arch-configs/base.toml", &table),
        ("arch-configs/p.toml", "target = 't'\nextends = 'base'"),
    ];
    let folder = Folder::with(&files);
    folder.bless();
    let suite = folder.load().unwrap();
    let trial = Trial::judge(
        &suite.profiles[0],
        &suite.cases[0],
        "mine",
        None,
        reply,
        Vec::new(),
    );
    (trial.verdict.status, trial.describe(Rerun::Command(&[])))
}

#[test]
fn the_last_matching_rule_wins_whole() {
    for (rules, status) in [
        ("", Failed),
        ("steps = 1", Tolerated),
        ("steps = 1; kernel = 'mine'", Failed),
        ("steps = 1; kernel = 'other'", Tolerated),
        (
            "steps = 1 & cases = ['a::t*', 'a*s'] & op = 'quantize' & output = 'y' & dtype = 'i8'",
            Tolerated,
        ),
        ("steps = 1 & dtype = 'u8'", Failed),
        ("steps = 1 & precision = 32", Failed),
        ("steps = 1 & max_mismatch_fraction = 0.25", Failed),
        ("behaves_as = ['ties_away']", Tolerated),
        ("behaves_as = ['ties_up']", Failed),
        ("behaves_as = ['ties_up'] & steps = 1", Tolerated),
        (
            "behaves_as = { lanes = 3, body = ['ties_away'], tail = [] }",
            Tolerated,
        ),
        (
            "behaves_as = { lanes = 8, body = ['ties_away'], tail = [] }",
            Failed,
        ),
        ("known_failure = true", KnownFailure),
        ("known_failure = true & behaves_as = ['floor']", Failed),
    ] {
        assert_eq!(judge(rules, codes(TIES_AWAY)).0, status, "{rules}");
    }
}

#[test]
fn an_exception_expires() {
    assert_eq!(judge("steps = 1", codes(GOLDEN)).0, Exact);
    assert_eq!(judge("behaves_as = ['ties_away']", codes(GOLDEN)).0, Failed);
    assert_has(
        &judge("known_failure = true", codes(GOLDEN)).1,
        &["FAIL", "but it passes"],
    );
}

#[test]
fn no_rule_covers_a_fault() {
    let rule = "known_failure = true & unsupported = true";
    assert_eq!(judge(rule, Reply::Error("e".into())).0, Failed);
    assert_eq!(judge(rule, Reply::Crashed("e".into())).0, Crashed);
    assert_eq!(judge(rule, Reply::TimedOut("e".into())).0, TimedOut);
    assert_eq!(judge(rule, Reply::Unsupported("e".into())).0, Unsupported);
    assert_eq!(
        judge("known_failure = true", Reply::Unsupported("e".into())).0,
        Failed
    );
    assert_eq!(
        judge("steps = 9", Reply::Answer(Answer::Refused("no".into()))).0,
        Failed
    );
}

#[test]
fn a_failure_tells_all_that_is_needed_to_mend_it() {
    let expected = "\
FAIL a::ties::mine on p
  found   2 of 4 elements differ, by up to 2 steps
  worst   a::ties [2]   x = -0.25, scale 0.5, zero point 3
          x / scale = -0.5   golden 0 + 3 = 3   actual -2 + 3 = 1
          a::ties [0]   x = 0.25, scale 0.5, zero point 3
          x / scale = 0.5   golden 0 + 3 = 3   actual 1 + 3 = 4
  rule    arch-configs/base.toml:1: steps = 1 (why)
          1 of 4 elements is beyond what the rule allows
  case    cases/a.toml:1
  rerun   driftcheck run --exact a::ties::mine --profile p";
    assert_eq!(judge("steps = 1", codes([4, 5, 1, 127])).1, expected);
}

fn profile_with(rules: &[String]) -> String {
    let tables: String = rules.iter().map(|keys| rule(keys)).collect();
    format!("target = 't'\n{tables}")
}

#[test]
fn a_rule_that_names_a_case_covers_no_other() {
    let cases = ["n[12]", "n1", "m1"].map(|name| QUANTIZE.replace("ties", name));
    let rules = ["cases = ['a::n[12]', 'a::m[12]']".to_string()];
    let folder = Folder::with(&[
        ("cases/a.toml", &cases.concat()),
        ("arch-configs/p.toml", &profile_with(&rules)),
    ]);
    for (id, is_covered) in [("a::n[12]", true), ("a::n1", false), ("a::m1", true)] {
        let part = Suite::load_part(folder.0.path(), Some(id)).unwrap();
        for suite in [folder.load().unwrap(), part] {
            let rules = suite.profiles[0].rules_for(suite.case(id).unwrap(), "mine", None);
            assert_eq!(rules[0].is_some(), is_covered, "{id}");
        }
    }
}

#[test]
fn a_rule_for_one_output_excuses_no_other() {
    let case = "[[case]]\nname = 'a'\nop = 'custom.a'\n\
                outputs = { y = { dtype = 'i8', data = [1] }, z = { dtype = 'i8', data = [2] } }";
    let status = |rules: &[&str], reply: &Reply| {
        let rules: Vec<String> = rules.iter().map(|keys| keys.to_string()).collect();
        let folder = Folder::with(&[
            ("cases/a.toml", case),
            ("arch-configs/p.toml", &profile_with(&rules)),
        ]);
        folder.bless();
        let suite = folder.load().unwrap();
        let trial = Trial::judge(
            &suite.profiles[0],
            &suite.cases[0],
            "mine",
            None,
            reply.clone(),
            Vec::new(),
        );
        trial.verdict.status
    };
    let refused = Reply::Answer(Answer::Refused("no".into()));
    assert_eq!(status(&["known_failure = true"], &refused), KnownFailure);
    assert_eq!(
        status(&["known_failure = true\noutput = 'y'"], &refused),
        Failed
    );

    let declined = Reply::Unsupported("no".into());
    assert_eq!(status(&["unsupported = true"], &declined), Unsupported);
    assert_eq!(
        status(&["unsupported = true\noutput = 'y'"], &declined),
        Failed
    );

    let outputs = [9.0, 2.0].map(|value| Tensor::from_values(DType::I8, &[1], |_| value));
    let wrong_y = Reply::Answer(Answer::Outputs(outputs.to_vec()));
    let each = [
        "known_failure = true\noutput = 'y'",
        "known_failure = true\noutput = 'z'",
    ];
    assert_eq!(status(&each[..1], &wrong_y), KnownFailure);
    assert_eq!(status(&each, &wrong_y), Failed);
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn the_index_of_rules_agrees_with_a_scan(
        rules in prop::collection::vec(
            r"(cases = \[('(a::|\*)[xy?*]{1,3}',){0,20}\]\n)?(kernel = '[kl*]{1,2}'\n)?(op = '(abs|quantize|q\*)'\n)?",
            1..25,
        ),
    ) {
        let cases = ["x", "y", "xy", "yyx"].map(|name| QUANTIZE.replace("ties", name));
        let folder = Folder::with(&[
            ("cases/a.toml", &cases.concat()),
            ("arch-configs/p.toml", &profile_with(&rules)),
        ]);
        // Some of these globs match nothing, which loading the whole suite would refuse.
        let suite = Suite::load_part(folder.0.path(), None).unwrap();
        let profile = &suite.profiles[0];
        for case in &suite.cases {
            for kernel in ["k", "l", "kl"] {
                let scanned = profile.rules.iter().filter(|rule| rule.concerns(case, kernel));
                let scanned: Vec<_> = scanned.map(Rule::key).collect();
                let indexed = profile.rules.selecting(case, kernel);
                prop_assert_eq!(&Vec::from_iter(indexed.into_iter().map(Rule::key)), &scanned);
                let winner = profile.rules_for(case, kernel, None)[0];
                prop_assert_eq!(winner.map(Rule::key), scanned.last().copied());
            }
        }
    }
}

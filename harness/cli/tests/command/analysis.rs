use serde_json::json;

use crate::*;

fn explained(suite: &Suite, fault: &str) -> Value {
    suite.profile("host", fault, "");
    suite.run("run").expect(1, &[]);
    suite.json("explain", 0)["explanations"][0].clone()
}

fn strong_cases() -> String {
    hard_cases() + &quantize_case("tiny", 1e-40, "shape = [20], generate = 'ties'")
}

#[test]
fn explain_names_the_cause_and_its_rule_passes() {
    let suite = Suite::new(&hard_cases());
    for (fault, cause) in [
        ("truncate", "truncate"),
        ("fused", "fused"),
        ("zero_first", "zero_point_first"),
        ("x86", "int32_overflow"),
    ] {
        let explanation = explained(&suite, fault);
        assert_eq!(
            [&explanation["causes"], &explanation["doubtful"]],
            [&json!([[cause]]), &json!(false)]
        );
        suite.profile("host", fault, explanation["rule"].as_str().unwrap());
        suite.run("run").expect(0, &["tolerated"]);
    }
}

#[test]
fn explain_tells_a_body_from_its_tail() {
    let suite = Suite::new(&quantize_case(
        "a",
        0.5,
        "shape = ['$n'], generate = 'ties' }\nvary = { n = [7, 13, 29]",
    ));
    assert_eq!(
        explained(&suite, "tail")["causes"],
        json!([{ "lanes": 8, "body": [], "tail": ["ties_away"] }])
    );
}

#[test]
fn explain_admits_what_it_cannot_tell() {
    let suite = Suite::new(&quantize_case(
        "positive",
        0.5,
        "data = [0.25, 0.4, 0.75, 0.1]",
    ));
    suite.profile("host", "truncate", "");
    let fitted = &suite.json("run", 1)["explanations"][0];
    assert_eq!(
        [&fitted["causes"], &fitted["certainty"]],
        [&json!([["truncate"], ["floor"]]), &json!("unknown")]
    );
    suite.run("run").expect(
        1,
        &[
            "cannot tell them apart",
            "`truncate` decides just 2 outputs",
        ],
    );
    assert_eq!(
        explained(&suite, "truncate")["causes"],
        json!([["truncate"]])
    );

    let suite = Suite::new(&hard_cases());
    let random = explained(&suite, "random");
    assert_eq!(
        [&random["causes"], &random["partial"]],
        [&json!([]), &json!([])]
    );
    suite
        .run("explain")
        .expect(0, &["unexplained", "+1 ####", "near tie"]);
}

#[test]
fn explain_marks_a_fit_for_some_trials_as_partial() {
    let ties = quantize_case(
        "ties",
        0.5,
        "data = [0.25, -0.25, 1.25, -1.25, 2.25, -2.25, 0.75, 0.3]",
    );
    let suite = Suite::new(&(ties + &quantize_case("odd", 0.5, "data = ['bits:3f812345']")));
    let explanation = explained(&suite, "away_and_one_input");
    assert_eq!(
        [&explanation["causes"], &explanation["unexplained"]],
        [&json!([]), &json!(["a::odd"])]
    );
    assert_eq!(
        [&explanation["partial"][0], &explanation["partial_cases"][0]],
        [&json!(["ties_away"]), &json!(["a::ties"])]
    );
}

#[test]
fn a_partial_fit_that_rests_on_one_output_is_not_claimed() {
    let suite = Suite::new(
        &(quantize_case("a", 0.5, "data = [1, 1, 1, 1, 1]")
            + &quantize_case("b", 0.5, "data = [0.25]")),
    );
    let explanation = explained(&suite, "random");
    assert_eq!(
        [&explanation["partial"], &explanation["unexplained"]],
        [&json!([]), &json!(["a::a", "a::b"])]
    );
}

fn audited(suite: &Suite, fault: &str, rules: &str) -> Vec<Value> {
    suite.profile("host", fault, rules);
    suite.run("run").expect(0, &[]);
    let ran = suite.run("audit --json");
    let findings = serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"]
        .as_array()
        .unwrap()
        .clone();
    ran.expect(i32::from(!findings.is_empty()), &[]);
    findings
}

#[test]
fn audit_finds_slack_unless_it_is_declared() {
    let suite = Suite::new(
        "[[case]]\nname = 'a'\nop = 'abs'\ninputs.x = { dtype = 'f32', data = [-1, 3] }",
    );
    suite.write(
        "driftcheck.toml",
        "[[accept]]\nbehaviour = 'flush_subnormals'\nreason = 'Not what is tested.'",
    );
    let slack = &audited(&suite, "offset", &rule("abs = 0.1"))[0];
    assert!(
        slack["kind"] == "slack"
            && slack["line"] == 2
            && (0.0009..=0.001).contains(&slack["suggested"].as_f64().unwrap())
    );
    assert!(audited(&suite, "offset", &rule("abs = 0.001")).is_empty());
    assert!(
        audited(
            &suite,
            "offset",
            &rule("abs = 0.1\nheadroom = 'The next chip is worse.'")
        )
        .is_empty()
    );
    assert_eq!(
        audited(&suite, "offset", &rule("abs = 0.001\nunsupported = true"))[0]["key"],
        "unsupported"
    );
}

#[test]
fn audit_finds_unused_rules() {
    let suite = Suite::new(&strong_cases());
    assert!(audited(&suite, "", "").is_empty());
    for keys in ["op = 'exp'\nsteps = 1", "ulps = 1"] {
        assert_eq!(
            column(&audited(&suite, "", &rule(keys)).into(), "kind"),
            json!(["unused"])
        );
    }
    suite.write(
        "driftcheck.toml",
        "[[accept]]\nbehaviour = 'wrap'\nreason = 'No longer.'",
    );
    assert_eq!(audited(&suite, "", "")[0]["file"], "driftcheck.toml");
}

#[test]
fn audit_says_who_is_to_blame_for_a_blind_spot() {
    let blame = |findings: &[Value], behaviour: &str| {
        findings
            .iter()
            .find(|finding| finding["behaviour"] == behaviour)
            .map(|finding| finding["blame"].clone())
    };
    let suite = Suite::new(&strong_cases());
    let loose = audited(&suite, "away", &rule("steps = 1"));
    assert_eq!(
        [blame(&loose, "truncate"), blame(&loose, "ties_away")],
        [Some(json!("rule")), None]
    );
    assert_eq!(
        blame(
            &audited(
                &suite,
                "away",
                &rule("steps = 1\nmax_mismatch_fraction = 0.35")
            ),
            "floor"
        ),
        None
    );
    assert!(audited(&suite, "away", &rule("behaves_as = ['ties_away']")).is_empty());

    let weak = audited(&Suite::new(&hard_cases()), "", "");
    assert_eq!(
        (weak.len(), blame(&weak, "flush_subnormals")),
        (1, Some(json!("cases")))
    );
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let suite = Suite::new(&quantize_case(
        "large",
        0.1,
        "shape = [200000], generate = 'ties'",
    ));
    suite.profile("host", "random", "");
    suite.run("run").expect(1, &["unexplained", "stopped"]);
}

#[test]
fn audit_finds_a_trap_that_misses_a_path() {
    let suite = Suite::new(
        &strong_cases()
            .replace("[4101]", "[4096]")
            .replace("[20]", "[16]")
            .replace("[99]", "[96]"),
    );
    let paths = |findings: Vec<Value>| {
        Vec::from_iter(
            findings
                .iter()
                .map(|finding| json!([finding["trap"], finding["path"]])),
        )
    };
    assert_eq!(
        paths(audited(&suite, "", "")),
        [
            json!(["ties", "scalar tail"]),
            json!(["extreme_values", "scalar tail"])
        ]
    );
    suite.write(
        "driftcheck.toml",
        "[[accept]]\ntrap = 'ties'\npath = '*tail'\nreason = 'It pads.'",
    );
    assert_eq!(
        paths(audited(&suite, "", "")),
        [json!(["extreme_values", "scalar tail"])]
    );
}

//! Every command gives a kernel the same cause, the same verdict and the same rule.

use serde_json::json;

use crate::*;

const PROBE: &str = "probe --kernel mine --op quantize";

#[test]
fn a_cause_fits_in_a_run_and_is_confirmed_elsewhere() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "truncate", "");
    let ran = &suite.json("run", 1)["explanations"][0];
    assert_eq!(
        [&ran["certainty"], &ran["rule"]],
        [&json!("fits"), &json!(null)]
    );
    let explained = &suite.json("explain", 0)["explanations"][0];
    let probed = &suite.json(PROBE, 0)["probes"][0];
    let proposed = &suite.json("propose", 0)["proposals"][0];
    for found in [explained, probed] {
        assert_eq!(
            [&found["certainty"], &found["rule"]],
            [&json!("confirmed"), &proposed["rule"]]
        );
        assert_eq!(found["parts"][0]["cause"], ran["causes"][0]);
    }
}

#[test]
fn every_command_calls_a_dropped_zero_point_a_bug() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "no_zero_point", "");
    for (command, code) in [("run", 1), ("explain", 0), (PROBE, 0), ("propose", 1)] {
        let ran = suite
            .run(command)
            .expect(code, &["zero point of `y` to be 0", "That is a bug"]);
        assert!(!ran.text.contains("[[tolerance]]"), "{}", ran.text);
    }
}

#[test]
fn explain_offers_no_rule_when_it_cannot_try_the_recorded_kernel() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "truncate", "");
    suite.run("run").expect(1, &[]);
    let changed = suite.run_edited("away", "explain");
    let changed = changed.expect(
        0,
        &[
            "fits: [\"truncate\"]",
            "no longer gives the recorded outputs",
        ],
    );
    let broken = suite.run_edited("typo", "explain");
    let broken = broken.expect(0, &["fits: [\"truncate\"]", "cannot be run here"]);
    assert!(!(changed.text + &broken.text).contains("[[tolerance]]"));
}

#[test]
fn probe_tells_what_it_found_though_another_op_is_declined() {
    let suite = Suite::new(&small_cases());
    let ran = suite.run_edited("decline", "probe --kernel mine --op abs --op quantize");
    ran.expect(
        1,
        &["it follows the definition", "answered no case of quantize"],
    );
}

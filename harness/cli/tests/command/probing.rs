//! `driftcheck probe`.

use serde_json::json;

use crate::*;

const PROBE: &str = "probe --kernel mine --op quantize";

#[test]
fn it_settles_what_the_cases_leave_open() {
    let suite = Suite::new(&quantize_case(
        "positive",
        0.5,
        "data = [0.25, 0.4, 0.75, 0.1]",
    ));
    suite.profile("host", "floor", "");
    suite.run("run").expect(
        1,
        &["cannot tell them apart", "driftcheck probe --kernel mine"],
    );
    let probe = &suite.json(PROBE, 0)["probes"][0];
    assert_eq!(probe["survivors"][0], json!(["floor"]), "{probe:#}");
    assert!(probe["confirmed_on"].as_u64() > Some(50));
    suite.profile("host", "floor", probe["rule"].as_str().unwrap());
    suite.run("run").expect(0, &["tolerated"]);
}

#[test]
fn it_names_no_cause_that_does_not_hold() {
    let suite = Suite::new(&small_cases());
    suite.profile("host", "random", "");
    assert_eq!(suite.json(PROBE, 0)["probes"][0]["rule"], json!(null));
    suite.run(PROBE).expect(0, &["unexplained"]);
}

#[test]
fn it_fails_when_it_cannot_check() {
    let suite = Suite::new(&small_cases());
    suite
        .run("probe --kernel mine --op abs")
        .expect(0, &["follows the definition"]);
    suite
        .run("probe --kernel mein --op abs --profile host")
        .expect(2, &["did you mean `mine`"]);
    suite
        .run("probe --kernel mine --op quantise")
        .expect(2, &["did you mean `quantize`"]);
    suite
        .run("probe --kernel mine --op custom.times")
        .expect(2, &["only built-in ops"]);
    suite
        .run_edited("decline", PROBE)
        .expect(2, &["nothing was probed"]);
    suite
        .run_edited("panic", PROBE)
        .expect(1, &["three is too many"]);
}

#[test]
fn it_saves_the_inputs_that_ruled_a_cause_out() {
    let suite = Suite::new(&small_cases());
    // No built-in case has ties at a length from 80 to 110, so only new inputs find where this fault starts.
    suite.profile("host", "long_away", "");
    let probe = &suite.json(&format!("{PROBE} --save"), 0)["probes"][0];
    assert!(!probe["saved"][0].is_null(), "{probe:#}");
    suite
        .run("bless")
        .expect(0, &["added   probed/quantize::mine/host"]);
    suite.profile("host", "long_away", probe["rule"].as_str().unwrap());
    suite.run("run").expect(0, &[]);
}

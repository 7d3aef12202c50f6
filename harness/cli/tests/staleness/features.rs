//! A driver has the features that it declares, and no others.

use driftcheck::internals::kernel::Feature;

use super::*;

const CUSTOM_CASE: &str = "[[case]]\nname = 'mark'\nop = 'custom.mark'\n\
    golden_from = { kernel = 'mine', profile = 'host' }\n\
    inputs.x = { dtype = 'f32', data = [1] }\noutputs.y = { dtype = 'f32', shape = [1] }\n";

#[test]
fn a_c_result_like_the_filler_is_blessed_and_an_unwritten_one_is_not() {
    let suite = c_suite("memset(y, 0x5a, 4);", "");
    suite.write("cases/b.toml", CUSTOM_CASE);
    let blessed = suite.json(0, &["bless"]);
    assert_eq!(blessed["changes"][0]["kind"], "added");
    assert_eq!(blessed["unchecked"], serde_json::json!([]));

    suite.edit("driver.c", "memset(y, 0x5a, 4);", "");
    assert_has(
        &suite.driftcheck(1, &["bless"]).stdout,
        "y[0] was never written",
    );
}

/// It fails if a request is waiting when it is about to reply.
const STRICTLY_IN_TURN: &str = r#"
import os, select, struct
os.write(1, b"driftcheck 1\nfact compiler go1.22\nfact rustc 1\nkernel mine abs\n\n")
header = b""
while byte := os.read(0, 1):
    header += byte
    if header.endswith(b"\n\n"):
        header, (x,) = b"", struct.unpack("f", os.read(0, 4))
        is_early = select.select([0], [], [], 0)[0]
        os.write(1, b"error sent ahead\n\n" if is_early else b"ok\n\n" + struct.pack("f", abs(x)))
"#;

#[test]
fn facts_bring_no_features_and_run_and_bless_say_what_went_unchecked() {
    let suite = suite_with("command = ['python3', 'driver.py']");
    suite.write("driver.py", STRICTLY_IN_TURN);
    let from_kernel = "golden_from = { kernel = 'mine', profile = 'host' }\n";
    let cases = (0..80).map(|number| CASE.replace("one", &format!("n{number}")) + from_kernel);
    suite.write("cases/a.toml", String::from_iter(cases));
    for command in ["bless", "run"] {
        let said = suite.driftcheck(0, &[command]).stdout;
        assert_has(
            &said,
            "could not be checked that its kernels write every output",
        );
        assert_has(&said, "`feature files`");
    }

    suite.edit("driver.py", "fact rustc 1", "feature pipelining");
    assert_has(&suite.driftcheck(1, &["run"]).stdout, "sent ahead");
}

#[test]
fn the_manual_has_every_feature_that_a_driver_may_need() {
    let manual = std::fs::read_to_string(checkout().join("docs/protocol.md")).unwrap();
    for feature in Feature::ALL {
        if ![Feature::Blocks, Feature::Sweeps].contains(&feature) {
            assert_has(&manual, &format!("| `{}` |", feature.name()));
        }
    }
}

#[test]
fn a_driver_that_does_not_declare_extras_is_never_sent_one() {
    let suite = suite_with("command = ['python3', 'driver.py']");
    suite.write(
        "driver.py",
        STRICTLY_IN_TURN.replace("mine abs", "mine gelu"),
    );
    let in_tanh_form = CASE.replace("abs", "gelu") + "params.approximate = 'tanh'\n";
    suite.write("cases/a.toml", in_tanh_form);
    suite.driftcheck(0, &["bless"]);
    assert_has(
        &suite.driftcheck(1, &["run"]).stdout,
        "the case has `approximate`, and the driver does not declare `feature extras`",
    );
}

//! Faults that are not arithmetic, in C kernels beside their sound twins. These need `cc`.

mod reported;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use driftcheck::internals::targets::TRIPLE;
use serde_json::Value;
use support::{Folder, checkout, exits};

const PROFILE: &str = "arch-configs/host.toml";

static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    // Under nextest each test has a process of its own.
    let name = format!("findings-{}", std::process::id());
    let driver = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut build = Command::new("cc");
    build
        .current_dir(checkout())
        .args(["-O1", "-ffp-contract=off", "-Iharness/sdk/c"]);
    exits(
        0,
        build
            .args(["harness/cli/tests/findings/kernels.c", "-lm", "-o"])
            .arg(&driver),
    );
    driver
});

/// A suite around the kernel of `op` in kernels.c, with `cases` as its one case file.
fn suite_of(op: &str, fault: &str, cases: &str) -> Folder {
    let suite = Folder::empty();
    suite.write(&format!("cases/{op}.toml"), cases);
    let command = [DRIVER.to_str().unwrap(), op, fault];
    suite.write(
        PROFILE,
        format!("target = '{TRIPLE}'\nthreads = 3\n[[driver]]\ncommand = {command:?}\n"),
    );
    suite.driftcheck(0, &["bless"]);
    suite
}

/// The built-in cases of `op`, under the rules that its sound kernel gets.
fn under_the_sound_rules(op: &str) -> Folder {
    let cases = std::fs::read_to_string(checkout().join(format!("cases/{op}.toml"))).unwrap();
    let suite = suite_of(op, "none", &cases);
    let proposed = suite.json(0, &["propose", "--write"]);
    assert_eq!(proposed["unfixed"], serde_json::json!([]));
    suite
}

fn switch(suite: &Folder, from: &str, to: &str) {
    suite.edit(PROFILE, &format!("{from:?}"), &format!("{to:?}"));
}

/// The one explanation of a suite that fails.
#[track_caller]
fn explained(suite: &Folder) -> Value {
    suite.driftcheck(1, &["run"]);
    suite.json(0, &["explain"])["explanations"][0].take()
}

/// The messages of the findings of one kind.
fn messages(explanation: &Value, kind: &str) -> String {
    let findings = explanation["findings"].as_array().unwrap().iter();
    let of_kind = findings.filter(|finding| finding["kind"] == kind);
    of_kind
        .map(|finding| finding["message"].as_str().unwrap())
        .collect()
}

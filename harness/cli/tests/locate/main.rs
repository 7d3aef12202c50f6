//! `driftcheck locate`, on kernels whose one difference is at a known line. These need `cc` on x86_64.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod flow;
mod places;
mod remedies;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;

use driftcheck::internals::targets::TRIPLE;
use serde_json::Value;
use support::{Folder, checkout};

const CASES: &str = "[[case]]
name = 'random'
op = 'custom.each'
inputs.x = { dtype = 'f32', shape = [24], generate = 'uniform', range = [-3, 3] }
outputs.y = { dtype = 'f32', shape = [24] }
";

/// A suite with one case, the C header, and no profile.
fn bare_suite() -> Folder {
    let suite = Folder::empty();
    suite.write("cases/each.toml", CASES);
    suite.write(
        "driftcheck.h",
        std::fs::read(checkout().join("harness/sdk/c/driftcheck.h")).unwrap(),
    );
    suite
}

/// Writes a profile for this machine. `rest` follows its target.
fn host_profile(suite: &Folder, name: &str, rest: &str) {
    suite.write(
        &format!("arch-configs/{name}.toml"),
        format!("target = '{TRIPLE}'\n{rest}\n"),
    );
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The lines of the confirmed places.
fn confirmed_lines(found: &Value) -> BTreeSet<u64> {
    let confirmed = list(&found["places"])
        .iter()
        .filter(|place| place["confirmed"] == true);
    confirmed
        .filter_map(|place| place["line"].as_u64())
        .collect()
}

/// The lines of `source` that end in this comment.
fn marked_lines(source: &str, comment: &str) -> BTreeSet<u64> {
    let marked = source
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.ends_with(&format!("/* {comment} */")));
    marked.map(|(_, number)| number).collect()
}

//! Keeps how this build was made, so that a test binary can refuse a profile that says otherwise.

use std::env;
use std::process::Command;

fn from_cargo(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("cargo sets {variable}"))
}

/// The flags in every variable that the `cc` crate reads for this build.
fn cflags(host: &str, target: &str) -> String {
    let kind = if host == target { "HOST" } else { "TARGET" };
    let variables = [
        "CFLAGS".to_string(),
        format!("{kind}_CFLAGS"),
        format!("CFLAGS_{target}"),
        format!("CFLAGS_{}", target.replace('-', "_")),
    ];
    let mut values = Vec::new();
    for variable in variables {
        println!("cargo::rerun-if-env-changed={variable}");
        if let Ok(value) = env::var(variable) {
            values.push(value);
        }
    }
    values.join(" ")
}

fn rustc_version() -> String {
    let output = Command::new(from_cargo("RUSTC")).arg("-V").output();
    let printed = output.expect("rustc runs").stdout;
    String::from_utf8_lossy(&printed).trim().to_string()
}

fn main() {
    let host = from_cargo("HOST");
    let target = from_cargo("TARGET");
    let rustflags = from_cargo("CARGO_ENCODED_RUSTFLAGS").replace('\x1f', " ");
    let facts = [
        ("CFLAGS", cflags(&host, &target)),
        ("RUSTFLAGS", rustflags),
        ("RUSTC", rustc_version()),
        ("HOST", host),
        ("TRIPLE", target),
    ];
    for (name, value) in facts {
        println!("cargo::rustc-env=DRIFTCHECK_BUILT_{name}={value}");
    }
}

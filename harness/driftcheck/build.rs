//! Keeps how this build was made, so that a test binary can refuse a profile that says otherwise.

use std::env;
use std::process::Command;

fn main() {
    let target = env::var("TARGET").expect("cargo sets TARGET");

    // Every spelling that the `cc` crate reads.
    let cflags = ["CFLAGS", "HOST_CFLAGS", "TARGET_CFLAGS"]
        .map(String::from)
        .into_iter();
    let cflags: Vec<String> = cflags
        .chain([
            format!("CFLAGS_{target}"),
            format!("CFLAGS_{}", target.replace('-', "_")),
        ])
        .inspect(|name| println!("cargo::rerun-if-env-changed={name}"))
        .filter_map(|name| env::var(name).ok())
        .collect();
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS")
        .unwrap_or_default()
        .replace('\x1f', " ");
    let rustc = Command::new(env::var("RUSTC").expect("cargo sets RUSTC"))
        .arg("-V")
        .output()
        .expect("rustc runs");

    println!("cargo::rustc-env=DRIFTCHECK_BUILT_TRIPLE={target}");
    println!(
        "cargo::rustc-env=DRIFTCHECK_BUILT_CFLAGS={}",
        cflags.join(" ")
    );
    println!("cargo::rustc-env=DRIFTCHECK_BUILT_RUSTFLAGS={rustflags}");
    println!(
        "cargo::rustc-env=DRIFTCHECK_BUILT_RUSTC={}",
        String::from_utf8_lossy(&rustc.stdout).trim()
    );
}

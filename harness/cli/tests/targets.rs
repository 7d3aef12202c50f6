//! Profiles beyond the usual three: `init --profile`, what `doctor` says of them, and their runs.

mod support;

use std::collections::BTreeSet;

use driftcheck::internals::targets::TARGETS;
use driftcheck::internals::targets::{TRIPLE, architecture};
use support::{Folder, assert_has, checkout, exits};

fn started(language: &str, profiles: &[&str]) -> Folder {
    let suite = Folder::empty();
    let mut args = vec!["init", "--lang", language];
    args.extend(profiles.iter().flat_map(|name| ["--profile", name]));
    suite.driftcheck(0, &args);
    suite
}

fn profile_files(suite: &Folder) -> Vec<String> {
    let files = suite.files().into_keys();
    let names = files.filter_map(|path| Some(path.strip_prefix("arch-configs/")?.to_string()));
    names.collect()
}

/// The profiles on which a run of the suite found the case `example::halves` exact.
fn exact_on(suite: &Folder) -> BTreeSet<String> {
    let run = suite.json(0, &["run"]);
    let trials = run["trials"].as_array().unwrap().iter();
    let exact =
        trials.filter(|trial| trial["case"] == "example::halves" && trial["status"] == "exact");
    exact
        .map(|trial| trial["profile"].as_str().unwrap().to_string())
        .collect()
}

#[test]
fn only_the_named_profiles_are_written() {
    let suite = started("c", &["wasm32", "riscv64", "wasm32"]);
    assert_eq!(
        profile_files(&suite),
        ["common.toml", "riscv64.toml", "wasm32.toml"]
    );
    assert!(suite.path("wasi.mjs").is_file());
    assert!(!started("c", &["i686"]).path("wasi.mjs").exists());
}

#[test]
fn a_suite_that_exists_gains_a_profile_in_its_own_language() {
    let suite = started("python", &["aarch64-a76"]);
    suite.write("requirements.txt", "mine");
    let written = suite.json(0, &["init", "--profile", "aarch64-sve256"]);
    assert_eq!(
        written["files"],
        serde_json::json!(["arch-configs/aarch64-sve256.toml"])
    );
    assert_has(&suite.read("arch-configs/aarch64-sve256.toml"), "driver.py");
    assert_eq!(suite.read("requirements.txt"), "mine");
    let again = suite.driftcheck(2, &["init", "--profile", "aarch64-sve256"]);
    assert_has(&again.stderr, "this is already there");
}

#[test]
fn a_profile_that_cannot_be_set_up_is_refused() {
    for (language, profile, cause) in [
        ("c", "riscv46", "did you mean `riscv64`"),
        ("rust", "wasm32", "use `--lang c`"),
        ("python", "i686", "has no Python"),
    ] {
        let folder = Folder::empty();
        let printed = folder.driftcheck(2, &["init", "--lang", language, "--profile", profile]);
        assert_has(&printed.stderr, cause);
        assert!(folder.files().is_empty());
    }
}

#[test]
fn doctor_names_what_each_profile_lacks() {
    for (language, profile, advice) in [
        ("c", "riscv64", "libc6-dev-riscv64-cross"),
        ("c", "i686", "gcc-i686-linux-gnu"),
        ("c", "wasm32", "install Node.js"),
        ("c", "cortex-m55", "install qemu-system-arm"),
        ("c", "cortex-m4", "gcc-arm-none-eabi"),
        ("c", "aarch64-sve512", "qemu-aarch64 is missing"),
        ("python", architecture(TRIPLE), "NumPy is missing"),
        ("python", "aarch64-a76", "pip is missing"),
        ("python", "aarch64-a76", "apt-get is missing"),
    ] {
        let suite = started(language, &[profile]);
        let mut command = suite.command(env!("CARGO_BIN_EXE_driftcheck"));
        let printed = exits(2, command.arg("doctor").env("PATH", suite.path("bin")));
        assert_has(&printed.stderr, advice);
    }
}

#[test]
fn doctor_misses_a_linker() {
    let suite = started("c", &["wasm32"]);
    suite.write_script("bin/node", "");
    suite.write_script("bin/clang-19", "");
    suite.driftcheck(0, &["doctor"]);
    suite.write_script("bin/clang-19", r#"case "$*" in *" -o "*) exit 1 ;; esac"#);
    assert_has(
        &suite.driftcheck(2, &["doctor"]).stderr,
        "a linker for clang-19",
    );
}

#[test]
fn a_triple_that_is_not_in_the_table_works_given_a_runner() {
    let host = architecture(TRIPLE);
    let suite = started("c", &[host]);
    let profile = format!("arch-configs/{host}.toml");
    suite.edit(&profile, TRIPLE, "powerpc64le-unknown-linux-gnu");
    suite.edit(
        &profile,
        "default = true",
        "runner = ['board']\nenv.CC = 'cc'",
    );
    suite.write_script("bin/board", "exec \"$@\"");
    assert_has(
        &suite.driftcheck(2, &["run"]).stderr,
        &format!("built for {host}"),
    );

    suite.edit("driftcheck.h", &format!("\"{host}\""), "\"ppc64le\"");
    suite.driftcheck(0, &["doctor"]);
    assert_eq!(Vec::from_iter(exact_on(&suite)), [host]);
}

#[test]
#[ignore = "needs the compilers and runners of every target"]
fn a_c_suite_passes_on_every_target_and_catches_a_wrong_kernel() {
    let names = Vec::from_iter(TARGETS.iter().map(|target| target.name.as_str()));
    let suite = started("c", &names);
    suite.driftcheck(0, &["init", "--cases"]);
    suite.driftcheck(0, &["doctor"]);
    assert_eq!(
        exact_on(&suite),
        names.iter().map(ToString::to_string).collect()
    );
    suite.edit("driver.c", "nearbyintf", "roundf");
    for name in ["riscv64", "i686", "wasm32", "cortex-m4", "cortex-m55"] {
        suite.driftcheck(1, &["run", "--profile", name]);
    }
}

#[test]
#[ignore = "downloads an Arm Python and NumPy"]
fn an_arm_python_is_set_up_in_the_suite_and_a_failed_download_can_be_retried() {
    let suite = started("python", &["aarch64"]);
    suite.driftcheck(0, &["doctor"]);
    suite.write_script("bin/apt-get", "echo 'E: Failed to fetch' >&2; exit 100");
    let complaint = suite.driftcheck(2, &["run"]).stderr;
    assert_has(&complaint, "cannot download Python for arm64");
    assert_has(&complaint, "E: Failed to fetch");
    std::fs::remove_file(suite.path("bin/apt-get")).unwrap();

    suite.write("requirements.txt", "--no-index\nnumpy==0");
    assert_has(
        &suite.driftcheck(2, &["run"]).stderr,
        "cannot install the aarch64 wheels",
    );
    // What was finished is not fetched again.
    suite.write_script("bin/apt-get", "exit 100");
    suite.write("requirements.txt", "numpy");
    assert_eq!(Vec::from_iter(exact_on(&suite)), ["aarch64"]);

    let cpuinfo = || suite.read("target/aarch64/python/system/proc/cpuinfo");
    assert!(cpuinfo().contains("0xd03") && !cpuinfo().contains("asimddp"));
    suite.edit("arch-configs/aarch64.toml", "cortex-a53", "cortex-a76");
    suite.edit("driver.py", "np.rint(", "np.ceil(");
    suite.driftcheck(1, &["run"]);
    assert!(cpuinfo().contains("0xd0b") && cpuinfo().contains("asimddp"));
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn one_sve_binary_sums_differently_at_each_vector_length_and_probe_says_why() {
    let root = checkout().join("harness/suites/targets");
    let folder = Folder::empty();
    let mut sums = BTreeSet::new();
    for (profile, lanes) in [
        ("aarch64-sve128", 4),
        ("aarch64-sve256", 8),
        ("aarch64-sve512", 16),
    ] {
        let place = ["--root", root.to_str().unwrap(), "--profile", profile];
        let json = |args: &[&str]| folder.json(0, &[args, &place].concat());
        let run = json(&["run", "--exact", "targets::vector_length::native"]);
        sums.insert(run["trials"][0]["max_error"].to_string());
        let probe = json(&["probe", "--kernel", "native", "--op", "dot"]);
        assert_has(
            probe["probes"][0]["rule"].as_str().unwrap(),
            &format!("lanes={lanes}"),
        );
    }
    assert_eq!(sums.len(), 3, "{sums:?}");
}

//! What `run` builds and starts, and what its record then says.

mod support;

use driftcheck::internals::targets::{TRIPLE, architecture};
use serde_json::Value;
use support::{Folder, assert_has, exits};

/// With this flag, the C template's kernel truncates.
const TRUNCATING: &str = "-Dnearbyintf=truncf";

fn host() -> &'static str {
    architecture(TRIPLE)
}

fn host_profile() -> String {
    format!("arch-configs/{}.toml", host())
}

#[track_caller]
fn run(suite: &Folder, status: i32, profile: &str) {
    suite.driftcheck(status, &["run", "--profile", profile]);
}

fn prepend(suite: &Folder, file: &str, line: &str) {
    suite.write(file, format!("{line}\n{}", suite.read(file)));
}

fn new_suite(language: &str) -> Folder {
    let suite = Folder::empty();
    // With one library for all these suites, it is built only once.
    let library = format!(
        "--library={}",
        support::checkout().join("harness/driftcheck").display()
    );
    suite.driftcheck(0, &["init", "--lang", language, &library]);
    suite
}

/// The environment in the only record of the suite.
fn recorded_environment(suite: &Folder) -> Value {
    let files = suite.files();
    let mut records = files
        .iter()
        .filter(|(name, _)| name.ends_with(".record.json"));
    let record: Value = serde_json::from_slice(records.next().unwrap().1).unwrap();
    record["environment"].clone()
}

#[test]
fn a_changed_header_rebuilds_the_c_driver() {
    let suite = new_suite("c");
    suite.write("rounding.h", "");
    suite.edit("driver.c", "<math.h>", "<math.h>\n#include \"rounding.h\"");
    run(&suite, 0, host());
    suite.write("rounding.h", "#define nearbyintf truncf");
    run(&suite, 1, host());
}

#[test]
fn a_flag_from_the_environment_or_an_extended_file_rebuilds_the_c_driver() {
    let suite = new_suite("c");
    run(&suite, 0, host());
    let mut command = suite.command(env!("CARGO_BIN_EXE_driftcheck"));
    exits(
        1,
        command
            .args(["run", "--profile", host()])
            .env("CFLAGS", TRUNCATING),
    );
    run(&suite, 0, host());
    prepend(
        &suite,
        "arch-configs/common.toml",
        &format!("env.CFLAGS = '{TRUNCATING}'"),
    );
    run(&suite, 1, host());
}

#[test]
fn another_compiler_of_the_same_name_rebuilds_the_c_driver() {
    let suite = new_suite("c");
    prepend(&suite, &host_profile(), "env.CC = 'my-cc'");
    suite.write_script("bin/my-cc", "exec cc \"$@\"");
    run(&suite, 0, host());
    suite.write_script("bin/my-cc", &format!("exec cc {TRUNCATING} \"$@\""));
    run(&suite, 1, host());
}

#[test]
fn a_profile_that_inherits_its_driver_gets_a_binary_of_its_own() {
    let suite = new_suite("c");
    let child = format!("extends = '{}'\nenv.CFLAGS = '{TRUNCATING}'", host());
    suite.write("arch-configs/a b=c.toml", child);
    run(&suite, 0, host());
    let parents = format!("target/{}/driver", host());
    let before = suite.files().remove(&parents).unwrap();
    run(&suite, 1, "a b=c");
    assert!(suite.files()[&parents] == before);
}

#[test]
#[ignore = "needs NumPy"]
fn python_sees_an_edit_that_keeps_a_modules_size_and_time() {
    let suite = new_suite("python");
    suite.edit("driver.py", "np.rint(", "__import__('rounding').round_(");
    let write_module = |function: &str| {
        suite.write(
            "rounding.py",
            format!("from numpy import {function} as round_"),
        );
        let file = std::fs::File::open(suite.path("rounding.py")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    write_module("rint");
    run(&suite, 0, host());
    write_module("ceil");
    run(&suite, 1, host());
}

#[test]
fn a_helper_that_a_build_leaves_behind_is_not_waited_for() {
    let suite = new_suite("c");
    // If `run` waits for the helper, it never ends.
    let build = "[\"sh\", \"-c\", \"tail -f /dev/null & make $0\", ";
    suite.edit(&host_profile(), "[\"make\", ", build);
    run(&suite, 0, host());
}

/// A Rust suite whose cargo and cross only print what they are given, and fail.
fn suite_with_stand_in_tools() -> Folder {
    let suite = new_suite("rust");
    let report = "[ $1 = locate-project ] && echo /workspace/Cargo.toml && exit\n\
                  env | grep -E '^(CROSS_|CARGO_TARGET_DIR)'; exit 1";
    suite.write_script("bin/cargo", report);
    suite.write_script("bin/cross", report);
    suite
}

/// The value that the build of `profile` sees for `variable`, or nothing if it is not set.
fn build_variable(suite: &Folder, profile: &str, variable: &str) -> String {
    let mut command = suite.command(env!("CARGO_BIN_EXE_driftcheck"));
    command.args(["run", "--cross", "--profile", profile]);
    let printed = exits(2, command.env_remove("CARGO_TARGET_DIR")).stderr;
    assert_has(&printed, "the build `");
    let start = format!("| {variable}=");
    let value = printed.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap_or_default().to_string()
}

#[test]
fn rust_profiles_share_a_target_folder_only_if_they_build_alike() {
    let suite = suite_with_stand_in_tools();
    let folder_with = |env: &str| {
        suite.write(
            "arch-configs/child.toml",
            format!("extends = '{}'\n{env}", host()),
        );
        build_variable(&suite, "child", "CARGO_TARGET_DIR")
    };
    assert_eq!(folder_with(""), "");
    assert_eq!(folder_with("env.QEMU_CPU = 'max'"), "");
    let mut folders = vec![String::new()];
    for env in ["env.CC = 'gcc'", "env.MODE = 'a'", "env.MODE = 'b'"] {
        let folder = folder_with(env);
        assert!(!folders.contains(&folder), "{env} shares {folder:?}");
        folders.push(folder);
    }
    suite.write_script("bin/cc", "exec gcc \"$@\"");
    assert!(
        !folders.contains(&folder_with("")),
        "a new compiler needs a new folder"
    );
}

#[test]
fn the_build_under_cross_gets_the_profiles_env_and_the_suites_settings() {
    let suite = suite_with_stand_in_tools();
    suite.write(
        "arch-configs/child.toml",
        "extends = 'armv7'\nenv.MODE = 'a'",
    );
    assert_has(
        &build_variable(&suite, "child", "CROSS_CONTAINER_OPTS"),
        "-e MODE",
    );
    assert_has(
        &build_variable(&suite, "child", "CROSS_CONFIG"),
        "/Cross.toml",
    );
    assert_has(&suite.read("Cross.toml"), "DRIFTCHECK_ROOT");
}

#[test]
fn the_record_names_the_cpu_that_qemu_is_really_given() {
    let runner = "runner = ['qemu-stand-in', '-cpu', 'max']";
    let pinned = "env.QEMU_CPU = 'cortex-a53'";
    for (in_profile, in_driver) in [
        (runner, ""),
        ("", runner),
        ("runner = ['qemu-stand-in']", "env.QEMU_CPU = 'max'"),
    ] {
        let suite = new_suite("c");
        suite.write_script("bin/qemu-stand-in", "[ $1 = -cpu ] && shift 2\nexec \"$@\"");
        let profile = suite.read(&host_profile());
        suite.write(
            &host_profile(),
            format!("{pinned}\n{in_profile}\n{profile}{in_driver}"),
        );
        let printed = suite.driftcheck(0, &["doctor", "--profile", host()]);
        assert_has(&printed.stdout, "(qemu max)");
        run(&suite, 0, host());
        assert_eq!(recorded_environment(&suite)["cpu"], "max");
    }
}

#[test]
fn doctor_misses_a_c_compiler() {
    let suite = new_suite("c");
    let doctor = ["doctor", "--profile", host()];
    suite.driftcheck(0, &doctor);
    suite.write_script("bin/make", "");
    let mut command = suite.command(env!("CARGO_BIN_EXE_driftcheck"));
    let printed = exits(2, command.args(doctor).env("PATH", suite.path("bin")));
    assert_has(&printed.stderr, "cc is missing");
}

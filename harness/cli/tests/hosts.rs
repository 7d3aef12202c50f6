//! A suite on a machine other than the one that it was made on. `ci/hosts` runs a build for Arm.

mod support;

use driftcheck::internals::targets::{TRIPLE, architecture};
use support::{Folder, Printed, assert_has, exits};

const MAC: &str =
    "extends = 'common'\ntarget = 'x86_64-apple-darwin'\n[[driver]]\ncommand = ['./mac']";

/// A C suite with a profile for this machine alone.
fn native_suite() -> Folder {
    let suite = Folder::empty();
    suite.driftcheck(
        0,
        &["init", "--lang", "c", "--profile", architecture(TRIPLE)],
    );
    suite
}

#[track_caller]
fn with_variable(suite: &Folder, [name, value]: [&str; 2], status: i32, args: &[&str]) -> Printed {
    let mut command = suite.command(env!("CARGO_BIN_EXE_driftcheck"));
    exits(status, command.args(args).env(name, value))
}

#[test]
fn a_profile_that_can_never_run_here_is_left_out_on_the_last_line() {
    let suite = native_suite();
    suite.write("arch-configs/macos.toml", MAC);
    for command in ["doctor", "run", "diff", "explain", "propose"] {
        let printed = suite.driftcheck(0, &[command]).stdout;
        let last = printed.lines().last().unwrap();
        assert_has(last, "left out on this machine: macos needs a Mac");
    }
    let notices = suite.json(0, &["run"])["host_notices"].to_string();
    assert_has(&notices, "left out");
}

#[test]
fn leaving_it_out_is_an_error_under_ci_or_by_name_or_when_nothing_is_left() {
    let suite = native_suite();
    suite.write("arch-configs/macos.toml", MAC);
    let refused = "arch-configs/macos.toml:1: this machine cannot run macos";
    let named = suite.driftcheck(2, &["run", "--profile", "macos"]);
    assert_has(&named.stderr, refused);
    let own = ["run", "--profile", architecture(TRIPLE)];
    with_variable(&suite, ["CI", "true"], 0, &own);
    for args in [&["run"][..], &["report", "--junit", "junit.xml"]] {
        assert_has(
            &with_variable(&suite, ["CI", "true"], 2, args).stderr,
            refused,
        );
    }
    std::fs::remove_file(suite.path(&format!("arch-configs/{}.toml", own[2]))).unwrap();
    assert_has(
        &suite.driftcheck(2, &["run"]).stderr,
        "no profile can run here",
    );
}

#[test]
fn a_script_is_left_out_only_if_its_kernels_run_on_this_machine() {
    let suite = native_suite();
    suite.driftcheck(0, &["run"]);
    let driver = format!("target/{}/driver", architecture(TRIPLE));
    suite.write_script("bin/python3", &format!("exec {driver}"));
    let board =
        "target = 'riscv64gc-unknown-linux-gnu'\n[[driver]]\ncommand = ['python3', 'bridge.py']";
    suite.write(
        "arch-configs/board.toml",
        format!("extends = 'common'\n{board}"),
    );
    assert_has(
        &suite.driftcheck(0, &["run"]).stdout,
        "so needs a machine with riscv64",
    );

    suite.write(
        "board.h",
        suite
            .read("driftcheck.h")
            .replace(&format!("\"{}\"", architecture(TRIPLE)), "\"riscv64\""),
    );
    suite.write(
        "board.c",
        suite.read("driver.c").replace("driftcheck.h", "board.h"),
    );
    exits(
        0,
        suite.command("cc").args(["board.c", "-o", "board", "-lm"]),
    );
    suite.write_script("bin/python3", "exec ./board");
    assert!(!suite.driftcheck(0, &["run"]).stdout.contains("left out"));

    suite.write_script("bin/python3", "echo no NumPy >&2; exit 1");
    assert_has(&suite.driftcheck(2, &["run"]).stderr, "no NumPy");
}

/// As in a container, a program gets only the variables and the folder that the options give it.
const ENGINE: &str = r#"
echo "$*" >>"$(dirname "$0")/../calls"
case $1 in info) exit ;; build) exec cp Dockerfile "$(dirname "$0")/.." ;; esac
for word; do
    shift
    case $word in
    --env=*) set -- "$@" "${word#--env=}" ;;
    --workdir=*) cd "${word#--workdir=}" ;;
    driftcheck-tools:*) is_inside=yes ;;
    *) if [ "$is_inside" ]; then set -- "$@" "$word"; fi ;;
    esac
done
exec env -i PATH=/usr/bin:/bin "$@""#;

#[test]
fn a_container_builds_and_runs_a_linux_profile_with_its_variables() {
    let (suite, container) = (native_suite(), ["DRIFTCHECK_CONTAINER", "boxes"]);
    assert_has(
        &with_variable(&suite, container, 2, &["doctor"]).stderr,
        "boxes is missing",
    );
    assert_has(
        &with_variable(&suite, container, 2, &["run"]).stderr,
        "cannot start `boxes`",
    );

    suite.write_script("bin/boxes", ENGINE);
    with_variable(&suite, container, 0, &["doctor"]);
    with_variable(&suite, container, 0, &["run"]);
    assert_has(&suite.read("Dockerfile"), "gcc libc6-dev make");
    let calls = suite.read("calls");
    let root = suite.path(".").canonicalize().unwrap();
    let mount = format!("--volume={0}:{0} ", root.display());
    assert_eq!(calls.matches(&mount).count(), 2, "{calls}");

    let profile = format!("arch-configs/{}.toml", architecture(TRIPLE));
    suite.edit(
        &profile,
        "default = true",
        "env.CFLAGS = '-O2 -Dnearbyintf=truncf'",
    );
    assert_has(
        &with_variable(&suite, container, 1, &["run"]).stdout,
        "toward zero",
    );
}

#[test]
fn a_qemu_that_lacks_the_cpu_is_named_by_doctor_and_by_the_run() {
    let suite = native_suite();
    let profile = format!("arch-configs/{}.toml", architecture(TRIPLE));
    suite.edit(
        &profile,
        "default = true",
        "runner = ['qemu-aarch64']\nenv.QEMU_CPU = 'cortex-a76'",
    );
    let old = r#"echo cortex-a53; echo "unable to find CPU model" >&2; exit 1"#;
    suite.write_script(
        "bin/qemu-aarch64",
        &format!("[ $1 = -cpu ] || exec >&2\n{old}"),
    );
    assert_has(
        &suite.driftcheck(2, &["doctor"]).stderr,
        "a qemu-aarch64 with cortex-a76 is missing",
    );
    assert_has(
        &suite.driftcheck(2, &["run"]).stderr,
        "this qemu lacks that CPU",
    );
}

#[test]
fn doctor_misses_an_old_python_and_ubuntus_lack_of_arm_packages() {
    let suite = Folder::empty();
    suite.driftcheck(
        0,
        &[
            "init",
            "--lang",
            "onnx",
            "--profile",
            architecture(TRIPLE),
            "--profile",
            "aarch64-a76",
        ],
    );
    suite.write_script("bin/python3", "[ $1 = -m ] && echo pip 22");
    suite.write_script("bin/apt-get", "echo Origin: Ubuntu");
    let said = suite.driftcheck(2, &["doctor"]).stderr;
    assert_has(&said, "Python 3.11 or later is missing");
    assert_has(&said, "set DRIFTCHECK_APT_SOURCES");
}

#[test]
fn a_workflow_runs_only_the_profiles_that_its_machine_can() {
    let suite = native_suite();
    suite.write("arch-configs/macos.toml", MAC);
    let said = suite.driftcheck(0, &["init", "--ci"]).stdout;
    assert_has(&said, "The workflow leaves out macos (x86_64-apple-darwin)");
    let workflow = suite.read(".github/workflows/driftcheck.yml");
    let line = workflow
        .lines()
        .find(|line| line.contains("PROFILES:"))
        .unwrap();
    assert!(
        line.contains(architecture(TRIPLE)) && !line.contains("macos"),
        "{line}"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn another_cpu_of_this_architecture_is_emulated_without_a_sysroot() {
    let suite = Folder::empty();
    suite.driftcheck(0, &["init", "--lang", "c", "--profile", "x86_64-avx2"]);
    suite.write_script("bin/qemu-x86_64", "printf %s $QEMU_CPU >>cpu; exec \"$@\"");
    suite.edit("arch-configs/x86_64-avx2.toml", "Haswell", "Broadwell");
    suite.edit("arch-configs/x86_64-avx2.toml", "-march=haswell", "");
    assert_has(
        &suite.driftcheck(0, &["run"]).stdout,
        "qemu runs x86_64-avx2 here",
    );
    assert_eq!(suite.read("cpu"), "Broadwell");
}

use driftcheck::internals::suite::Suite;

use super::*;
use crate::drivers::Launch;

const X86: &str = "x86_64-unknown-linux-gnu";
const ARM: &str = "aarch64-unknown-linux-gnu";
const MAC: &str = "aarch64-apple-darwin";
const MADE: &str = "driver = [{ build = ['make', 'out/driver'], command = ['out/driver'] }]";
const SCRIPT: &str = "driver = [{ command = ['python3', 'driver.py'] }]";
const RUST: &str = "cargo = { test = 'conformance' }";

fn profile(target: &str, lines: &[&str]) -> Profile {
    let root = tempfile::tempdir().unwrap();
    for folder in ["arch-configs", "cases"] {
        std::fs::create_dir(root.path().join(folder)).unwrap();
    }
    let text = format!("target = '{target}'\n{}", lines.join("\n"));
    std::fs::write(root.path().join("arch-configs/it.toml"), text).unwrap();
    Suite::load_part(root.path(), None)
        .unwrap()
        .profiles
        .remove(0)
}

fn mac_with_docker() -> Host {
    Host {
        triple: MAC.to_string(),
        container_engine: Some("docker".to_string()),
    }
}

#[test]
fn each_kind_of_host_leaves_out_only_what_it_can_never_run() {
    let interpreter = |name: &str| Some(Unmet::NeedsInterpreter(name.to_string()));
    let avx512 = "env.CC = 'cc -march=skylake-avx512'";
    let (qemu, board) = ("runner = ['qemu-aarch64']", "runner = ['ssh', 'board']");
    let whole_machine = "runner = ['qemu-system-arm', '-kernel']";
    for (host, target, lines, expected) in [
        (ARM, X86, &[MADE][..], None),
        (ARM, X86, &[RUST], None),
        (ARM, X86, &[SCRIPT], interpreter("x86_64")),
        (ARM, X86, &[avx512, MADE], Some(Unmet::NeedsAvx512)),
        (X86, ARM, &[SCRIPT], interpreter("aarch64")),
        (X86, ARM, &[board, SCRIPT], None),
        (X86, MAC, &[RUST], Some(Unmet::NeedsMac)),
        (ARM, MAC, &[RUST], Some(Unmet::NeedsMac)),
        (MAC, MAC, &[RUST], None),
        (MAC, ARM, &[MADE], Some(Unmet::NeedsLinux)),
        (MAC, ARM, &[qemu, MADE], Some(Unmet::NeedsLinux)),
        (MAC, ARM, &[board, MADE], None),
        (MAC, "thumbv7em-none-eabihf", &[whole_machine, MADE], None),
    ] {
        let found = Host::of(host).obstacle(&profile(target, lines), Launch::default());
        assert_eq!(found, expected, "{target} with {lines:?} on {host}");
    }
}

#[test]
fn a_mac_reaches_linux_through_a_container_or_through_cross() {
    let (rust, c) = (profile(X86, &[RUST]), profile(X86, &[MADE]));
    assert_eq!(mac_with_docker().obstacle(&c, Launch::default()), None);
    assert_eq!(mac_with_docker().container_engine(&c), Some("docker"));
    assert_eq!(
        mac_with_docker().container_engine(&profile(MAC, &[MADE])),
        None
    );
    assert!(packages(&c, &mac_with_docker()).contains("gcc-x86-64-linux-gnu"));
    let cross = Launch {
        cross: true,
        release: false,
    };
    assert_eq!(Host::of(MAC).obstacle(&rust, cross), None);
    assert_eq!(Host::of(MAC).obstacle(&c, cross), Some(Unmet::NeedsLinux));
}

#[test]
fn a_native_profile_gets_a_cross_compiler_and_qemu_on_another_architecture() {
    let (c, rust) = (profile(X86, &[MADE]), profile(X86, &[RUST]));
    let fitted = Host::of(ARM).fit(&c);
    assert_eq!(fitted.runner[0], "qemu-x86_64");
    assert_eq!(fitted.drivers[0].env["CC"], "x86_64-linux-gnu-gcc");
    let linker = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER";
    assert_eq!(Host::of(ARM).fit(&rust).env[linker], "x86_64-linux-gnu-gcc");
    assert!(Host::of(ARM).emulates_x86(&c));
    assert!(!Host::of(X86).emulates_x86(&c));
}

#[test]
fn a_profile_that_has_its_own_way_to_run_is_left_as_it_is() {
    let flashed =
        "driver = [{ build = ['make', 'out/driver'], command = ['./flash', 'out/driver'] }]";
    for lines in [&[flashed][..], &["env.QEMU_CPU = 'max'", MADE], &[SCRIPT]] {
        let fitted = Host::of(X86).fit(&profile(ARM, lines));
        assert!(
            fitted.runner.is_empty() && fitted.drivers[0].env.is_empty(),
            "{lines:?}"
        );
    }
}

#[test]
fn a_host_that_lacks_debians_name_for_its_compiler_uses_cc() {
    let settings = "env = { CC = 'aarch64-linux-gnu-gcc -mcpu=cortex-a76', PATH = '/nowhere' }";
    let written = profile(ARM, &[settings, MADE]);
    assert_eq!(Host::of(ARM).fit(&written).env["CC"], "cc -mcpu=cortex-a76");
    assert_eq!(Host::of(X86).fit(&written).env["CC"], written.env["CC"]);
}

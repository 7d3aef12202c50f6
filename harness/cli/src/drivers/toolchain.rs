//! Asking this machine what it has.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::shell;
use driftcheck::internals::suite::Profile;

fn output(command: &mut Command) -> Option<String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn first_line(command: &mut Command) -> Option<String> {
    output(command)?.lines().next().map(String::from)
}

pub fn is_program(root: &Path, name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if name.contains('/') {
        root.join(name).is_file()
    } else {
        std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
    }
}

pub fn host_cpu() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model
        .map_or(architecture(TRIPLE), |(_, model)| model.trim())
        .to_string()
}

/// The compiler that the `cc` crate picks for the profile's target.
pub fn c_compiler(profile: &Profile) -> String {
    let (target, is_host) = (&profile.target, profile.target == TRIPLE);
    let variables = [
        format!("CC_{target}"),
        format!("CC_{}", target.replace('-', "_")),
        "CC".to_string(),
    ];
    let chosen = variables
        .iter()
        .find_map(|name| profile.env.get(name).cloned().or(std::env::var(name).ok()));
    let gnu_name = || {
        format!(
            "{}-gcc",
            target.replace("-unknown-", "-").replace("armv7-", "arm-")
        )
    };
    chosen.unwrap_or_else(|| {
        if is_host {
            "cc".to_string()
        } else {
            gnu_name()
        }
    })
}

/// The versions of that compiler and of the C library that it builds against.
pub fn c_versions(profile: &Profile) -> Option<(String, Option<String>)> {
    let compiler = c_compiler(profile);
    let macros = output(
        Command::new(&compiler).args(["-dM", "-E", "-include", "limits.h", "-x", "c", "-"]),
    )?;
    let value = |name: &str| {
        macros.lines().find_map(|line| {
            line.strip_prefix("#define ")?
                .strip_prefix(name)?
                .strip_prefix(' ')
        })
    };
    let libc = value("__GLIBC__")
        .zip(value("__GLIBC_MINOR__"))
        .map(|(major, minor)| format!("glibc {major}.{minor}"));
    Some((
        format!("{compiler} {}", value("__VERSION__")?.trim_matches('"')),
        libc,
    ))
}

/// The tools behind a profile. Those of this machine say nothing of a container's.
pub fn describe(profile: &Profile, in_container: bool) -> BTreeMap<String, String> {
    let qemu = profile
        .runner
        .first()
        .filter(|runner| runner.contains("qemu") && !in_container);
    let compiles =
        profile.cargo.is_some() || profile.drivers.iter().any(|driver| driver.build.is_some());
    let (compiler, libc) = (compiles && !in_container)
        .then(|| c_versions(profile))
        .flatten()
        .unzip();
    let flags = |name: &str| {
        Some(
            profile
                .env
                .get(name)
                .cloned()
                .or(std::env::var(name).ok())
                .unwrap_or_default(),
        )
    };
    let runner = if in_container {
        "cross".to_string()
    } else {
        shell::command(&profile.runner)
    };
    let facts = [
        ("driftcheck", Some(env!("CARGO_PKG_VERSION").to_string())),
        ("target", Some(profile.target.clone())),
        (
            "cpu",
            profile
                .qemu_cpu()
                .map(String::from)
                .or(runner.is_empty().then(host_cpu)),
        ),
        ("host_cpu", Some(host_cpu())),
        ("runner", Some(runner)),
        (
            "qemu",
            qemu.and_then(|qemu| first_line(Command::new(qemu).arg("--version"))),
        ),
        ("compiler", compiler),
        ("libc", libc.flatten()),
        ("CFLAGS", flags("CFLAGS")),
        ("RUSTFLAGS", flags("RUSTFLAGS")),
    ];
    facts
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_string(), value?)))
        .collect()
}

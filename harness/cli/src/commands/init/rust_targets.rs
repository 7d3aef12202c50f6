//! The settings with which cargo and cross build and run a Rust suite for other targets.

use std::collections::BTreeSet;

use driftcheck::internals::targets::{Emulator, TARGETS, Target, architecture};

use super::templates::{File, fill};

/// The usual row of each triple that Rust is emulated on. Settings for x86_64 would apply to every
/// build on most people's machines, so `driftcheck run` gives those where they are needed.
fn emulated_triples() -> impl Iterator<Item = (&'static Target, &'static Emulator)> {
    let for_rust = TARGETS
        .iter()
        .filter(|target| target.is_usual() && !target.is_c_only && target.name != "x86_64");
    for_rust.filter_map(|target| Some((target, target.emulator.as_ref()?)))
}

/// Tells cargo how to link and run each target. It leaves out the triples' keys that are
/// `already_set` above the suite, since cargo would join two runners into one, or refuse them.
pub fn cargo_files(already_set: &BTreeSet<(String, String)>) -> Vec<File> {
    let mut files = Vec::new();
    let mut text = include_str!("../../../templates/rust/cargo-config.toml").to_string();
    for (target, emulator) in emulated_triples() {
        text += &format!("\n[target.{}]\n", target.triple);
        let script = linker_script(target);
        let linker = format!("{:?}", script.path);
        if !already_set.contains(&(target.triple.clone(), "linker".to_string())) {
            files.push(script);
        }
        let runner = cargo_runner(target, emulator);
        for (key, value) in [("linker", linker), ("runner", runner)] {
            if already_set.contains(&(target.triple.clone(), key.to_string())) {
                text += &format!("# The workspace's own settings choose the {key}.\n");
            } else {
                text += &format!("{key} = {value}\n");
            }
        }
    }
    files.push(File::new(".cargo/config.toml", text));
    files
}

/// What `uname -m` may print on the target's own machines, as a shell's pattern.
fn machines(target: &Target) -> String {
    let mut machines = vec![architecture(&target.triple)];
    machines.extend(target.aliases.iter().map(String::as_str));
    machines.join("|")
}

fn linker_script(target: &Target) -> File {
    let values = [
        ("machines", machines(target)),
        ("compiler", target.compiler.clone()),
    ];
    let text = fill(include_str!("../../../templates/rust/linker.sh"), &values);
    File::new(format!(".cargo/{}-linker", target.name), text)
}

fn cargo_runner(target: &Target, emulator: &Emulator) -> String {
    format!(
        r#"["sh", "-c", '''
case $QEMU_CPU$(uname -m) in {machines}) exec "$@" ;; esac
QEMU_CPU=${{QEMU_CPU:-{cpu}}} exec {runner} "$@"''', "runner"]"#,
        machines = machines(target),
        cpu = emulator.cpu,
        runner = emulator.runner().join(" "),
    )
}

/// The text of Cross.toml. `workspace` is the way to one around the suite, which cross is to mount.
pub fn cross_config(workspace: Option<&str>) -> String {
    let volumes = workspace.map_or(String::new(), |folder| {
        let template = include_str!("../../../templates/rust/cross-volumes.toml");
        fill(template, &[("workspace", folder.to_string())])
    });
    let template = include_str!("../../../templates/rust/Cross.toml");
    let mut text = fill(template, &[("volumes", volumes)]);
    for (target, emulator) in emulated_triples() {
        text += &format!(
            "\n[target.{}.env]\npassthrough = [\"QEMU_CPU={}\"]\n",
            target.triple, emulator.cpu
        );
    }
    text
}

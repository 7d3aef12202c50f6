//! The files of a new suite that follow from the table of targets.

use driftcheck::internals::targets::{self, Emulator, TARGETS, Target, architecture};

use super::init_templates::{File, Language};

/// A profile for `host`, and one for each other default target that can be emulated there.
pub fn profiles(language: Language, host: &str) -> Vec<File> {
    let mut profiles = vec![native_profile(language, host)];
    // Python on another architecture would need an interpreter and wheels of its own.
    if language == Language::Python {
        return profiles;
    }
    for target in TARGETS.iter().filter(|target| target.is_default) {
        if let Some(emulator) = &target.emulator
            && architecture(&target.triple) != architecture(host)
        {
            profiles.push(emulated_profile(language, target, emulator));
        }
    }
    profiles
}

fn native_profile(language: Language, host: &str) -> File {
    profile(language, architecture(host), host, "")
}

fn emulated_profile(language: Language, target: &Target, emulator: &Emulator) -> File {
    let mut env = format!("QEMU_CPU = {:?}", emulator.cpu);
    if language == Language::C {
        env += &format!(", CC = {:?}", target.compiler);
    }
    let settings = format!("runner = {:?}\nenv = {{ {env} }}\n", emulator.runner());
    profile(language, &target.name, &target.triple, &settings)
}

fn profile(language: Language, name: &str, triple: &str, settings: &str) -> File {
    let kernels = match language {
        Language::Rust => include_str!("../../templates/rust/profile.toml"),
        Language::C => include_str!("../../templates/c/profile.toml"),
        Language::Python => include_str!("../../templates/python/profile.toml"),
    };
    File::new(
        format!("arch-configs/{name}.toml"),
        format!("extends = \"common\"\ntarget = {triple:?}\ndefault = true\n{settings}{kernels}"),
    )
}

/// The usual row of each triple that has an emulator.
fn emulated_triples() -> impl Iterator<Item = (&'static Target, &'static Emulator)> {
    TARGETS.iter().filter_map(|target| {
        let is_usual = targets::find(&target.triple)?.name == target.name;
        let emulator = target.emulator.as_ref().filter(|_| is_usual)?;
        Some((target, emulator))
    })
}

/// Tells cargo how to link and run each target.
pub fn cargo_config() -> File {
    let mut text = include_str!("../../templates/rust/cargo-config.toml").to_string();
    for (target, emulator) in emulated_triples() {
        let mut machines = vec![architecture(&target.triple)];
        machines.extend(target.aliases.iter().map(String::as_str));
        text += &format!(
            r#"
[target.{triple}]
linker = "{linker}"
runner = ["sh", "-c", '''
case $QEMU_CPU$(uname -m) in {machines}) exec "$@" ;; esac
QEMU_CPU=${{QEMU_CPU:-{cpu}}} exec {runner} "$@"''', "runner"]
"#,
            triple = target.triple,
            linker = target.compiler,
            machines = machines.join("|"),
            cpu = emulator.cpu,
            runner = emulator.runner().join(" "),
        );
    }
    File::new(".cargo/config.toml", text)
}

pub fn cross_config() -> File {
    let mut text = include_str!("../../templates/rust/Cross.toml").to_string();
    for (target, emulator) in emulated_triples() {
        text += &format!(
            "\n[target.{}.env]\npassthrough = [\"QEMU_CPU={}\"]\n",
            target.triple, emulator.cpu
        );
    }
    File::new("Cross.toml", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_host_gets_a_native_profile() {
        let profiles = profiles(Language::C, "aarch64-unknown-linux-gnu");
        let paths = Vec::from_iter(profiles.iter().map(|file| &file.path));
        assert_eq!(
            paths,
            ["arch-configs/aarch64.toml", "arch-configs/armv7.toml"]
        );
        assert!(!profiles[0].text.contains("qemu"));
        assert!(profiles[1].text.contains("qemu-arm"));
    }
}

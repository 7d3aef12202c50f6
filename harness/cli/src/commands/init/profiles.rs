//! The profiles of a new suite, which follow from the table of targets.

use std::collections::BTreeSet;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::targets::{TARGETS, Target, architecture};
use driftcheck_core::wording::unknown;
use driftcheck_engine::hosts::Host;

use super::templates::{File, Language, assets, fill, template};

const WASI_RUNNER: &str = "wasi.mjs";
const BOARD_SOURCE: &str = "cortex-m.c";

/// The profiles that `init` is to write.
pub struct Profiles<'a> {
    language: Language,
    host: &'a str,
    has_native: bool,
    foreign: Vec<&'static Target>,
}

impl<'a> Profiles<'a> {
    /// The named profiles. With no names: one for `host`, and each default that can run there.
    pub fn choose(language: Language, host: &'a str, names: &[String]) -> Result<Self> {
        let machine = Host::of(host);
        let native = machine.native_name();
        let foreign = if names.is_empty() {
            let suits_language = |target: &Target| match language {
                Language::Rust | Language::C => true,
                // An emulated Python is a long download, so it has to be asked for.
                Language::Python => false,
                Language::Onnx | Language::Litert | Language::Llama => has_python(target),
            };
            let is_wanted = |target: &&Target| {
                target.is_default
                    && target.name != native
                    && target.emulator.is_some()
                    && suits_language(target)
            };
            TARGETS.iter().filter(is_wanted).collect()
        } else {
            let others = BTreeSet::from_iter(names.iter().filter(|name| *name != native));
            all(others
                .iter()
                .map(|name| foreign_target(language, host, name)))?
        };
        Ok(Self {
            language,
            host,
            has_native: names.is_empty() || names.iter().any(|name| name == native),
            foreign,
        })
    }

    pub fn has_native(&self) -> bool {
        self.has_native
    }

    pub fn has_foreign(&self) -> bool {
        !self.foreign.is_empty()
    }

    pub fn files(&self) -> Vec<File> {
        let native = self.has_native.then(|| self.native_profile());
        let foreign = self
            .foreign
            .iter()
            .map(|target| self.foreign_profile(target));
        native.into_iter().chain(foreign).collect()
    }

    /// The files that these profiles run or read, which other profiles may share.
    pub fn helpers(&self) -> Vec<File> {
        let mut files = Vec::new();
        if self
            .foreign
            .iter()
            .any(|target| target.runner().contains(&WASI_RUNNER))
        {
            files.push(File::new(
                WASI_RUNNER,
                include_str!("../../../assets/wasi.mjs"),
            ));
        }
        if self.foreign.iter().any(|target| target.is_board) {
            files.push(File::new(
                BOARD_SOURCE,
                include_str!("../../../assets/cortex-m.c"),
            ));
        }
        let requirements = match self.language {
            Language::Python if self.has_foreign() => template!("python/requirements.txt"),
            Language::Onnx => template!("runtimes/onnx-requirements.txt"),
            Language::Litert => template!("runtimes/litert-requirements.txt"),
            // Its build shares some functions with this script.
            Language::Llama => return assets!("", "", ["arm_python.py"]),
            _ => return files,
        };
        files.push(File::new("requirements.txt", requirements));
        files.extend(assets!("", "", ["arm_python.py"]));
        if self.language != Language::Python {
            files.extend(assets!("", "", ["host_python.py"]));
        }
        files
    }

    /// The part of a profile that says where its kernels are, on the host or on a `foreign` target.
    fn kernels(&self, foreign: Option<&Target>) -> String {
        let text = match (self.language, foreign.is_none()) {
            (Language::Rust, _) => template!("rust/profile.toml"),
            (Language::C, _) => template!("c/profile.toml"),
            (Language::Llama, _) => template!("runtimes/llama-profile.toml"),
            (Language::Python, true) => template!("python/profile.toml"),
            (Language::Python, false) => template!("python/emulated-profile.toml"),
            (_, true) => template!("runtimes/profile.toml"),
            (_, false) => template!("runtimes/emulated-profile.toml"),
        };
        let kernel = self.language.format().map_or("", |format| format.kernel());
        let machine = foreign.map_or("", |target| architecture(&target.triple));
        // A suite's own copy of the script may know only aarch64.
        let machine_flag = match machine {
            "aarch64" => String::new(),
            other => format!(", \"--machine={other}\""),
        };
        let values = [
            ("kernel", kernel.into()),
            ("machine", machine.into()),
            ("machine_flag", machine_flag),
        ];
        fill(text, &values)
    }

    fn native_profile(&self) -> File {
        let text = format!("default = true\n{}", self.kernels(None));
        profile(Host::of(self.host).native_name(), self.host, &text)
    }

    fn foreign_profile(&self, target: &Target) -> File {
        let mut text = String::new();
        if target.is_usual() {
            text += "default = true\n";
        }
        let mut env = Vec::new();
        if let Some(emulator) = &target.emulator {
            env.push(format!("QEMU_CPU = {:?}", emulator.cpu));
        }
        match self.language {
            Language::Rust => env.extend(
                target
                    .flags
                    .iter()
                    .map(|flags| format!("CFLAGS = {flags:?}")),
            ),
            Language::C | Language::Llama => env.push(format!("CC = {:?}", target.c_command())),
            _ => {}
        }
        if target.is_board {
            env.push(format!(
                "LDFLAGS = \"-Wl,--section-start=.vectors=0\", LDLIBS = {BOARD_SOURCE:?}"
            ));
        }
        // An emulated Python has a runner of its own, which names the C library that came with it.
        if !self.language.runs_python() && !target.runner().is_empty() {
            text += &format!("runner = {:?}\n", target.runner());
        }
        text += &format!(
            "env = {{ {} }}\n{}",
            env.join(", "),
            self.kernels(Some(target))
        );
        profile(&target.name, &target.triple, &text)
    }
}

/// Whether a Python can be fetched for this emulated target.
fn has_python(target: &Target) -> bool {
    has_runtimes(target) && target.emulator.is_some()
}

fn has_runtimes(target: &Target) -> bool {
    ["x86_64", "aarch64"].contains(&architecture(&target.triple))
}

/// The row for a profile that is not the host's own, if `language` can run on it.
fn foreign_target(language: Language, host: &str, name: &str) -> Result<&'static Target> {
    let names = TARGETS.iter().map(|target| target.name.as_str());
    let Some(target) = TARGETS.iter().find(|target| target.name == name) else {
        return Err(Error::new(unknown("profile", name, names)));
    };
    match obstacle(language, host, target) {
        Some(obstacle) => Err(Error::new(format!("profile {name} {obstacle}"))),
        None => Ok(target),
    }
}

/// Why `language` cannot be set up for `target` on `host`, if it cannot.
pub fn obstacle(language: Language, host: &str, target: &Target) -> Option<&'static str> {
    Some(match language {
        _ if target.runner().is_empty() && architecture(&target.triple) != architecture(host) => {
            "runs only on a machine of that architecture"
        }
        Language::Rust if target.is_c_only => "is set up only for C drivers; use `--lang c`",
        Language::Llama if !has_runtimes(target) => {
            "is not set up for llama.cpp, which is built for x86_64 and aarch64"
        }
        _ if language.runs_python() && !has_python(target) => {
            "has no Python; a driver in Python takes this machine's profile, and the emulated ones for aarch64 and x86_64"
        }
        _ => return None,
    })
}

fn profile(name: &str, triple: &str, rest: &str) -> File {
    File::new(
        format!("arch-configs/{name}.toml"),
        format!("extends = \"common\"\ntarget = {triple:?}\n{rest}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARM: &str = "aarch64-unknown-linux-gnu";

    fn paths(profiles: &[File]) -> Vec<&str> {
        let names = profiles.iter().map(|file| file.path.as_str());
        names.map(|path| &path["arch-configs/".len()..]).collect()
    }

    #[test]
    fn an_arm_host_emulates_other_cpus_but_not_avx512() {
        let choose = |name: &str| Profiles::choose(Language::C, ARM, &[name.to_string()]);
        let a76 = choose("aarch64-a76").unwrap().files();
        assert!(a76[0].text.contains("qemu-aarch64"));
        let refusal = choose("x86_64-avx512").err().unwrap().to_string();
        assert!(refusal.contains("runs only on a machine"), "{refusal}");
    }

    #[test]
    fn an_arm_host_gets_a_native_profile_and_an_emulated_x86() {
        let profiles = Profiles::choose(Language::C, ARM, &[]).unwrap().files();
        assert_eq!(
            paths(&profiles),
            ["aarch64.toml", "x86_64.toml", "armv7.toml"]
        );
        assert!(!profiles[0].text.contains("qemu"));
        assert!(profiles[1].text.contains("qemu-x86_64"));
        let profiles = Profiles::choose(Language::Onnx, ARM, &[]).unwrap().files();
        assert_eq!(paths(&profiles), ["aarch64.toml", "x86_64.toml"]);
        assert!(profiles[1].text.contains("--machine=x86_64"));
    }

    #[test]
    fn a_macs_own_profile_is_not_the_one_for_linux() {
        let profiles = Profiles::choose(Language::C, "aarch64-apple-darwin", &[])
            .unwrap()
            .files();
        assert_eq!(
            paths(&profiles),
            ["macos.toml", "x86_64.toml", "aarch64.toml", "armv7.toml"]
        );
        assert!(profiles[0].text.contains("apple-darwin") && profiles[2].text.contains(ARM));
    }
}

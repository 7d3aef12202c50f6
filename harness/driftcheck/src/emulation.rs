//! Whether a program runs on the host's own CPU or on an emulated one, and on which.

use std::collections::BTreeMap;

use crate::targets::{self, Emulator, architecture};

/// How a profile asks for one program to be started.
pub struct Start<'a> {
    pub target: &'a str,
    pub runner: &'a [String],
    pub command: &'a [String],
    pub env: &'a BTreeMap<String, String>,
}

impl<'a> Start<'a> {
    /// The words before the program under test. A command can start qemu or ssh itself, with no runner.
    fn emulator_words(&self) -> Vec<&'a str> {
        let mut words = Vec::from_iter(self.runner);
        let first = self.command.first();
        if first.is_some_and(|name| is_qemu(name) || runs_elsewhere(name)) {
            words.extend(self.command);
        }
        // One word can be a whole command line, as after `sh -c`.
        let words = words.into_iter().flat_map(|word| word.split_whitespace());
        words.map(|word| word.trim_matches(['"', '\''])).collect()
    }

    /// Those words, parted where qemu is named. Further on than the first word, a name such as `qemu-box` may be a host's.
    fn around_qemu(&self) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
        let mut words = self.emulator_words();
        let starts_qemu = words.first().is_some_and(|name| is_qemu(name));
        let first = starts_qemu.then_some(0);
        let position = first.or(words.iter().position(|word| is_qemu_for_a_machine(word)))?;
        let from_qemu = words.split_off(position);
        Some((words, from_qemu))
    }

    /// Whether the runner or the command names qemu.
    pub fn names_qemu(&self) -> bool {
        self.around_qemu().is_some()
    }

    /// Whether this machine's `QEMU_CPU` is known to reach qemu. With no runner, the system or cargo starts that.
    pub fn passes_on_variable(&self) -> bool {
        match self.around_qemu() {
            Some((before, _)) => !before.into_iter().any(runs_elsewhere),
            None => self.emulator_words().is_empty(),
        }
    }

    /// The CPU that qemu is told to emulate. Its last `-cpu` option wins over `QEMU_CPU`. A runner that does not name
    /// qemu may lead to a real board, so it has no such CPU.
    pub fn requested_cpu(&self) -> Option<&'a str> {
        let (before, from_qemu) = self.around_qemu().unwrap_or_default();
        let option = from_qemu
            .windows(2)
            .rfind(|pair| matches!(pair[0], "-cpu" | "--cpu"))
            .map(|pair| pair[1]);
        let reaching = before.iter().rev().take_while(|word| !runs_elsewhere(word));
        let assignment = reaching
            .filter_map(|word| word.strip_prefix("QEMU_CPU="))
            .next();
        let variable = self
            .env
            .get("QEMU_CPU")
            .filter(|_| self.passes_on_variable());
        option.or(assignment).or(variable.map(String::as_str))
    }

    /// Whether the program runs on the CPU of a machine whose triple is `host`.
    ///
    /// A target's usual emulator only stands in for a machine of that architecture, so such a
    /// machine leaves it out. Any other runner or CPU was chosen for its own sake, and is kept.
    pub fn is_native_on(&self, host: &str) -> bool {
        if architecture(self.target) != architecture(host) {
            return false;
        }
        if self.emulator_words().is_empty() {
            return true;
        }
        self.usual_emulator()
            .is_some_and(|emulator| self.requested_cpu().is_none_or(|cpu| cpu == emulator.cpu))
    }

    /// The target's usual emulator, if the runner is just that.
    pub fn usual_emulator(&self) -> Option<&'static Emulator> {
        let usual = targets::find(self.target)?.emulator.as_ref();
        usual.filter(|emulator| self.runner == emulator.runner())
    }

    /// The CPU that is emulated when the program is started on `host`, if the profile names one.
    pub fn emulated_cpu(&self, host: &str) -> Option<&'a str> {
        self.requested_cpu().filter(|_| !self.is_native_on(host))
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

pub fn is_qemu(program: &str) -> bool {
    file_name(program).starts_with("qemu")
}

/// Whether it is a name such as `qemu-arm`, `qemu-aarch64-static` or `qemu-system-arm`.
fn is_qemu_for_a_machine(word: &str) -> bool {
    let name = file_name(word).trim_end_matches("-static");
    let machine = name.rsplit('-').next().unwrap_or(name);
    let machines = [
        "aarch64",
        "arm",
        "i386",
        "x86_64",
        "riscv32",
        "riscv64",
        "ppc64le",
        "loongarch64",
    ];
    name.starts_with("qemu-") && machines.contains(&machine)
}

/// Whether it runs its command on another machine or in a container, where our variables do not reach.
fn runs_elsewhere(program: &str) -> bool {
    ["ssh", "adb", "docker", "podman"].contains(&file_name(program))
}

#[cfg(test)]
mod tests {
    use super::*;

    const X86: &str = "x86_64-unknown-linux-gnu";
    const ARM: &str = "aarch64-unknown-linux-gnu";
    const USUAL: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];

    /// The CPU that an aarch64 program gets on `host`, where `None` is the host's own.
    fn cpu(host: &str, runner: &[&str], variable: &str) -> Option<String> {
        let runner: Vec<String> = runner.iter().map(|word| word.to_string()).collect();
        let start = Start {
            target: ARM,
            runner: &runner,
            command: &[],
            env: &BTreeMap::from([("QEMU_CPU".to_string(), variable.to_string())]),
        };
        start.emulated_cpu(host).map(String::from)
    }

    #[test]
    fn the_runner_overrides_the_variable() {
        for runner in [
            &["qemu-aarch64", "-cpu", "max"][..],
            &["qemu-aarch64", "-cpu", "cortex-a72", "--cpu", "max"],
            &["env", "QEMU_CPU=max", "qemu-aarch64"],
            &["sh", "-c", "exec qemu-aarch64 -cpu 'max' \"$@\"", "sh"],
        ] {
            assert_eq!(cpu(X86, runner, "cortex-a53").unwrap(), "max", "{runner:?}");
        }
    }

    #[test]
    fn a_board_is_not_taken_for_qemu() {
        for runner in [
            &["ssh", "board"][..],
            &["./on-board.sh"],
            &["ssh", "qemu"],
            &["adb", "-s", "qemu-lab-2", "shell"],
            &["srun", "--cpu", "4"],
            &["ssh", "host", "qemu-aarch64"],
            &["env", "QEMU_CPU=max", "ssh", "host", "qemu-aarch64"],
        ] {
            assert_eq!(cpu(X86, runner, "cortex-a53"), None, "{runner:?}");
        }
        let remote = ["ssh", "host", "qemu-aarch64-static", "-cpu", "max"];
        assert_eq!(cpu(X86, &remote, "cortex-a53").unwrap(), "max");
        let limited = ["timeout", "9", "qemu-aarch64"];
        assert_eq!(cpu(X86, &limited, "cortex-a53").unwrap(), "cortex-a53");
    }

    #[test]
    fn an_arm_host_leaves_out_only_the_usual_emulator() {
        assert_eq!(cpu(X86, &USUAL, "cortex-a53").unwrap(), "cortex-a53");
        assert_eq!(cpu(ARM, &USUAL, "cortex-a53"), None);
        assert_eq!(cpu(ARM, &[], "cortex-a53"), None);
        assert_eq!(cpu(ARM, &USUAL, "cortex-a76").unwrap(), "cortex-a76");
        let insistent = [&USUAL[..], &["-cpu", "cortex-a53"]].concat();
        assert_eq!(cpu(ARM, &insistent, "cortex-a53").unwrap(), "cortex-a53");
    }
}

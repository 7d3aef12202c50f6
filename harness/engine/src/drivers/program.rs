//! How to start a driver or a build, and how to word the way that it ended.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use driftcheck::internals::error::Place;
use driftcheck::internals::shell::{self, Invocation};
use driftcheck::internals::targets::TRIPLE;
use driftcheck_core::digest::Digest;
use signal_hook::consts::SIGILL;
use signal_hook::low_level::signal_name;

use super::toolchain::host_cpu;
use crate::hosts::Container;

#[derive(Clone)]
pub struct Program {
    pub place: Place,
    pub container: Option<Container>,
    pub runner: Vec<String>,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub timeout: Duration,
    /// What it was built from, as far as its build tells.
    pub sources: Vec<PathBuf>,
}

impl Program {
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.runner.iter().chain(&self.command)
    }

    pub fn to_command(&self) -> Command {
        if let Some(container) = &self.container {
            let mut command = Command::new(&container.engine);
            command.args(container.arguments(&self.folder, &self.env));
            command.args(self.words());
            return command;
        }
        let mut words = self.words();
        let name = words.next().expect("a command has a program");
        // Platforms differ on whether a relative path starts from the old working folder or the new one.
        let mut command = if name.contains('/') {
            Command::new(self.folder.join(name))
        } else {
            Command::new(name)
        };
        command
            .args(words)
            .envs(&self.env)
            .current_dir(&self.folder);
        command
    }

    pub fn cannot_start(&self, cause: &io::Error) -> String {
        let engine = self.container.as_ref().map(|container| &container.engine);
        let name = engine.or(self.words().next()).map_or("", String::as_str);
        let doctor = Invocation::new("doctor");
        format!("cannot start `{name}`: {cause}; `{doctor}` lists what this profile needs")
    }

    /// A digest of the command and the files that it names, so that a sweep is not resumed with another build.
    pub fn digest(&self) -> String {
        let mut digest = Digest::default();
        for word in &self.command {
            digest = match std::fs::read(self.folder.join(word)) {
                Ok(content) => digest.with(content),
                Err(_) => digest.with(word),
            };
        }
        digest.finish()
    }

    /// "was killed by SIGSEGV", or `None` if no signal ended the program.
    pub(super) fn killed_by(&self, status: ExitStatus) -> Option<String> {
        // A shell or ssh in between reports a signal as 128 plus its number.
        let signal = status.signal().or(status.code().map(|code| code - 128))?;
        let name = signal_name(signal)?;
        if signal == SIGILL {
            let cpu = self.cpu();
            return Some(format!(
                "was killed by {name}: it used an instruction that {cpu} lacks"
            ));
        }
        Some(format!("was killed by {name}"))
    }

    fn cpu(&self) -> String {
        match self.start_on(TRIPLE).requested_cpu() {
            Some(model) => format!("qemu's {model}"),
            None if self.runner.is_empty() => host_cpu(),
            None => format!("the CPU behind `{}`", shell::command(&self.runner)),
        }
    }
}

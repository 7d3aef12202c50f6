//! One driver process. A fault fails the call at hand, and the next call gets a new process.

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::digest::Digest;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::kernel::protocol::{self, Greeting};
use driftcheck::internals::kernel::{Reply, Request};
use driftcheck::internals::shell;
use driftcheck::internals::tensor::Tensor;
use signal_hook::consts::SIGILL;

use super::toolchain::host_cpu;
use super::wire::Wire;

/// Loading a library or a container can take longer than any trial.
const TIME_TO_START: Duration = Duration::from_secs(10);
const TIME_TO_END: Duration = Duration::from_secs(2);

/// How to start a driver.
#[derive(Clone)]
pub struct Program {
    pub place: Place,
    pub runner: Vec<String>,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub timeout: Duration,
}

impl Program {
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.runner.iter().chain(&self.command)
    }

    pub fn to_command(&self) -> Command {
        let mut words = self.words();
        let name = words.next().expect("a command has a program");
        // What a relative path means beside a new working folder varies by platform.
        let mut command = Command::new(if name.contains('/') {
            self.folder.join(name)
        } else {
            name.into()
        });
        command
            .args(words)
            .envs(&self.env)
            .current_dir(&self.folder);
        command
    }

    pub fn cannot_start(&self, cause: &io::Error) -> String {
        let name = self.words().next().map_or("", String::as_str);
        format!("cannot start `{name}`: {cause}; `driftcheck doctor` lists what this profile needs")
    }

    /// Of the command and the files that it names, so that a sweep is not resumed with another build.
    pub fn digest(&self) -> String {
        let content = |word: &String| {
            std::fs::read(self.folder.join(word)).unwrap_or_else(|_| word.clone().into_bytes())
        };
        self.command
            .iter()
            .fold(Digest::default(), |digest, word| digest.with(content(word)))
            .finish()
    }

    fn cpu(&self) -> String {
        let flagged = self
            .runner
            .windows(2)
            .find(|pair| pair[0] == "-cpu")
            .map(|pair| &pair[1]);
        match flagged.or(self.env.get("QEMU_CPU")) {
            Some(model) => format!("qemu's {model}"),
            None if self.runner.is_empty() => host_cpu(),
            None => format!("the CPU behind `{}`", shell::command(&self.runner)),
        }
    }

    fn ending(&self, status: ExitStatus) -> String {
        // A shell or ssh in between reports a signal as 128 plus its number.
        let signal = status.signal().or(status.code().map(|code| code - 128));
        match signal.and_then(|signal| Some((signal, signal_hook::low_level::signal_name(signal)?)))
        {
            Some((SIGILL, name)) => format!(
                "was killed by {name}: it used an instruction that {} lacks",
                self.cpu()
            ),
            Some((_, name)) => format!("was killed by {name}"),
            None => format!(
                "exited with status {} before its answer was complete",
                status.code().unwrap_or_default()
            ),
        }
    }

    fn fault(&self, mut wire: Wire, error: &io::Error, allowed: Duration) -> Reply {
        let what = match error.kind() {
            ErrorKind::TimedOut => {
                format!("gave no complete answer within {} s", allowed.as_secs_f64())
            }
            ErrorKind::InvalidData => format!("broke the protocol with {error}"),
            _ => wire
                .close(TIME_TO_END)
                .map_or("closed its pipes".to_string(), |status| self.ending(status)),
        };
        let stderr = wire.stderr_lines();
        let stderr = if stderr.is_empty() {
            String::new()
        } else {
            format!("\nthe end of its stderr:\n| {}", stderr.join("\n| "))
        };
        let account = format!("the driver {what}{stderr}");
        if error.kind() == ErrorKind::TimedOut {
            Reply::TimedOut(account)
        } else {
            Reply::Crashed(account)
        }
    }

    fn start(&self) -> Result<(BufReader<Wire>, Greeting), Reply> {
        let wire = Wire::spawn(self.to_command())
            .map_err(|cause| Reply::Crashed(self.cannot_start(&cause)))?;
        let (mut wire, allowed) = (BufReader::new(wire), self.timeout.max(TIME_TO_START));
        wire.get_mut().allow(allowed);
        match Greeting::read(&mut wire) {
            Ok(greeting) => Ok((wire, greeting)),
            Err(error) => Err(self.fault(wire.into_inner(), &error, allowed)),
        }
    }
}

pub struct Driver {
    pub program: Program,
    pub greeting: Greeting,
    wire: Option<BufReader<Wire>>,
}

impl Driver {
    /// A driver that cannot even greet is a fault of the set-up: there are no trials yet to blame.
    pub fn start(program: &Program) -> Result<Self> {
        let (wire, greeting) = program.start().map_err(|fault| {
            program.place.error(format!(
                "no greeting from `{}`: {}",
                shell::command(program.words()),
                fault.account()
            ))
        })?;
        Ok(Self {
            program: program.clone(),
            greeting,
            wire: Some(wire),
        })
    }

    pub fn is_native(&self) -> bool {
        self.program.runner.is_empty()
            && self.greeting.target.as_deref() == Some(architecture(TRIPLE))
    }

    fn exchange<T>(
        &mut self,
        send: impl FnOnce(&mut BufWriter<&mut Wire>) -> io::Result<()>,
        receive: impl FnOnce(&mut BufReader<Wire>) -> io::Result<T>,
    ) -> Result<T, Reply> {
        let mut wire = match self.wire.take() {
            Some(wire) => wire,
            None => self.program.start()?.0,
        };
        wire.get_mut().allow(self.program.timeout);
        let sent = send(&mut BufWriter::new(wire.get_mut()));
        let received = sent.and_then(|()| receive(&mut wire)).and_then(|received| {
            // They would pass for the start of the next reply.
            let has_surplus = !wire.buffer().is_empty() || wire.get_mut().has_surplus();
            if has_surplus {
                Err(io::Error::new(
                    ErrorKind::InvalidData,
                    "more bytes than the outputs hold",
                ))
            } else {
                Ok(received)
            }
        });
        match received {
            Ok(received) => {
                self.wire = Some(wire);
                Ok(received)
            }
            Err(error) => Err(self
                .program
                .fault(wire.into_inner(), &error, self.program.timeout)),
        }
    }

    pub fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply {
        let reply = self.exchange(
            |to| protocol::write_request(to, request, inputs),
            |from| protocol::read_reply(from, request),
        );
        reply.unwrap_or_else(|fault| fault)
    }

    /// Has the driver do a piece of a sweep by itself.
    pub fn sweep<T: serde::de::DeserializeOwned>(&mut self, json: &str) -> Result<T, Reply> {
        self.exchange(
            |to| protocol::write_sweep(to, json),
            |from| Ok(serde_json::from_str(&protocol::read_sweep_reply(from)?)?),
        )
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(wire) = &mut self.wire {
            wire.get_mut().close(TIME_TO_END);
        }
    }
}

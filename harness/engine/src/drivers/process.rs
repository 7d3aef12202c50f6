//! One process of a driver, from its greeting to its exit.

use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::time::Duration;

use driftcheck::internals::kernel::protocol::{self, Greeting};
use driftcheck::internals::kernel::{Reply, Request, Returns};
use driftcheck_core::tensor::Tensor;

use super::program::Program;
use super::wire::Wire;
use crate::hosts::CONTAINER_VARIABLE;

/// The least time that a driver gets to start, and to exit. Loading a library or a container can outlast any trial.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);
/// How long to wait for the exit status of a driver that has already closed its pipes.
const TIME_TO_DIE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// It wrote bytes that were not the answer asked for.
    StrayBytes,
    Ended,
    Silent,
}

/// Something that a driver's process did wrong. The process is gone by now.
pub struct Fault {
    pub kind: FaultKind,
    /// What it did, as the rest of a sentence that starts with "the driver".
    pub deed: String,
    /// The end of its stderr, ready to follow a sentence. It is empty if there was none.
    pub stderr: String,
    /// Whether it failed without having read the request at hand, which therefore cannot be the cause.
    pub left_request_unread: bool,
}

impl Fault {
    /// The fault as the reply to the request that caused it.
    pub fn into_reply(self) -> Reply {
        let account = format!("the driver {}{}", self.deed, self.stderr);
        match self.kind {
            FaultKind::Silent => Reply::TimedOut(account),
            FaultKind::StrayBytes | FaultKind::Ended => Reply::Crashed(account),
        }
    }
}

/// Requests that were sent without waiting, and the replies to the first of them.
#[derive(Default)]
pub struct Batch {
    pub requests: Vec<Request>,
    pub replies: Vec<Returns>,
    /// The files that those replies name.
    pub files: Vec<String>,
}

pub struct Process {
    wire: BufReader<Wire>,
}

impl Process {
    pub fn start(program: &Program) -> Result<(Self, Greeting), Fault> {
        let wire = Wire::spawn(program.to_command()).map_err(|cause| Fault {
            kind: FaultKind::Ended,
            deed: format!("did not start: {}", program.cannot_start(&cause)),
            stderr: String::new(),
            left_request_unread: false,
        })?;
        let mut process = Self {
            wire: BufReader::new(wire),
        };
        let allowed = program.timeout.max(LEAST_PATIENCE);
        process.wire.get_mut().allow(allowed);
        match Greeting::read(&mut process.wire) {
            Ok(greeting) => Ok((process, greeting)),
            Err(error) => Err(process.diagnose(program, &error, allowed)),
        }
    }

    pub fn id(&self) -> u32 {
        self.wire.get_ref().process_id()
    }

    /// Sends one message, and reads its answer. The process comes back only if it did nothing wrong.
    pub fn exchange<T>(
        mut self,
        program: &Program,
        send: impl Fn(&mut BufWriter<&mut Wire>) -> io::Result<()>,
        receive: impl Fn(&mut BufReader<Wire>) -> io::Result<T>,
    ) -> Result<(Self, T), Fault> {
        self.wire.get_mut().allow(program.timeout);
        let sent = send(&mut BufWriter::new(self.wire.get_mut()));
        match sent.and_then(|()| receive(&mut self.wire)) {
            Err(error) => Err(self.diagnose(program, &error, program.timeout)),
            // Left there, they would pass for the start of the next reply.
            Ok(_) if self.has_surplus() => Err(self.surplus()),
            Ok(answer) => Ok((self, answer)),
        }
    }

    /// For a caller that has something to do before the reply can come.
    pub fn send(
        &mut self,
        program: &Program,
        request: &Request,
        inputs: &[Tensor],
    ) -> io::Result<()> {
        self.wire.get_mut().allow(program.timeout);
        protocol::write_request(&mut BufWriter::new(self.wire.get_mut()), request, inputs)
    }

    pub fn receive(&mut self, program: &Program, request: &Request) -> io::Result<Reply> {
        self.wire.get_mut().allow(program.timeout);
        Ok(read_returns(&mut self.wire, program, request, &mut Vec::new())?.first)
    }

    /// Sends as many of the first `calls` as fit in the pipe, and then adds the reply to each to `batch`.
    pub fn exchange_many<'a>(
        mut self,
        program: &Program,
        calls: impl Iterator<Item = (Request, &'a [Tensor])>,
        batch: &mut Batch,
    ) -> Result<Self, Fault> {
        let talk = || {
            self.wire.get_mut().allow(program.timeout);
            match send_while_room(self.wire.get_mut(), calls, &mut batch.requests) {
                // A driver that died on one request has still answered those before it.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                sent => sent?,
            }
            for request in &batch.requests {
                self.wire.get_mut().allow(program.timeout);
                let reply = read_returns(&mut self.wire, program, request, &mut batch.files)?;
                batch.replies.push(reply);
            }
            Ok(())
        };
        match talk() {
            Ok(()) => self.check_quiet(),
            Err(error) => Err(self.diagnose(program, &error, program.timeout)),
        }
    }

    /// Checks that nothing has been written since the last answer.
    pub fn check_quiet(mut self) -> Result<Self, Fault> {
        if self.has_surplus() {
            return Err(self.surplus());
        }
        Ok(self)
    }

    /// Ends the process's input. It must then write nothing more, and exit with status 0.
    pub fn finish(mut self, program: &Program) -> Result<(), Fault> {
        let allowed = program.timeout.max(LEAST_PATIENCE);
        let wire = self.wire.get_mut();
        if wire.close(allowed) {
            return Err(self.surplus());
        }
        let Some(status) = wire.exit_status() else {
            let seconds = allowed.as_secs_f64();
            let deed = format!("did not exit within {seconds} s of the end of its input");
            return Err(self.fault(FaultKind::Silent, deed));
        };
        if status.success() {
            return Ok(());
        }
        let exited = || format!("exited with status {}", status.code().unwrap_or_default());
        let deed = program.killed_by(status).unwrap_or_else(exited);
        Err(self.fault(FaultKind::Ended, deed))
    }

    /// Lets the process end by itself if it is quick about it, and takes no interest in how.
    pub fn dismiss(mut self) {
        let wire = self.wire.get_mut();
        wire.close(TIME_TO_DIE);
        wire.exit_status();
    }

    fn has_surplus(&mut self) -> bool {
        !self.wire.buffer().is_empty() || self.wire.get_mut().has_output()
    }

    fn surplus(self) -> Fault {
        let deed = "broke the protocol with more bytes than the outputs hold";
        self.fault(FaultKind::StrayBytes, deed.to_string())
    }

    /// Works out what the process did from the `error` that talking to it gave.
    fn diagnose(mut self, program: &Program, error: &io::Error, allowed: Duration) -> Fault {
        let wire = self.wire.get_mut();
        match error.kind() {
            ErrorKind::TimedOut => {
                let deed = format!("gave no complete answer within {} s", allowed.as_secs_f64());
                self.fault(FaultKind::Silent, deed)
            }
            ErrorKind::InvalidData => self.fault(
                FaultKind::StrayBytes,
                format!("broke the protocol with {error}"),
            ),
            _ => {
                wire.close(TIME_TO_DIE);
                let deed = match wire.exit_status() {
                    None => "closed its pipes".to_string(),
                    Some(status) => program.killed_by(status).unwrap_or_else(|| {
                        let code = status.code().unwrap_or_default();
                        format!("exited with status {code} before its answer was complete")
                    }),
                };
                self.fault(FaultKind::Ended, deed)
            }
        }
    }

    fn fault(mut self, kind: FaultKind, deed: String) -> Fault {
        let wire = self.wire.get_mut();
        let lines = wire.stderr_lines();
        let mut stderr = String::new();
        if !lines.is_empty() {
            stderr = format!("\nthe end of its stderr:\n| {}", lines.join("\n| "));
        }
        if stderr.contains("unable to find CPU model") {
            stderr += &format!(
                "\nthis qemu lacks that CPU, as those in cross's images do; {CONTAINER_VARIABLE}=docker brings a newer one"
            );
        }
        Fault {
            kind,
            deed,
            stderr,
            left_request_unread: wire.has_unread_input(),
        }
    }
}

/// Each call of the kernel gets the whole timeout.
pub fn read_returns(
    wire: &mut BufReader<Wire>,
    program: &Program,
    request: &Request,
    files: &mut Vec<String>,
) -> io::Result<Returns> {
    protocol::read_returns(wire, request, files, |wire| {
        wire.get_mut().allow(program.timeout)
    })
}

/// Sends requests and adds them to `sent`, but no more than the pipe holds. Otherwise we might wait for the driver to
/// read while it waits for us to.
fn send_while_room<'a>(
    wire: &mut Wire,
    calls: impl Iterator<Item = (Request, &'a [Tensor])>,
    sent: &mut Vec<Request>,
) -> io::Result<()> {
    // A write may leave part of one of the pipe's pages unused.
    let mut room = wire.capacity() / 2;
    let mut pipe = BufWriter::new(wire);
    let mut message = Vec::new();
    for (request, inputs) in calls {
        if inputs.iter().any(|input| input.bytes().len() > room) {
            break;
        }
        message.clear();
        protocol::write_request(&mut message, &request, inputs)?;
        if message.len() > room {
            break;
        }
        room -= message.len();
        sent.push(request);
        pipe.write_all(&message)?;
    }
    pipe.flush()
}

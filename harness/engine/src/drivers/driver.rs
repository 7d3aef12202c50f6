//! A driver across all of its processes. It decides whether a fault belongs to the request at hand or to the driver as
//! a whole, and starts a new process after each.

use std::io::{self, BufReader, BufWriter};

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::kernel::protocol::{self, Greeting};
use driftcheck::internals::kernel::{Feature, REFERENCE, Reply, Request, Returns};
use driftcheck::internals::shell;
use driftcheck::internals::targets::{TRIPLE, architecture};
use driftcheck_core::tensor::Tensor;

use super::process::{Batch, Fault, FaultKind, Process, read_returns};
use super::program::Program;
use super::used_files::UsedFiles;
use super::wire::Wire;
use crate::records::FileDigests;

/// Something that a driver did wrong after an answer, which no one request can be blamed for.
pub struct LateFault {
    pub place: Place,
    /// The kernel that it had answered for last. It is empty if there was none.
    pub last_kernel: String,
    fault: Fault,
}

impl LateFault {
    /// Whether stray bytes may have been taken for the answers to other requests.
    pub fn may_garble_answers(&self) -> bool {
        self.fault.kind == FaultKind::StrayBytes
    }

    /// `last_trial` names what the driver had answered last, if that is known.
    pub fn account(&self, last_trial: Option<&str>) -> String {
        let Fault { deed, stderr, .. } = &self.fault;
        let mut account = format!("after it had answered, the driver {deed}");
        if let Some(name) = last_trial {
            account += &format!("; its last answer was to {name}");
        }
        account + stderr
    }
}

/// A driver that knows no surroundings would send only one reply.
fn as_understood(mut request: Request, greeting: &Greeting) -> Request {
    if !greeting.declares(Feature::Surroundings) {
        request.surroundings.clear();
    }
    request
}

/// Only a driver can tell what its kernel asks for. One that does not watch that may know nothing
/// of an extra, so it is never sent one.
fn declined_unsent(request: &Request, greeting: &Greeting) -> Option<Reply> {
    let names = request
        .extras
        .first()
        .filter(|_| !greeting.declares(Feature::Extras))?;
    Some(Reply::Unsupported(format!(
        "the case has `{}`, and the driver does not declare `feature extras`",
        names[0]
    )))
}

pub struct Driver {
    pub program: Program,
    pub greeting: Greeting,
    process: Option<Process>,
    used_files: UsedFiles,
    /// Whether the present process has answered anything yet.
    has_answered: bool,
    last_kernel: String,
    /// A fault that is the driver's own unless the next request turns out to cause it.
    suspect: Option<Fault>,
    pub(super) late_faults: Vec<LateFault>,
}

impl Driver {
    /// A driver that cannot even greet is a fault of the set-up, as there are no trials yet to blame.
    pub fn start(program: &Program) -> Result<Self> {
        let mut used_files = UsedFiles::of(program);
        let (process, greeting) = Process::start(program).map_err(|fault| {
            let command = shell::command(program.words());
            let account = fault.into_reply().account();
            program
                .place
                .error(format!("no greeting from `{command}`: {account}"))
        })?;
        used_files.add_named(&greeting.files);
        if !greeting.declares(Feature::Files) {
            used_files.add_scripts_near(&program.command);
        }
        used_files.look_at(process.id());
        Ok(Self {
            program: program.clone(),
            greeting,
            process: Some(process),
            used_files,
            has_answered: false,
            last_kernel: String::new(),
            suspect: None,
            late_faults: Vec::new(),
        })
    }

    pub fn is_native(&self) -> bool {
        self.program.runner.is_empty()
            && self.greeting.target.as_deref() == Some(architecture(TRIPLE))
    }

    pub fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Returns {
        if let Some(declined) = declined_unsent(request, &self.greeting) {
            return declined.into();
        }
        if !request.surroundings.is_empty() && !self.greeting.declares(Feature::Surroundings) {
            return self.call(&as_understood(request.clone(), &self.greeting), inputs);
        }
        let exchanged = self.exchange(
            |to| protocol::write_request(to, request, inputs),
            |from, program| {
                let mut files = Vec::new();
                Ok((read_returns(from, program, request, &mut files)?, files))
            },
        );
        if request.kernel != REFERENCE {
            self.last_kernel.clone_from(&request.kernel);
        }
        let (reply, files) =
            exchanged.unwrap_or_else(|fault| (fault.into_reply().into(), Vec::new()));
        self.note_files(std::slice::from_ref(request), &files);
        reply
    }

    /// The files that its answers so far depend on.
    pub(super) fn files(&mut self) -> &FileDigests {
        self.look_at_process();
        self.used_files.digests.drop_vanished(&self.program.folder);
        &self.used_files.digests
    }

    /// `named` are the files in the replies to the `answered` requests.
    fn note_files(&mut self, answered: &[Request], named: &[String]) {
        self.used_files.add_named(named);
        let mut is_due = false;
        for request in answered {
            is_due |= self.used_files.is_due_after(&request.kernel, &request.op);
        }
        if is_due {
            self.look_at_process();
        }
    }

    fn look_at_process(&mut self) {
        if let Some(process) = &self.process {
            self.used_files.look_at(process.id());
        }
    }

    /// Says what cannot be checked of it, for want of features, if anything.
    pub(super) fn unchecked(&self) -> Option<String> {
        let lacking = Feature::ALL
            .into_iter()
            .filter(|&feature| !self.greeting.declares(feature));
        let gaps: Vec<String> = lacking
            .filter_map(|feature| {
                Some(format!(
                    "{} (`feature {}`)",
                    feature.checks()?,
                    feature.name()
                ))
            })
            .collect();
        (!gaps.is_empty()).then(|| {
            format!(
                "{}: this driver does not declare every feature, so it could not be checked {}",
                self.program.place,
                gaps.join(", or ")
            )
        })
    }

    /// Sends the first of `calls` in one go, as many as are this driver's and fit in its pipe, and reads their replies.
    /// It stops at a fault, which the next `call` then looks into.
    pub(super) fn call_ahead<'a>(
        &mut self,
        calls: impl Iterator<Item = (Request, &'a [Tensor])>,
    ) -> Vec<Returns> {
        if !self.greeting.declares(Feature::Pipelining) {
            return Vec::new();
        }
        let Ok(process) = self.ready_process() else {
            return Vec::new();
        };
        let offers = &self.greeting.offers;
        let own_calls = calls.take_while(|(request, _)| {
            offers.has(&request.kernel, &request.op)
                && declined_unsent(request, &self.greeting).is_none()
        });
        let own_calls =
            own_calls.map(|(request, inputs)| (as_understood(request, &self.greeting), inputs));
        let mut batch = Batch::default();
        let outcome = process.exchange_many(&self.program, own_calls, &mut batch);

        let Batch {
            requests,
            mut replies,
            files,
        } = batch;
        let answered = &requests[..replies.len()];
        if let Some(last) = answered.last() {
            self.has_answered = true;
            self.last_kernel.clone_from(&last.kernel);
        }
        match outcome {
            Ok(process) => self.process = Some(process),
            Err(fault) if replies.len() == requests.len() => self.note_late(fault),
            Err(fault) if fault.kind == FaultKind::Silent => {
                replies.push(fault.into_reply().into())
            }
            Err(fault) => self.suspect = Some(fault),
        }
        self.note_files(answered, &files);
        replies
    }

    /// Has the driver do a piece of a sweep by itself.
    pub fn sweep<T: serde::de::DeserializeOwned>(&mut self, json: &str) -> Result<T, Reply> {
        let result = self.exchange(
            |to| protocol::write_sweep(to, json),
            |from, _| Ok(serde_json::from_str(&protocol::read_sweep_reply(from)?)?),
        );
        result.map_err(Fault::into_reply)
    }

    /// Ends the present process, and notes a late fault if it does not end well. The next call starts another.
    pub(super) fn end_process(&mut self) {
        self.look_at_process();
        if let Some(process) = self.process.take()
            && let Err(fault) = process.finish(&self.program)
        {
            self.note_late(fault);
        }
    }

    /// A fault in a process that has answered before may have been left over from an earlier request. So the request
    /// gets a second try on a new process, and is blamed only if it fails there too.
    fn exchange<T>(
        &mut self,
        send: impl Fn(&mut BufWriter<&mut Wire>) -> io::Result<()>,
        receive: impl Fn(&mut BufReader<Wire>, &Program) -> io::Result<T>,
    ) -> Result<T, Fault> {
        let mut suspect = self.suspect.take();
        loop {
            let process = self.ready_process()?;
            let fault =
                match process.exchange(&self.program, &send, |from| receive(from, &self.program)) {
                    Ok((process, answer)) => {
                        if let Some(fault) = suspect {
                            self.note_late(fault);
                        }
                        self.process = Some(process);
                        self.has_answered = true;
                        return Ok(answer);
                    }
                    Err(fault) => fault,
                };
            // A second try at a request that was read and never answered would only double the wait.
            let hung_on_request = fault.kind == FaultKind::Silent && !fault.left_request_unread;
            if !self.has_answered || hung_on_request {
                return Err(fault);
            }
            suspect = Some(fault);
        }
    }

    /// Takes the present process, or starts a new one if that is gone or has written something unasked.
    fn ready_process(&mut self) -> Result<Process, Fault> {
        match self.process.take() {
            Some(process) if !self.has_answered => return Ok(process),
            Some(process) => match process.check_quiet() {
                Ok(process) => return Ok(process),
                Err(fault) => self.note_late(fault),
            },
            None => {}
        }
        self.has_answered = false;
        let (process, _) = Process::start(&self.program)?;
        Ok(process)
    }

    fn note_late(&mut self, fault: Fault) {
        self.late_faults.push(LateFault {
            place: self.program.place.clone(),
            last_kernel: self.last_kernel.clone(),
            fault,
        });
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            process.dismiss();
        }
    }
}

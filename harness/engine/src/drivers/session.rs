//! A profile's running drivers, as one source of kernels.

use driftcheck::internals::build_facts;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Feature, Kernels, Offers, REFERENCE, Reply, Request, Returns};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::Profile;
use driftcheck::internals::targets::{architecture, contradicts};
use driftcheck_core::tensor::Tensor;
use driftcheck_core::wording::unknown;

use super::driver::{Driver, LateFault};
use super::program::Program;
use crate::records::FileDigests;

pub struct Session {
    pub drivers: Vec<Driver>,
    offers: Offers,
}

/// What a driver says of itself must fit the profile, so that a run is never mislabelled.
fn check_label(driver: &Driver, profile: &Profile) -> Result<(), String> {
    let greeting = &driver.greeting;
    let expected = architecture(&profile.target);
    if greeting.facts.contains_key("triple") {
        // A driver's own `env` and runner count too.
        let mut profile = profile.clone();
        profile.env.extend(driver.program.env.clone());
        profile.runner = driver.program.runner.clone();
        build_facts::check(&greeting.facts, &profile)?;
    }
    match &greeting.target {
        Some(target) if contradicts(target, &profile.target) => Err(format!(
            "profile {} is for {expected}, but this driver was built for {target}",
            profile.name
        )),
        _ if greeting.offers.pairs().next().is_none() => {
            Err("this driver offers no kernel".to_string())
        }
        _ => Ok(()),
    }
}

impl Session {
    pub(crate) fn start<'a>(
        profile: &Profile,
        programs: impl Iterator<Item = &'a Program>,
    ) -> Result<Self> {
        let mut session = Self {
            drivers: Vec::new(),
            offers: Offers::default(),
        };
        for program in programs {
            let driver = Driver::start(program)?;
            check_label(&driver, profile).map_err(|cause| program.place.error(cause))?;
            for (kernel, op) in driver.greeting.offers.pairs() {
                if !session.offers.add(kernel, op) && kernel != REFERENCE {
                    return Err(program.place.error(format!(
                        "another driver of {} also offers {op} as kernel `{kernel}`",
                        profile.name
                    )));
                }
            }
            session.drivers.push(driver);
        }
        Ok(session)
    }

    pub fn require(&self, kernel: &str, op: &str) -> Result<()> {
        if self.offers.has(kernel, op) {
            return Ok(());
        }
        let kind = format!("{op} kernel");
        Err(Error::new(unknown(&kind, kernel, self.offers.for_op(op))))
    }

    /// The files that the drivers' answers so far depend on: their sources, programs, libraries and modules. Ask after
    /// the last call, since a driver may load more as it goes.
    pub fn files(&mut self) -> FileDigests {
        let mut files = FileDigests::default();
        for driver in &mut self.drivers {
            files.merge(driver.files());
        }
        files
    }

    /// A sentence for each driver of which something cannot be checked.
    pub fn unchecked(&self) -> Vec<String> {
        self.drivers.iter().filter_map(Driver::unchecked).collect()
    }

    /// At least one and up to `count` sessions, each with its own process of just the driver that has the kernel.
    pub fn into_workers(mut self, kernel: &str, op: &str, count: usize) -> Result<Vec<Self>> {
        self.drivers
            .retain(|driver| driver.greeting.offers.has(kernel, op));
        let mut sessions = Vec::new();
        for _ in 1..count {
            sessions.push(Self {
                drivers: vec![Driver::start(&self.drivers[0].program)?],
                offers: self.offers.clone(),
            });
        }
        sessions.push(self);
        Ok(sessions)
    }

    /// Ends every driver. It is an error if one misbehaved after an answer: it wrote surplus bytes, crashed, hung or
    /// exited with another status than 0. No result of this session should be trusted until this has passed.
    pub fn finish(mut self) -> Result<()> {
        self.end_processes();
        self.check_so_far()
    }

    /// Like `finish`, but the drivers go on.
    pub fn check_so_far(&mut self) -> Result<()> {
        let faults = self.take_late_faults();
        refuse(
            faults
                .iter()
                .map(|fault| fault.place.error(fault.account(None))),
        )
    }

    /// Ends each driver's present process. A later call starts another.
    pub fn end_processes(&mut self) {
        for driver in &mut self.drivers {
            driver.end_process();
        }
    }

    /// What the drivers have done wrong after their answers, since this was last asked.
    pub fn take_late_faults(&mut self) -> Vec<LateFault> {
        let drivers = self.drivers.iter_mut();
        drivers
            .flat_map(|driver| driver.late_faults.drain(..))
            .collect()
    }

    /// The replies to as many of the first `calls` as one driver can be sent at once, and then answers without a fault.
    pub fn call_ahead<'a>(
        &mut self,
        calls: impl Iterator<Item = (Request, &'a [Tensor])>,
    ) -> Vec<Returns> {
        let mut calls = calls.peekable();
        match calls.peek().and_then(|(first, _)| self.driver_for(first)) {
            Some(at) => self.drivers[at].call_ahead(calls),
            None => Vec::new(),
        }
    }

    /// The position of the driver that serves `request`.
    fn driver_for(&self, request: &Request) -> Option<usize> {
        let serves = |driver: &Driver| driver.greeting.offers.has(&request.kernel, &request.op);
        self.drivers.iter().position(serves)
    }
}

impl Kernels for Session {
    fn offers(&self) -> &Offers {
        &self.offers
    }

    fn call_in_each(&mut self, request: &Request, inputs: &[Tensor]) -> Returns {
        let Request { kernel, op, .. } = request;
        match self.driver_for(request) {
            Some(at) => self.drivers[at].call(request, inputs),
            None => Reply::Error(format!("no driver offers {op} as kernel `{kernel}`")).into(),
        }
    }

    fn declares(&self, request: &Request, feature: Feature) -> bool {
        let driver = self.driver_for(request);
        driver.is_some_and(|at| self.drivers[at].greeting.declares(feature))
    }
}

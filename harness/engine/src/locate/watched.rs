//! A side's process under a debugger, which is replaced when an experiment ruins it.

use std::time::{Duration, Instant};

use driftcheck::internals::kernel::{Reply, Request};
use driftcheck_core::computation::Computation;

use super::flow::Flow;
use super::inferior::{Inferior, Patience};
use super::located::Obstacle;
use super::symbols::Symbols;
use super::watch::{Amend, Code, Stops};
use crate::drivers::{Driver, Process, Program};

/// A changed result may be a loop's counter. An experiment is ended once it has taken this many
/// times as long as watching every step did, and the margin too.
const MOST_TIMES_AS_LONG: u32 = 3;
const MARGIN: Duration = Duration::from_millis(500);
/// A Python under qemu takes seconds to start.
const MOST_REPLACEMENTS: usize = 8;

/// One watched call.
pub struct Pass {
    pub flow: Flow,
    pub reply: Reply,
}

pub struct Watched {
    /// It is dropped first, so that nothing waits for a stopped process.
    code: Code,
    process: Process,
    program: Program,
    target: String,
    kernel: String,
    last_trace: Duration,
    /// What has left the process in a state that it cannot go on from.
    failure: Option<Obstacle>,
    replacements: usize,
}

impl Watched {
    pub fn start(
        driver: &Driver,
        target: &str,
        kernel: &str,
        case: &Computation,
    ) -> Result<Self, Obstacle> {
        let (process, inferior) = Inferior::start(
            &driver.program,
            target,
            &Request::new(case, kernel),
            &case.inputs,
        )?;
        let symbols = Symbols::of_process(inferior.id, inferior.base)?;
        Ok(Self {
            code: Code::new(inferior, symbols),
            process,
            program: driver.program.clone(),
            target: target.to_string(),
            kernel: kernel.to_string(),
            last_trace: Duration::ZERO,
            failure: None,
            replacements: 0,
        })
    }

    pub fn call(
        &mut self,
        case: &Computation,
        stops: &Stops,
        amend: Amend<'_>,
    ) -> Result<Pass, Obstacle> {
        if let Some(failure) = &self.failure {
            if self.replacements == MOST_REPLACEMENTS {
                return Err(failure.clone());
            }
            self.replace_process(case)?;
        }
        if matches!(stops, Stops::Everywhere { .. }) {
            // A kernel may prepare itself for each new shape, which is not worth watching.
            let request = Request::new(case, &self.kernel);
            self.process.send(&self.program, &request, &case.inputs)?;
            self.process.receive(&self.program, &request)?;
        }
        let start = Instant::now();
        let pass = self.try_call(case, stops, amend);
        if matches!(stops, Stops::Everywhere { .. }) {
            self.last_trace = start.elapsed();
        }
        self.failure = pass
            .as_ref()
            .err()
            .filter(|obstacle| matches!(obstacle, Obstacle::Failed(_)))
            .cloned();
        pass
    }

    fn replace_process(&mut self, case: &Computation) -> Result<(), Obstacle> {
        self.replacements += 1;
        let (process, inferior) = Inferior::start(
            &self.program,
            &self.target,
            &Request::new(case, &self.kernel),
            &case.inputs,
        )?;
        let symbols = self.code.symbols.pass_to(inferior.id)?;
        self.code = Code::new(inferior, symbols);
        self.process = process;
        Ok(())
    }

    fn try_call(
        &mut self,
        case: &Computation,
        stops: &Stops,
        amend: Amend<'_>,
    ) -> Result<Pass, Obstacle> {
        let request = Request {
            is_marked: true,
            ..Request::new(case, &self.kernel)
        };
        let _watchdog = self.code.inferior.watchdog(match stops {
            Stops::Everywhere { .. } => Patience::ForEachStep(self.program.timeout),
            Stops::At(_) => Patience::InAll(self.last_trace * MOST_TIMES_AS_LONG + MARGIN),
        });
        self.code.inferior.debugger.attach()?;
        self.process.send(&self.program, &request, &case.inputs)?;
        self.code.inferior.run_to_mark()?;
        let flow = {
            #[cfg(target_os = "linux")]
            let _sleepers = super::debugger::Sleepers::hold(self.code.inferior.id);
            let flow = self.code.watch(&case.inputs, stops, amend);
            let cleared = self.code.inferior.debugger.clear();
            flow.and_then(|flow| Ok(cleared.map(|()| flow)?))
        };
        match flow {
            Ok(_) => {}
            Err(failed @ Obstacle::Failed(_)) => return Err(failed),
            Err(_) => self.code.inferior.run_to_mark()?,
        }
        self.code.inferior.debugger.release()?;
        let reply = self.process.receive(&self.program, &request)?;
        Ok(Pass { flow: flow?, reply })
    }
}

//! Running one profile's trials on its drivers.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Kernels, REFERENCE, Request};
use driftcheck::internals::suite::{Case, Profile};
use driftcheck::internals::trial::{Precisions, Roster, Status, Trial};

use crate::chosen_cases::{ChosenCases, Scope};
use crate::drivers::{LateFault, Launch, Session};
use crate::records::Run;
use crate::terminal;

/// A driver that misbehaves after every answer would otherwise fill the screen.
const DRIVER_FAULTS_KEPT: usize = 5;
/// Sending requests ahead saves waiting for each answer in turn, which shows only when there are this many.
const SENT_AHEAD_FROM: usize = 64;
const MOST_SENT_AHEAD: usize = 256;

/// Builds and starts the profile's programs, and runs the chosen trials.
pub fn run_profile<'a>(
    chosen: &'a ChosenCases,
    profile: &'a Profile,
    launch: &Launch,
) -> Result<Run<'a>> {
    let built = launch.build(&chosen.suite.root, profile)?;
    let session = built.start()?;
    let environment = built.environment(&session);
    let offers = session.offers().clone();
    let roster = Roster {
        profile,
        offers: &offers,
    };
    let Scope { cases, is_whole } = chosen.scope(&offers)?;
    roster.require_kernels(cases, &chosen.filter)?;
    roster.require_golden_sources(cases)?;
    if is_whole {
        roster.require_sound_rules(cases)?;
    }

    let mut planned = roster.trials(cases);
    planned.retain(|(case, kernel)| chosen.filter.takes_trial(&case.id, kernel));
    let mut runner = Runner {
        profile,
        session,
        precisions: Precisions::default(),
        trials: Vec::with_capacity(planned.len()),
        driver_faults: Vec::new(),
        may_be_garbled: false,
    };
    runner.run_all(&planned);

    let mut run = Run {
        profile,
        environment,
        missing_ops: roster.missing_ops(),
        offers,
        trials: runner.trials,
        driver_faults: runner.driver_faults,
        not_run: 0,
    };
    if is_whole {
        run.missing_ops.extend(run.declined_ops(cases));
    }
    Ok(run)
}

struct Runner<'a> {
    profile: &'a Profile,
    session: Session,
    precisions: Precisions,
    trials: Vec<Trial<'a>>,
    driver_faults: Vec<String>,
    /// Whether a driver has written stray bytes, which some trial may have taken for its answer.
    may_be_garbled: bool,
}

impl<'a> Runner<'a> {
    fn run_all(&mut self, planned: &[(&'a Case, &str)]) {
        let progress = terminal::progress(self.profile.label(), Some(planned.len() as u64));
        while self.trials.len() < planned.len() {
            if planned.len() >= SENT_AHEAD_FROM {
                self.run_ahead(&planned[self.trials.len()..]);
            }
            // Whatever stopped those, the next trial goes alone, so that a fault in it is blamed with care.
            if let Some(&(case, kernel)) = planned.get(self.trials.len()) {
                let trial = self.run(case, kernel);
                // A late fault that this trial came upon belongs to the trials before it.
                self.note_late_faults();
                self.trials.push(trial);
            }
            progress.set_position(self.trials.len() as u64);
        }
        self.session.end_processes();
        self.note_late_faults();
        if self.may_be_garbled {
            self.rerun_failures_alone();
        }
    }

    /// Runs some of the first of `planned`, or none, without waiting for each answer before sending the next request.
    fn run_ahead(&mut self, planned: &[(&'a Case, &str)]) {
        let profile = self.profile;
        let offers = self.session.offers();
        let takes_one_call = |&&(case, kernel): &&(&Case, &str)| {
            !profile.asks_precision(case, kernel) && !offers.has(REFERENCE, &case.op)
        };
        let simple = planned
            .iter()
            .take(MOST_SENT_AHEAD)
            .take_while(takes_one_call)
            .count();
        let calls = planned[..simple].iter();
        let calls =
            calls.map(|&(case, kernel)| (Request::new(case, kernel), case.inputs.as_slice()));
        let replies = self.session.call_ahead(calls);
        self.note_late_faults();
        for (&(case, kernel), reply) in planned.iter().zip(replies) {
            self.trials
                .push(Trial::judge(profile, case, kernel, None, reply));
        }
    }

    fn run(&mut self, case: &'a Case, kernel: &str) -> Trial<'a> {
        Trial::run(
            self.profile,
            case,
            kernel,
            &mut self.session,
            &self.precisions,
        )
    }

    fn note_late_faults(&mut self) {
        for fault in self.session.take_late_faults() {
            self.may_be_garbled |= fault.may_garble_answers();
            if self.driver_faults.len() < DRIVER_FAULTS_KEPT {
                self.driver_faults.push(self.describe(&fault));
            }
        }
    }

    fn describe(&self, fault: &LateFault) -> String {
        let last = self
            .trials
            .iter()
            .rfind(|it| it.kernel == fault.last_kernel);
        let account = fault.account(last.map(Trial::name).as_deref());
        format!("{} on {}: {account}", fault.place, self.profile.name)
    }

    /// Gives each trial with a wrong answer a process of its own, where no other trial's bytes can reach it.
    fn rerun_failures_alone(&mut self) {
        for at in 0..self.trials.len() {
            let trial = &self.trials[at];
            if trial.verdict.status == Status::Failed && trial.case.golden().is_ok() {
                self.trials[at] = self.run(trial.case, &trial.kernel.clone());
                self.session.end_processes();
            }
        }
    }
}

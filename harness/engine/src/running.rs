//! Running one profile's trials on its drivers.

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Examination, Kernels, REFERENCE, Reply, Request};
use driftcheck::internals::suite::{Case, Profile};
use driftcheck::internals::trial::{Precisions, Roster, Status, Trial};

use crate::chosen_cases::{ChosenCases, Scope};
use crate::drivers::{LateFault, Launch, Session, SessionPool};
use crate::history;
use crate::progress::{Activity, Ongoing};
use crate::records::Run;

/// A driver that misbehaves after every answer would otherwise fill the screen.
const DRIVER_FAULTS_KEPT: usize = 5;
/// Sending requests ahead saves waiting for each answer in turn, which shows only when there are
/// this many.
const SENT_AHEAD_FROM: usize = 64;
const MOST_SENT_AHEAD: usize = 256;

/// Builds and starts the profile's programs, and runs the chosen trials.
pub fn run_profile<'a>(
    chosen: &'a ChosenCases,
    profile: &'a Profile,
    launch: &Launch,
) -> Result<Run<'a>> {
    run_some(chosen, profile, launch, |planned| {
        planned.retain(|(case, kernel)| chosen.filter.takes_trial(&case.id, kernel));
    })
}

/// Like `run_profile`, but `narrow` is given every case with each of its kernels, and leaves those
/// that are to run.
pub fn run_some<'a>(
    chosen: &'a ChosenCases,
    profile: &'a Profile,
    launch: &Launch,
    narrow: impl FnOnce(&mut Vec<(&Case, &str)>),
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
    narrow(&mut planned);
    let mut runner = Runner {
        profile,
        session,
        others: SessionPool::new(&chosen.suite, *launch),
        unreachable_peer: None,
        precisions: Precisions::default(),
        trials: Vec::with_capacity(planned.len()),
        driver_faults: Vec::new(),
        may_be_garbled: false,
    };
    runner.run_all(&planned);
    if let Some(error) = runner.unreachable_peer {
        return Err(error);
    }
    let mut files = runner.session.files();
    files.merge(&runner.others.files());
    runner.others.finish()?;

    let mut run = Run {
        profile,
        environment,
        missing_ops: roster.missing_ops(),
        offers,
        trials: runner.trials,
        driver_faults: runner.driver_faults,
        unchecked: runner.session.unchecked(),
        files,
        not_run: 0,
        filtered_out: 0,
    };
    if is_whole {
        run.missing_ops.extend(run.declined_ops(cases));
    }
    Ok(run)
}

struct Runner<'a> {
    profile: &'a Profile,
    session: Session,
    /// For the profiles that a rule's `same_as` names.
    others: SessionPool<'a>,
    /// Why one of those could not be built or started.
    unreachable_peer: Option<Error>,
    precisions: Precisions,
    trials: Vec<Trial<'a>>,
    driver_faults: Vec<String>,
    /// Whether a driver has written stray bytes, which some trial may have taken for its answer.
    may_be_garbled: bool,
}

impl<'a> Runner<'a> {
    fn run_all(&mut self, planned: &[(&'a Case, &str)]) {
        let profile = &self.profile.label();
        let ongoing = Ongoing::counting(Activity::Running { profile }, 0..planned.len() as u64);
        while self.trials.len() < planned.len() {
            if planned.len() >= SENT_AHEAD_FROM {
                self.run_ahead(&planned[self.trials.len()..]);
            }
            // Whatever stopped those, the next trial goes alone, so that a fault in it is blamed
            // with care.
            if let Some(&(case, kernel)) = planned.get(self.trials.len()) {
                let trial = self.run(case, kernel);
                // A late fault that this trial came upon belongs to the trials before it.
                self.note_late_faults();
                self.trials.push(trial);
            }
            ongoing.reach(self.trials.len() as u64);
        }
        self.session.end_processes();
        self.note_late_faults();
        if self.may_be_garbled {
            self.rerun_failures_alone();
        } else {
            history::blame_earlier_calls(&mut self.session, &mut self.trials);
        }
    }

    /// Runs some of the first of `planned`, or none, without waiting for each answer before sending
    /// the next request.
    fn run_ahead(&mut self, planned: &[(&'a Case, &str)]) {
        let profile = self.profile;
        let offers = self.session.offers();
        let takes_one_call = |&&(case, kernel): &&(&Case, &str)| {
            !profile.asks_precision(case, kernel)
                && !offers.has(REFERENCE, &case.op)
                && profile.peers_for(case, kernel, None).is_empty()
        };
        let simple = planned
            .iter()
            .take(MOST_SENT_AHEAD)
            .take_while(takes_one_call)
            .count();
        let request_for = |case, kernel| Request::of_a_trial(case, kernel, &profile.threads);
        let calls = planned[..simple].iter();
        let calls =
            calls.map(|&(case, kernel)| (request_for(case, kernel), case.inputs.as_slice()));
        let all_returns = self.session.call_ahead(calls);
        self.note_late_faults();
        for (&(case, kernel), returns) in planned.iter().zip(all_returns) {
            let replies = if returns.is_uneventful() {
                returns.first.into()
            } else {
                let (kernels, request) = (&mut self.session, &request_for(case, kernel));
                Examination {
                    kernels,
                    request,
                    inputs: &case.inputs,
                }
                .follow_up(returns)
            };
            let trial = Trial::judge(profile, case, kernel, None, replies, Vec::new());
            self.trials.push(trial);
        }
    }

    fn run(&mut self, case: &'a Case, kernel: &str) -> Trial<'a> {
        let mut elsewhere = |profile: &str, kernel: &str| {
            if profile == self.profile.name {
                return Some(Reply::Error(format!(
                    "no driver offers {} as kernel `{kernel}`",
                    case.op
                )));
            }
            if self.unreachable_peer.is_some() {
                return None;
            }
            let theirs = self.others.suite.profile(profile);
            match theirs.and_then(|theirs| self.others.session(theirs)) {
                Ok(session) => Some(session.run_case(case, kernel)),
                Err(error) => {
                    let with_need =
                        |cause: &str| format!("`same_as` needs profile {profile}, but {cause}");
                    self.unreachable_peer = Some(error.map_cause(with_need));
                    None
                }
            }
        };
        Trial::run(
            self.profile,
            case,
            kernel,
            &mut self.session,
            &self.precisions,
            &mut elsewhere,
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
            .rfind(|trial| trial.kernel == fault.last_kernel);
        let account = fault.account(last.map(Trial::name).as_deref());
        format!("{} on {}: {account}", fault.place, self.profile.name)
    }

    /// Gives each trial with a wrong answer a process of its own, where no other trial's bytes can
    /// reach it.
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

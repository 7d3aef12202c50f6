//! What to do about a failure.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::shell::Invocation;
use driftcheck_cause::is_plain_sum;
use itertools::Itertools;

use super::failure::{Cause, Failure};
use super::other_side::locating;

/// With more cases than this to bless, the command names only one.
const MOST_CASES_NAMED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Fix,
    FixOrAccept,
    ConfirmCause,
    FixOrAcceptOnceConfirmed,
    RevealOrder,
    MeasureEveryInput,
    Shrink,
    Locate,
    AcceptIfCloseEnough,
    MatchPeer,
    UpdateRules,
    AllowDeclining,
    BlessAll,
    CheckBlessing,
    SeeEvidence,
}

pub struct NextStep {
    pub purpose: Purpose,
    /// `None` for what only a person can do.
    pub command: Option<Invocation>,
}

impl NextStep {
    pub fn run(purpose: Purpose, command: Invocation) -> Self {
        let command = Some(command);
        Self { purpose, command }
    }

    fn by_hand(purpose: Purpose) -> Self {
        let command = None;
        Self { purpose, command }
    }
}

impl Failure<'_> {
    /// What to do, best first. `flags` are those that a command needs to run the kernels in the
    /// same way.
    pub fn next_steps(&self, flags: &[String]) -> Vec<NextStep> {
        let needs_a_place = matches!(
            self.cause,
            Cause::Unexplained { .. } | Cause::UnlikePeer { .. }
        );
        let locate = needs_a_place
            .then(|| locating(self.worst_trial(), self.runs))
            .flatten();
        let locate = locate.map(|command| NextStep::run(Purpose::Locate, command.flags(flags)));
        locate
            .into_iter()
            .chain(self.steps_of_cause(flags))
            .collect()
    }

    fn steps_of_cause(&self, flags: &[String]) -> Vec<NextStep> {
        let step = |purpose, command: Invocation| NextStep::run(purpose, command.flags(flags));
        let worst = self.worst_trial();
        if self.is_a_bug() {
            return vec![NextStep::by_hand(Purpose::Fix)];
        }
        match &self.cause {
            Cause::Behaviour { rivals: [], .. } => {
                vec![step(Purpose::FixOrAccept, self.propose())]
            }
            Cause::Behaviour { .. } => self.probing_steps(flags),
            Cause::Unexplained { .. }
                if self.parts.iter().any(|part| part.diagnosis.doubt.is_some()) =>
            {
                self.probing_steps(flags)
            }
            Cause::Unexplained { .. } => {
                let look_closer = if is_plain_sum(worst.case) {
                    step(Purpose::RevealOrder, self.probe())
                } else if worst.case.function().is_some() {
                    step(Purpose::MeasureEveryInput, self.on_worst_case("sweep"))
                } else {
                    let shrink = self.on_worst_case("shrink");
                    step(Purpose::Shrink, shrink)
                };
                if self
                    .parts
                    .iter()
                    .any(|part| part.cause.is_none() && part.excess.is_some())
                {
                    return vec![look_closer];
                }
                let purpose = Purpose::AcceptIfCloseEnough;
                vec![step(purpose, self.propose()), look_closer]
            }
            Cause::Found { .. } => vec![step(Purpose::AcceptIfCloseEnough, self.propose())],
            Cause::UnlikePeer { .. } => vec![NextStep::by_hand(Purpose::MatchPeer)],
            Cause::OutdatedRule(_) => vec![step(Purpose::UpdateRules, self.propose())],
            Cause::Golden(_) => self.blessing_steps(),
            Cause::Noted { .. } if matches!(worst.reply, Reply::Unsupported(_)) => {
                vec![step(Purpose::AllowDeclining, self.propose())]
            }
            Cause::Noted { .. } => Vec::new(),
        }
    }

    fn probing_steps(&self, flags: &[String]) -> Vec<NextStep> {
        vec![
            NextStep::run(Purpose::ConfirmCause, self.probe().flags(flags)),
            NextStep::run(
                Purpose::FixOrAcceptOnceConfirmed,
                self.propose().flags(flags),
            ),
        ]
    }

    fn propose(&self) -> Invocation {
        Invocation::new("propose")
            .options("--kernel", &self.kernels())
            .options("--op", &self.ops())
            .options("--profile", &self.profiles())
    }

    fn probe(&self) -> Invocation {
        let worst = self.worst_trial();
        Invocation::new("probe")
            .option("--kernel", &worst.kernel)
            .option("--op", &worst.case.op)
            .profile(&worst.profile.name)
    }

    fn on_worst_case(&self, subcommand: &'static str) -> Invocation {
        let worst = self.worst_trial();
        Invocation::new(subcommand)
            .operand(&worst.case.id)
            .option("--kernel", &worst.kernel)
            .profile(&worst.profile.name)
    }

    /// It names each case, since a wider command could overwrite a golden that has caught
    /// something.
    fn blessing_steps(&self) -> Vec<NextStep> {
        let cases = self
            .trials
            .iter()
            .map(|trial| trial.case)
            .unique_by(|case| &case.id);
        let cases: Vec<_> = cases.collect();
        let [first, others @ ..] = &cases[..] else {
            return Vec::new();
        };
        // The cause has the command for the first case.
        if others.is_empty() {
            return Vec::new();
        }
        let are_of_one_suite = cases.iter().map(|case| &case.included_from).all_equal();
        if cases.len() <= MOST_CASES_NAMED && are_of_one_suite {
            let ids = others.iter().map(|case| case.id.as_str());
            let all = ids.fold(first.bless_command(), Invocation::exact);
            return vec![NextStep::run(Purpose::BlessAll, all)];
        }
        let mut check = Invocation::new("bless").flags(&["--check"]);
        if let Some(suite) = &first.included_from {
            check = check.in_suite(suite);
        }
        vec![NextStep::run(Purpose::CheckBlessing, check)]
    }

    /// The command that runs the worst trial again.
    pub fn rerun(&self, flags: &[String]) -> Invocation {
        self.worst_trial().run_command().flags(flags)
    }
}

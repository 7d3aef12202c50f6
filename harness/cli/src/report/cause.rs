//! The trials that fail for one cause, in sentences. The terminal, the HTML page and the Markdown
//! summary all use these.

use std::fmt;

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::Case;
use driftcheck::internals::table::labelled;
use driftcheck::internals::trial::{Status, Trial, WrongElement};
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::ops::CUSTOM_PREFIX;
use driftcheck_core::wording::{count, with_commas};
use itertools::Itertools;

use super::behaviour::{against_definition, path_in_words};
use super::explanation::{blanks_in_words, some_of};
use crate::analysis::evidence::Blanks;
use crate::analysis::failure::{Cause, Failure};
use crate::analysis::observation::{Observation, is_plain_sum};

const WORST_SHOWN: usize = 3;
const RULES_SHOWN: usize = 3;
/// A note may end with a driver's stderr, of which the last lines say the most.
const NOTE_LINES_SHOWN: usize = 8;
/// With more cases than this to bless, the command names only one.
const MOST_CASES_NAMED: usize = 8;

/// Something to do about a failure.
pub struct Step {
    pub purpose: &'static str,
    pub command: Option<Invocation>,
}

impl Step {
    fn run(purpose: &'static str, command: Invocation) -> Self {
        let command = Some(command);
        Self { purpose, command }
    }

    fn by_hand(purpose: &'static str) -> Self {
        let command = None;
        Self { purpose, command }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.command {
            Some(command) => write!(f, "{}: {command}", self.purpose),
            None => f.write_str(self.purpose),
        }
    }
}

impl<'a> Failure<'a> {
    /// "FAIL", "CRASH" or "TIMEOUT".
    pub fn banner(&self) -> &'static str {
        self.worst_trial().verdict.status.banner()
    }

    /// Such as "simd quantize on armv7 (qemu cortex-a15): 40 of 44 trials".
    pub fn heading(&self) -> String {
        let profiles = self.trials.iter().map(|it| it.profile);
        let profiles = profiles
            .unique_by(|it| &it.name)
            .sorted_by_key(|it| &it.name);
        let labels: Vec<String> = profiles.map(|it| it.label()).collect();
        format!(
            "{} {} on {}: {} of {}",
            some_of(&self.kernels(), ", "),
            some_of(&self.ops(), ", "),
            some_of(&labels, ", "),
            with_commas(self.trials.len() as u64),
            count(with_commas(self.out_of as u64), "trial"),
        )
    }

    pub fn kernels(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.kernel)
    }

    pub fn ops(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.case.op)
    }

    pub fn profiles(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.profile.name)
    }

    fn distinct(&self, name: impl Fn(&'a Trial<'a>) -> &'a String) -> Vec<&'a str> {
        let names = self.trials.iter().map(|trial| name(trial).as_str());
        names.unique().sorted().collect()
    }

    /// The cause, a sentence or so to a line. The first line can stand alone.
    pub fn cause_lines(&self) -> Vec<String> {
        match &self.cause {
            Cause::Behaviour { fits, .. } => self.behaviour_lines(fits),
            Cause::Partial { fit } => vec![
                against_definition("In these trials it", fit, &self.definition()),
                "That reproduces them exactly, but no one cause fits all of the kernel's trials."
                    .into(),
            ],
            Cause::Unexplained { op, .. } => self.unexplained_lines(op),
            Cause::UnlikePeer(peer) => vec![format!(
                "Its outputs are not those of `{peer}`, which the rule's `same_as` names."
            )],
            Cause::OutdatedRule(stated) => vec![format!(
                "It gives the golden here, but its rule says that it {}.",
                path_in_words(stated)
            )],
            Cause::Golden(problem) => vec![self.worst_trial().case.needs_blessing(problem)],
            Cause::Noted { .. } => self.note_lines(),
        }
    }

    fn definition(&self) -> Behaviours {
        let each = self.explanations.iter().map(|it| &it.definition);
        each.fold(Behaviours::NONE, |all, more| all.union(more))
    }

    fn behaviour_lines(&self, fits: &[BehavesAs]) -> Vec<String> {
        let first = &fits[0];
        let mut diagnoses = self.explanations.iter().map(|it| &it.diagnosis);
        let doubt = diagnoses.find_map(|it| it.doubt.as_ref());
        let is_sure = fits.len() == 1 && doubt.is_none();
        let subject = if is_sure { "It" } else { "Perhaps it" };
        let mut lines = vec![against_definition(subject, first, &self.definition())];

        let outputs: u64 = self.explanations.iter().map(|it| it.outputs).sum();
        let is_a_bound = first.behaviours().outcomes() > 1;
        let verb = if is_a_bound {
            "accounts for"
        } else {
            "reproduces"
        };
        let mut evidence = match outputs {
            1 => format!("That {verb} its one output"),
            _ => format!("That {verb} all {} outputs", with_commas(outputs)),
        };
        if let Some(doubt) = doubt {
            let (behaviour, few) = (doubt.behaviour, count(doubt.outputs, "output"));
            evidence += &format!(", but `{behaviour}` decides just {few}, so it may be chance");
        }
        lines.push(format!("{evidence}. A rule calls it {first}."));
        if let [_, second, others @ ..] = fits {
            let mut rivals = format!("Or it {}", path_in_words(second));
            if !others.is_empty() {
                rivals += &format!(" (and {} would fit)", count(others.len(), "more cause"));
            }
            lines.push(rivals + "; the cases cannot tell them apart.");
        }
        if self.is_a_bug() {
            lines.push("That is a bug, and not another way to round.".to_string());
        }
        lines
    }

    fn observations(&self) -> Vec<Observation<'a>> {
        Observation::of_each(&self.trials)
    }

    fn unexplained_lines(&self, op: &str) -> Vec<String> {
        let mut extents = self.explanations.iter().map(|it| it.diagnosis.extent);
        let lead = if op.starts_with(CUSTOM_PREFIX) {
            "unexplained: a custom op has no behaviours to try."
        } else if extents.any(|it| it.was_cut_short) {
            "unexplained: the search stopped early, because these cases are too large."
        } else {
            "unexplained: the search stopped without finding behaviours that reproduce its outputs."
        };
        let mut lines = vec![lead.to_string(), self.size_of_errors()];
        let observations = self.observations();
        let blanks = Blanks::count(&observations);
        if blanks.suggest_a_bug() {
            lines.push(blanks_in_words(blanks));
        } else if observations.iter().all(Observation::is_within_any_order) {
            lines.push("Rounding as it adds, in some order, could account for every error.".into());
        } else if self.worst_trial().case.function().is_some() {
            lines.push(format!(
                "The golden is {op} correctly rounded, which most kernels only approximate."
            ));
        }
        lines
    }

    fn size_of_errors(&self) -> String {
        let worst = self.worst_trial();
        let at_worst = format!("{}, {}.", worst.case.id, worst.headline());
        if self.trials.len() == 1 {
            return format!("In {at_worst}");
        }
        let mismatches = self.trials.iter().map(|it| it.verdict.mismatches());
        let outputs = with_commas(mismatches.sum());
        format!("In all, {outputs} outputs differ. In {at_worst}")
    }

    fn note_lines(&self) -> Vec<String> {
        let trial = self.worst_trial();
        let note = trial.verdict.note.as_deref().unwrap_or_default();
        let mut lines: Vec<String> = note.lines().map(String::from).collect();
        if lines.len() > NOTE_LINES_SHOWN {
            // The second line says what the rest is.
            lines.drain(2..lines.len() + 2 - NOTE_LINES_SHOWN);
        }
        if !self.trials.iter().map(|it| &it.verdict.note).all_equal() {
            let id = &trial.case.id;
            lines.push(format!(
                "That is for {id}, and the others differ in their details."
            ));
        }
        lines
    }

    /// Whether the kernel is plainly wrong, so that no rule should allow what it does.
    fn is_a_bug(&self) -> bool {
        match &self.cause {
            Cause::Behaviour { fits, .. } => fits.iter().all(BehavesAs::has_a_bug),
            Cause::Partial { fit } => fit.has_a_bug(),
            Cause::Unexplained { .. } => Blanks::count(&self.observations()).suggest_a_bug(),
            Cause::Noted { status, .. } => *status != Status::Failed,
            Cause::UnlikePeer(_) | Cause::OutdatedRule(_) | Cause::Golden(_) => false,
        }
    }

    /// The worst element of each of the worst cases, or several of a case if there are few cases.
    pub fn worst_elements(&self) -> Vec<WrongElement> {
        let trials = self.trials.iter().unique_by(|it| &it.case.id);
        let trials: Vec<_> = trials.take(WORST_SHOWN).collect();
        let from_each = WORST_SHOWN / trials.len();
        let elements = trials.iter().flat_map(|trial| {
            let elements = trial.worst_elements(from_each);
            elements.into_iter().take(from_each)
        });
        elements.collect()
    }

    /// For trials that have no elements to show: the types and shapes of the smallest cases.
    pub fn smallest_inputs(&self) -> Vec<String> {
        if !matches!(self.cause, Cause::Noted { .. }) {
            return Vec::new();
        }
        let line = |case: &Case| {
            let inputs = case.input_specs.iter();
            let mut inputs = inputs.map(|it| format!("{}: {} {:?}", it.name, it.dtype, it.shape));
            let line = format!("{}   {}", case.id, inputs.join(", "));
            line.trim_end().to_string()
        };
        let cases = self.trials.iter().map(|it| it.case).unique_by(|it| &it.id);
        cases.take(WORST_SHOWN).map(line).collect()
    }

    /// What the rules ask for. It is empty if the trials gave nothing for a rule to judge.
    pub fn rule_lines(&self) -> Vec<String> {
        let rules = self.trials.iter().flat_map(|it| it.broken_rules());
        let mut lines: Vec<String> = rules.unique().collect();
        if lines.len() > RULES_SHOWN {
            let more = lines.drain(RULES_SHOWN..).count();
            lines.push(format!("and {more} more"));
        }
        let worst = self.worst_trial();
        let shortfalls = worst.shortfalls().into_iter();
        lines.extend(shortfalls.map(|it| format!("in {}, {it}", worst.case.id)));
        if let Some(bits) = worst.precision {
            lines.push(format!("the kernel is {bits}-bit, as measured"));
        }
        lines
    }

    /// What to do, best first. `flags` are those that a command needs to run the kernels in the
    /// same way.
    pub fn next_steps(&self, flags: &[String]) -> Vec<Step> {
        let step = |purpose, command: Invocation| Step::run(purpose, command.flags(flags));
        let worst = self.worst_trial();
        if self.is_a_bug() {
            return vec![Step::by_hand("fix the kernel")];
        }
        match &self.cause {
            Cause::Behaviour {
                fits: [_],
                may_be_chance: false,
            } => vec![step("fix the kernel, or accept it", self.propose())],
            Cause::Behaviour { .. } | Cause::Partial { .. } => vec![
                step("settle the cause on new inputs", self.probe()),
                step("then fix the kernel, or accept it", self.propose()),
            ],
            Cause::Unexplained { .. } => {
                let look_closer = if is_plain_sum(worst.case) {
                    step("see how it adds", self.probe())
                } else if worst.case.function().is_some() {
                    step("measure it on every input", self.on_worst_case("sweep"))
                } else {
                    let shrink = self.on_worst_case("shrink");
                    step("find the smallest input that fails", shrink)
                };
                let purpose = "if that is close enough, get the tightest rule";
                vec![step(purpose, self.propose()), look_closer]
            }
            Cause::UnlikePeer(_) => vec![Step::by_hand("make the two agree, or change the rule")],
            Cause::OutdatedRule(_) => vec![Step::by_hand(
                "if the kernel was meant to change, remove or narrow the rule",
            )],
            Cause::Golden(_) => self.blessing_steps(),
            Cause::Noted { .. } if matches!(worst.reply, Reply::Unsupported(_)) => {
                vec![step(
                    "if it is meant to decline, allow that",
                    self.propose(),
                )]
            }
            Cause::Noted { .. } => Vec::new(),
        }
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
    fn blessing_steps(&self) -> Vec<Step> {
        let cases = self.trials.iter().map(|it| it.case).unique_by(|it| &it.id);
        let cases: Vec<_> = cases.collect();
        let [first, others @ ..] = &cases[..] else {
            return Vec::new();
        };
        // The cause has the command for the first case.
        if others.is_empty() {
            return Vec::new();
        }
        let are_of_one_suite = cases.iter().map(|it| &it.included_from).all_equal();
        if cases.len() <= MOST_CASES_NAMED && are_of_one_suite {
            let ids = others.iter().map(|case| case.id.as_str());
            let all = ids.fold(first.bless_command(), Invocation::exact);
            return vec![Step::run("bless all of these cases", all)];
        }
        let mut check = Invocation::new("bless").flags(&["--check"]);
        if let Some(suite) = &first.included_from {
            check = check.in_suite(suite);
        }
        vec![Step::run(
            "see what blessing every case would change",
            check,
        )]
    }

    /// The command that runs the worst trial again.
    pub fn rerun(&self, flags: &[String]) -> Invocation {
        self.worst_trial().run_command().flags(flags)
    }

    /// Everything that follows the heading, as plain text with labels in the margin. `explain` is
    /// the command that says more, if the reader has the records that it needs.
    pub fn body(&self, flags: &[String], explain: Option<Invocation>) -> Vec<String> {
        let worst = self.worst_elements();
        let mut steps = self.next_steps(flags);
        steps.extend(explain.map(|command| Step::run("see the evidence", command)));
        let sections = [
            labelled("cause", self.cause_lines()),
            labelled("worst", worst.iter().flat_map(WrongElement::lines)),
            labelled("inputs", self.smallest_inputs()),
            labelled("rule", self.rule_lines()),
            labelled("next", steps),
            labelled("rerun", [self.rerun(flags)]),
            labelled("case", [&self.worst_trial().case.place]),
        ];
        sections.concat()
    }
}

//! The trials that fail for one cause, in sentences. The terminal, the HTML page and the Markdown
//! summary all use these.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::Case;
use driftcheck::internals::table::labelled;
use driftcheck::internals::trial::WrongElement;
use driftcheck_cause::{Bug, Observation, Part};
use driftcheck_core::compare::Peer;
use driftcheck_core::ops::CUSTOM_PREFIX;
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::analysis::failure::{Cause, Failure};
use driftcheck_engine::analysis::next_steps::{NextStep, Purpose};
use driftcheck_engine::observing::observe_each;
use itertools::Itertools;

use super::behaviour::{against_definition, cause_in_words, path_in_words, set_in_words};
use super::explanation::some_of;
use super::finding;
use super::part::{doubt_in_words, verdict_lines};
use super::rule::{bug_in_words, domain_in_words};

const WORST_SHOWN: usize = 3;
const RULES_SHOWN: usize = 3;
/// A note may end with a driver's stderr, of which the last lines say the most.
const NOTE_LINES_SHOWN: usize = 8;

/// "FAIL", "CRASH" or "TIMEOUT".
pub fn banner(failure: &Failure<'_>) -> &'static str {
    failure.worst_trial().verdict.status.banner()
}

/// Such as "simd quantize on armv7 (qemu cortex-a15): 40 of 44 trials".
pub fn heading(failure: &Failure<'_>) -> String {
    let profiles = failure.trials.iter().map(|trial| trial.profile);
    let profiles = profiles
        .unique_by(|profile| &profile.name)
        .sorted_by_key(|profile| &profile.name);
    let labels: Vec<String> = profiles.map(|profile| profile.label()).collect();
    format!(
        "{} {} on {}: {} of {}",
        some_of(&failure.kernels(), ", "),
        some_of(&failure.ops(), ", "),
        some_of(&labels, ", "),
        with_commas(failure.trials.len() as u64),
        count(with_commas(failure.out_of as u64), "trial"),
    )
}

/// The findings and then the cause, a sentence or so to a line. The first line can stand alone.
pub fn account_lines(failure: &Failure<'_>) -> Vec<String> {
    [finding_lines(failure), cause_lines(failure)].concat()
}

fn finding_lines(failure: &Failure<'_>) -> Vec<String> {
    let own = failure
        .worst_trial()
        .findings()
        .into_iter()
        .map(|(_, words)| words);
    own.chain(failure.findings().into_iter().map(finding::in_words))
        .collect()
}

fn cause_lines(failure: &Failure<'_>) -> Vec<String> {
    match &failure.cause {
        Cause::Behaviour { .. } => behaviour_lines(failure),
        Cause::Found { .. } => found_lines(failure),
        Cause::Unexplained { op, .. } => unexplained_lines(failure, op),
        Cause::UnlikePeer { peer, .. } => peer_lines(failure, peer),
        Cause::OutdatedRule(stated) => vec![format!(
            "It gives the golden here, but its rule says that it {}.",
            path_in_words(stated)
        )],
        Cause::Golden(problem) => vec![failure.worst_trial().case.needs_blessing(problem)],
        Cause::Noted { .. } => note_lines(failure),
    }
}

fn peer_lines(failure: &Failure<'_>, peer: &Peer) -> Vec<String> {
    let mut lines = vec![format!(
        "Its outputs are not those of `{peer}`, which the rule's `same_as` names."
    )];
    let worst = failure.worst_trial();
    let own = (worst.profile.name.as_str(), worst.kernel.as_str());
    let theirs = failure
        .peer_conclusions
        .as_ref()
        .and_then(|found| found.part_of(&worst.case.id));
    let their_answer = worst
        .peers
        .iter()
        .find(|known| known.peer == *peer)
        .and_then(|known| known.reply.answer());
    let sides = [
        (own, worst.reply.answer(), failure.parts.first().copied()),
        (peer.of(own.0, own.1), their_answer, theirs),
    ];
    for ((profile, kernel), answer, part) in sides {
        let is_golden = answer
            .zip(worst.case.golden().ok())
            .is_some_and(|(answer, golden)| answer.equals(golden));
        let cause = part
            .filter(|part| !part.unexplained.contains(&worst.case.id))
            .and_then(Part::departure);
        let does = match cause {
            Some(cause) if cause.rivals.is_empty() => cause_in_words(cause),
            Some(cause) => format!("perhaps {}", cause_in_words(cause)),
            None if is_golden => format!("gives the golden of {}", worst.case.id),
            None => "differs from the golden, for no known cause".to_string(),
        };
        lines.push(format!("On {profile}, {kernel} {does}."));
    }
    lines
}

fn behaviour_lines(failure: &Failure<'_>) -> Vec<String> {
    let causes = || failure.parts.iter().filter_map(|part| part.departure());
    let cause = causes().next().expect("the cause came from a part");
    let fit = &cause.behaves_as;
    let subject = if cause.rivals.is_empty() {
        "It"
    } else {
        "Perhaps it"
    };
    let mut lines = vec![against_definition(
        subject,
        fit,
        &cause.by_effect,
        &failure.definition(),
    )];
    let outputs = match causes().map(|cause| cause.outputs).sum() {
        1 => "its one output".to_string(),
        outputs => format!("all {} outputs", with_commas(outputs)),
    };
    let is_for_some = failure
        .explanations
        .iter()
        .any(|found| found.conclusions.parts.len() > 1);
    let of_what = if is_for_some { " of these types" } else { "" };
    lines.push(format!(
        "That fits {outputs}{of_what}. A rule calls it {fit}."
    ));
    lines.extend(domain_in_words(cause.domain).map(String::from));
    if let [second, others @ ..] = &cause.rivals[..] {
        let mut rivals = format!("Or it {}", path_in_words(second));
        if !others.is_empty() {
            rivals += &format!(" (and {} would fit)", count(others.len(), "more cause"));
        }
        lines.push(rivals + "; the cases cannot tell them apart.");
    }
    lines.extend(verdict_lines(failure.parts[0]));
    lines
}

/// What a symptom does to the outputs. No arithmetic is to blame for that.
fn found_lines(failure: &Failure<'_>) -> Vec<String> {
    let worst = failure.worst_trial();
    match (&worst.reply, &worst.verdict.note) {
        (Reply::Answer(_), Some(_)) => {
            vec!["Its outputs are within their rule, but that is a bug.".into()]
        }
        (Reply::Answer(_), None) => {
            let verdict = failure.is_a_bug().then(|| bug_in_words(&Bug::Found));
            [size_of_errors(failure)]
                .into_iter()
                .chain(verdict)
                .collect()
        }
        _ => note_lines(failure),
    }
}

fn unexplained_lines(failure: &Failure<'_>, op: &str) -> Vec<String> {
    let mut extents = failure.parts.iter().map(|part| part.diagnosis.extent);
    let diagnosis = failure.parts.first().map(|part| &part.diagnosis);
    let guess = diagnosis.and_then(|found| Some((found.fits.first()?, found.doubt.as_ref()?)));
    let mut lines = vec![match guess {
        _ if op.starts_with(CUSTOM_PREFIX) => {
            "unknown: a custom op has no behaviours to try.".into()
        }
        Some((fit, doubt)) => format!(
            "unknown: perhaps it {}, but {}, so that may be chance.",
            path_in_words(fit),
            doubt_in_words(doubt)
        ),
        None if extents.any(|extent| extent.was_cut_short) => {
            "unknown: the search stopped early, and left these outputs unexplained.".into()
        }
        None => "unknown: the search stopped with these outputs unexplained.".into(),
    }];
    if guess.is_some() && diagnosis.is_some_and(|found| found.fits.len() > 1) {
        lines.push("Other causes would fit as well, and the cases cannot tell them apart.".into());
    }
    lines.push(size_of_errors(failure));
    let Some(part) = failure.parts.first() else {
        return lines;
    };
    if let Some(partial) = &part.partial {
        let does = set_in_words(&partial.behaviours, &[]);
        lines.push(format!(
            "Most of that is as if it {does}, but something else differs too."
        ));
    }
    let verdict = verdict_lines(part);
    if !verdict.is_empty() {
        lines.extend(verdict);
    } else if observe_each(&failure.trials)
        .iter()
        .all(Observation::is_within_any_order)
    {
        lines.push("Rounding as it adds, in some order, could account for every error.".into());
    } else if failure.worst_trial().case.function().is_some() {
        lines.push(format!(
            "The golden is {op} correctly rounded, which most kernels only approximate."
        ));
    }
    lines
}

fn size_of_errors(failure: &Failure<'_>) -> String {
    let worst = failure.worst_trial();
    let at_worst = format!("{}, {}.", worst.case.id, worst.headline());
    if failure.trials.len() == 1 {
        return format!("In {at_worst}");
    }
    let mismatches = failure
        .trials
        .iter()
        .map(|trial| trial.verdict.mismatches());
    let outputs = with_commas(mismatches.sum());
    format!("In all, {outputs} outputs differ. In {at_worst}")
}

fn note_lines(failure: &Failure<'_>) -> Vec<String> {
    let trial = failure.worst_trial();
    let note = trial.verdict.note.as_deref().unwrap_or_default();
    let mut lines: Vec<String> = note.lines().map(String::from).collect();
    if lines.len() > NOTE_LINES_SHOWN {
        // The second line says what the rest is.
        lines.drain(2..lines.len() + 2 - NOTE_LINES_SHOWN);
    }
    if !failure
        .trials
        .iter()
        .map(|trial| &trial.verdict.note)
        .all_equal()
    {
        let id = &trial.case.id;
        lines.push(format!(
            "That is for {id}, and the others differ in their details."
        ));
    }
    lines
}

/// For trials that have no elements to show: the types and shapes of the smallest cases.
pub fn smallest_inputs(failure: &Failure<'_>) -> Vec<String> {
    if !matches!(failure.cause, Cause::Noted { .. } | Cause::Found { .. })
        || !worst_elements(failure).is_empty()
    {
        return Vec::new();
    }
    let line = |case: &Case| {
        let inputs = case.input_specs.iter();
        let mut inputs =
            inputs.map(|spec| format!("{}: {} {:?}", spec.name, spec.dtype, spec.shape));
        let line = format!("{}   {}", case.id, inputs.join(", "));
        line.trim_end().to_string()
    };
    let cases = failure
        .trials
        .iter()
        .map(|trial| trial.case)
        .unique_by(|case| &case.id);
    cases.take(WORST_SHOWN).map(line).collect()
}

/// What the rules ask for. It is empty if the trials gave nothing for a rule to judge.
pub fn rule_lines(failure: &Failure<'_>) -> Vec<String> {
    let rules = failure.trials.iter().flat_map(|trial| trial.broken_rules());
    let mut lines: Vec<String> = rules.unique().collect();
    if lines.len() > RULES_SHOWN {
        let more = lines.drain(RULES_SHOWN..).count();
        lines.push(format!("and {more} more"));
    }
    let worst = failure.worst_trial();
    let shortfalls = worst.shortfalls().into_iter();
    lines.extend(shortfalls.map(|shortfall| format!("in {}, {shortfall}", worst.case.id)));
    if let Some(bits) = worst.precision {
        lines.push(format!("the kernel is {bits}-bit, as measured"));
    }
    lines
}

/// Everything that follows the heading, as plain text with labels in the margin. `explain` is
/// the command that says more, if the reader has the records that it needs.
pub fn body(failure: &Failure<'_>, flags: &[String], explain: Option<Invocation>) -> Vec<String> {
    let worst = worst_elements(failure);
    let mut steps = failure.next_steps(flags);
    steps.extend(explain.map(|command| NextStep::run(Purpose::SeeEvidence, command.flags(flags))));
    let sections = [
        labelled("finding", finding_lines(failure)),
        labelled("cause", cause_lines(failure)),
        labelled("worst", worst.iter().flat_map(WrongElement::lines)),
        labelled("inputs", smallest_inputs(failure)),
        labelled("rule", rule_lines(failure)),
        labelled("next", steps.iter().map(step_in_words)),
        labelled("rerun", [failure.rerun(flags)]),
        labelled("case", [&failure.worst_trial().case.place]),
    ];
    sections.concat()
}

pub fn worst_elements(failure: &Failure<'_>) -> Vec<WrongElement> {
    failure.worst_elements(WORST_SHOWN)
}

fn step_in_words(step: &NextStep) -> String {
    let purpose = purpose_in_words(step.purpose);
    match &step.command {
        Some(command) => format!("{purpose}: {command}"),
        None => purpose.to_string(),
    }
}

pub fn purpose_in_words(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Fix => "fix the kernel",
        Purpose::FixOrAccept => "fix the kernel, or accept it",
        Purpose::ConfirmCause => "confirm a cause on new inputs",
        Purpose::FixOrAcceptOnceConfirmed => "then fix the kernel, or accept it",
        Purpose::RevealOrder => "see how it adds",
        Purpose::MeasureEveryInput => "measure it on every input",
        Purpose::Shrink => "find the smallest input that fails",
        Purpose::Locate => "find the line at which two sides part",
        Purpose::AcceptIfCloseEnough => "if that is close enough, get the tightest rule",
        Purpose::MatchPeer => "make the two agree, or change the rule",
        Purpose::UpdateRules => "if the kernel was meant to change, bring its rules up to date",
        Purpose::AllowDeclining => "if it is meant to decline, allow that",
        Purpose::BlessAll => "bless all of these cases",
        Purpose::CheckBlessing => "see what blessing every case would change",
        Purpose::SeeEvidence => "see the evidence",
    }
}

//! What the HTML, JUnit and Markdown reports share.

use std::sync::OnceLock;

use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::Filter;
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::wording::count;
use driftcheck_engine::analysis::explain::{Explanation, explain};
use driftcheck_engine::analysis::failure::{Failure, failures};
use driftcheck_engine::records::Run;
use driftcheck_engine::results::Results;

pub struct Report<'a> {
    pub(super) results: &'a Results<'a>,
    pub(super) runs: &'a [Run<'a>],
    /// Whether a partial record, or a stale sweep or trace, counts as a failure.
    pub(super) is_strict: bool,
    explanations: OnceLock<Vec<Explanation>>,
}

impl<'a> Report<'a> {
    pub fn new(results: &'a Results<'a>, is_strict: bool) -> Self {
        Self {
            results,
            runs: &results.runs,
            is_strict,
            explanations: OnceLock::new(),
        }
    }

    pub fn trials(&self) -> impl Iterator<Item = &'a Trial<'a>> + use<'a> {
        self.runs.iter().flat_map(|run| &run.trials)
    }

    pub fn failures(&self) -> impl Iterator<Item = &'a Trial<'a>> + use<'a> {
        self.trials().filter(|trial| !trial.verdict.status.passes())
    }

    /// A sentence for each thing that went unchecked, or that went wrong outside any trial.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for run in self.runs {
            gaps.extend(partial(run));
            gaps.extend(run.other_failures().cloned());
        }
        gaps
    }

    /// One line, with no text of the user's in it. It starts with the sweeps or traces if only they fall short.
    pub fn verdict(&self) -> String {
        let Results { sweeps, traces, .. } = self.results;
        let mut parts = [
            (
                self.runs.iter().all(Run::passes),
                Some(self.trials_in_words()),
            ),
            (
                sweeps.iter().all(|sweep| sweep.standing().passes()),
                self.sweeps_in_words(),
            ),
            (
                traces.iter().all(|trace| trace.standing().passes()),
                self.traces_in_words(),
            ),
        ];
        parts.sort_by_key(|&(passes, _)| passes);
        Vec::from_iter(parts.into_iter().filter_map(|(_, words)| words)).join("; ")
    }

    fn trials_in_words(&self) -> String {
        if self.runs.is_empty() {
            return "no trials have been run".to_string();
        }
        let declined = self
            .runs
            .iter()
            .map(|run| run.with_status(Status::Unsupported));
        let declined: usize = declined.sum();
        let trials = count(self.trials().count() - declined, "trial");
        let mut verdict = match self.failures().count() {
            0 => format!("no failures in {trials}"),
            failed => format!("{failed} of {trials} failed"),
        };
        if declined > 0 {
            verdict += &format!("; {declined} more declined");
        }
        let missing: usize = self.runs.iter().map(|run| run.missing_ops.len()).sum();
        if missing > 0 {
            verdict += &format!("; {} missing", count(missing, "required op"));
        }
        if self.runs.iter().any(|run| !run.driver_faults.is_empty()) {
            verdict += "; a driver misbehaved after it had answered";
        }
        if self.runs.iter().any(|run| run.not_run > 0) {
            verdict += "; the records are partial";
        }
        let filtered_out: usize = self.runs.iter().map(|run| run.filtered_out).sum();
        if filtered_out > 0 {
            verdict += &format!("; the filters left out {}", count(filtered_out, "trial"));
        }
        verdict
    }

    pub(super) fn explanations(&self) -> &[Explanation] {
        self.explanations
            .get_or_init(|| explain(self.runs, &Filter::default()))
    }

    /// The failed trials, grouped by cause.
    pub(super) fn causes(&self) -> Vec<Failure<'_>> {
        failures(self.results.suite, self.runs, self.explanations())
    }
}

/// Says that the run's records are partial, if they are.
pub(super) fn partial(run: &Run<'_>) -> Option<String> {
    if run.not_run == 0 {
        return None;
    }
    let name = &run.profile.name;
    let trials = count(run.not_run, "trial");
    Some(format!(
        "the records of {name} are partial: {trials} not run"
    ))
}

/// Spells out the characters that XML forbids, or that would hide or reorder the text around them.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let needs_spelling = match character {
            '\n' => false,
            // These separate lines and paragraphs, or set the direction of the text.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            '\u{fffe}' | '\u{ffff}' => true,
            _ => character.is_control(),
        };
        if needs_spelling {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn saved_advice(id: &str) -> String {
    format!(
        "saved as {id}; run `{}` to give it a golden",
        Invocation::new("bless").exact(id)
    )
}

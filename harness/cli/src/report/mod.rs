//! Records, rendered for people and for CI.

mod details;
pub mod html;
pub mod junit;
pub mod markdown;

use std::sync::OnceLock;

use driftcheck::internals::error::count;
use driftcheck::internals::trial::{Rerun, Status, Trial};

use crate::analysis::explain::{Effort, Explanation, explain};
use crate::records::Run;

/// What the three formats share.
pub struct Report<'a> {
    runs: &'a [Run<'a>],
    /// What a command that reruns a trial needs in order to find the suite.
    root_args: Vec<String>,
    /// Whether a partial record counts as a failure.
    is_strict: bool,
    explanations: OnceLock<Vec<Explanation>>,
}

impl<'a> Report<'a> {
    pub fn new(runs: &'a [Run<'a>], root_args: Vec<String>, is_strict: bool) -> Self {
        Self {
            runs,
            root_args,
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

    /// What went unchecked.
    pub fn gaps(&self) -> Vec<String> {
        self.runs
            .iter()
            .flat_map(|run| {
                partial(run)
                    .into_iter()
                    .chain(run.missing_ops.iter().cloned())
            })
            .collect()
    }

    pub fn is_clean(&self) -> bool {
        self.failures().next().is_none() && self.gaps().is_empty()
    }

    /// One line, with no text of the user's in it.
    pub fn verdict(&self) -> String {
        let trials = count(self.trials().count(), "trial");
        let missing: usize = self.runs.iter().map(|run| run.missing_ops.len()).sum();
        let mut parts = vec![match self.failures().count() {
            0 => format!("no failures in {trials}"),
            failed => format!("{failed} of {trials} failed"),
        }];
        parts.extend((missing > 0).then(|| format!("{} missing", count(missing, "required op"))));
        parts.extend(
            self.runs
                .iter()
                .any(|run| run.not_run > 0)
                .then(|| "the records are partial".to_string()),
        );
        parts.join("; ")
    }

    fn explanations(&self) -> &[Explanation] {
        self.explanations
            .get_or_init(|| explain(self.runs, Effort::Full))
    }

    fn rerun(&self) -> Rerun<'_> {
        Rerun::Command(&self.root_args)
    }
}

fn partial(run: &Run<'_>) -> Option<String> {
    (run.not_run > 0).then(|| {
        format!(
            "the records of {} are partial: {} not run",
            run.profile.name,
            count(run.not_run, "trial")
        )
    })
}

fn with_status(run: &Run<'_>, status: Status) -> usize {
    run.trials
        .iter()
        .filter(|trial| trial.verdict.status == status)
        .count()
}

/// Spells out the characters that XML forbids, or that would hide or reorder the text around them.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_marker = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if is_marker || (character.is_control() && character != '\n') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

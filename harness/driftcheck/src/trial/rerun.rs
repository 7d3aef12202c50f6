//! The commands that run one trial again.

use driftcheck_core::symptom::Symptom;

use super::Trial;
use crate::shell::{self, Invocation};
use crate::table::labelled;

/// The variables that choose a test binary's suite and profile.
const CHOOSING_VARIABLES: [&str; 2] = ["DRIFTCHECK_ROOT", "DRIFTCHECK_PROFILE"];
/// The variables of a profile that a test binary must be built or run with.
const CHECKED_VARIABLES: [&str; 3] = ["CFLAGS", "RUSTFLAGS", "QEMU_CPU"];

/// Who runs the trial again.
#[derive(Clone, Copy)]
pub enum Rerun<'a> {
    /// `driftcheck run`, with these further flags.
    Command(&'a [String]),
    /// `cargo test`, in the package that has this test binary.
    Cargo,
}

impl Trial<'_> {
    /// The lines that end the account of a failure, each a label and a command.
    pub(super) fn rerun_lines(&self, rerun: Rerun<'_>) -> Vec<String> {
        if let Rerun::Command(flags) = rerun {
            return labelled("rerun", [self.run_command().flags(flags)]);
        }
        let cargo = self.cargo_command();
        let mut lines = labelled("rerun", [&cargo]);
        if self.profile.cargo.is_some() {
            lines.extend(labelled("or", [self.run_command()]));
        }
        if self.can_be_blessed_here() {
            lines.extend(labelled("bless", [format!("DRIFTCHECK_BLESS=1 {cargo}")]));
        }
        lines
    }

    /// The `driftcheck run` that runs this trial, and no other that its failure does not need.
    pub fn run_command(&self) -> Invocation {
        let mut run = Invocation::new("run");
        if let Some(earlier) = self.earlier_case() {
            run = run.exact(&format!("{earlier}::{}", self.kernel));
        } else if self
            .symptoms
            .contains(&Symptom::MovesAfterOthers { earlier: None })
        {
            return run.profile(&self.profile.name);
        }
        let run = run.exact(&self.name());
        run.profile(&self.profile.name)
    }

    /// What is wrong with the golden, if the trial failed for something that blessing mends.
    pub fn golden_problem(&self) -> Option<&str> {
        let advice = self.case.needs_blessing("");
        self.verdict.note.as_deref()?.strip_suffix(&advice)
    }

    fn cargo_command(&self) -> String {
        let mut parts = Vec::new();
        for variable in CHOOSING_VARIABLES {
            if let Ok(value) = std::env::var(variable) {
                parts.push(format!("{variable}={}", shell::quote(&value)));
            }
        }
        for variable in CHECKED_VARIABLES {
            if let Some(value) = self.profile.env.get(variable) {
                parts.push(format!("{variable}={}", shell::quote(value)));
            }
        }
        let name = self.name();
        let mut words = vec!["cargo", "test", "--target", &self.profile.target];
        if !cfg!(debug_assertions) {
            words.push("--release");
        }
        words.extend(["--", "--exact"]);
        if name.starts_with('-') {
            words.push("--");
        }
        words.push(&name);
        parts.push(shell::command(words));
        parts.join(" ")
    }

    /// Whether the golden needs blessing, and this test binary would bless it.
    fn can_be_blessed_here(&self) -> bool {
        let Self { case, profile, .. } = self;
        let is_source = case
            .golden_from
            .as_ref()
            .is_none_or(|from| from.profile == profile.name);
        self.golden_problem().is_some() && case.included_from.is_none() && is_source
    }
}

//! Keeps a test binary's output short when one fault fails many tests.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use driftcheck_core::wording::count;

use crate::shell::Invocation;
use crate::suite::Profile;
use crate::trial::{Rerun, Trial};

/// How many of one kernel's wrong answers for one op get a whole account.
const TOLD_IN_FULL: usize = 3;

/// Counts the tests that have given wrong outputs, by kernel and op.
#[derive(Default)]
pub struct FailureLog(Mutex<HashMap<(String, String), usize>>);

impl FailureLog {
    /// Notes a failed trial, and returns the message for its test.
    pub fn record(&self, trial: &Trial<'_>) -> String {
        // A note, such as a panic's message, may be different for every trial.
        if trial.verdict.note.is_some() && trial.symptoms.is_empty() {
            return trial.describe(Rerun::Cargo);
        }
        let key = (trial.kernel.clone(), trial.case.op.clone());
        let mut counts = self.counts();
        let failed = counts.entry(key).or_default();
        *failed += 1;
        if *failed <= TOLD_IN_FULL {
            trial.describe(Rerun::Cargo)
        } else {
            trial.describe_briefly()
        }
    }

    /// What to tell the reader once every test has run.
    pub fn closing_notes(&self, profile: &Profile) -> Vec<String> {
        let counts = self.counts();
        let mut notes = Vec::new();
        let brief = counts
            .values()
            .map(|count| count.saturating_sub(TOLD_IN_FULL));
        let brief: usize = brief.sum();
        if brief > 0 {
            let failures = count(brief, "failure");
            notes.push(format!(
                "{failures} got just one line; run such a test alone to see its elements"
            ));
        }
        // The command can only run a test binary that the profile names.
        if !counts.is_empty() && profile.cargo.is_some() {
            let run = Invocation::new("run").profile(&profile.name);
            notes.push(format!("`{run}` finds the cause of wrong outputs"));
        }
        notes
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<(String, String), usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

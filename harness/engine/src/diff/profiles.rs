//! The tests on which profiles disagree.

use std::collections::BTreeMap;

use driftcheck::internals::trial::Trial;

use super::hunk::{Hunk, Side};
use crate::records::Run;

pub struct Difference<'a> {
    /// One test, on each profile that ran it.
    pub trials: Vec<&'a Trial<'a>>,
    pub hunk: Hunk<'a>,
}

pub struct Differences<'a> {
    pub list: Vec<Difference<'a>>,
    /// How many tests more than one profile ran.
    pub compared: usize,
    pub disagreements: usize,
}

impl<'a> Differences<'a> {
    /// `lists_shared_drift` adds the tests on which all agree with each other, but not with the golden.
    pub fn among(runs: &'a [Run<'a>], lists_shared_drift: bool, rows: usize) -> Self {
        let mut by_test: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
        for trial in runs.iter().flat_map(|run| &run.trials) {
            let key = (trial.case.id.as_str(), trial.kernel.as_str());
            by_test.entry(key).or_default().push(trial);
        }
        let compared = by_test.values().filter(|trials| trials.len() > 1).count();
        let (mut list, mut disagreements) = (Vec::new(), 0);
        for trials in by_test.into_values() {
            let sides = sides(&trials);
            if sides.len() > 1 {
                disagreements += 1;
            } else if !lists_shared_drift || trials[0].verdict.mismatches() == 0 {
                continue;
            }
            let hunk = Hunk::new(trials[0], sides, rows);
            list.push(Difference { trials, hunk });
        }
        Self {
            list,
            compared,
            disagreements,
        }
    }
}

/// The profiles of one test's `trials`, grouped by what the kernel gave.
fn sides<'a>(trials: &[&'a Trial<'a>]) -> Vec<Side<'a>> {
    let mut sides: Vec<Side<'_>> = Vec::new();
    for Trial { profile, reply, .. } in trials {
        match sides.iter_mut().find(|side| side.reply.is_like(reply)) {
            Some(side) => side.names.push(&profile.name),
            None => sides.push(Side {
                names: vec![&profile.name],
                reply,
            }),
        }
    }
    sides
}

//! Trials, grouped by what one explanation or one audit finding is about.

use std::collections::BTreeMap;

use driftcheck::internals::trial::Trial;

use crate::records::Run;

/// The trials of one profile, kernel and op. There is at least one.
pub struct Group<'a> {
    pub run: &'a Run<'a>,
    pub kernel: &'a str,
    pub op: &'a str,
    pub trials: Vec<&'a Trial<'a>>,
}

pub fn groups<'a>(runs: &'a [Run<'a>]) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    for run in runs {
        let mut by_op: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
        for trial in &run.trials {
            by_op
                .entry((&trial.case.op, &trial.kernel))
                .or_default()
                .push(trial);
        }
        groups.extend(by_op.into_iter().map(|((op, kernel), trials)| Group {
            run,
            kernel,
            op,
            trials,
        }));
    }
    groups
}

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

impl<'a> Group<'a> {
    /// The same as its explanation's key.
    pub fn key(&self) -> [&'a str; 3] {
        [&self.run.profile.name, self.kernel, self.op]
    }
}

pub fn groups<'a>(runs: &'a [Run<'a>]) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    for run in runs {
        let mut by_op: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
        for trial in &run.trials {
            let key = (trial.case.op.as_str(), trial.kernel.as_str());
            by_op.entry(key).or_default().push(trial);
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

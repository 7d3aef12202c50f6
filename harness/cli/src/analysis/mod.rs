//! What can be worked out from records alone.

pub mod audit;
mod blind;
pub mod explain;
mod fits;
pub mod spread;

use std::collections::BTreeMap;

use driftcheck::internals::trial::Trial;

use crate::records::Run;

/// The trials of each profile, kernel and op.
fn groups<'a>(runs: &'a [Run<'a>]) -> Vec<Vec<&'a Trial<'a>>> {
    let of_run = |run: &'a Run<'a>| {
        let mut groups: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
        for trial in &run.trials {
            groups
                .entry((&trial.kernel, &trial.case.op))
                .or_default()
                .push(trial);
        }
        groups.into_values()
    };
    runs.iter().flat_map(of_run).collect()
}

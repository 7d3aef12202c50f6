//! Running the chosen trials on each profile, and storing their records.

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::in_parallel;
use driftcheck::internals::trial::{Roster, check_rule_kernels, unknown_kernels};
use itertools::Itertools;

use crate::chosen::ChosenProfiles;
use crate::chosen_cases::ChosenCases;
use crate::drivers::Launch;
use crate::records::{Recorder, Run};
use crate::running::run_profile;

/// Each profile that could be run is given to `on_finished` and added to `runs`, even if others could not.
pub fn run_and_record<'a>(
    chosen: &'a ChosenCases,
    profiles: &ChosenProfiles<'a>,
    launch: Launch,
    mut on_finished: impl FnMut(&Run<'a>) -> Result<()>,
    runs: &mut Vec<Run<'a>>,
) -> Result<()> {
    let ChosenCases { suite, filter, .. } = chosen;
    // This comes first, so that whatever goes wrong below, no earlier result passes for this run's.
    let recorder = Recorder::begin(suite, &profiles.list, filter)?;
    // Trials run one at a time, so their goldens are checked beforehand, on every core.
    in_parallel(&suite.cases, |case| {
        filter.takes_case(&case.id) && case.golden().is_ok()
    });

    all(profiles.list.iter().map(|profile| {
        let run = run_profile(chosen, profile, &launch)?;
        on_finished(&run)?;
        let recorded = recorder.write(&run);
        runs.push(run);
        recorded
    }))?;
    refuse_unchecked(chosen, profiles, runs)
}

/// Refuses a filter, a profile or a kernel's name that came to nothing.
fn refuse_unchecked(
    chosen: &ChosenCases,
    profiles: &ChosenProfiles<'_>,
    runs: &[Run<'_>],
) -> Result<()> {
    let ChosenCases { suite, filter, .. } = chosen;
    let rosters: Vec<Roster<'_>> = runs.iter().map(Run::roster).collect();
    check_rule_kernels(&suite.profiles, &rosters)?;
    if runs.len() == suite.profiles.len() {
        unknown_kernels(suite.cases.iter(), &rosters)?;
    }
    // A required op that has gone explains a filter that matches nothing, and is reported as the
    // failure that it is.
    if !filter.takes_all() && runs.iter().all(|run| run.missing_ops.is_empty()) {
        let mut tests = Vec::new();
        for roster in &rosters {
            let trials = roster.trials(chosen.scope(roster.offers)?.cases);
            tests.extend(trials.into_iter().map(|(case, kernel)| (&*case.id, kernel)));
        }
        filter.require_trials(&tests, "trial")?;
    }
    // A filter may be for a kernel that only some profiles have, unless the profiles were named
    // too.
    let cause = if filter.takes_all() {
        "every case is skipped"
    } else if profiles.are_named {
        "the filters match no trial"
    } else {
        return Ok(());
    };
    let idle = runs.iter().filter(|run| run.is_empty());
    refuse(idle.map(|run| {
        let name = &run.profile.name;
        Error::new(format!("{cause} on {name}, so nothing was checked there"))
    }))
}

/// What the drivers left unchecked. Profiles that share a driver say the same of it, which comes once.
pub fn unchecked<'a>(runs: &'a [Run<'_>]) -> impl Iterator<Item = &'a String> {
    runs.iter().flat_map(|run| &run.unchecked).unique()
}

//! Running the chosen kernels, and proposing rules for each of their ops.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::{Case, Profile};
use driftcheck_core::wording::unknown;
use itertools::Itertools;

use super::planner::{Task, propose};
use super::proposal::{Proposal, ProposedRule};
use super::write::{Edit, edit_profiles, shares_its_file};
use crate::analysis::groups::Group;
use crate::chosen_cases::ChosenCases;
use crate::drivers::Launch;
use crate::inquiry::Subject;
use crate::new_rule::NewRule;
use crate::records::Run;
use crate::running::run_some;

/// Gives a proposed rule as a table, with its reason in words.
pub type TableOf = for<'p> fn(&'p Proposal<'_>, &'p ProposedRule<'_>) -> NewRule<'p>;

pub struct Proposing<'a> {
    pub chosen: &'a ChosenCases,
    /// An empty list stands for all.
    pub kernels: &'a [String],
    pub ops: &'a [String],
    pub launch: Launch,
}

impl<'a> Proposing<'a> {
    pub fn run_trials(&self, profiles: &[&'a Profile]) -> Result<Vec<Run<'a>>> {
        let runs = all(profiles.iter().map(|profile| self.run_on(profile)))?;
        self.refuse_idle_names(&runs)?;
        // A driver that misbehaves casts doubt on all its answers.
        let driver_faults = runs.iter().flat_map(|run| &run.driver_faults);
        refuse(driver_faults.map(Error::new))?;
        Ok(runs)
    }

    fn takes(&self, kernel: &str, op: &str) -> bool {
        let lists =
            |names: &[String], name| names.is_empty() || names.iter().any(|listed| listed == name);
        lists(self.kernels, kernel) && lists(self.ops, op)
    }

    /// Runs the chosen trials, and every other that the same kernels have for the same ops.
    fn run_on(&self, profile: &'a Profile) -> Result<Run<'a>> {
        let chosen = self.chosen;
        run_some(chosen, profile, &self.launch, |planned| {
            let pair = |case: &Case, kernel: &str| (kernel.to_string(), case.op.clone());
            let mut wanted = HashSet::new();
            for &(case, kernel) in planned.iter() {
                if self.takes(kernel, &case.op) && chosen.filter.takes_trial(&case.id, kernel) {
                    wanted.insert(pair(case, kernel));
                }
            }
            planned.retain(|(case, kernel)| wanted.contains(&pair(case, kernel)));
        })
    }

    /// Refuses a kernel, an op or a filter that chose no trial.
    fn refuse_idle_names(&self, runs: &[Run<'_>]) -> Result<()> {
        let offered: BTreeSet<(&str, &str)> =
            runs.iter().flat_map(|run| run.offers.pairs()).collect();
        let kernels: BTreeSet<&str> = offered.iter().map(|&(kernel, _)| kernel).collect();
        let ops: BTreeSet<&str> = offered.iter().map(|&(_, op)| op).collect();
        let mut errors = Vec::new();
        for (kind, asked, known) in [("kernel", self.kernels, kernels), ("op", self.ops, ops)] {
            for name in asked.iter().filter(|name| !known.contains(name.as_str())) {
                errors.push(Error::new(unknown(kind, name, known.iter().copied())));
            }
        }
        refuse(errors)?;

        let tests: Vec<(&str, &str)> = runs.iter().flat_map(Run::tests).collect();
        self.chosen.filter.require_trials(&tests, "trial")?;
        if tests.is_empty() {
            return Err(Error::new("no trial was chosen, so nothing was checked"));
        }
        Ok(())
    }

    pub fn propose_for(&self, group: &'a Group<'a>) -> Result<Proposal<'a>> {
        let chosen = self.chosen;
        let (suite, profile) = (&chosen.suite, group.run.profile);
        let Group { kernel, op, .. } = group;
        let task = Task {
            group,
            filter: &chosen.filter,
            names_profile: profile.is_extended || shares_its_file(suite, profile),
        };
        let subject = Subject {
            suite,
            profile,
            kernel,
            op,
        };
        propose(&task, &|given| {
            subject.investigate(self.launch.build(&suite.root, profile)?.start()?, given)
        })
    }
}

/// Returns the files that have changed.
pub fn write_proposals<'a>(
    root: &Path,
    proposals: &[Proposal<'a>],
    table_of: TableOf,
) -> Result<Vec<&'a str>> {
    let mut edits = Vec::new();
    for proposal in proposals {
        let profile = proposal.profile;
        for rule in &proposal.rules {
            let (old, new) = (rule.replaces, Some(table_of(proposal, rule)));
            edits.push(Edit { profile, old, new });
        }
        for removal in &proposal.removals {
            let (old, new) = (Some(removal.rule), None);
            edits.push(Edit { profile, old, new });
        }
    }
    edit_profiles(root, edits)?;
    let is_changed =
        |proposal: &&Proposal<'_>| !proposal.rules.is_empty() || !proposal.removals.is_empty();
    let files = proposals
        .iter()
        .filter(is_changed)
        .map(|proposal| proposal.profile.place.file.as_str());
    Ok(files.unique().collect())
}

//! Whether each tolerance is earned, and whether the cases would catch a kernel that went wrong.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Filter, Gap, Suite, in_parallel};
use driftcheck_core::behaviour::Behaviours;

use super::explain::explain;
use super::finding::{Finding, selects};
use super::groups::{Group, groups};
use super::slack::{LimitUse, limit_uses};
use super::{anchors, blind, paths, slack};
use crate::progress::{Activity, Ongoing};
use crate::records::{Run, chosen_trials, require_whole};

pub struct Audited<'a> {
    pub findings: Vec<Finding<'a>>,
    pub uses: Vec<LimitUse<'a>>,
    /// How many trials the filter chose.
    pub trials: usize,
}

/// Whether a rule is earned depends on all its trials, so `filter` narrows only the findings.
pub fn audit_chosen<'a>(
    suite: &'a Suite,
    runs: &'a [Run<'a>],
    filter: &Filter,
) -> Result<Audited<'a>> {
    require_whole(runs)?;
    let chosen = chosen_trials(runs, filter)?;
    let _ongoing = Ongoing::begin(Activity::Auditing);
    let mut findings = audit(suite, runs);
    let mut uses = limit_uses(suite, runs);
    if !filter.takes_all() {
        findings.retain(|finding| chosen.iter().any(|trial| finding.concerns(trial)));
        uses.retain(|usage| chosen.iter().any(|trial| selects(usage.rule, trial)));
    }
    Ok(Audited {
        findings,
        uses,
        trials: chosen.len(),
    })
}

pub(crate) fn audit<'a>(suite: &'a Suite, runs: &'a [Run<'a>]) -> Vec<Finding<'a>> {
    let groups = groups(runs);
    let mut accepts = Accepts {
        suite,
        used: HashSet::new(),
    };
    let mut findings = slack::find(suite, runs);
    findings.extend(anchors::find(runs));
    findings.extend(blind_spots(runs, &groups, &mut accepts));
    findings.extend(missing_traps(&groups, &mut accepts));
    // An accept may be for a profile that is not being audited.
    if runs.len() == suite.profiles.len() {
        for (position, accept) in suite.accepts.iter().enumerate() {
            if !accepts.used.contains(&position) {
                findings.push(Finding::UnusedAccept(accept));
            }
        }
    }
    findings
}

/// The suite's `[[accept]]` tables, and the positions of those that have been needed.
struct Accepts<'a> {
    suite: &'a Suite,
    used: HashSet<usize>,
}

impl Accepts<'_> {
    fn cover(&mut self, group: &Group<'_>, gap: Gap<'_>) -> bool {
        let profile = &group.run.profile.name;
        let mut accepts = self.suite.accepts.iter();
        let position =
            accepts.position(|accept| accept.covers(profile, group.kernel, group.op, gap));
        self.used.extend(position);
        position.is_some()
    }
}

fn blind_spots<'a>(
    runs: &[Run<'_>],
    groups: &[Group<'a>],
    accepts: &mut Accepts<'_>,
) -> Vec<Finding<'a>> {
    let explanations = explain(runs, &Filter::default());
    let mut suspects = HashMap::new();
    for explanation in &explanations {
        suspects.insert(explanation.key(), explanation.conclusions.suspects());
    }
    let found = in_parallel(groups, |group| {
        let suspects = suspects.get(&group.key());
        blind::find(&group.trials, suspects.unwrap_or(&Behaviours::NONE))
    });

    // Profiles that share a blind spot share its finding.
    let mut profiles_of: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (group, spots) in groups.iter().zip(found) {
        for (behaviour, blame) in spots {
            if !accepts.cover(group, Gap::Blind(behaviour)) {
                profiles_of
                    .entry((group.op, group.kernel, behaviour, blame))
                    .or_default()
                    .push(&group.run.profile.name);
            }
        }
    }
    let finding = |((op, kernel, behaviour, blame), profiles)| Finding::Blind {
        op,
        kernel,
        profiles,
        behaviour,
        rules: Vec::from_iter(blame),
    };
    profiles_of.into_iter().map(finding).collect()
}

fn missing_traps<'a>(groups: &[Group<'a>], accepts: &mut Accepts<'_>) -> Vec<Finding<'a>> {
    let coverages = paths::coverages(groups);
    let mut profiles_of: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for group in groups {
        for (trap, path) in paths::find(group, &coverages) {
            if !accepts.cover(group, Gap::MissingTrap(trap, &path)) {
                profiles_of
                    .entry((group.op, group.kernel, trap, path))
                    .or_default()
                    .push(&group.run.profile.name);
            }
        }
    }
    let finding = |((op, kernel, trap, path), profiles)| Finding::MissingTrap {
        op,
        kernel,
        profiles,
        trap,
        path,
    };
    profiles_of.into_iter().map(finding).collect()
}

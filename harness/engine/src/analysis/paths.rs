//! Traps that a suite sets on some of a kernel's paths and not on others.
//!
//! Kernels choose their code by shape and by kind of parameter, so a tie that only ever meets the
//! many-row path says nothing of the one-row path.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use driftcheck::internals::suite::{Case, in_parallel};
use driftcheck_core::behaviour::{Behaviours, Condition, Fact, Facts, Test, Trap};
use itertools::Itertools;

use super::groups::Group;
use super::spread::Spread;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    VectorBody,
    ScalarTail,
    Where(Condition),
}

impl Path {
    fn name(&self) -> String {
        match self {
            Self::VectorBody => "vector body".to_string(),
            Self::ScalarTail => "scalar tail".to_string(),
            Self::Where(condition) => condition.to_string(),
        }
    }
}

/// Where in a case's outputs a trap goes off.
#[derive(Clone, Copy, Default)]
struct Sprung {
    in_body: bool,
    in_tail: bool,
}

/// What one case does to cover a kernel's paths.
pub struct Coverage {
    facts: Facts,
    is_elementwise: bool,
    /// The traps that the case's op and types could have, and where each goes off.
    traps: BTreeMap<Trap, Sprung>,
}

/// The coverage of each case in `groups`, by its id.
pub fn coverages<'a>(groups: &[Group<'a>]) -> HashMap<&'a str, Coverage> {
    let trials = groups.iter().flat_map(|group| &group.trials);
    let cases = trials.map(|trial| trial.case).unique_by(|case| &case.id);
    let cases: Vec<&Case> = cases.collect();
    let coverages = in_parallel(&cases, |&case| (case.id.as_str(), Coverage::of(case)));
    coverages.into_iter().collect()
}

impl Coverage {
    fn of(case: &Case) -> Self {
        let mut traps: BTreeMap<Trap, Sprung> = BTreeMap::new();
        let right = case.compute(&Behaviours::NONE);
        for fault in case
            .departures()
            .into_iter()
            .filter(|fault| fault.is_common())
        {
            let trap = fault.choice.trap.map(|(trap, _)| trap);
            let Some(trap) = trap.filter(|trap| Trap::ON_EVERY_PATH.contains(trap)) else {
                continue;
            };
            let sprung = traps.entry(trap).or_default();
            let (Some(right), Some(wrong)) = (&right, case.compute(&Behaviours::of([fault])))
            else {
                continue;
            };
            for (right, wrong) in right.tensors().iter().zip(wrong.tensors()) {
                for index in right.differences(wrong) {
                    let is_in_body = Spread::SPLIT.is_in_body(index, right.len());
                    sprung.in_body |= is_in_body;
                    sprung.in_tail |= !is_in_body;
                }
            }
        }
        Self {
            facts: case.facts(),
            is_elementwise: case.is_elementwise(),
            traps,
        }
    }

    fn fact(&self, name: &str) -> Option<&Fact> {
        self.facts
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }

    fn takes(&self, path: &Path) -> bool {
        let length = match self.fact("length") {
            Some(&Fact::Number(length)) => length as usize,
            _ => 0,
        };
        match path {
            Path::VectorBody => length >= Spread::SPLIT.lanes,
            Path::ScalarTail => !length.is_multiple_of(Spread::SPLIT.lanes),
            Path::Where(condition) => condition.holds(&self.facts),
        }
    }

    fn sets(&self, trap: Trap, path: &Path) -> bool {
        let sprung = self.traps.get(&trap).copied().unwrap_or_default();
        match path {
            Path::VectorBody => sprung.in_body,
            Path::ScalarTail => sprung.in_tail,
            Path::Where(_) => self.takes(path) && (sprung.in_body || sprung.in_tail),
        }
    }

    /// The paths that a kernel of this case's op is likely to have, on which `trap` can be set.
    fn paths(&self, trap: Trap) -> Vec<Path> {
        let is = |name: &str, value: Fact| Path::Where(Condition::new(name, Test::Is(value)));
        let mut paths = Vec::new();
        if self.is_elementwise {
            paths.extend([Path::VectorBody, Path::ScalarTail]);
        }
        if self.fact("rows").is_some() {
            paths.extend([
                is("rows", 1.into()),
                Path::Where(Condition::new("rows", Test::AtLeast(2))),
            ]);
        }
        // A matrix product's kernel is the same whichever way its batches broadcast.
        if self.fact("broadcast").is_some() && self.fact("depth").is_none() {
            paths.extend(["none", "a", "b"].map(|direction| is("broadcast", direction.into())));
        }
        if self.fact("scales").is_some() {
            paths.push(is("scales", "unequal".into()));
            // Between equal scales, an elementwise op has nothing to round.
            if !self.is_elementwise || trap == Trap::ExtremeValues {
                paths.push(is("scales", "equal".into()));
            }
        }
        // A kernel need not offer every rounding mode, so only those that the suite uses count.
        if let Some(mode) = self.fact("rounding") {
            paths.push(is("rounding", mode.clone()));
        }
        paths
    }
}

/// Each trap that the group's cases set somewhere, with each path on which they do not.
pub fn find(group: &Group<'_>, coverages: &HashMap<&str, Coverage>) -> Vec<(Trap, String)> {
    let mut answered: Vec<&Coverage> = Vec::new();
    let mut unanswered: Vec<&Coverage> = Vec::new();
    for trial in &group.trials {
        let coverage = &coverages[trial.case.id.as_str()];
        match trial.reply.answer() {
            Some(_) => answered.push(coverage),
            None => unanswered.push(coverage),
        }
    }

    let mut missing = Vec::new();
    for trap in Trap::ON_EVERY_PATH {
        let able = answered
            .iter()
            .filter(|coverage| coverage.traps.contains_key(&trap));
        let paths: BTreeSet<Path> = able.flat_map(|coverage| coverage.paths(trap)).collect();
        let is_set_on = |path: &Path| answered.iter().any(|coverage| coverage.sets(trap, path));
        // A trap that is set nowhere is a blind spot, which is reported as that.
        if !paths.iter().any(is_set_on) {
            continue;
        }
        // The suite has done its part where it has a case that the kernel declines.
        let is_declined = |path: &Path| {
            unanswered.iter().any(|coverage| coverage.sets(trap, path))
                && !answered.iter().any(|coverage| coverage.takes(path))
        };
        let gaps = paths
            .iter()
            .filter(|path| !is_set_on(path) && !is_declined(path));
        missing.extend(gaps.map(|path| (trap, path.name())));
    }
    missing
}

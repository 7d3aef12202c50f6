//! Kernels that `same_as` compares only with each other. They could all go wrong together, and pass.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftcheck::internals::suite::Rule;

use super::finding::Finding;
use crate::records::Run;

/// One output of one trial.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Output<'a> {
    profile: &'a str,
    kernel: &'a str,
    case: &'a str,
    position: usize,
}

pub fn find<'a>(runs: &'a [Run<'a>]) -> Vec<Finding<'a>> {
    let mut links: HashMap<Output<'a>, (Output<'a>, &Rule)> = HashMap::new();
    for trial in runs.iter().flat_map(|run| &run.trials) {
        for (position, rule) in trial.rules.iter().enumerate() {
            let Some((rule, peer)) =
                rule.and_then(|rule| Some((rule, rule.allows.same_as.as_ref()?)))
            else {
                continue;
            };
            let from = Output {
                profile: &trial.profile.name,
                kernel: &trial.kernel,
                case: &trial.case.id,
                position,
            };
            let (profile, kernel) = peer.of(from.profile, from.kernel);
            links.insert(
                from,
                (
                    Output {
                        profile,
                        kernel,
                        ..from
                    },
                    rule,
                ),
            );
        }
    }
    let leads_back = |start: Output<'a>| {
        let mut seen = HashSet::new();
        let mut at = start;
        while let Some(&(next, _)) = links.get(&at).filter(|_| seen.insert(at)) {
            at = next;
        }
        at == start
    };
    let in_circles = links
        .iter()
        .filter(|&(&from, (_, rule))| rule.headroom.is_none() && leads_back(from));
    let rules: BTreeMap<_, _> = in_circles
        .map(|(_, &(_, rule))| (rule.key(), rule))
        .collect();
    rules.into_values().map(Finding::Unanchored).collect()
}

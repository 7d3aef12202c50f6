//! Kernels that `same_as` compares only with each other. They could all go wrong together, and
//! pass.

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

/// For each output whose rule has `same_as`, the output that it is compared with, and that rule.
type Links<'a> = HashMap<Output<'a>, (Output<'a>, &'a Rule)>;

pub fn find<'a>(runs: &'a [Run<'a>]) -> Vec<Finding<'a>> {
    let links = links(runs);
    let mut in_circles = BTreeMap::new();
    for (&output, &(_, rule)) in &links {
        if rule.headroom.is_none() && leads_back(&links, output) {
            in_circles.insert(rule.key(), rule);
        }
    }
    in_circles.into_values().map(Finding::Unanchored).collect()
}

fn links<'a>(runs: &'a [Run<'a>]) -> Links<'a> {
    let mut links = Links::new();
    for trial in runs.iter().flat_map(|run| &run.trials) {
        for (position, &rule) in trial.rules.iter().enumerate() {
            let Some(rule) = rule else { continue };
            let Some(peer) = &rule.allows.same_as else {
                continue;
            };
            let from = Output {
                profile: &trial.profile.name,
                kernel: &trial.kernel,
                case: &trial.case.id,
                position,
            };
            let (profile, kernel) = peer.of(from.profile, from.kernel);
            let to = Output {
                profile,
                kernel,
                ..from
            };
            links.insert(from, (to, rule));
        }
    }
    links
}

fn leads_back<'a>(links: &Links<'a>, start: Output<'a>) -> bool {
    let mut seen = HashSet::new();
    let mut at = start;
    while seen.insert(at)
        && let Some(&(next, _)) = links.get(&at)
    {
        at = next;
    }
    at == start
}

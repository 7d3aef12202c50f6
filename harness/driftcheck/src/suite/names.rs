//! Checks that the names by which cases and profiles refer to each other match something.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use driftcheck_core::wording::unknown;

use super::glob::literal_glob;
use super::globs::{Entry, unmatched};
use super::rule::no_behaviours;
use super::selection::Row;
use super::skip::Skip;
use super::{Case, Profile, Rule, rule_names};
use crate::error::{Error, Result};
use crate::mistakes::refuse;

/// `cases` must be all of the suite's.
pub(super) fn check(cases: &[Case], profiles: &[Profile]) -> Result<()> {
    let mut errors = idle_skips(cases, profiles);
    errors.extend(unknown_golden_profiles(cases, profiles));
    errors.extend(unknown_peer_profiles(profiles));
    errors.extend(rule_names::unknown_among_cases(cases, profiles));
    refuse(errors)
}

fn idle_skips(cases: &[Case], profiles: &[Profile]) -> Vec<Error> {
    // Profiles that inherit a skip share it, so its address identifies it.
    let mut seen = HashSet::new();
    let mut skips: Vec<&Skip> = Vec::new();
    let mut used = HashSet::new();
    for profile in profiles {
        let known = skips.len();
        let all_skips = profile.skips.iter();
        skips.extend(all_skips.filter(|&skip| seen.insert(std::ptr::from_ref(skip))));
        if skips.len() > known {
            let covering = cases.iter().flat_map(|case| profile.skips_of(case));
            used.extend(covering.map(std::ptr::from_ref));
        }
    }
    if skips.is_empty() {
        return Vec::new();
    }

    let selectors = || skips.iter().map(|skip| skip.selector());
    let case_globs: Vec<&Entry> = selectors()
        .flat_map(|selector| selector.cases.entries())
        .collect();
    let op_globs: Vec<&Entry> = selectors()
        .flat_map(|selector| selector.op.entries())
        .collect();
    let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
    let ops: BTreeSet<&str> = cases.iter().map(|case| case.op.as_str()).collect();
    let ops = Vec::from_iter(ops);
    let mut errors = unmatched(&case_globs, &ids, "case");
    errors.extend(unmatched(&op_globs, &ops, "op that has a case"));
    if errors.is_empty() {
        skips.retain(|&skip| !used.contains(&std::ptr::from_ref(skip)));
        let cause = "no case matches all the keys of this skip; mend it or remove it";
        errors.extend(skips.iter().map(|skip| skip.place.error(cause)));
    }
    errors
}

fn unknown_golden_profiles(cases: &[Case], profiles: &[Profile]) -> Vec<Error> {
    let names: BTreeSet<&str> = profiles
        .iter()
        .map(|profile| profile.name.as_str())
        .collect();
    let mut errors = Vec::new();
    // An included case names a profile of its own suite.
    for case in cases.iter().filter(|case| case.included_from.is_none()) {
        if let Some(from) = &case.golden_from
            && !names.is_empty()
            && !names.contains(from.profile.as_str())
        {
            let cause = unknown("profile", &from.profile, names.iter().copied());
            errors.push(case.place.error(format!("`golden_from`: {cause}")));
        }
    }
    errors
}

fn unknown_peer_profiles(profiles: &[Profile]) -> Vec<Error> {
    let names: BTreeSet<&str> = profiles
        .iter()
        .map(|profile| profile.name.as_str())
        .collect();
    let mut errors = Vec::new();
    for rule in profiles.iter().flat_map(|profile| profile.rules.iter()) {
        if let Some(peer) = &rule.allows.same_as
            && let Some(name) = peer.profile.as_deref()
            && !names.contains(name)
        {
            let cause = unknown("profile", name, names.iter().copied());
            errors.push(rule.place.error(format!("`same_as`: {cause}")));
        }
    }
    errors
}

/// Errors for the rules of `profile` that do not mean what they say. `trials` is every case with
/// each of its kernels.
pub fn misleading_rules(profile: &Profile, trials: &[(&Case, &str)]) -> Vec<Error> {
    let kernels: BTreeSet<&str> = trials.iter().map(|&(_, kernel)| kernel).collect();
    let mut errors = ambiguous_kernels(profile, &kernels);
    if trials.iter().any(|(case, _)| case.reference.is_none()) {
        errors.extend(behaviours_for_custom_ops(profile, trials));
    }
    errors
}

/// A `kernel` such as `k[12]` may be one kernel's name and a glob for another's.
fn ambiguous_kernels(profile: &Profile, kernels: &BTreeSet<&str>) -> Vec<Error> {
    let mut errors = Vec::new();
    let selectors = profile.rules.iter().map(Rule::selector);
    for Entry { glob, place } in selectors.flat_map(|selector| selector.kernel.entries()) {
        let text = glob.text();
        if glob.is_literal() || !kernels.contains(text) {
            continue;
        }
        if let Some(other) = kernels
            .iter()
            .find(|&&name| name != text && glob.matches(name))
        {
            errors.push(place.error(format!(
                "`{text}` is a kernel's name, but as a glob it also matches `{other}`; \
                 write `{}` for that kernel alone",
                literal_glob(text)
            )));
        }
    }
    errors
}

/// The rules with `behaves_as` that select custom ops and no others.
fn behaviours_for_custom_ops(profile: &Profile, trials: &[(&Case, &str)]) -> Vec<Error> {
    let mut on_custom_ops = BTreeMap::new();
    let mut on_built_in_ops = HashSet::new();
    for &(case, kernel) in trials {
        let selecting = profile.rules.selecting(case, kernel).into_iter();
        for rule in selecting.filter(|rule| rule.allows.behaves_as.is_some()) {
            if case.reference.is_some() {
                on_built_in_ops.insert(rule.key());
            } else {
                on_custom_ops.insert(rule.key(), &case.op);
            }
        }
    }
    on_custom_ops.retain(|key, _| !on_built_in_ops.contains(key));
    let errors = on_custom_ops.into_iter();
    errors
        .map(|((place, _), op)| place.error(no_behaviours(op)))
        .collect()
}

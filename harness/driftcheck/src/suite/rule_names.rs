//! Checks that each name in a rule matches something. A misspelled rule that is stricter than another would otherwise
//! weaken a check.

use std::collections::{BTreeMap, BTreeSet};

use driftcheck_core::number::{FLOATS, INTEGERS};
use driftcheck_core::ops::OPS;

use super::globs::{Entry, Globs, unmatched};
use super::selection::Row;
use super::{Case, Profile, Rule};
use crate::error::{Error, Result};
use crate::mistakes::refuse;

/// A name that takes at most this many edits to become a kernel's is taken for a slip.
const LONGEST_SLIP: usize = 2;

/// The rules of one file, and the profiles that have them.
struct RuleFile<'a> {
    rules: &'a [Rule],
    heirs: Vec<&'a Profile>,
}

impl<'a> RuleFile<'a> {
    fn all(profiles: &'a [Profile]) -> Vec<Self> {
        let mut files = BTreeMap::new();
        for profile in profiles {
            for rules in profile.rules.by_file() {
                let heirs = Vec::new();
                let file = files.entry(rules[0].key()).or_insert(Self { rules, heirs });
                file.heirs.push(profile);
            }
        }
        files.into_values().collect()
    }

    fn entries(&self, key: fn(&Rule) -> &Globs) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.rules.iter().flat_map(move |rule| key(rule).entries())
    }
}

/// The entries that are none of `names`, and match none as a glob.
fn strangers<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    names: &BTreeSet<&str>,
    kind: &str,
) -> Vec<Error> {
    let entries = Vec::from_iter(entries.filter(|entry| !names.contains(entry.glob.text())));
    if entries.is_empty() {
        return Vec::new();
    }
    unmatched(&entries, &Vec::from_iter(names.iter().copied()), kind)
}

/// Checks `profile` and `dtype`, which need no cases.
pub(super) fn check_without_cases(profiles: &[Profile]) -> Result<()> {
    let dtypes = FLOATS.into_iter().chain(INTEGERS).map(|dtype| dtype.name());
    let dtypes = dtypes.collect();
    let names = profiles
        .iter()
        .map(|profile| profile.name.as_str())
        .collect();
    let mut errors = Vec::new();
    for file in RuleFile::all(profiles) {
        let named = file.entries(|rule| &rule.selector().profile);
        errors.extend(strangers(named, &names, "profile"));
        errors.extend(strangers(
            file.entries(|rule| &rule.dtype),
            &dtypes,
            "dtype",
        ));
    }
    refuse(errors)
}

/// Errors for `cases`, `op` and `output`. `cases` must be all of the suite's.
pub(super) fn unknown_among_cases(cases: &[Case], profiles: &[Profile]) -> Vec<Error> {
    let files = RuleFile::all(profiles);
    if files.is_empty() {
        return Vec::new();
    }
    let entries = |key: fn(&Rule) -> &Globs| files.iter().flat_map(move |file| file.entries(key));
    let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
    let mut ops: BTreeSet<&str> = OPS.iter().map(|op| op.name).collect();
    let mut outputs = BTreeSet::new();
    for case in cases {
        ops.insert(&case.op);
        outputs.extend(case.outputs.iter().map(|spec| spec.name.as_str()));
    }
    let named_cases = Vec::from_iter(entries(|rule| &rule.selector().cases));
    let mut errors = unmatched(&named_cases, &ids, "case");
    errors.extend(strangers(entries(|rule| &rule.selector().op), &ops, "op"));
    errors.extend(strangers(
        entries(|rule| &rule.output),
        &outputs,
        "output of a case",
    ));
    errors
}

/// Refuses a rule's `kernel` that no profile with that rule offers or requires. `offered` gives a profile's
/// kernels, if they are known. While another might offer the name, it is refused only if it looks like a slip.
pub(crate) fn check_kernels<'a>(
    profiles: &'a [Profile],
    offered: impl Fn(&Profile) -> Option<BTreeSet<&'a str>>,
) -> Result<()> {
    let mut errors = Vec::new();
    for file in RuleFile::all(profiles) {
        let mut known = BTreeSet::new();
        let mut unseen = Vec::new();
        for heir in &file.heirs {
            known.extend(heir.required.iter().map(|(kernel, _)| kernel.as_str()));
            match offered(heir) {
                Some(kernels) => known.extend(kernels),
                None => unseen.push(heir.name.as_str()),
            }
        }
        let named = file.entries(|rule| &rule.selector().kernel);
        if unseen.is_empty() {
            errors.extend(strangers(named, &known, "kernel"));
        } else if unseen.len() < file.heirs.len() {
            let is_slip = |entry: &&Entry| {
                let distance = |kernel: &&str| strsim::osa_distance(entry.glob.text(), kernel);
                known
                    .iter()
                    .map(distance)
                    .any(|edits| edits <= LONGEST_SLIP)
            };
            let unseen = unseen.join(" or ");
            let advice =
                |cause: &str| format!("{cause} If {unseen} has it, list it in `require` there.");
            let slips = strangers(named.filter(is_slip), &known, "kernel");
            errors.extend(slips.into_iter().map(|error| error.map_cause(advice)));
        }
    }
    refuse(errors)
}

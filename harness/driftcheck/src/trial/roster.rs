//! Which trials a profile has, and what it would leave unchecked.

use std::collections::{BTreeMap, BTreeSet};

use driftcheck_core::ops::CUSTOM_PREFIX;
use driftcheck_core::wording::count;

use crate::error::{Error, Result};
use crate::kernel::Offers;
use crate::mistakes::{did_you_mean, refuse};
use crate::suite::{Case, Filter, Profile, check_kernels, misleading_rules};

/// A profile, with the kernels that its programs offer.
#[derive(Clone, Copy)]
pub struct Roster<'a> {
    pub profile: &'a Profile,
    pub offers: &'a Offers,
}

impl<'a> Roster<'a> {
    /// The kernels that run `case`.
    pub(crate) fn kernels_for(self, case: &'a Case) -> impl Iterator<Item = &'a str> {
        let is_skipped = self.profile.binding_skip(case).is_some();
        self.offers.for_case(case).filter(move |_| !is_skipped)
    }

    /// Each of `cases` with each kernel that runs it.
    pub fn trials<'c: 'a>(self, cases: &'c [Case]) -> Vec<(&'c Case, &'a str)> {
        let of_case = |case: &'c Case| self.kernels_for(case).map(move |kernel| (case, kernel));
        cases.iter().flat_map(of_case).collect()
    }

    /// Whether no kernel offers the case, and no skip excuses that.
    pub fn lacks_kernel(self, case: &Case) -> bool {
        self.offers.for_case(case).next().is_none() && !self.profile.skips(case)
    }

    /// Refuses the cases under `filter` that would otherwise pass with nothing checked.
    pub fn require_kernels(self, cases: &[Case], filter: &Filter) -> Result<()> {
        let kernels = self.offers.kernels();
        // A filter that names a kernel is after every case that the kernel may have dropped.
        let is_chosen = |case: &Case| {
            let is_taken = |kernel: &&str| filter.takes_trial(&case.id, kernel);
            filter.takes_case(&case.id) || kernels.iter().any(is_taken)
        };
        let mut errors = Vec::new();
        for case in cases.iter().filter(|case| self.lacks_kernel(case)) {
            // A required op that is missing is that kernel's failure, and not a mistake in the
            // suite.
            if is_chosen(case) && !self.profile.requires_kernel_for(case) {
                errors.push(self.no_kernel(case));
            }
        }
        refuse(errors)
    }

    /// The error for a case that no kernel offers.
    pub(crate) fn no_kernel(self, case: &Case) -> Error {
        let (op, id, profile) = (&case.op, &case.id, &self.profile.name);
        let mut among = String::new();
        let mut hint = String::new();
        if let Some(listed) = &case.kernels {
            among = format!(" among {listed:?}");
            let first = listed.first().map_or("", String::as_str);
            hint = did_you_mean(first, self.offers.for_op(op));
        } else if case.reference.is_none() {
            let ops = self.offers.pairs().map(|(_, op)| op);
            let custom = ops.filter(|other| other.starts_with(CUSTOM_PREFIX) && other != op);
            hint = did_you_mean(op, custom);
        }
        case.place.error(format!(
            "no kernel{among} offers {op} on {profile}, so `{id}` checks nothing{hint}"
        ))
    }

    /// Refuses a `golden_from` that names this profile and a kernel that it lacks.
    pub fn require_golden_sources(self, cases: &[Case]) -> Result<()> {
        let mut errors = Vec::new();
        for case in cases.iter().filter(|case| case.included_from.is_none()) {
            if let Some(from) = &case.golden_from
                && from.profile == self.profile.name
                && !self.offers.has(&from.kernel, &case.op)
                && !is_required(self.profile, &from.kernel, &case.op)
            {
                errors.push(self.no_golden_source(case, &from.kernel));
            }
        }
        refuse(errors)
    }

    pub fn no_golden_source(self, case: &Case, kernel: &str) -> Error {
        let hint = did_you_mean(kernel, self.offers.for_op(&case.op));
        case.place.error(format!(
            "`golden_from`: profile {} has no kernel `{kernel}` for {}{hint}",
            self.profile.name, case.op
        ))
    }

    /// Refuses the rules that do not mean what they say. `cases` must be all of the suite's.
    pub fn require_sound_rules(self, cases: &[Case]) -> Result<()> {
        refuse(misleading_rules(self.profile, &self.trials(cases)))
    }

    /// A sentence for each op that `require` lists and its kernel does not offer.
    pub fn missing_ops(self) -> Vec<String> {
        let kernels = self.offers.kernels();
        let mut missing = Vec::new();
        for (kernel, op) in self.required() {
            if self.offers.has(kernel, op) {
                continue;
            }
            let file = &self.profile.place.file;
            let mut cause =
                format!("{file} requires kernel `{kernel}` to offer {op}, and it does not");
            if !kernels.contains(kernel) {
                cause += &did_you_mean(kernel, self.offers.for_op(op));
            }
            missing.push(cause);
        }
        missing
    }

    /// A sentence for each op that `require` lists and its kernel declines every case of. `cases`
    /// must be all of the suite's, and `declined` has the op and kernel of each trial that was
    /// declined.
    pub fn declined_ops<'d>(
        self,
        cases: &[Case],
        declined: impl Iterator<Item = (&'d str, &'d str)>,
    ) -> Vec<String> {
        let mut times_declined: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        for op_and_kernel in declined {
            *times_declined.entry(op_and_kernel).or_default() += 1;
        }
        let mut sentences = Vec::new();
        for (kernel, op) in self.required() {
            let Some(&times) = times_declined.get(&(op, kernel)) else {
                continue;
            };
            let runs =
                |case: &&Case| case.op == op && self.kernels_for(case).any(|name| name == kernel);
            if times >= cases.iter().filter(runs).count() {
                sentences.push(format!(
                    "{} requires kernel `{kernel}` to offer {op}, \
                     and it declined every case of that op; \
                     add a case that it handles, or remove the op from `require`",
                    self.profile.place.file
                ));
            }
        }
        sentences
    }

    /// A sentence on the cases that a skip keeps from a kernel that offers them, if there are any.
    pub fn skip_notice(self, cases: &[Case], filter: &Filter) -> Option<String> {
        let mut skips = cases.iter().filter_map(|case| {
            let skip = self.profile.binding_skip(case)?;
            let mut kernels = self.offers.for_case(case);
            let is_chosen = kernels.any(|kernel| filter.takes_trial(&case.id, kernel));
            is_chosen.then_some(skip)
        });
        let first = skips.next()?;
        Some(format!(
            "not checked on {}: {} that a kernel offers and a skip leaves out, \
             such as the one at {}",
            self.profile.name,
            count(1 + skips.count(), "case"),
            first.place
        ))
    }

    /// A profile may inherit a requirement and repeat it.
    fn required(self) -> BTreeSet<(&'a str, &'a str)> {
        let pairs = self.profile.required.iter();
        pairs.map(|(kernel, op)| (&**kernel, &**op)).collect()
    }
}

fn is_required(profile: &Profile, kernel: &str, op: &str) -> bool {
    let mut required = profile.required.iter();
    required.any(|pair| pair.0 == kernel && pair.1 == op)
}

/// Refuses a rule's `kernel` that no profile has. `rosters` may lack some of `profiles`.
pub fn check_rule_kernels(profiles: &[Profile], rosters: &[Roster<'_>]) -> Result<()> {
    check_kernels(profiles, |profile| {
        let is_its = |roster: &&Roster<'_>| roster.profile.name == profile.name;
        Some(rosters.iter().find(is_its)?.offers.kernels())
    })
}

/// Refuses each entry of a case's `kernels` that no profile offers for the case's op.
///
/// A kernel may exist on only some profiles, so `rosters` must have every profile of the suite.
pub fn unknown_kernels<'c>(
    cases: impl Iterator<Item = &'c Case>,
    rosters: &[Roster<'_>],
) -> Result<()> {
    let mut errors = Vec::new();
    // An included case may name kernels that only its own suite has.
    for case in cases.filter(|case| case.included_from.is_none()) {
        let op = &case.op;
        for kernel in case.kernels.iter().flatten() {
            let is_known = |roster: &Roster<'_>| {
                roster.offers.has(kernel, op) || is_required(roster.profile, kernel, op)
            };
            let is_skipped = |roster: &Roster<'_>| roster.profile.skips(case);
            if rosters.iter().any(is_known) || rosters.iter().all(is_skipped) {
                continue;
            }
            let offered = rosters.iter().flat_map(|roster| roster.offers.for_op(op));
            errors.push(case.place.error(format!(
                "`kernels` lists `{kernel}`, which offers {op} on no profile{}",
                did_you_mean(kernel, offered)
            )));
        }
    }
    refuse(errors)
}

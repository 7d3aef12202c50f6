//! One profile's sweep, and whether it passes.

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, Profile, Rule, Suite};
use driftcheck::internals::sweep::{Halt, Region};
use driftcheck::internals::trial::{Check, Verdict, allowances};

use super::progress::Progress;
use super::{Measured, Shard};
use crate::new_rule::RuleScope;
use crate::truth::Truth;

pub struct Swept<'a> {
    pub case: &'a Case,
    pub profile: &'a Profile,
    pub rules: Vec<Option<&'a Rule>>,
    /// What it was compared with, if not the built-in reference.
    pub truth: Option<String>,
    pub progress: Progress,
    pub halt: Option<Halt>,
    /// Inputs that an interrupted sweep had already tried.
    pub resumed_after: u64,
    /// The id of the case that `--save` made.
    pub saved: Option<String>,
}

impl<'a> Swept<'a> {
    /// A sweep that ran earlier, and that is not stale.
    pub fn of_stored(
        suite: &'a Suite,
        case: &'a Case,
        profile: &'a Profile,
        progress: Progress,
        halt: Option<Halt>,
    ) -> Result<Self> {
        let kernel = &progress.subject.kernel;
        let rules = profile.rules_for(case, kernel, progress.conditions.precision);
        let truth = Truth::take(suite, case, profile, kernel, &mut allowances(&rules))?;
        Ok(Self {
            case,
            profile,
            rules,
            truth: truth.as_ref().map(Truth::name),
            progress,
            halt,
            resumed_after: 0,
            saved: None,
        })
    }

    pub fn regions(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Region::NAMES.into_iter().zip(self.progress.tally.regions)
    }

    pub fn violations(&self) -> u64 {
        let checks = self.progress.tally.checks.iter();
        checks.map(|check| check.from_expected.violations).sum()
    }

    /// `None` unless the op is a function, and every input that was asked for has been tried.
    pub fn measured(&self) -> Option<Measured<'_>> {
        let accuracy = self.progress.tally.accuracy.as_ref();
        Some(Measured {
            accuracy: accuracy.filter(|_| self.halt.is_none())?,
            function: self.case.function()?,
            dtype: self.case.inputs[0].dtype(),
            range: self.progress.conditions.range,
        })
    }

    /// What a new rule must say to hold for just the inputs' type, and to break nothing.
    pub fn rule_scope(&self) -> RuleScope {
        RuleScope {
            dtypes: Some(vec![self.case.inputs[0].dtype()]),
            unsupported: allowances(&self.rules)
                .iter()
                .any(|allows| allows.unsupported),
            ..RuleScope::on(self.profile)
        }
    }

    pub fn verdict(&self) -> Verdict {
        let (tally, mut allows) = (&self.progress.tally, allowances(&self.rules));
        // A known failure need not show in every part of the inputs.
        let is_part =
            self.progress.shard != Shard::WHOLE || self.progress.conditions.range.is_some();
        let is_exact = |check: &Check| check.from_golden.mismatches == 0;
        if is_part && tally.checks.iter().all(is_exact) {
            for allows in &mut allows {
                allows.known_failure = false;
            }
        }
        let verdict = Verdict::of_checks(tally.checks.clone(), &allows);
        match &self.halt {
            Some(Halt { status, note }) => Verdict {
                status: *status,
                note: Some(note.clone()),
                ..verdict
            },
            None => verdict,
        }
    }
}

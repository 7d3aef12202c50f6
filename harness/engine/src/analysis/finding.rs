//! What an audit can find.

use driftcheck::internals::error::Place;
use driftcheck::internals::suite::{Accept, Rule};
use driftcheck::internals::trial::Trial;
use driftcheck_core::behaviour::{Behaviour, Trap};
use driftcheck_core::compare::Limit;

pub enum Finding<'a> {
    /// A limit is far above anything that a trial needed.
    LooseLimit {
        rule: &'a Rule,
        limit: Limit,
        bound: f64,
        observed: f64,
        enough: f64,
    },
    /// No trial needs this flag of the rule.
    IdleFlag {
        rule: &'a Rule,
        key: &'static str,
    },
    /// The rule governs no trial, or none of its `trials` needs it.
    UnusedRule {
        rule: &'a Rule,
        trials: usize,
    },
    UnusedAccept(&'a Accept),
    /// Following `same_as` from this rule leads back to it, so nothing ties these kernels to a
    /// golden.
    Unanchored(&'a Rule),
    /// The kernel could gain `behaviour` and still pass.
    Blind {
        op: &'a str,
        kernel: &'a str,
        profiles: Vec<&'a str>,
        behaviour: Behaviour,
        /// The rules that would tolerate it. With none, no case shows it at all.
        rules: Vec<Place>,
    },
    /// Some of the op's cases set `trap`, but none that takes `path`.
    MissingTrap {
        op: &'a str,
        kernel: &'a str,
        profiles: Vec<&'a str>,
        trap: Trap,
        path: String,
    },
}

impl<'a> Finding<'a> {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::LooseLimit { .. } | Self::IdleFlag { .. } => "slack",
            Self::UnusedRule { .. } | Self::UnusedAccept(_) => "unused",
            Self::Unanchored(_) => "unanchored",
            Self::Blind { .. } => "blind",
            Self::MissingTrap { .. } => "missing_trap",
        }
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::UnusedAccept(accept) => Some(&accept.place),
            Self::Blind { rules, .. } => rules.first(),
            _ => self.rule().map(|rule| &rule.place),
        }
    }

    /// The rule that it finds fault with, if it is about just one.
    pub fn rule(&self) -> Option<&'a Rule> {
        match *self {
            Self::LooseLimit { rule, .. }
            | Self::IdleFlag { rule, .. }
            | Self::UnusedRule { rule, .. }
            | Self::Unanchored(rule) => Some(rule),
            Self::UnusedAccept(_) | Self::Blind { .. } | Self::MissingTrap { .. } => None,
        }
    }

    /// Whether it is about a rule that selects `trial`, or about that trial's kernel and op.
    pub fn concerns(&self, trial: &Trial<'_>) -> bool {
        match self {
            Self::Blind {
                op,
                kernel,
                profiles,
                ..
            }
            | Self::MissingTrap {
                op,
                kernel,
                profiles,
                ..
            } => {
                *op == trial.case.op
                    && *kernel == trial.kernel
                    && profiles.contains(&trial.profile.name.as_str())
            }
            _ => self.rule().is_some_and(|rule| selects(rule, trial)),
        }
    }
}

/// Whether `rule` matches `trial`, even if a later rule wins.
pub fn selects(rule: &Rule, trial: &Trial<'_>) -> bool {
    let selecting = trial.profile.rules.selecting(trial.case, &trial.kernel);
    selecting
        .iter()
        .any(|selected| selected.key() == rule.key())
}

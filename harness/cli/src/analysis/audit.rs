//! Whether each tolerance is earned.

use std::collections::BTreeMap;

use driftcheck::internals::compare::Comparison;
use driftcheck::internals::error::Place;
use driftcheck::internals::number::text::show_figure;
use driftcheck::internals::suite::{Allowance, Limit, Rule, Suite};
use driftcheck::internals::trial::Status;
use serde::Serialize;
use serde_json::{Value, json};

use super::blind;
use crate::records::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Slack,
    Unused,
    Blind,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    #[serde(flatten)]
    pub place: Option<Place>,
    pub message: String,
    /// Further JSON keys.
    #[serde(flatten)]
    pub details: Value,
}

/// What the trials that a rule governs made of it, on every profile that has it.
#[derive(Default)]
struct Use {
    trials: usize,
    is_needed: bool,
    comparisons: Vec<Comparison>,
    declined: bool,
}

pub fn audit(suite: &Suite, runs: &[Run<'_>]) -> Vec<Finding> {
    // A rule from a profile that is not being audited may be needed there.
    let is_elsewhere = |rule: &Rule| {
        let mut owners = suite
            .profiles
            .iter()
            .filter(|profile| profile.rules.iter().any(|other| other.place == rule.place));
        let is_audited = |name: &str| runs.iter().any(|run| run.profile.name == name);
        !runs
            .iter()
            .any(|run| run.profile.place.file == rule.place.file)
            && owners.any(|profile| !is_audited(&profile.name))
    };
    let rules = runs
        .iter()
        .flat_map(|run| &run.profile.rules)
        .filter(|rule| !is_elsewhere(rule));
    let mut uses: BTreeMap<(&Place, usize), (&Rule, Use)> = rules
        .map(|rule| (rule.key(), (rule, Use::default())))
        .collect();

    for trial in runs.iter().flat_map(|run| &run.trials) {
        for (output, rule) in trial.rules.iter().enumerate() {
            let Some((rule, used)) = rule.and_then(|rule| uses.get_mut(&rule.key())) else {
                continue;
            };
            let check = trial.verdict.checks.get(output);
            let is_exact = check.map_or(trial.verdict.status == Status::Exact, |check| {
                check.from_golden.mismatches == 0
            });
            // A rule that allows nothing earns its place by overriding one that does.
            let tightens = rule.allows == Allowance::default() && {
                let mut earlier = trial
                    .profile
                    .rules
                    .iter()
                    .take_while(|other| other.key() != rule.key());
                earlier.any(|other| {
                    other.matches(
                        trial.case,
                        &trial.kernel,
                        trial.case.outputs.get(output),
                        trial.precision,
                    )
                })
            };
            used.trials += 1;
            used.is_needed |= !is_exact || tightens;
            used.declined |= trial.verdict.status == Status::Unsupported;
            used.comparisons
                .extend(check.map(|check| check.from_expected));
        }
    }
    uses.values()
        .flat_map(|(rule, used)| judge(rule, used))
        .chain(blind::find(suite, runs))
        .collect()
}

fn judge(rule: &Rule, used: &Use) -> Vec<Finding> {
    let finding = |kind, message: String, details| Finding {
        kind,
        place: Some(rule.place.clone()),
        message,
        details,
    };
    let unused = |why: &str| {
        vec![finding(
            Kind::Unused,
            format!("{why} ({}); remove it", rule.allows),
            json!({ "trials": used.trials }),
        )]
    };
    if used.trials == 0 {
        return unused("this rule matches no trial, or a later one always wins");
    } else if rule.headroom.is_some() {
        return Vec::new();
    } else if !used.is_needed {
        return unused("no trial needs this rule: all that it matches are exact");
    }

    let loose_limits = rule.allows.limits.given().filter_map(|(limit, bound)| {
        let observed = used.comparisons.iter().map(|comparison| comparison.used(limit)).fold(0.0, f64::max);
        (bound > if limit == Limit::Steps { observed } else { 2.0 * observed }).then(|| {
            let enough = if limit.is_whole() { observed } else { round_up(observed) };
            let (set, seen, would_do) = (limit.setting(bound), show_figure(observed), limit.setting(enough));
            let message = format!(
                "`{set}`, but the most observed is {seen}; `{would_do}` would do, or give a reason in `headroom`"
            );
            finding(
                Kind::Slack,
                message,
                json!({ "key": limit.key(), "limit": bound, "observed": observed, "suggested": enough }),
            )
        })
    });
    let flags = [
        ("unsupported", rule.allows.unsupported && !used.declined),
        (
            "ignore_zero_sign",
            rule.allows.limits.ignore_zero_sign
                && used.comparisons.iter().all(|it| it.forgiven == 0),
        ),
    ];
    let idle_flags = flags
        .into_iter()
        .filter(|&(_, is_idle)| is_idle)
        .map(|(key, _)| {
            finding(
                Kind::Slack,
                format!("no trial needs `{key} = true`; remove it, or give a reason in `headroom`"),
                json!({ "key": key }),
            )
        });
    loose_limits.chain(idle_flags).collect()
}

/// A value of two significant digits that is not below `value`.
fn round_up(value: f64) -> f64 {
    let nearest = |value: f64| format!("{value:.1e}").parse().unwrap_or(value);
    (0..)
        .map(|step| nearest(value * (1.0 + 0.005 * f64::from(step))))
        .find(|&rounded| rounded >= value)
        .unwrap_or(value)
}

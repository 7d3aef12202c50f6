//! Wrong kernels that a suite would let through. Each is the reference with one more behaviour.

use std::collections::{BTreeMap, BTreeSet};

use driftcheck::internals::error::Place;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::ops::Behaviour::{self, *};
use driftcheck::internals::ops::{BehavesAs, Behaviours};
use driftcheck::internals::suite::{Suite, in_parallel};
use driftcheck::internals::trial::{Trial, Verdict, allowances};
use serde_json::json;

use super::audit::{Finding, Kind};
use super::explain::{Effort, explain};
use crate::records::Run;

/// The rules that tolerate a behaviour. With none, no case shows it at all.
type Blame = BTreeSet<Place>;

fn is_known_failure(trial: &Trial<'_>) -> bool {
    trial
        .rules
        .iter()
        .flatten()
        .any(|rule| rule.allows.known_failure)
}

/// What the rules say that the kernel does.
fn stated(trial: &Trial<'_>) -> BehavesAs {
    trial
        .rules
        .iter()
        .flatten()
        .find_map(|rule| rule.allows.behaves_as)
        .unwrap_or(BehavesAs::Whole(Behaviours::NONE))
}

/// Who is to blame, if a kernel that gained `behaviour` would pass all of `trials`.
fn slips_through(trials: &[&Trial<'_>], behaviour: Behaviour) -> Option<Blame> {
    let (mut blame, mut tried) = (Blame::new(), false);
    let concerned = || {
        trials
            .iter()
            .filter(|trial| trial.case.behaviours().has(behaviour))
    };
    for trial in concerned().filter(|trial| !is_known_failure(trial)) {
        let (case, model) = (trial.case, stated(trial));
        let wrong = case.modelled(model.preferring(behaviour), None)?;
        let shows = !wrong.equals(&case.modelled(model, None)?);
        if shows
            && !Verdict::of(
                case,
                case.golden().ok()?,
                &Reply::Answer(wrong),
                &allowances(&trial.rules),
            )
            .status
            .passes()
        {
            return None;
        }
        blame.extend(
            trial
                .rules
                .iter()
                .flatten()
                .filter(|_| shows)
                .map(|rule| rule.place.clone()),
        );
        tried = true;
    }
    // The cases are not at fault if they would show it, but for a known failure or what the kernel already does.
    let would_show = |trial: &&Trial<'_>| {
        let [plain, wrong] =
            [Behaviours::NONE, Behaviours::of([behaviour])].map(|with| trial.case.compute(with));
        plain
            .zip(wrong)
            .is_some_and(|(plain, wrong)| !plain.equals(&wrong))
    };
    (tried && !(blame.is_empty() && concerned().any(would_show))).then_some(blame)
}

fn case_to_add(behaviour: Behaviour) -> &'static str {
    match behaviour {
        Truncate | Floor | TiesEven | TiesAway | TiesUp => {
            "exact ties of both signs: `generate = \"ties\"`"
        }
        Reciprocal | ReciprocalEstimate => {
            "divisors that are not powers of two: `generate = \"ties\"` at a scale such as 0.1"
        }
        Fused => {
            "products that need rounding and sums that nearly cancel: `generate = \"ties\"` at a scale such as 0.1"
        }
        ZeroPointFirst => "`generate = \"ties\"` with an odd zero point",
        Wrap => "results beyond the output's range: `generate = \"edges\"` or `\"extremes\"`",
        Int32Overflow | Int32Wrap => "infinities and values beyond i32: `generate = \"edges\"`",
        ZeroPointOverflow | NanToZero | NanToHighest => {
            "infinities and NaN: `generate = \"edges\"` with an odd zero point"
        }
        FlushSubnormals => {
            "subnormal inputs or results: a subnormal scale, or `generate = \"edges\"`"
        }
        SingleRounding | DoubleRounding => {
            "results just short of a tie: `generate = \"ties\"` with a multiplier below 0.5"
        }
        Staged => "a mean over several axes that changes the scale",
        SaturatingPairs => "large neighbouring products: `generate = \"extremes\"`",
        UnsignedChar => "negative i8 inputs: `generate = \"uniform\"`",
        F32Accumulate | F16Accumulate => {
            "a long sum of large and small terms: `generate = \"extremes\"`"
        }
    }
}

pub fn find(suite: &Suite, runs: &[Run<'_>]) -> Vec<Finding> {
    let explanations = explain(runs, Effort::Full);
    let groups = super::groups(runs);
    let gaps = in_parallel(&groups, |group| {
        let first = group[0];
        let mut trials: Vec<&Trial<'_>> = group
            .iter()
            .copied()
            .filter(|trial| trial.reply.answer().is_some())
            .collect();
        trials.sort_by_key(|trial| {
            trial
                .case
                .inputs
                .iter()
                .map(|input| input.len())
                .sum::<usize>()
        });
        let explained = explanations.iter().filter(|it| {
            (&it.profile, &it.kernel, &it.op)
                == (&first.profile.name, &first.kernel, &first.case.op)
        });
        let own = explained
            .map(|it| it.suspects())
            .chain(trials.iter().map(|trial| stated(trial).behaviours()));
        let own = own.fold(Behaviours::NONE, Behaviours::union);
        let possible = trials.iter().fold(Behaviours::NONE, |all, trial| {
            all.union(trial.case.behaviours())
        });
        let gap = |behaviour| Some((first, behaviour, slips_through(&trials, behaviour)?));
        possible
            .iter()
            .filter(|&behaviour| !own.has(behaviour))
            .filter_map(gap)
            .collect::<Vec<_>>()
    });

    let mut accepted = BTreeSet::new();
    let mut open: BTreeMap<(&str, &str, Behaviour, Blame), Vec<&str>> = BTreeMap::new();
    for (trial, behaviour, blame) in gaps.into_iter().flatten() {
        let (profile, kernel, op) = (
            trial.profile.name.as_str(),
            trial.kernel.as_str(),
            trial.case.op.as_str(),
        );
        match suite
            .accepts
            .iter()
            .position(|accept| accept.covers(profile, kernel, op, behaviour))
        {
            Some(accept) => drop(accepted.insert(accept)),
            None => open
                .entry((op, kernel, behaviour, blame))
                .or_default()
                .push(profile),
        }
    }

    let blind = open
        .into_iter()
        .map(|((op, kernel, behaviour, blame), profiles)| {
            let (name, places) = (
                behaviour.name(),
                blame.iter().map(Place::to_string).collect::<Vec<_>>(),
            );
            let (blamed, mend) = if blame.is_empty() {
                (
                    "cases",
                    format!(
                        "The cases are to blame: none shows it. Add {}",
                        case_to_add(behaviour)
                    ),
                )
            } else {
                let advice = "state `behaves_as`, or add `max_mismatch_fraction` or `max_bias`";
                (
                    "rule",
                    format!("The rule is to blame ({}): {advice}", places.join(", ")),
                )
            };
            let on = profiles.join(", ");
            let message =
                format!("{op} on {on}: kernel `{kernel}` would still pass with `{name}`. {mend}");
            let details = json!({
                "profiles": profiles,
                "kernel": kernel,
                "op": op,
                "behaviour": name,
                "blame": blamed,
                "rules": places,
            });
            Finding {
                kind: Kind::Blind,
                place: blame.into_iter().next(),
                message,
                details,
            }
        });
    let sees_every_profile = runs.len() == suite.profiles.len();
    let idle = suite
        .accepts
        .iter()
        .enumerate()
        .filter(|(at, _)| sees_every_profile && !accepted.contains(at))
        .map(|(_, accept)| {
            let message = format!(
                "nothing needs this `[[accept]]` ({}); remove it",
                accept.reason
            );
            Finding {
                kind: Kind::Unused,
                place: Some(accept.place.clone()),
                message,
                details: json!({}),
            }
        });
    blind.chain(idle).collect()
}

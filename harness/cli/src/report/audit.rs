//! An audit's finding, in words.

use driftcheck_core::compare::Limit;
use driftcheck_core::number::text::show_figure;
use driftcheck_engine::analysis::finding::Finding;
use driftcheck_engine::analysis::slack::LimitUse;
use itertools::Itertools;

const OR_HEADROOM: &str = "or give a reason in `headroom`";

pub fn message(finding: &Finding<'_>) -> String {
    match finding {
        Finding::LooseLimit {
            limit,
            bound,
            observed,
            enough,
            ..
        } => {
            let (observed, enough) = match limit {
                Limit::AnyOrder => (
                    format!("{} of that", percent(*observed)),
                    Limit::SumUlps.setting(*enough),
                ),
                _ => (show_figure(*observed), limit.setting(*enough)),
            };
            let stated = limit.setting(*bound);
            format!(
                "`{stated}`, but the most observed is {observed}; `{enough}` would do, \
                 {OR_HEADROOM}"
            )
        }
        Finding::IdleFlag { key, .. } => {
            format!("no trial needs `{key} = true`; remove it, {OR_HEADROOM}")
        }
        Finding::UnusedRule { rule, trials } => {
            let why = if *trials == 0 {
                "this rule matches no trial, or a later one always wins"
            } else {
                "no trial needs this rule: all that it matches are exact"
            };
            format!("{why} ({}); remove it", rule.allows)
        }
        Finding::UnusedAccept(accept) => format!(
            "nothing needs this `[[accept]]` ({}); remove it",
            accept.reason
        ),
        Finding::Unanchored(_) => format!(
            "`same_as` leads in a circle, so these kernels could all go wrong together; \
             compare one of them with the golden, {OR_HEADROOM}"
        ),
        Finding::Blind {
            op,
            kernel,
            profiles,
            behaviour,
            rules,
        } => {
            let mend = match behaviour.choice.trap {
                Some((_, case)) if rules.is_empty() => {
                    format!("The cases are to blame: none shows it. Add {case}")
                }
                _ => format!(
                    "The rule is to blame ({}): state `behaves_as`, \
                     or add `max_mismatch_fraction` or `max_bias`",
                    rules.iter().join(", ")
                ),
            };
            let profiles = profiles.join(", ");
            format!(
                "{op} on {profiles}: kernel `{kernel}` would still pass \
                 with `{behaviour}`. {mend}"
            )
        }
        Finding::MissingTrap {
            op,
            kernel,
            profiles,
            trap,
            path,
        } => format!(
            "{op} on {}: no case gives kernel `{kernel}` {} on the path `{path}`. \
             Add one, as the built-in cases of {op} do",
            profiles.join(", "),
            trap.in_words(),
        ),
    }
}

fn percent(share: f64) -> String {
    format!("{}%", show_figure((share * 1e4).round() / 100.0))
}

pub fn usage_line(usage: &LimitUse<'_>) -> String {
    let (share, stated) = (percent(usage.share()), usage.limit.setting(usage.bound));
    format!("{}: the trials use {share} of `{stated}`", usage.rule.place)
}

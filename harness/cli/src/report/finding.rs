//! An audit's finding, in words and as JSON.

use driftcheck::internals::error::Place;
use driftcheck_core::compare::Limit;
use driftcheck_core::number::text::show_figure;
use serde_json::{Value, json};

use crate::analysis::finding::Finding;
use crate::analysis::slack::LimitUse;

const OR_HEADROOM: &str = "or give a reason in `headroom`";

impl Finding<'_> {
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

    pub fn message(&self) -> String {
        match self {
            Self::LooseLimit {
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
            Self::IdleFlag { key, .. } => {
                format!("no trial needs `{key} = true`; remove it, {OR_HEADROOM}")
            }
            Self::UnusedRule { rule, trials } => {
                let why = if *trials == 0 {
                    "this rule matches no trial, or a later one always wins"
                } else {
                    "no trial needs this rule: all that it matches are exact"
                };
                format!("{why} ({}); remove it", rule.allows)
            }
            Self::UnusedAccept(accept) => format!(
                "nothing needs this `[[accept]]` ({}); remove it",
                accept.reason
            ),
            Self::Unanchored(_) => format!(
                "`same_as` leads in a circle, so these kernels could all go wrong together; \
                 compare one of them with the golden, {OR_HEADROOM}"
            ),
            Self::Blind {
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
                        spelled(rules).join(", ")
                    ),
                };
                let profiles = profiles.join(", ");
                format!(
                    "{op} on {profiles}: kernel `{kernel}` would still pass \
                     with `{behaviour}`. {mend}"
                )
            }
            Self::MissingTrap {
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

    pub fn to_json(&self) -> Value {
        let mut json = match self {
            Self::LooseLimit {
                limit,
                bound,
                observed,
                enough,
                ..
            } => {
                json!({
                    "key": limit.key(),
                    "limit": bound,
                    "observed": observed,
                    "suggested": enough,
                })
            }
            Self::IdleFlag { key, .. } => json!({ "key": key }),
            Self::UnusedRule { trials, .. } => json!({ "trials": trials }),
            Self::UnusedAccept(_) | Self::Unanchored(_) => json!({}),
            Self::Blind {
                op,
                kernel,
                profiles,
                behaviour,
                rules,
            } => json!({
                "profiles": profiles,
                "kernel": kernel,
                "op": op,
                "behaviour": behaviour,
                "blame": if rules.is_empty() { "cases" } else { "rule" },
                "rules": spelled(rules),
            }),
            Self::MissingTrap {
                op,
                kernel,
                profiles,
                trap,
                path,
            } => {
                json!({
                    "profiles": profiles,
                    "kernel": kernel,
                    "op": op,
                    "trap": trap.name(),
                    "path": path,
                })
            }
        };
        json["kind"] = self.kind().into();
        json["message"] = self.message().into();
        if let Some(place) = self.place() {
            json["file"] = json!(place.file);
            json["line"] = json!(place.line);
        }
        json
    }
}

fn spelled(places: &[Place]) -> Vec<String> {
    places.iter().map(Place::to_string).collect()
}

fn percent(share: f64) -> String {
    format!("{}%", show_figure((share * 1e4).round() / 100.0))
}

impl LimitUse<'_> {
    fn share(&self) -> f64 {
        if self.bound > 0.0 {
            self.observed / self.bound
        } else {
            0.0
        }
    }

    pub fn line(&self) -> String {
        let (share, stated) = (percent(self.share()), self.limit.setting(self.bound));
        format!("{}: the trials use {share} of `{stated}`", self.rule.place)
    }

    pub fn to_json(&self) -> Value {
        json!({
            "file": self.rule.place.file,
            "line": self.rule.place.line,
            "key": self.limit.key(),
            "limit": self.bound,
            "observed": self.observed,
            "share": self.share(),
        })
    }
}

//! Whether a trace passes its limits. They hold for every sample, and not only the traced one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::findings::{Findings, TracedOutput};
use super::survey::{Decisions, Spread};

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Limits {
    /// How far an output may differ, unless it has a limit of its own.
    pub max_difference: Option<f64>,
    #[serde(default)]
    pub output_limits: BTreeMap<String, f64>,
    /// The share of the decisions that may change.
    pub max_changed: Option<f64>,
}

pub enum Breach {
    /// No limit on the difference excuses another index or label, however near its number is.
    ChangedLabels,
    PastLimit(f64),
    NoFiniteNumber,
}

impl Limits {
    pub fn of(&self, output: &str) -> Option<f64> {
        let own = self.output_limits.get(output).copied();
        own.or(self.max_difference)
    }

    pub fn is_any_set(&self) -> bool {
        self.max_difference.is_some()
            || !self.output_limits.is_empty()
            || self.max_changed.is_some()
    }
}

impl TracedOutput {
    /// How many numbers were compared.
    pub fn finite(&self) -> u64 {
        self.difference
            .map_or(0, |distance| distance.elements - self.not_finite)
    }
}

impl Findings {
    pub fn spread(&self, output: &TracedOutput) -> Option<&Spread> {
        self.survey.as_ref()?.spread(&output.name)
    }

    pub fn decisions(&self) -> Option<&Decisions> {
        self.survey.as_ref()?.decisions.as_ref()
    }

    /// Whether the numbers of `output` were not compared. An empty output, such as a cache that is not
    /// filled yet, hides nothing beside other floats. Beside a count it is a detector that found
    /// nothing, unless it found something in another sample.
    pub fn lacks_numbers(&self, output: &TracedOutput) -> bool {
        let has_floats = |other: &TracedOutput| !other.is_integer && other.finite() > 0;
        let is_empty = output
            .difference
            .is_some_and(|distance| distance.elements == 0);
        let is_seen_elsewhere = self.spread(output).is_some_and(|all| all.with_numbers > 0);
        let is_excused = is_seen_elsewhere || self.outputs.iter().any(has_floats);
        output.finite() == 0 && !(is_empty && is_excused)
    }

    /// Labels that are the model's decisions go by the limit on those, if there is one.
    fn goes_by_share(&self, output: &TracedOutput) -> bool {
        let decides = self
            .decisions()
            .is_some_and(|own| own.output == output.name);
        decides
            && output.is_integer
            && self.limits.max_changed.is_some()
            && (output.changed_labels > 0
                || self
                    .spread(output)
                    .is_some_and(|all| all.changed_labels > 0))
    }

    /// The outputs that fail their limits.
    pub fn breaches(&self) -> Vec<(&TracedOutput, Breach)> {
        let breach = |output: &TracedOutput| {
            let limit = self.limits.of(&output.name)?;
            let in_any = |holds: &dyn Fn(&Spread) -> bool| self.spread(output).is_some_and(holds);
            let largest = output.difference.map_or(0.0, |distance| distance.largest);
            if self.goes_by_share(output) {
                None
            } else if output.changed_labels > 0 || in_any(&|all| all.changed_labels > 0) {
                Some(Breach::ChangedLabels)
            } else if largest > limit || in_any(&|all| all.largest > limit) {
                Some(Breach::PastLimit(limit))
            } else {
                (self.lacks_numbers(output) || in_any(&|all| all.without_numbers > 0))
                    .then_some(Breach::NoFiniteNumber)
            }
        };
        let outputs = self.outputs.iter();
        outputs
            .filter_map(|output| Some((output, breach(output)?)))
            .collect()
    }

    /// Whether too many decisions changed, or none was made.
    pub fn fails_on_decisions(&self) -> bool {
        self.limits.max_changed.is_some_and(|limit| {
            self.decisions()
                .is_none_or(|decisions| decisions.made == 0 || decisions.share() > limit)
        })
    }

    /// Whether the gate fails, for any reason.
    pub fn is_past_limit(&self) -> bool {
        !self.breaches().is_empty() || self.fails_on_decisions()
    }
}

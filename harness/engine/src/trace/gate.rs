//! Whether a trace passes its `--max-difference`.

use super::findings::{Findings, TracedOutput};

pub enum Breach {
    /// No limit excuses another index or label, however near its number is.
    ChangedLabels,
    PastLimit,
    NoFiniteNumber,
}

impl TracedOutput {
    /// How many numbers were compared.
    pub fn finite(&self) -> u64 {
        self.difference
            .map_or(0, |distance| distance.elements - self.not_finite)
    }
}

impl Findings {
    /// Whether the numbers of `output` were not compared. An empty output, such as a cache that is not
    /// filled yet, hides nothing beside other floats. Beside a count it is a detector that found nothing.
    pub fn lacks_numbers(&self, output: &TracedOutput) -> bool {
        let has_floats = |other: &TracedOutput| !other.is_integer && other.finite() > 0;
        let is_empty = output
            .difference
            .is_some_and(|distance| distance.elements == 0);
        output.finite() == 0 && !(is_empty && self.outputs.iter().any(has_floats))
    }

    /// The outputs that fail the limit, if there is one.
    pub fn breaches(&self) -> Vec<(&TracedOutput, Breach)> {
        let breach = |output: &TracedOutput| {
            let limit = self.max_difference?;
            if output.changed_labels > 0 {
                Some(Breach::ChangedLabels)
            } else if output
                .difference
                .is_some_and(|distance| distance.largest > limit)
            {
                Some(Breach::PastLimit)
            } else {
                self.lacks_numbers(output).then_some(Breach::NoFiniteNumber)
            }
        };
        let outputs = self.outputs.iter();
        outputs
            .filter_map(|output| Some((output, breach(output)?)))
            .collect()
    }

    /// Whether the gate fails, for any reason.
    pub fn is_past_limit(&self) -> bool {
        !self.breaches().is_empty()
    }
}

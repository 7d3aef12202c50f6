//! What a probe found on one profile, in words and as JSON.

use driftcheck_cause::{Conclusions, Finding, Part, Repetition};
use driftcheck_core::symptom::FindingKind;
use driftcheck_core::wording::count;
use driftcheck_engine::inquiry::Probed;
use driftcheck_engine::json::probe::ProbedJson;

use super::part::{self, under};
use super::rule::Suggestion;
use super::{finding, order};
use crate::report::saved_advice;
use crate::terminal::{BOLD, RED, paint};

/// For a kernel that does not repeat its answers, unless a finding says what they move with.
pub fn varying(conclusions: &Conclusions) -> Option<String> {
    let says_why = |finding: &Finding| {
        matches!(
            finding.kind(),
            FindingKind::Alignment | FindingKind::Threads
        )
    };
    let sentence = "its results vary between runs: the same input gave two answers";
    (!conclusions.findings.iter().any(says_why)).then(|| sentence.to_string())
}

fn suggestion(probed: &Probed) -> Suggestion<'_> {
    Suggestion {
        kernel: &probed.kernel,
        op: &probed.op,
        choices: &probed.investigation.choices,
        scope: &probed.scope,
        declined_dtypes: &probed.declined_dtypes,
        is_for_every_type: true,
    }
}

pub fn lines(probed: &Probed) -> Vec<String> {
    let inputs = count(probed.total(|tried| tried.inputs), "input");
    let conclusions = &probed.investigation.conclusions;
    let mut lines = finding::lines(&conclusions.findings);
    match probed.total(|tried| tried.differing) {
        0 if suggestion(probed).text().is_none() && lines.is_empty() => {
            lines.push(format!(
                "it follows the definition on all {inputs}, so it needs no rule"
            ));
        }
        differing => {
            lines.push(format!(
                "it departs from the definition on {differing} of {inputs}"
            ));
            lines.extend(part::lines(probed.parts(), &probed.op));
        }
    }
    if probed.investigation.repetition != Repetition::Same {
        lines.extend(varying(conclusions));
    }
    if probed.investigation.declined > 0 {
        lines.push(format!(
            "it declined {}",
            count(probed.investigation.declined, "further input")
        ));
    }
    lines.extend(
        probed
            .investigation
            .faults
            .iter()
            .map(|fault| paint(RED, fault)),
    );
    lines.extend(suggestion(probed).lines());
    lines.extend(probed.saved.iter().map(|id| saved_advice(id)));
    let heading = paint(
        BOLD,
        format!("{} by {} on {}", probed.op, probed.kernel, probed.profile),
    );
    [heading]
        .into_iter()
        .chain(lines.iter().map(|line| format!("  {line}")))
        .collect()
}

pub fn to_json(probed: &Probed) -> ProbedJson<'_> {
    ProbedJson::new(probed, suggestion(probed).text(), finding::in_words)
}

/// How profiles add differently, in one part of a kernel.
pub struct Differences {
    heading: Option<String>,
    sentences: Vec<String>,
}

impl Differences {
    /// Sets the sums of the first profile against those of each other one.
    pub fn among(results: &[&Probed]) -> Vec<Self> {
        let Some((first, others)) = results.split_first() else {
            return Vec::new();
        };
        let mut all = Vec::new();
        for ours in first.parts() {
            let is_alike = |part: &&Part| part.paths.iter().any(|path| ours.paths.contains(path));
            let mut sentences = Vec::new();
            for other in others {
                if let Some(theirs) = other.parts().iter().find(is_alike) {
                    let (us, them) = (&first.profile, &other.profile);
                    sentences.extend(order::differences((us, ours), (them, theirs)));
                }
            }
            if !sentences.is_empty() {
                let heading = (first.parts().len() > 1).then(|| part::heading(ours));
                all.push(Self { heading, sentences });
            }
        }
        all
    }

    pub fn lines(&self) -> Vec<String> {
        under(self.heading.as_deref(), &self.sentences)
    }

    /// Each with the heading in it, so that it can stand alone.
    pub fn whole_sentences(&self) -> impl Iterator<Item = String> {
        self.sentences.iter().map(|sentence| match &self.heading {
            Some(heading) => format!("{heading}, {sentence}"),
            None => sentence.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_shows_once_above_all_its_differences() {
        let differences = Differences {
            heading: Some("where a == f16".to_string()),
            sentences: ["one", "two"].map(String::from).to_vec(),
        };
        assert_eq!(differences.lines(), ["where a == f16:", "  one", "  two"]);
        let in_json: Vec<String> = differences.whole_sentences().collect();
        assert_eq!(in_json, ["where a == f16, one", "where a == f16, two"]);
    }
}

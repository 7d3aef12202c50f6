//! One profile's sweep, as text and as JSON.

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, Profile, Rule, Suite};
use driftcheck::internals::sweep::{Example, Halt, Region};
use driftcheck::internals::table;
use driftcheck::internals::trial::{Check, Verdict, allowances};
use driftcheck_core::number::text::{show, show_bits, show_with_bits};
use serde_json::{Value, json};

use super::accuracy::AccuracyReport;
use super::explanation::regions_in_words;
use crate::new_rule::RuleScope;
use crate::sweep::Shard;
use crate::sweep::progress::Progress;
use crate::terminal::{paint, style_of};
use crate::truth::Truth;
use crate::{json, save};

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

    fn regions(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Region::NAMES.into_iter().zip(self.progress.tally.regions)
    }

    fn violations(&self) -> u64 {
        let checks = self.progress.tally.checks.iter();
        checks.map(|check| check.from_expected.violations).sum()
    }

    /// Such as "every f32 from 1.0 to 2.0".
    pub(super) fn inputs_in_words(&self) -> String {
        let dtype = self.case.inputs[0].dtype();
        let mut words = format!("every {dtype}");
        if let Some([low, high]) = self.progress.conditions.range {
            words += &format!(" from {} to {}", show(low, dtype), show(high, dtype));
        }
        if self.progress.shard != Shard::WHOLE {
            words += &format!(" in shard {}", self.progress.shard);
        }
        words
    }

    /// `None` unless the op is a function, and every input that was asked for has been tried.
    pub(super) fn accuracy(&self) -> Option<AccuracyReport<'_>> {
        let Progress { subject, tally, .. } = &self.progress;
        let dtype = self.case.inputs[0].dtype();
        Some(AccuracyReport {
            accuracy: tally.accuracy.as_ref().filter(|_| self.halt.is_none())?,
            dtype,
            kernel: &subject.kernel,
            op: &self.case.op,
            scope: RuleScope {
                dtypes: Some(vec![dtype]),
                unsupported: allowances(&self.rules).iter().any(|it| it.unsupported),
                ..RuleScope::on(self.profile)
            },
            swept: self.inputs_in_words(),
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let verdict = self.verdict();
        let Progress {
            subject,
            shard,
            tally,
            ..
        } = &self.progress;
        let status = paint(style_of(verdict.status), verdict.status.name());
        let mut heading = format!(
            "{status} {}::{} on {}",
            self.case.id,
            subject.kernel,
            self.profile.label()
        );
        if *shard != Shard::WHOLE {
            heading += &format!(", shard {shard}");
        }
        let mut lines = vec![format!("{heading}: {} inputs", tally.inputs)];
        for line in self.details(&verdict) {
            lines.push(format!("  {line}"));
        }
        lines
    }

    fn details(&self, verdict: &Verdict) -> Vec<String> {
        let mut lines = self.findings(verdict);
        if let Some(rows) = self.example_rows() {
            lines.extend(table::lines(&rows));
        }
        lines.extend(self.accuracy().iter().flat_map(AccuracyReport::lines));
        lines.extend(self.saved.as_deref().map(save::advice));
        lines
    }

    /// What differs, and what the rules make of it.
    pub(super) fn findings(&self, verdict: &Verdict) -> Vec<String> {
        let (case, tally) = (self.case, &self.progress.tally);
        let note = verdict.note.as_deref().unwrap_or_default();
        let mut lines: Vec<String> = note.lines().map(String::from).collect();
        if let Some(truth) = &self.truth {
            lines.push(format!("compared with {truth}"));
        }
        if self.resumed_after > 0 {
            lines.push(format!("resumed after {} inputs", self.resumed_after));
        }
        if tally.left_out > 0 {
            lines.push(format!(
                "left out {} inputs that {} does not cover",
                tally.left_out, case.op
            ));
        }
        for (spec, check) in case.outputs.iter().zip(&tally.checks) {
            lines.push(format!(
                "{}: {}",
                spec.name,
                check.from_golden.summary(spec)
            ));
        }
        if verdict.mismatches() > 0 && tally.accuracy.is_none() {
            let regions = self.regions().filter(|&(_, count)| count > 0);
            lines.push(format!("where: {}", regions_in_words(regions)));
        }
        for rule in self.rules.iter().flatten() {
            lines.push(format!(
                "rule {}: {}; {} beyond it",
                rule.place,
                rule.allows,
                self.violations()
            ));
        }
        lines
    }

    /// A heading and a row for each of the simplest failing inputs, if there are any.
    pub(super) fn example_rows(&self) -> Option<Vec<Vec<String>>> {
        let examples = &self.progress.tally.examples;
        if examples.is_empty() {
            return None;
        }
        let heading = ["simplest failing inputs", "expected", "actual"];
        let mut rows = vec![heading.map(String::from).to_vec()];
        for example in examples.iter() {
            let output = |bits| show_with_bits(bits, self.case.outputs[example.output].dtype);
            let input = show_with_bits(example.input, self.case.inputs[0].dtype());
            rows.push(vec![
                input,
                output(example.expected),
                output(example.actual),
            ]);
        }
        Some(rows)
    }

    pub fn to_json(&self) -> Value {
        let (verdict, tally) = (self.verdict(), &self.progress.tally);
        let dtype = self.case.inputs[0].dtype();

        let example = |it: &Example| {
            let output = &self.case.outputs[it.output];
            json!({
                "input": json::element(dtype, it.input),
                "bits": show_bits(it.input, dtype),
                "output": output.name,
                "expected": json::element(output.dtype, it.expected),
                "actual": json::element(output.dtype, it.actual),
            })
        };
        json!({
            "name": self.profile.name,
            "status": verdict.status,
            "message": verdict.note,
            "shard": self.progress.shard.to_string(),
            "inputs": tally.inputs,
            "left_out": tally.left_out,
            "resumed_after": self.resumed_after,
            "mismatches": verdict.mismatches(),
            "violations": self.violations(),
            "max_error": json::float(verdict.max_error()),
            "regions": Value::from_iter(self.regions()),
            "examples": Value::from_iter(tally.examples.iter().map(example)),
            "accuracy": self.accuracy().as_ref().map(AccuracyReport::to_json),
            "compared_with": self.truth,
            "saved": self.saved,
        })
    }
}

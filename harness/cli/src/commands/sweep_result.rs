//! One profile's sweep, as text and as JSON.

use driftcheck::internals::suite::{Case, Profile, Rule};
use driftcheck::internals::sweep::{Example, Halt, Region};
use driftcheck::internals::table;
use driftcheck::internals::trial::{Verdict, allowances};
use driftcheck_core::number::text::{show, show_bits, show_with_bits};
use serde_json::{Map, Value, json};

use crate::analysis::explain::RuleScope;
use crate::report::accuracy::AccuracyReport;
use crate::sweep::Shard;
use crate::sweep::progress::Progress;
use crate::terminal::{paint, style_of};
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

impl Swept<'_> {
    pub fn verdict(&self) -> Verdict {
        let (tally, mut allows) = (&self.progress.tally, allowances(&self.rules));
        // A known failure need not show in every part of the inputs.
        let is_part =
            self.progress.shard != Shard::WHOLE || self.progress.conditions.range.is_some();
        if is_part
            && tally
                .checks
                .iter()
                .all(|check| check.from_golden.mismatches == 0)
        {
            allows
                .iter_mut()
                .for_each(|allows| allows.known_failure = false);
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
        self.progress
            .tally
            .checks
            .iter()
            .map(|check| check.from_expected.violations)
            .sum()
    }

    /// `None` unless the op is a function, and every input that was asked for has been tried.
    fn accuracy(&self) -> Option<AccuracyReport<'_>> {
        let Progress {
            subject,
            conditions,
            shard,
            tally,
            ..
        } = &self.progress;
        let dtype = self.case.inputs[0].dtype();
        let mut swept = format!("every {dtype}");
        if let Some([low, high]) = conditions.range {
            swept += &format!(" from {} to {}", show(low, dtype), show(high, dtype));
        }
        if *shard != Shard::WHOLE {
            swept += &format!(" in shard {shard}");
        }
        Some(AccuracyReport {
            accuracy: tally.accuracy.as_ref().filter(|_| self.halt.is_none())?,
            dtype,
            kernel: &subject.kernel,
            op: &self.case.op,
            scope: RuleScope {
                dtypes: Some(vec![dtype]),
                profile: self.profile.is_extended.then(|| self.profile.name.clone()),
                unsupported: self
                    .rules
                    .iter()
                    .flatten()
                    .any(|rule| rule.allows.unsupported),
                ..RuleScope::default()
            },
            swept,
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
        lines.extend(
            self.details(&verdict)
                .iter()
                .map(|line| format!("  {line}")),
        );
        lines
    }

    fn details(&self, verdict: &Verdict) -> Vec<String> {
        let (case, tally) = (self.case, &self.progress.tally);
        let mut lines: Vec<String> = verdict
            .note
            .iter()
            .flat_map(|note| note.lines())
            .map(String::from)
            .collect();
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
            let regions =
                regions.map(|(name, count)| format!("{count} {}", name.replace('_', " ")));
            lines.push(format!("where: {}", Vec::from_iter(regions).join(", ")));
        }
        for rule in self.rules.iter().flatten() {
            lines.push(format!(
                "rule {}: {}; {} beyond it",
                rule.place,
                rule.allows,
                self.violations()
            ));
        }
        lines.extend(self.example_table());
        lines.extend(self.accuracy().iter().flat_map(AccuracyReport::lines));
        lines.extend(self.saved.as_deref().map(save::advice));
        lines
    }

    fn example_table(&self) -> Vec<String> {
        let examples = &self.progress.tally.examples;
        if examples.is_empty() {
            return Vec::new();
        }
        let mut rows = vec![
            ["simplest failing inputs", "expected", "actual"]
                .map(String::from)
                .to_vec(),
        ];
        for example in examples.iter() {
            let output = |bits| show_with_bits(bits, self.case.outputs[example.output].dtype);
            let input = show_with_bits(example.input, self.case.inputs[0].dtype());
            rows.push(vec![
                input,
                output(example.expected),
                output(example.actual),
            ]);
        }
        table::lines(&rows)
    }

    pub fn to_json(&self) -> Value {
        let (verdict, tally, dtype) = (
            self.verdict(),
            &self.progress.tally,
            self.case.inputs[0].dtype(),
        );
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
            "regions": Map::from_iter(self.regions().map(|(name, count)| (name.to_string(), count.into()))),
            "examples": Value::from_iter(tally.examples.iter().map(example)),
        "accuracy": self.accuracy().as_ref().map(AccuracyReport::to_json),
            "compared_with": self.truth,
            "saved": self.saved,
        })
    }
}

//! One profile's sweep, as text and as JSON.

use driftcheck::internals::number::text::{show_bits, show_with_bits};
use driftcheck::internals::suite::{Case, Profile, Rule};
use driftcheck::internals::sweep::{Example, Halt, Region};
use driftcheck::internals::table;
use driftcheck::internals::trial::{Verdict, allowances};
use serde_json::{Map, Value, json};

use crate::sweep::Shard;
use crate::sweep::progress::Progress;
use crate::terminal::{paint, style_of};
use crate::{json, save};

pub struct Swept<'a> {
    pub case: &'a Case,
    pub profile: &'a Profile,
    pub rules: Vec<Option<&'a Rule>>,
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
        Region::NAMED
            .into_iter()
            .map(|(name, _)| name)
            .zip(self.progress.tally.regions)
    }

    fn violations(&self) -> u64 {
        self.progress
            .tally
            .checks
            .iter()
            .map(|check| check.from_expected.violations)
            .sum()
    }

    pub fn lines(&self) -> Vec<String> {
        let Progress {
            subject,
            shard,
            tally,
            ..
        } = &self.progress;
        let (verdict, case) = (self.verdict(), self.case);
        let mut lines: Vec<String> = verdict
            .note
            .iter()
            .flat_map(|note| note.lines())
            .map(String::from)
            .collect();
        lines.extend(
            (self.resumed_after > 0)
                .then(|| format!("resumed after {} inputs", self.resumed_after)),
        );
        lines.extend((tally.left_out > 0).then(|| {
            format!(
                "left out {} inputs that {} does not cover",
                tally.left_out, case.op
            )
        }));
        lines.extend(case.outputs.iter().zip(&tally.checks).map(|(spec, check)| {
            format!("{}: {}", spec.name, check.from_golden.summary(spec.dtype))
        }));
        let regions = self
            .regions()
            .filter(|&(_, count)| count > 0)
            .map(|(name, count)| format!("{count} {}", name.replace('_', " ")));
        lines.extend(
            (verdict.mismatches() > 0)
                .then(|| format!("where: {}", regions.collect::<Vec<_>>().join(", "))),
        );
        lines.extend(self.rules.iter().flatten().map(|rule| {
            format!(
                "rule {}: {}; {} beyond it",
                rule.place,
                rule.allows,
                self.violations()
            )
        }));

        let row = |it: &Example| {
            let output = |bits| show_with_bits(bits, case.outputs[it.output].dtype);
            vec![
                show_with_bits(it.input, case.inputs[0].dtype()),
                output(it.expected),
                output(it.actual),
            ]
        };
        if !tally.examples.is_empty() {
            let heading = ["simplest failing inputs", "expected", "actual"]
                .map(String::from)
                .to_vec();
            lines.extend(table::lines(
                &std::iter::once(heading)
                    .chain(tally.examples.iter().map(row))
                    .collect::<Vec<_>>(),
            ));
        }
        lines.extend(self.saved.as_deref().map(save::advice));

        let shard = if *shard == Shard::WHOLE {
            String::new()
        } else {
            format!(", shard {shard}")
        };
        let status = paint(style_of(verdict.status), verdict.status.name());
        let heading = format!(
            "{status} {}::{} on {}{shard}: {} inputs",
            case.id,
            subject.kernel,
            self.profile.label(),
            tally.inputs
        );
        std::iter::once(heading)
            .chain(lines.iter().map(|line| format!("  {line}")))
            .collect()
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
            "saved": self.saved,
        })
    }
}

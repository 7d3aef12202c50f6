//! The JSON that the page's scripts draw. `scripts/types.d.ts` describes it.

use std::collections::{BTreeMap, HashMap};

use driftcheck::DType;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Rule};
use driftcheck::internals::trial::{Status, Trial, allowances};
use driftcheck_core::blocks::BlockFormat;
use driftcheck_core::number::{FLOATS, INTEGERS};
use driftcheck_core::spec::Spec;
use driftcheck_core::wording::count;
use driftcheck_engine::analysis::explain::Explanation;
use driftcheck_engine::analysis::failure::{Cause, Failure};
use driftcheck_engine::records::Run;
use itertools::Itertools;
use serde_json::{Value, json};

use super::comparison;
use super::values::{self, Offsets, Values};
use crate::report::shared::Report;
use crate::report::{explanation, failure};

/// Things that many trials have in common, each stored once and referred to by its position.
#[derive(Default)]
struct Pool {
    positions: HashMap<String, usize>,
    items: Vec<Value>,
}

impl Pool {
    fn add(&mut self, item: Value) -> usize {
        *self.positions.entry(item.to_string()).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }

    fn add_rule(&mut self, rule: &Rule) -> usize {
        self.add(json!({
            "place": rule.place.to_string(),
            "allows": rule.allows.to_string(),
            "reason": rule.reason,
            "headroom": rule.headroom,
        }))
    }
}

/// One case on one kernel, with a place for each profile.
type TrialRow<'a> = Vec<Option<&'a Trial<'a>>>;

/// Describes the trials, and gathers what they refer to.
struct Describer<'a> {
    values: &'a Values<'a>,
    /// By profile, kernel and case.
    failure_positions: HashMap<[&'a str; 3], usize>,
    /// By profile, kernel and op.
    explanation_positions: HashMap<[&'a str; 3], usize>,
    rules: Pool,
    cases: Pool,
    comparisons: Pool,
}

pub fn of(report: &Report<'_>, values: &Values<'_>) -> Value {
    let (failures, explanations) = (report.causes(), report.explanations());
    let mut describer = Describer::new(values, &failures, explanations);
    let tests: Vec<Value> = rows(report).iter().map(|row| describer.test(row)).collect();
    let statuses = Status::ALL.map(|status| json!({ "name": status, "passes": status.passes() }));
    let dtypes = FLOATS.into_iter().chain(INTEGERS);
    let mut data = json!({
        "verdict": report.verdict(),
        "is_clean": report.results.is_clean(),
        "beyond_trials": Value::from_iter(report.sweeps_and_traces().map(|brief| json!(brief))),
        "sweep_uses": describer.sweep_uses(report),
        "gaps": report.gaps(),
        "statuses": statuses,
        "profiles": Value::from_iter(report.runs.iter().map(profile)),
        "failures": Value::from_iter(failures.iter().map(failure)),
        "explanations": Value::from_iter(explanations.iter().map(explanation)),
        "dtypes": Value::from_iter(dtypes.map(|used| (used.name(), dtype(used)))),
        "chunk_size": values::CHUNK_SIZE,
        "values_limit": values::limit_in_words(),
    });
    // `json!` would copy these, and they are the bulk of the data.
    data["rules"] = describer.rules.items.into();
    data["cases"] = describer.cases.items.into();
    data["comparisons"] = describer.comparisons.items.into();
    data["tests"] = tests.into();
    data
}

/// A row for each test. Those with a failure come first, and then those that differ from the golden.
fn rows<'a>(report: &Report<'a>) -> Vec<TrialRow<'a>> {
    let mut by_test: BTreeMap<(&str, &str), TrialRow<'a>> = BTreeMap::new();
    for (column, run) in report.runs.iter().enumerate() {
        for trial in &run.trials {
            let row = by_test
                .entry((&trial.case.id, &trial.kernel))
                .or_insert_with(|| vec![None; report.runs.len()]);
            row[column] = Some(trial);
        }
    }
    let mut rows: Vec<TrialRow<'a>> = by_test.into_values().collect();
    rows.sort_by_cached_key(|row| {
        let verdicts = || row.iter().flatten().map(|trial| &trial.verdict);
        let passes = verdicts().all(|verdict| verdict.status.passes());
        let is_exact = verdicts().all(|verdict| verdict.mismatches() == 0);
        (passes, passes && is_exact)
    });
    rows
}

impl<'a> Describer<'a> {
    fn new(
        values: &'a Values<'a>,
        failures: &'a [Failure<'a>],
        explanations: &'a [Explanation],
    ) -> Self {
        let mut failure_positions = HashMap::new();
        for (position, failure) in failures.iter().enumerate() {
            for trial in &failure.trials {
                let key = [&*trial.profile.name, &*trial.kernel, &*trial.case.id];
                failure_positions.insert(key, position);
            }
        }
        let subjects = explanations
            .iter()
            .map(|found| [&*found.profile, &*found.kernel, &*found.op]);
        Self {
            values,
            failure_positions,
            explanation_positions: subjects.zip(0..).collect(),
            rules: Pool::default(),
            cases: Pool::default(),
            comparisons: Pool::default(),
        }
    }

    /// How much of its rule each output of each sweep uses.
    fn sweep_uses(&mut self, report: &Report<'_>) -> Vec<Value> {
        let mut uses = Vec::new();
        for sweep in &report.results.sweeps {
            let Ok(swept) = &sweep.result else { continue };
            for (check, rule) in swept.progress.tally.checks.iter().zip(&swept.rules) {
                let Some(rule) = rule else { continue };
                uses.push(json!({
                    "name": sweep.subject.name(),
                    "kernel": sweep.subject.kernel,
                    "op": swept.case.op,
                    "rule": self.rules.add_rule(rule),
                    "is_broken": !check.meets(&rule.allows),
                    "used": comparison::tolerance_used(check, &rule.allows),
                }));
            }
        }
        uses
    }

    fn test(&mut self, row: &TrialRow<'_>) -> Value {
        let given: Vec<&Trial<'_>> = row.iter().flatten().copied().collect();
        let first = given[0];
        let offsets = self.values.of_case(first.case);
        let trials = row.iter().map(|trial| {
            let trial = (*trial)?;
            let mut data = self.trial(trial, offsets);
            data["reply"] = json!(
                given
                    .iter()
                    .position(|other| other.reply.is_like(&trial.reply))
            );
            Some(data)
        });
        let trials = Value::from_iter(trials);
        let mut test = json!({
            "name": first.name(),
            "case": self.cases.add(case(first.case, offsets)),
            "kernel": first.kernel,
        });
        test["trials"] = trials;
        test
    }

    fn trial(&mut self, trial: &Trial<'_>, offsets: Option<&Offsets<'_>>) -> Value {
        let (profile, kernel, case) = (&*trial.profile.name, &*trial.kernel, trial.case);
        let differs = trial.verdict.mismatches() > 0;
        let explanation = self.explanation_positions.get(&[profile, kernel, &case.op]);
        let rules = trial.distinct_rules().into_iter();
        let rules: Vec<usize> = rules.map(|rule| self.rules.add_rule(rule)).collect();

        let mut comparisons = Vec::new();
        for (output, allows) in allowances(&trial.rules).iter().enumerate() {
            if let Some(mut comparison) = comparison::describe(trial, output, allows) {
                let rule = trial.rules[output].map(|rule| self.rules.add_rule(rule));
                comparison["rule"] = rule.into();
                comparisons.push(self.comparisons.add(comparison));
            }
        }
        json!({
            "status": trial.verdict.status,
            "headline": trial.headline(),
            "note": trial.verdict.note,
            "differs": differs,
            "precision": trial.precision,
            "failure": self.failure_positions.get(&[profile, kernel, &case.id]),
            "explanation": explanation.filter(|_| differs),
            "rules": rules,
            "broken_rules": ([trial.broken_rules(), trial.shortfalls()].concat()),
            "rerun": trial.run_command().to_string(),
            "comparisons": comparisons,
            "values": offsets.map_or(&[][..], |offsets| offsets.of_trial(trial)),
        })
    }
}

fn profile(run: &Run<'_>) -> Value {
    json!({
        "name": run.profile.name,
        "label": run.profile.label(),
        "environment": run.environment,
        "totals": Status::ALL.map(|status| run.with_status(status)),
        "not_run": run.not_run,
    })
}

fn failure(failure: &Failure<'_>) -> Value {
    let worst = failure.worst_trial();
    let elements = failure::worst_elements(failure).into_iter();
    let elements =
        elements.map(|element| json!({ "place": element.place, "inputs": element.inputs, "values": element.values }));
    let steps = failure.next_steps(&[]).into_iter().map(
        |step| json!({ "purpose": failure::purpose_in_words(step.purpose), "command": step.command.map(|command| command.to_string()) }),
    );
    let behaviours = match failure.cause {
        Cause::Behaviour { fit, rivals, .. } => [fit]
            .into_iter()
            .chain(rivals)
            .map(ToString::to_string)
            .collect(),
        Cause::OutdatedRule(fit) => vec![fit.to_string()],
        _ => Vec::new(),
    };
    json!({
        "status": worst.verdict.status,
        "heading": failure::heading(failure),
        "cause": failure::account_lines(failure),
        "is_note": matches!(failure.cause, Cause::Noted { .. }),
        "behaviours": behaviours,
        "worst": Value::from_iter(elements),
        "worst_trial": { "test": worst.name(), "profile": worst.profile.name },
        "inputs": failure::smallest_inputs(failure),
        "rules": failure::rule_lines(failure),
        "steps": Value::from_iter(steps),
        "rerun": failure.rerun(&[]).to_string(),
        "trials": failure.trials.len(),
    })
}

fn explanation(explanation: &Explanation) -> Value {
    json!({
        "cause": explanation::cause_in_words(explanation),
        "summary": explanation::summary(explanation),
        "details": explanation::details(explanation),
    })
}

fn dtype(dtype: DType) -> Value {
    let format = dtype.format();
    json!({
        "size": dtype.size(),
        "is_signed": dtype.is_signed(),
        "float": format.map(|format| json!({ "digits": format.digits, "has_infinity": format.has_infinity })),
    })
}

/// `offsets` is `None` if the case's values were left out.
fn case(case: &Case, offsets: Option<&Offsets<'_>>) -> Value {
    let input_offsets = offsets.iter().flat_map(|offsets| &offsets.inputs);
    let inputs = case.input_specs.iter().zip(input_offsets);
    let inputs =
        inputs.map(|(spec, at)| json!({ "name": spec.name, "dtype": spec.dtype.name(), "at": at }));
    let inputs = Value::from_iter(inputs);
    let outputs = case.outputs.iter().enumerate().map(|(output, spec)| {
        let (dtype, length) = values::stored_form(spec);
        json!({
            "name": spec.name,
            "kind": kind(spec),
            "dtype": dtype.name(),
            "shape": spec.shape,
            "length": length,
            "slots": spec.packed().map(slot_names),
            "golden": offsets.and_then(|offsets| offsets.golden.get(output)),
            "inputs": inputs,
        })
    });
    let keep_values = || {
        let report = Invocation::new("report").option("--html", "values.html");
        report.option("--all-values", &case.id).to_string()
    };
    json!({
        "id": case.id,
        "op": case.op,
        "place": case.place.to_string(),
        "about": case.about,
        "outputs": Value::from_iter(outputs),
        "values_command": offsets.is_none().then(keep_values),
    })
}

/// Such as "i8 [2, 3]" or "4 blocks of q8_0".
fn kind(spec: &Spec) -> String {
    match spec.packed() {
        Some(format) => format!("{} of {}", count(spec.shape[0], "block"), format.name),
        None => format!("{} [{}]", spec.dtype, spec.shape.iter().join(", ")),
    }
}

/// Such as "scale" and "code 17", for each number in a block.
fn slot_names(format: &'static BlockFormat) -> Vec<String> {
    let name = |index| format.slot(index).to_string().replace("block 0, ", "");
    (0..format.slots_in_a_block()).map(name).collect()
}

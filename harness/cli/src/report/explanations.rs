//! Several explanations, for the terminal and as JSON.

use driftcheck::internals::shell::Invocation;
use serde_json::{Map, Value, json};

use super::explanation::is_arithmetic;
use crate::analysis::explain::Explanation;
use crate::json;
use crate::terminal::{BOLD, GREEN, YELLOW, paint, quoted_rule};

/// What one kernel does for one op, on the profiles where it does the same.
struct Account<'a> {
    first: &'a Explanation,
    profiles: Vec<&'a str>,
    lines: Vec<String>,
}

pub fn describe(explanations: &[Explanation]) -> Vec<String> {
    let mut accounts: Vec<Account<'_>> = Vec::new();
    for explanation in explanations {
        let lines = lines(explanation);
        let is_same = |it: &&mut Account<'_>| {
            it.first.kernel == explanation.kernel
                && it.first.op == explanation.op
                && it.lines == lines
        };
        match accounts.iter_mut().find(is_same) {
            Some(account) => account.profiles.push(&explanation.profile),
            None => accounts.push(Account {
                first: explanation,
                profiles: vec![&explanation.profile],
                lines,
            }),
        }
    }
    accounts.into_iter().map(Account::text).collect()
}

impl Account<'_> {
    fn text(mut self) -> String {
        let Explanation {
            op,
            kernel,
            profile,
            ..
        } = self.first;
        if self.first.is_worth_probing() {
            let probe = Invocation::new("probe")
                .option("--kernel", kernel)
                .option("--op", op)
                .profile(profile);
            self.lines
                .push(format!("to settle it by experiment: {probe}"));
        }
        if let Some(case) = &self.first.function_case
            && self.first.diagnosis.causes.is_empty()
        {
            let sweep = Invocation::new("sweep")
                .operand(case)
                .option("--kernel", kernel)
                .profile(profile);
            self.lines.push(format!(
                "to measure it on every input, and get its tightest rule: {sweep}"
            ));
        }
        let heading = format!("{op} by {kernel} on {}", self.profiles.join(", "));
        format!("{}\n  {}\n", paint(BOLD, heading), self.lines.join("\n  "))
    }
}

fn lines(explanation: &Explanation) -> Vec<String> {
    let diagnosis = &explanation.diagnosis;
    let is_sure = diagnosis.is_sure();
    let mut lines = vec![
        format!(
            "{} of {} outputs differ from the golden",
            explanation.mismatches, explanation.outputs
        ),
        paint(if is_sure { GREEN } else { YELLOW }, explanation.summary()),
    ];
    lines.extend(explanation.details());
    if let Some(rule) = explanation.rule() {
        let lead = if is_arithmetic(&diagnosis.causes[0]) {
            "if that is intended, the rule is:"
        } else {
            "until it is mended, this rule holds the kernel to it:"
        };
        lines.push(lead.to_string());
        lines.extend(quoted_rule(&rule));
    }
    lines
}

pub fn to_json(explanations: &[Explanation]) -> Value {
    explanations.iter().map(one_to_json).collect()
}

fn one_to_json(explanation: &Explanation) -> Value {
    let diagnosis = &explanation.diagnosis;
    let bars = explanation.spread.histogram.iter();
    let histogram: Map<_, _> = bars
        .map(|(bucket, elements)| (bucket.to_string(), json!(elements)))
        .collect();
    json!({
        "profile": explanation.profile,
        "kernel": explanation.kernel,
        "op": explanation.op,
        "trials": explanation.trials,
        "outputs": explanation.outputs,
        "mismatches": explanation.mismatches,
        "causes": Value::from_iter(diagnosis.causes.iter().map(json::behaves_as)),
        "alternatives": Value::from_iter(diagnosis.alternatives.iter().map(json::behaves_as)),
        "doubtful": diagnosis.doubt.is_some(),
        "cut_short": diagnosis.extent.was_cut_short,
        "every_set_up_to": diagnosis.extent.every_set_up_to,
        "rule": explanation.rule(),
        "partial": Value::from_iter(diagnosis.partial.iter().map(|it| json::behaves_as(&it.fit))),
        "partial_cases": Vec::from_iter(diagnosis.partial.iter().map(|partial| &partial.cases)),
        "unexplained": diagnosis.unexplained,
        "histogram": histogram,
        "regions": explanation.spread.regions,
    })
}

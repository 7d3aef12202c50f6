//! Several explanations, for the terminal and as JSON.

use driftcheck::internals::shell::Invocation;
use driftcheck_engine::analysis::explain::{Experiment, Explanation};
use driftcheck_engine::json::causes::ExplanationJson;

use super::probe::varying;
use super::{explanation, finding};
use crate::terminal::{BOLD, paint};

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
        let is_same = |known: &&mut Account<'_>| {
            known.first.kernel == explanation.kernel
                && known.first.op == explanation.op
                && known.lines == lines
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
        if let Some(locate) = &self.first.locate {
            self.lines.push(format!(
                "to find the line at which it parts from another: {locate}"
            ));
        }
        if self.first.is_worth_probing() {
            let probe = Invocation::new("probe")
                .option("--kernel", kernel)
                .option("--op", op)
                .profile(profile);
            self.lines
                .push(format!("to confirm a cause by experiment: {probe}"));
        }
        if let Some(case) = &self.first.function_case
            && self.first.conclusions.causes().is_empty()
            && !self.first.conclusions.is_a_bug()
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
    let mut lines = vec![format!(
        "{} of {} outputs differ from the golden",
        explanation.mismatches, explanation.outputs
    )];
    lines.extend(explanation::lines(explanation));
    match &explanation.experiment {
        Experiment::NotTried | Experiment::Made { varies: false, .. } => {}
        Experiment::Made { varies: true, .. } => lines.extend(varying(&explanation.conclusions)),
        Experiment::CannotRun(error) => {
            let why = error
                .problems
                .first()
                .map(ToString::to_string)
                .unwrap_or_default();
            let why = why.lines().next().unwrap_or_default();
            lines.push(format!(
                "no rule is offered, since the kernel cannot be run here: {why}"
            ));
        }
        Experiment::KernelChanged => lines.push(
            "no rule is offered, since the kernel no longer gives the recorded outputs".to_string(),
        ),
    }
    lines.extend(
        explanation::suggestion(explanation)
            .iter()
            .flat_map(|suggestion| suggestion.lines()),
    );
    lines
}

pub fn to_json(explanations: &[Explanation]) -> Vec<ExplanationJson<'_>> {
    let of_one = |found| {
        let rule = explanation::suggestion(found).and_then(|suggestion| suggestion.text());
        ExplanationJson::new(found, rule, finding::in_words)
    };
    explanations.iter().map(of_one).collect()
}

//! A trial, told to the person who has to mend it.

use super::{Check, Status, Trial};
use crate::compare::worst;
use crate::number::text::{show_figure, show_with_bits};
use crate::suite::{Allowance, Case, Rule};
use crate::tensor::{Tensor, coordinates};
use crate::{shell, table};

const WORST_SHOWN: usize = 8;

/// Who runs the trial again.
#[derive(Clone, Copy)]
pub enum Rerun<'a> {
    /// `driftcheck run`, with these further arguments.
    Command(&'a [String]),
    /// `cargo test`, in the package that has this test binary.
    Cargo,
}

/// A heading and a row for each of `indices`: where it is, the inputs there, each of `columns`, and the value before
/// rounding.
pub fn element_rows(
    case: &Case,
    output: usize,
    columns: &[(&str, &Tensor)],
    indices: &[usize],
) -> Vec<Vec<String>> {
    let is_elementwise = case.is_elementwise();
    let inputs = case
        .input_specs
        .iter()
        .map(|spec| spec.name.as_str())
        .zip(&case.inputs)
        .filter(|_| is_elementwise);
    let columns: Vec<(&str, &Tensor)> = inputs.chain(columns.iter().copied()).collect();
    let rounds = indices
        .iter()
        .any(|&index| case.before_rounding(output, index).is_some());

    let headings = ["index"]
        .into_iter()
        .chain(columns.iter().map(|&(name, _)| name))
        .chain(rounds.then_some("before rounding"));
    let row = |&index: &usize| {
        let values = columns
            .iter()
            .map(|(_, tensor)| show_with_bits(tensor.bits(index), tensor.dtype()));
        let unrounded = case.before_rounding(output, index).map(show_unrounded);
        [format!(
            "{:?}",
            coordinates(index, &case.outputs[output].shape)
        )]
        .into_iter()
        .chain(values)
        .chain(unrounded)
        .collect()
    };
    std::iter::once(headings.map(String::from).collect())
        .chain(indices.iter().map(row))
        .collect()
}

/// Four decimals, unless that would make it look like a tie or a whole step when it is not.
fn show_unrounded(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e12 {
        return show_figure(value);
    }
    let is_telling = |text: &String| {
        text.parse()
            .is_ok_and(|shown: f64| shown == value || (shown * 2.0).fract() != 0.0)
    };
    let text = (4..=12)
        .map(|decimals| format!("{value:.decimals$}"))
        .find(is_telling);
    text.map_or_else(
        || format!("{value:?}"),
        |text| text.trim_end_matches('0').trim_end_matches('.').to_string(),
    )
}

impl Trial<'_> {
    /// One line on what differs.
    pub fn headline(&self) -> String {
        let differing = self
            .verdict
            .checks
            .iter()
            .enumerate()
            .filter(|(_, check)| check.from_golden.mismatches > 0);
        let summaries: Vec<String> = differing
            .map(|(output, check)| self.summary(output, check))
            .collect();
        match &self.verdict.note {
            Some(note) => note.lines().next().unwrap_or_default().to_string(),
            None if summaries.is_empty() => "equal to the golden".to_string(),
            None => summaries.join("; "),
        }
    }

    fn summary(&self, output: usize, check: &Check) -> String {
        let spec = &self.case.outputs[output];
        let name = if self.case.outputs.len() > 1 {
            format!("{}: ", spec.name)
        } else {
            String::new()
        };
        name + &check.from_golden.summary(spec.dtype)
    }

    fn describe_output(
        &self,
        output: usize,
        check: &Check,
        rule: Option<&Rule>,
    ) -> Option<Vec<String>> {
        let allows = rule.map_or_else(Allowance::default, |rule| rule.allows);
        let (golden, actual) = (
            &self.case.golden().ok()?.tensors()[output],
            &self.reply.answer()?.tensors()[output],
        );
        let modelled = allows
            .behaves_as
            .and_then(|model| self.case.modelled(model, None));
        let modelled = modelled.as_ref().map(|answer| &answer.tensors()[output]);
        let (found, limits) = (&check.from_expected, &allows.limits);

        let why = match found.broken_tensor_limit(limits) {
            _ if rule.is_none() => "no rule matches, so it must be exact".to_string(),
            Some(limit) if found.violations == 0 => {
                format!(
                    "`{}` would have to be {}",
                    limit.key(),
                    show_figure(found.used(limit))
                )
            }
            _ if modelled.is_some() => {
                format!("{} not what `behaves_as` allows", are(found.violations))
            }
            _ => format!("{} beyond what the rule allows", are(found.violations)),
        };
        let columns: Vec<_> = [
            ("golden", Some(golden)),
            ("behaves_as", modelled),
            ("actual", Some(actual)),
        ]
        .into_iter()
        .filter_map(|(name, tensor)| Some((name, tensor?)))
        .collect();
        let indices = worst(modelled.unwrap_or(golden), actual, limits, WORST_SHOWN);
        let mut lines = vec![format!("{}; {why}", self.summary(output, check))];
        lines.extend(table::lines(&element_rows(
            self.case, output, &columns, &indices,
        )));
        lines.extend(
            (found.mismatches > WORST_SHOWN as u64)
                .then(|| format!("... and {} more", found.mismatches - WORST_SHOWN as u64)),
        );
        Some(lines)
    }

    fn rerun(&self, how: Rerun<'_>) -> String {
        let (name, profile) = (self.name(), self.profile);
        match how {
            Rerun::Command(more) => {
                let more = more.iter().map(String::as_str);
                shell::command(
                    ["driftcheck", "run", &name, "--profile", &profile.name]
                        .into_iter()
                        .chain(more),
                )
            }
            Rerun::Cargo => shell::command([
                "cargo",
                "test",
                "--target",
                &profile.target,
                "--",
                "--exact",
                &name,
            ]),
        }
    }

    /// The whole account of a trial that did not pass.
    pub fn describe(&self, rerun: Rerun<'_>) -> String {
        let mut lines: Vec<String> = self
            .verdict
            .note
            .iter()
            .flat_map(|note| note.lines())
            .map(String::from)
            .collect();
        for (output, (check, rule)) in self.verdict.checks.iter().zip(&self.rules).enumerate() {
            if self.verdict.note.is_none()
                && !check.meets(&rule.map_or_else(Allowance::default, |rule| rule.allows))
            {
                lines.extend(
                    self.describe_output(output, check, *rule)
                        .unwrap_or_default(),
                );
            }
        }
        let mut rules: Vec<&Rule> = self.rules.iter().flatten().copied().collect();
        rules.dedup_by_key(|rule| &rule.place);
        lines.extend(
            rules
                .iter()
                .map(|rule| format!("rule   {}: {} ({})", rule.place, rule.allows, rule.reason)),
        );
        lines.extend(
            self.precision
                .map(|bits| format!("kernel {bits}-bit, as measured")),
        );
        lines.push(format!("case   {}", self.case.place));
        lines.push(format!("rerun  {}", self.rerun(rerun)));
        if matches!(rerun, Rerun::Cargo) && self.profile.cargo.is_some() {
            lines.push(format!("or     {}", self.rerun(Rerun::Command(&[]))));
        }
        let heading = match self.verdict.status {
            Status::Crashed => "CRASH",
            Status::TimedOut => "TIMEOUT",
            _ => "FAIL",
        };
        format!(
            "{heading} {} on {}\n  {}",
            self.name(),
            self.profile.label(),
            lines.join("\n  ")
        )
    }
}

fn are(count: u64) -> String {
    format!("{count} {}", if count == 1 { "is" } else { "are" })
}

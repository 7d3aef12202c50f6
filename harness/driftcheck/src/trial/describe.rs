//! A trial, told to the person who has to mend it.

use driftcheck_core::compare::{Allowance, Limits, Yardstick, worst};
use driftcheck_core::number::text::{show_figure, show_with_bits};
use driftcheck_core::tensor::{Tensor, coordinates};

use super::{Check, Expected, Rerun, Status, Trial, allowances, blocks};
use crate::suite::Case;
use crate::table;

const WORST_SHOWN: usize = 8;

/// A heading, and a row for each of `indices`. A row has the element's position, the inputs there, its value in each of
/// `columns`, and its value before rounding.
pub fn element_rows(
    case: &Case,
    output: usize,
    columns: &[(&str, &Tensor)],
    indices: &[usize],
) -> Vec<Vec<String>> {
    if let Some(format) = case.outputs[output].packed() {
        return blocks::rows(case, format, columns, indices);
    }
    let mut shown: Vec<(&str, &Tensor)> = Vec::new();
    if case.is_elementwise() {
        let names = case.input_specs.iter().map(|spec| spec.name.as_str());
        shown.extend(names.zip(&case.inputs));
    }
    shown.extend(columns);

    let mut heading = vec!["index".to_string()];
    heading.extend(shown.iter().map(|(name, _)| name.to_string()));
    let mut rows = Vec::new();
    let mut is_rounded = false;
    for &index in indices {
        let position = coordinates(index, &case.outputs[output].shape);
        let mut row = vec![format!("{position:?}")];
        for (_, tensor) in &shown {
            row.push(show_with_bits(tensor.bits(index), tensor.dtype()));
        }
        if let Some(value) = case.before_rounding(output, index) {
            row.push(show_unrounded(value));
            is_rounded = true;
        }
        rows.push(row);
    }
    if is_rounded {
        heading.push("before rounding".to_string());
    }
    rows.insert(0, heading);
    rows
}

/// Shows four decimals, or more if four would make the value look like a tie or a whole step when it is not.
fn show_unrounded(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e12 {
        return show_figure(value);
    }
    for decimals in 4..=12 {
        let text = format!("{value:.decimals$}");
        let shown: f64 = text.parse().unwrap_or(value);
        let looks_special = (shown * 2.0).fract() == 0.0;
        if shown == value || !looks_special {
            return text.trim_end_matches('0').trim_end_matches('.').to_string();
        }
    }
    format!("{value:?}")
}

/// One output of a trial, beside what it is compared with.
pub struct Contrast<'a> {
    case: &'a Case,
    output: usize,
    pub golden: &'a Tensor,
    pub actual: &'a Tensor,
    /// What the rule expects in place of the golden, after the key that says so.
    expected: Option<(&'static str, Tensor)>,
}

impl<'a> Contrast<'a> {
    /// `None` unless both the golden and the kernel have outputs.
    pub fn of(trial: &'a Trial<'_>, output: usize) -> Option<Self> {
        Some(Self {
            case: trial.case,
            output,
            golden: trial.case.golden().ok()?.tensors().get(output)?,
            actual: trial.reply.answer()?.tensors().get(output)?,
            expected: None,
        })
    }

    /// Adds what `allows` expects in place of the golden, if anything. That may run the reference again.
    #[must_use]
    pub fn with_expected(mut self, trial: &Trial<'_>, output: usize, allows: &Allowance) -> Self {
        if let Some(actual) = trial.reply.answer()
            && let Ok(Some(Expected { key, answer })) =
                Expected::under(allows, trial.case, actual, &trial.peers)
        {
            self.expected = answer
                .tensors()
                .get(output)
                .map(|tensor| (key, tensor.clone()));
        }
        self
    }

    /// The indices of up to `count` elements, furthest from what the rule expects first.
    pub fn worst(&self, limits: &Limits, count: usize) -> Vec<usize> {
        let expected = self
            .expected
            .as_ref()
            .map_or(self.golden, |(_, tensor)| tensor);
        worst(
            &self.case.outputs[self.output],
            expected,
            self.actual,
            &Yardstick::new(limits, self.case),
            count,
        )
    }

    /// The columns for [`element_rows`].
    pub fn columns(&self) -> Vec<(&'static str, &Tensor)> {
        let mut columns = vec![("golden", self.golden)];
        if let Some((key, expected)) = &self.expected {
            columns.push((key, expected));
        }
        columns.push(("actual", self.actual));
        columns
    }
}

impl Trial<'_> {
    /// One line on what differs.
    pub fn headline(&self) -> String {
        if let Some(note) = &self.verdict.note {
            return note.lines().next().unwrap_or_default().to_string();
        }
        let mut summaries = Vec::new();
        for (output, check) in self.verdict.checks.iter().enumerate() {
            if check.from_golden.mismatches > 0 {
                summaries.push(self.summary(output, check));
            }
        }
        if summaries.is_empty() && !self.verdict.status.passes() {
            return "equal to the golden, but not to what its rule expects".to_string();
        } else if summaries.is_empty() {
            return "equal to the golden".to_string();
        }
        summaries.join("; ")
    }

    fn summary(&self, output: usize, check: &Check) -> String {
        let spec = &self.case.outputs[output];
        let summary = check.from_golden.summary(spec);
        if self.case.outputs.len() > 1 {
            format!("{}: {summary}", spec.name)
        } else {
            summary
        }
    }

    /// The whole account of a trial that did not pass.
    pub fn describe(&self, rerun: Rerun<'_>) -> String {
        let mut lines: Vec<String> = match &self.verdict.note {
            Some(note) => note.lines().map(String::from).collect(),
            None => self.describe_outputs(),
        };
        for rule in self.distinct_rules() {
            let (place, allows, reason) = (&rule.place, &rule.allows, &rule.reason);
            lines.push(format!("rule   {place}: {allows} ({reason})"));
        }
        if let Some(bits) = self.precision {
            lines.push(format!("kernel {bits}-bit, as measured"));
        }
        lines.push(format!("case   {}", self.case.place));
        lines.extend(self.rerun_lines(rerun));

        let heading = match self.verdict.status {
            Status::Crashed => "CRASH",
            Status::TimedOut => "TIMEOUT",
            _ => "FAIL",
        };
        let body = lines.join("\n  ");
        let profile = self.profile.label();
        format!("{heading} {} on {profile}\n  {body}", self.name())
    }

    /// For each output that breaks its rule, why it does, and its worst elements.
    fn describe_outputs(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let outputs = self.verdict.checks.iter().zip(allowances(&self.rules));
        for (output, (check, allows)) in outputs.enumerate() {
            let Some(contrast) = Contrast::of(self, output).filter(|_| !check.meets(&allows))
            else {
                continue;
            };
            let contrast = contrast.with_expected(self, output, &allows);
            let why = match self.rules[output] {
                Some(_) if allows.limits.bounds_sums() && self.case.sum_scales().is_none() => {
                    format!(
                        "`sum_ulps` allows nothing here, as this {} sums no floats",
                        self.case.op
                    )
                }
                Some(_) => broken_limit(
                    check,
                    &allows,
                    contrast.expected.as_ref().map(|(key, _)| *key),
                ),
                None => "no rule matches, so it must be exact".to_string(),
            };
            lines.push(format!("{}; {why}", self.summary(output, check)));

            let indices = contrast.worst(&allows.limits, WORST_SHOWN);
            let columns = contrast.columns();
            match self.case.outputs[output].packed() {
                Some(format) => lines.extend(
                    indices
                        .iter()
                        .map(|&index| blocks::line(self.case, format.slot(index), &columns)),
                ),
                None => lines.extend(table::lines(&element_rows(
                    self.case, output, &columns, &indices,
                ))),
            }
            let mismatches = check.from_expected.mismatches;
            if mismatches > WORST_SHOWN as u64 {
                lines.push(format!("... and {} more", mismatches - WORST_SHOWN as u64));
            }
        }
        lines
    }
}

/// Says which part of a rule an output breaks.
fn broken_limit(check: &Check, allows: &Allowance, expected_by: Option<&str>) -> String {
    let found = &check.from_expected;
    if found.violations == 0
        && let Some(limit) = found.broken_tensor_limit(&allows.limits)
    {
        let needed = show_figure(found.used(limit));
        return format!("`{}` would have to be {needed}", limit.key());
    }
    let verb = if found.violations == 1 { "is" } else { "are" };
    if let Some(key) = expected_by {
        format!("{} {verb} not what `{key}` allows", found.violations)
    } else {
        format!("{} {verb} beyond what the rule allows", found.violations)
    }
}

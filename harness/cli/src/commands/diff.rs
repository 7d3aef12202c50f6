use std::collections::BTreeMap;
use std::path::PathBuf;

use driftcheck::internals::error::{Result, count};
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::{Case, Filter};
use driftcheck::internals::table;
use driftcheck::internals::tensor::{Answer, Tensor, coordinates};
use driftcheck::internals::trial::{Trial, element_rows};
use serde_json::{Map, Value, json};

use super::{Context, Outcome, RecordArgs, diff_base};
use crate::json;
use crate::terminal::{CYAN, DIM, paint, style_of};

/// Show where the profiles disagree, even where a rule tolerates it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck diff
  driftcheck diff fake_quant --profile x86_64 --profile aarch64
  driftcheck diff --base ../records-of-main")]
pub struct Args {
    /// Part of a test's name (case id, `::`, kernel), or a glob for all of it
    filter: Option<String>,
    /// Show what moved since the earlier records in this folder instead
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
    /// Also show where the profiles agree with each other but not with the golden
    #[arg(long, conflicts_with = "base")]
    all: bool,
    /// How many elements to show for each trial
    #[arg(long, value_name = "N", default_value_t = 4)]
    rows: usize,
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (suite, filter) = (context.suite()?, Filter::new(args.filter.as_deref()));
    let runs = crate::records::narrow(args.records.read(&suite)?, &filter)?;
    if let Some(base) = &args.base {
        return diff_base::run(&runs, base, args.rows);
    }

    let mut by_test: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
    for trial in runs.iter().flat_map(|run| &run.trials) {
        by_test
            .entry((&trial.case.id, &trial.kernel))
            .or_default()
            .push(trial);
    }
    let (mut lines, mut differences, mut disagreements) = (Vec::new(), Vec::new(), 0);
    for trials in by_test.values() {
        let camps = camps(trials);
        disagreements += usize::from(camps.len() > 1);
        if camps.len() > 1 || (args.all && trials[0].verdict.mismatches() > 0) {
            let names = |camp: &[&Trial<'_>]| {
                camp.iter()
                    .map(|trial| trial.profile.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let sides: Vec<(String, &Reply)> = camps
                .iter()
                .map(|camp| (names(camp), &camp[0].reply))
                .collect();
            let hunk = Hunk::new(trials[0], &sides, args.rows);
            lines.extend(hunk.lines);
            lines.extend(verdict_lines(trials));
            let statuses: Map<_, _> = trials
                .iter()
                .map(|trial| (trial.profile.name.clone(), json!(trial.verdict.status)))
                .collect();
            let Trial { case, kernel, .. } = trials[0];
            differences.push(json!({
                "case": case.id,
                "op": case.op,
                "kernel": kernel,
                "profiles": statuses,
                "elements": hunk.elements,
            }));
        }
    }
    let compared = by_test.values().filter(|trials| trials.len() > 1).count();
    let not_run: usize = runs.iter().map(|run| run.not_run).sum();
    lines.push(format!(
        "profiles disagree on {} of {} that more than one of them ran",
        disagreements,
        count(compared, "test")
    ));
    lines.extend(crate::records::partial_notice(&runs));
    Ok(Outcome {
        lines,
        json: json!({ "differences": differences, "compared": compared, "not_run": not_run }),
        passed: true,
    })
}

/// The trials, grouped by what the kernel gave.
fn camps<'a>(trials: &[&'a Trial<'a>]) -> Vec<Vec<&'a Trial<'a>>> {
    let mut camps: Vec<Vec<&Trial<'_>>> = Vec::new();
    for &trial in trials {
        match camps
            .iter_mut()
            .find(|camp| camp[0].reply.is_like(&trial.reply))
        {
            Some(camp) => camp.push(trial),
            None => camps.push(vec![trial]),
        }
    }
    camps
}

/// `-` for the profiles that gave the golden, and `+` for the others.
fn verdict_lines(trials: &[&Trial<'_>]) -> Vec<String> {
    let mut told: Vec<(&Trial<'_>, String, Vec<&str>)> = Vec::new();
    for &trial in trials {
        let rule = trial
            .rules
            .iter()
            .flatten()
            .next()
            .map_or(String::new(), |rule| format!(" ({})", rule.place));
        let account = format!(
            "{}: {}{rule}",
            trial.verdict.status.name(),
            trial.headline()
        );
        match told
            .iter_mut()
            .find(|(other, known, _)| *known == account && other.reply.is_like(&trial.reply))
        {
            Some((.., names)) => names.push(&trial.profile.name),
            None => told.push((trial, account, vec![&trial.profile.name])),
        }
    }
    let line = |(trial, account, names): (&Trial<'_>, String, Vec<&str>)| {
        let sign = if trial.reply.answer().is_some() && trial.verdict.mismatches() == 0 {
            '-'
        } else {
            '+'
        };
        paint(
            style_of(trial.verdict.status),
            format_args!("{sign} {}: {account}", names.join(", ")),
        )
    };
    told.into_iter().map(line).chain([String::new()]).collect()
}

/// The golden and several replies to one test, side by side where those replies differ.
pub struct Hunk {
    pub lines: Vec<String>,
    pub elements: Vec<Value>,
}

impl Hunk {
    pub fn new(trial: &Trial<'_>, sides: &[(String, &Reply)], rows: usize) -> Self {
        let case = trial.case;
        let heading = format!(
            "{} {}",
            paint(CYAN, format_args!("@@ {} @@", trial.name())),
            paint(DIM, &case.place)
        );
        let mut hunk = Self {
            lines: vec![heading],
            elements: Vec::new(),
        };
        let answers = sides
            .iter()
            .filter_map(|(name, reply)| Some((name.as_str(), reply.answer()?)));
        let answers: Vec<(&str, &Answer)> = case
            .golden()
            .ok()
            .map(|golden| ("golden", golden))
            .into_iter()
            .chain(answers)
            .collect();
        if answers
            .iter()
            .any(|(_, answer)| answer.tensors().is_empty())
        {
            let (names, decisions) = answers
                .iter()
                .map(|(name, answer)| (name.to_string(), answer.decision()))
                .unzip();
            hunk.push_table(&[names, decisions]);
        } else {
            (0..case.outputs.len())
                .for_each(|output| hunk.push_output(case, output, &answers, rows));
        }
        hunk
    }

    fn push_table(&mut self, rows: &[Vec<String>]) {
        self.lines
            .extend(table::lines(rows).iter().map(|line| format!("  {line}")));
    }

    fn push_output(
        &mut self,
        case: &Case,
        output: usize,
        answers: &[(&str, &Answer)],
        rows: usize,
    ) {
        let columns: Vec<(&str, &Tensor)> = answers
            .iter()
            .map(|&(name, answer)| (name, &answer.tensors()[output]))
            .collect();
        // A single reply is set against the golden; several, against each other.
        let compared = &columns[usize::from(case.golden().is_ok() && columns.len() > 2)..];
        let Some(((_, first), others)) = compared.split_first() else {
            return;
        };
        let mut differing = (0..first.len()).filter(|&index| {
            others
                .iter()
                .any(|(_, other)| first.differs_at(other, index))
        });
        let shown: Vec<usize> = differing.by_ref().take(rows).collect();
        let (spec, more) = (&case.outputs[output], differing.count());
        if !shown.is_empty() {
            self.lines
                .extend((case.outputs.len() > 1).then(|| format!("  {}:", spec.name)));
            self.push_table(&element_rows(case, output, &columns, &shown));
        }
        self.lines
            .extend((more > 0).then(|| paint(DIM, format_args!("  ... and {more} more"))));
        self.elements.extend(shown.iter().map(|&index| {
            let named = columns.iter().flat_map(|(names, tensor)| names.split(", ").map(move |name| (name, tensor)));
            let values: Map<_, _> =
                named.map(|(name, tensor)| (name.to_string(), json::in_tensor(tensor, index))).collect();
            json!({ "output": spec.name, "index": coordinates(index, &spec.shape), "values": values })
        }));
    }
}

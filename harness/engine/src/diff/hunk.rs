//! The elements in which several replies to one test differ.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::Trial;
use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Limits, gaps};
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

/// One reply, and the names of those who gave it.
pub(super) struct Side<'a> {
    pub names: Vec<&'a str>,
    pub reply: &'a Reply,
}

/// An answer, and the names of those who gave it.
pub struct Column<'a> {
    pub names: Vec<&'a str>,
    pub answer: &'a Answer,
}

pub struct Differing {
    pub output: usize,
    /// The indices of the first few elements that differ.
    pub first: Vec<usize>,
    pub more: usize,
}

pub struct Hunk<'a> {
    pub trial: &'a Trial<'a>,
    /// The golden comes first, if the case has one.
    pub columns: Vec<Column<'a>>,
    /// For each output, unless some answer is a refusal.
    pub outputs: Vec<Differing>,
}

impl<'a> Hunk<'a> {
    /// Lists up to `rows` elements of each output.
    pub(super) fn new(trial: &'a Trial<'a>, sides: Vec<Side<'a>>, rows: usize) -> Self {
        let mut columns = Vec::new();
        if let Ok(answer) = trial.case.golden() {
            let names = vec!["golden"];
            columns.push(Column { names, answer });
        }
        for Side { names, reply } in sides {
            columns.extend(reply.answer().map(|answer| Column { names, answer }));
        }
        let mut hunk = Self {
            trial,
            columns,
            outputs: Vec::new(),
        };
        if !hunk.has_refusal() {
            let outputs = 0..trial.case.outputs.len();
            hunk.outputs = outputs
                .filter_map(|output| hunk.differing(output, rows))
                .collect();
        }
        hunk
    }

    pub fn has_refusal(&self) -> bool {
        let mut answers = self.columns.iter().map(|column| column.answer);
        answers.any(|answer| answer.tensors().is_empty())
    }

    /// One output, in each column.
    pub fn tensors(&self, output: usize) -> Vec<&'a Tensor> {
        let answers = self.columns.iter().map(|column| column.answer);
        answers.map(|answer| &answer.tensors()[output]).collect()
    }

    fn differing(&self, output: usize, rows: usize) -> Option<Differing> {
        let (case, tensors) = (self.trial.case, self.tensors(output));
        // Several replies are compared with each other, and a single one with the golden.
        let leaves_out_golden = case.golden().is_ok() && tensors.len() > 2;
        let (ours, others) = tensors[usize::from(leaves_out_golden)..].split_first()?;
        let exact = Limits::default();
        let yardstick = (&exact).into();
        let of_each = others.iter().map(|other| {
            gaps(&case.outputs[output], ours, other, &yardstick).map(|(index, _)| index)
        });
        let mut indices = of_each.kmerge().dedup();
        Some(Differing {
            output,
            first: indices.by_ref().take(rows).collect(),
            more: indices.count(),
        })
    }
}

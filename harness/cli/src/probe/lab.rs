//! A kernel that is being probed, and everything that it has answered.

use driftcheck::internals::kernel::{Kernels, Reply};
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;

use super::paths::has_nan;
use crate::analysis::observation::Observation;

const MOST_FAULTS: usize = 8;

/// A case that the kernel answered.
pub struct Experiment {
    pub id: String,
    pub draft: Draft,
    pub case: Computation,
    golden: Answer,
    actual: Answer,
}

impl Experiment {
    /// The elements of the kernel's first output. Where it refused, each is NaN.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let output = self.actual.tensors().first();
        (0..self.case.outputs[0].element_count())
            .map(move |index| output.map_or(f64::NAN, |it| it.value(index)))
    }
}

pub struct Lab<'a> {
    kernel: &'a str,
    kernels: &'a mut dyn Kernels,
    /// Whether the signs and payloads of NaNs count.
    pub nan_bits: bool,
    /// While this is set, `run` passes over a case that has a NaN.
    pub leaves_out_nans: bool,
    pub experiments: Vec<Experiment>,
    pub declined: usize,
    /// What happened on each input that made the kernel fail, crash or hang.
    pub faults: Vec<String>,
}

impl<'a> Lab<'a> {
    pub fn new(kernel: &'a str, kernels: &'a mut dyn Kernels, nan_bits: bool) -> Self {
        Self {
            kernel,
            kernels,
            nan_bits,
            leaves_out_nans: false,
            experiments: Vec::new(),
            declined: 0,
            faults: Vec::new(),
        }
    }

    /// Runs the kernel on `case`, without keeping the answer.
    pub fn ask(&mut self, id: &str, case: &Computation) -> Option<Answer> {
        if self.has_given_up() {
            return None;
        }
        match self.kernels.run_case(case, self.kernel) {
            Reply::Answer(answer) => return Some(answer),
            Reply::Unsupported(_) => self.declined += 1,
            fault => self.faults.push(format!("{id}: {}", fault.account())),
        }
        None
    }

    /// A kernel that hangs would use up a timeout on every input.
    pub fn has_given_up(&self) -> bool {
        self.faults.len() > MOST_FAULTS
    }

    /// Runs the kernel on `case`, which `draft` builds, and keeps its answer. Returns whether there
    /// was one.
    pub fn run(&mut self, id: String, draft: Draft, case: Computation) -> bool {
        if self.leaves_out_nans && has_nan(&case) {
            return false;
        }
        let Some(actual) = self.ask(&id, &case) else {
            return false;
        };
        let golden = case
            .compute(&Behaviours::NONE)
            .expect("only built-in ops are probed");
        self.experiments.push(Experiment {
            id,
            draft,
            case,
            golden,
            actual,
        });
        true
    }

    /// The id for the next input, after the `origins` experiments that came from case files.
    pub fn next_id(&self, origins: usize) -> String {
        format!("new input {}", self.experiments.len() - origins + 1)
    }

    /// Whether the kernel gives every answer again.
    pub fn repeats_itself(&mut self) -> bool {
        let experiments = std::mem::take(&mut self.experiments);
        let repeats = |it: &Experiment| {
            self.ask(&it.id, &it.case)
                .is_none_or(|again| again.equals(&it.actual))
        };
        let always = experiments.iter().all(repeats);
        self.experiments = experiments;
        always
    }

    pub fn observations(&self) -> Vec<Observation<'_>> {
        self.experiments
            .iter()
            .map(|it| self.observation(it))
            .collect()
    }

    fn observation<'b>(&self, experiment: &'b Experiment) -> Observation<'b> {
        Observation {
            id: &experiment.id,
            case: &experiment.case,
            golden: &experiment.golden,
            actual: &experiment.actual,
            nan_bits: self.nan_bits,
        }
    }

    /// The position of the first experiment, from `start` on, that `candidate` does not reproduce.
    pub fn first_refuting(&self, candidate: &BehavesAs, start: usize) -> Option<usize> {
        (start..self.experiments.len())
            .find(|&at| self.observation(&self.experiments[at]).misses(candidate) > 0)
    }
}

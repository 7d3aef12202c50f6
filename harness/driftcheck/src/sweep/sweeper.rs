//! Running a job on a range of bit patterns, a batch at a time.

use std::ops::Range;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::Comparison;
use driftcheck_core::computation::Computation;
use driftcheck_core::number::DType;
use driftcheck_core::op::function::Function;
use driftcheck_core::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::accuracy::Batch;
use super::flat::FlatGolden;
use super::job::Job;
use super::region::Region;
use super::tally::{Example, Tally};
use crate::error::{Error, Result};
use crate::kernel::{Kernels, Reply, Request};
use crate::trial::{Check, Status, Verdict};

/// A reply that ended a sweep early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halt {
    pub status: Status,
    pub note: String,
}

impl Halt {
    pub fn failed(error: Error) -> Self {
        Self {
            status: Status::Failed,
            note: error.problems[0].to_string(),
        }
    }

    /// No rule excuses one: a sweep that is declined has checked nothing.
    pub fn of(reply: &Reply) -> Self {
        Self {
            status: Verdict::unanswered(reply, &[]).status,
            note: reply.account(),
        }
    }
}

/// The stored bits of the value numbered `pattern`. They differ only for i4, whose sign fills the
/// byte.
pub fn pattern_bits(dtype: DType, pattern: u64) -> u64 {
    if dtype == DType::I4 && pattern >= 8 {
        pattern | 0xf0
    } else {
        pattern
    }
}

pub struct Sweeper {
    job: Job,
    /// Its input is the batch at hand.
    case: Computation,
    /// Asks the kernel under test for a whole batch, or for one block if it cannot take more.
    request: Request,
    /// Asks any kernel for one block.
    block_request: Request,
}

impl Sweeper {
    /// `takes_blocks` says whether the kernel's driver can divide a batch into blocks by itself.
    pub fn new(job: Job, takes_blocks: bool) -> Result<Self> {
        let case = job.computation(job.batch_length())?;
        if case.outputs.len() != job.allows.len() {
            return Err(Error::new("this is not a job that `Job::new` makes"));
        }
        let block_request = Request::new(&job.computation(job.block)?, &job.kernel);
        let mut request = block_request.clone();
        if takes_blocks && job.block < job.batch_length() && job.shape(1).len() == 1 {
            request = Request::new(&case, &job.kernel);
            request.block = Some(job.block);
        }
        Ok(Self {
            job,
            case,
            request,
            block_request,
        })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// `truth` names a kernel whose outputs take the place of the built-in reference's, and has it.
    pub fn run(
        &mut self,
        patterns: Range<u64>,
        kernels: &mut dyn Kernels,
        mut truth: Option<(&str, &mut dyn Kernels)>,
    ) -> Result<Tally, Halt> {
        let mut tally = Tally::new(self.case.outputs.len());
        let batch = self.job.batch_length();
        let mut flat = FlatGolden::default();
        for start in patterns.clone().step_by(batch) {
            let offered = (patterns.end - start).min(batch as u64) as usize;
            let count = self.load(start, offered);
            tally.inputs += count as u64;
            tally.left_out += (offered - count) as u64;
            if count == 0 {
                continue;
            }
            let actual = self.call(&self.request, count, kernels)?;
            if let Some((kernel, kernels)) = &mut truth {
                let golden = self.call_truth(kernel, count, *kernels)?;
                self.compare(&golden, &actual, count, &mut tally);
            } else if let Some(function) = self.case.function() {
                let flat_golden = flat.of(&self.case);
                self.compare_function(function, flat_golden, &actual, count, &mut tally);
            } else if let Some(golden) = flat.of(&self.case) {
                self.compare(golden, &actual, count, &mut tally);
            } else {
                let golden = self.case.compute(&Behaviours::NONE);
                let golden = golden.expect("a custom op is swept against a kernel");
                self.compare(&golden, &actual, count, &mut tally);
            }
        }
        Ok(tally)
    }

    /// The estimates that the goldens are rounded from also show the error in fractions of a ULP.
    fn compare_function(
        &self,
        function: &Function,
        flat_golden: Option<&Answer>,
        actual: &Answer,
        count: usize,
        tally: &mut Tally,
    ) {
        let x = &self.case.inputs[0];
        let estimate = |index| (function.estimate)(x.value(index));
        let mut compare = |golden: &Answer, estimate: &dyn Fn(usize) -> f64| {
            self.compare(golden, actual, count, tally);
            let batch = Batch {
                x,
                golden: &golden.tensors()[0],
                actual: &actual.tensors()[0],
            };
            let accuracy = tally.accuracy.get_or_insert_default();
            accuracy.measure(&batch, count, flat_golden.is_some(), estimate);
        };
        if let Some(golden) = flat_golden {
            return compare(golden, &estimate);
        }
        // Only a rule with `nan_bits` needs the op's own choice among NaNs.
        let by_the_op = if self.job.allows[0].limits.nan_bits {
            self.case.compute(&Behaviours::NONE)
        } else {
            None
        };
        let format = x.dtype().format().expect("a function takes floats");
        let estimates: Vec<f64> = (0..x.len()).map(estimate).collect();
        let rounded =
            |index| format.encode(function.round(x.value(index), estimates[index], format));
        let from_estimates = || Tensor::from_bits(x.dtype(), x.shape(), rounded).into();
        let golden = by_the_op.unwrap_or_else(from_estimates);
        compare(&golden, &|index| estimates[index]);
    }

    /// Fills the input with those of `offered` patterns that the op covers, and returns how many
    /// that is. The last one is repeated to the end, so that the kernel always sees whole blocks.
    fn load(&mut self, start: u64, offered: usize) -> usize {
        let x = &mut self.case.inputs[0];
        let dtype = x.dtype();
        if dtype.size() == 4 && offered == x.len() {
            // This is the common case, in a loop that the compiler vectorises.
            for (slot, offset) in x.elements_mut::<u32>().iter_mut().zip(0..offered as u32) {
                *slot = (start as u32).wrapping_add(offset);
            }
        } else {
            x.fill(|index| pattern_bits(dtype, start + index.min(offered - 1) as u64));
        }
        let Some(reference) = self.case.reference.as_deref() else {
            return offered;
        };
        if reference.first_uncovered(0, x).is_none() {
            return offered;
        }
        let is_covered = |&index: &usize| reference.covers(0, x.value(index));
        let covered: Vec<u64> = (0..offered)
            .filter(is_covered)
            .map(|index| x.bits(index))
            .collect();
        if let Some(last) = covered.len().checked_sub(1) {
            x.fill(|index| covered[index.min(last)]);
        }
        covered.len()
    }

    fn call_truth(
        &self,
        kernel: &str,
        count: usize,
        kernels: &mut dyn Kernels,
    ) -> Result<Answer, Halt> {
        let request = Request {
            kernel: kernel.to_string(),
            ..self.block_request.clone()
        };
        self.call(&request, count, kernels).map_err(|halt| Halt {
            note: format!("`{kernel}` gives the right answers here, but {}", halt.note),
            ..halt
        })
    }

    /// A kernel's outputs for at least the first `count` elements of the batch.
    fn call(
        &self,
        request: &Request,
        count: usize,
        kernels: &mut dyn Kernels,
    ) -> Result<Answer, Halt> {
        let x = &self.case.inputs[0];
        let mut outputs_for = |inputs: &[Tensor]| match kernels.call(request, inputs) {
            Reply::Answer(Answer::Outputs(outputs)) => Ok(outputs),
            other => {
                let halt = Halt::of(&other);
                let (first, last) = (x.show(0), x.show(count - 1));
                let note = format!("on the inputs from {first} to {last}, {}", halt.note);
                Err(Halt { note, ..halt })
            }
        };
        let shape = &request.inputs[0].shape;
        if shape == x.shape() {
            return outputs_for(&self.case.inputs).map(Answer::Outputs);
        }
        let specs = self.case.outputs.iter();
        let mut outputs = Vec::from_iter(specs.map(|spec| Tensor::junk(spec.dtype, &spec.shape)));
        for start in (0..count).step_by(self.job.block) {
            let block = Tensor::from_bits(x.dtype(), shape, |index| x.bits(start + index));
            let pieces = outputs_for(&[block])?;
            for (output, piece) in outputs.iter_mut().zip(pieces) {
                let first_byte = start * piece.dtype().size();
                output.bytes_mut()[first_byte..][..piece.bytes().len()]
                    .copy_from_slice(piece.bytes());
            }
        }
        Ok(Answer::Outputs(outputs))
    }

    fn compare(&self, golden: &Answer, answer: &Answer, count: usize, tally: &mut Tally) {
        let case = &self.case;
        let x = &case.inputs[0];
        for (output, allows) in self.job.allows.iter().enumerate() {
            let (spec, limits) = (&case.outputs[output], &(&allows.limits).into());
            let (golden, actual) = (&golden.tensors()[output], &answer.tensors()[output]);
            let behaves_as = allows.behaves_as.as_ref();
            let block = Some(self.job.block);
            let predicted = behaves_as.and_then(|stated| case.predict(stated, Some(answer), block));

            let note = |index, is_allowed: bool| {
                tally.regions[Region::of(case, index) as usize] += 1;
                if !is_allowed && predicted.is_none() {
                    let example = Example::at(index, x, output, golden, actual);
                    tally.examples.offer(example);
                }
            };
            let from_golden = Comparison::of_first(count, spec, golden, actual, limits, note);
            let mut check = Check {
                from_golden,
                from_expected: from_golden,
            };
            if let Some(predicted) = &predicted {
                let expected = &predicted.tensors()[output];
                let note = |index, is_allowed: bool| {
                    if !is_allowed {
                        let example = Example::at(index, x, output, expected, actual);
                        tally.examples.offer(example);
                    }
                };
                check.from_expected =
                    Comparison::of_first(count, spec, expected, actual, limits, note);
            }
            tally.add_check(output, &check);
        }
    }
}

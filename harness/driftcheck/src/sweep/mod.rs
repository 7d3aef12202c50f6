//! Trying an elementwise op on a run of input bit patterns. The command shares the runs out; see its `sweep`.

mod tally;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::tally::{Example, Region, Tally};
use crate::compare::Gap;
use crate::error::{Error, Result};
use crate::kernel::{Kernels, Reply, Request};
use crate::number::DType;
use crate::ops::{self, Behaviours};
use crate::suite::{Allowance, Case, Draft};
use crate::tensor::{Answer, Tensor};
use crate::trial::{Status, Verdict};

/// A driver with this feature takes many blocks in one request.
pub const BLOCKS_FEATURE: &str = "blocks";
/// A driver with this feature runs a `Job` by itself. Jobs are private, so the versions must agree.
pub const IN_PROCESS_FEATURE: &str = concat!("sweep ", env!("CARGO_PKG_VERSION"));

/// Elements handled together: few enough to stay in the cache, and enough to hide the cost of a call.
pub const BATCH: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The case as TOML, with an input of one batch.
    case: String,
    kernel: String,
    block: usize,
    allows: Vec<Allowance>,
}

impl Job {
    /// `block` is the length of the tensors that the kernel gets.
    pub fn new(case: &Case, kernel: &str, block: usize, allows: Vec<Allowance>) -> Result<Self> {
        let cannot = |why: &str| {
            Err(case
                .place
                .error(format!("`{}` cannot be swept: {why}", case.id)))
        };
        let is_elementwise = case.is_elementwise();
        let ([input], true) = (&case.input_specs[..], is_elementwise) else {
            return cannot("that needs a built-in elementwise op with one input");
        };
        if input.dtype.bits() > 32 {
            return cannot("a 64-bit input has too many values");
        }
        let mut draft = Draft::of(case);
        draft.inputs = vec![(
            ops::Spec {
                shape: vec![block * (BATCH / block).max(1)],
                ..input.clone()
            },
            None,
        )];
        if input.axis().is_some() || draft.to_case(case.stem()).is_err() {
            return cannot("its parameters vary along an axis");
        }
        Ok(Self {
            case: draft.to_toml(),
            kernel: kernel.to_string(),
            block,
            allows,
        })
    }
}

/// A reply that ended a sweep early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halt {
    pub status: Status,
    pub note: String,
}

impl Halt {
    /// No rule excuses one: a sweep that is declined has checked nothing.
    pub fn of(reply: &Reply) -> Self {
        Self {
            status: Verdict::unanswered(reply, &[]).status,
            note: reply.account(),
        }
    }
}

/// The stored bits of the value numbered `pattern`. They differ only for i4, whose sign fills the byte.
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
    case: Case,
    request: Request,
}

impl Sweeper {
    pub fn new(job: Job, takes_blocks: bool) -> Result<Self> {
        let case = Draft::parse(job.case.clone(), "sweep")?;
        if case.reference.is_none()
            || case.inputs.len() != 1
            || case.outputs.len() != job.allows.len()
        {
            return Err(Error::new("this is not a job that `Job::new` makes"));
        }
        let mut request = Request::new(&case, &job.kernel);
        if job.block < case.inputs[0].len() && takes_blocks {
            request.block = Some(job.block);
        } else {
            request
                .inputs
                .iter_mut()
                .chain(&mut request.outputs)
                .for_each(|spec| spec.shape = vec![job.block]);
        }
        Ok(Self { job, case, request })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn run(&mut self, patterns: Range<u64>, kernels: &mut dyn Kernels) -> Result<Tally, Halt> {
        let mut tally = Tally::new(self.case.outputs.len());
        let batch = self.case.inputs[0].len();
        for start in patterns.clone().step_by(batch) {
            let offered = (patterns.end - start).min(batch as u64) as usize;
            let count = self.load(start, offered);
            tally.inputs += count as u64;
            tally.left_out += (offered - count) as u64;
            if count > 0 {
                let actual = self
                    .call(count, kernels)
                    .map_err(|reply| self.halt(&reply, count))?;
                self.compare(&actual, count, &mut tally);
            }
        }
        Ok(tally)
    }

    fn halt(&self, reply: &Reply, count: usize) -> Halt {
        let (halt, x) = (Halt::of(reply), &self.case.inputs[0]);
        Halt {
            note: format!(
                "on the inputs from {} to {}, {}",
                x.show(0),
                x.show(count - 1),
                halt.note
            ),
            ..halt
        }
    }

    /// Fills the input with those of `offered` patterns that the op covers, and returns how many that is. The last
    /// one is repeated to the end, so that the kernel always sees whole blocks.
    fn load(&mut self, start: u64, offered: usize) -> usize {
        let (x, reference) = (
            &mut self.case.inputs[0],
            self.case.reference.as_deref().expect("checked in `new`"),
        );
        let dtype = x.dtype();
        if dtype.size() == 4 && offered == x.len() {
            // The common case, in a loop that the compiler vectorises.
            let start = start as u32;
            x.elements_mut::<u32>()
                .iter_mut()
                .zip(0..offered as u32)
                .for_each(|(slot, at)| *slot = start.wrapping_add(at));
        } else {
            x.fill(|index| pattern_bits(dtype, start + index.min(offered - 1) as u64));
        }
        if reference.first_uncovered(0, x).is_none() {
            return offered;
        }
        let covered: Vec<u64> = (0..offered)
            .filter(|&index| reference.covers(0, x.value(index)))
            .map(|index| x.bits(index))
            .collect();
        if let Some(last) = covered.len().checked_sub(1) {
            x.fill(|index| covered[index.min(last)]);
        }
        covered.len()
    }

    fn call(&self, count: usize, kernels: &mut dyn Kernels) -> Result<Vec<Tensor>, Reply> {
        let mut outputs_for = |inputs: &[Tensor]| match kernels.call(&self.request, inputs) {
            Reply::Answer(Answer::Outputs(outputs)) => Ok(outputs),
            other => Err(other),
        };
        let (x, block) = (&self.case.inputs[0], self.job.block);
        if self.request.inputs[0].shape == x.shape() {
            return outputs_for(&self.case.inputs);
        }
        let mut outputs: Vec<Tensor> = self
            .case
            .outputs
            .iter()
            .map(|spec| Tensor::junk(spec.dtype, &spec.shape))
            .collect();
        for start in (0..count).step_by(block) {
            let pieces = outputs_for(&[Tensor::from_bits(x.dtype(), &[block], |index| {
                x.bits(start + index)
            })])?;
            for (output, piece) in outputs.iter_mut().zip(pieces) {
                output.bytes_mut()[start * piece.dtype().size()..][..piece.bytes().len()]
                    .copy_from_slice(piece.bytes());
            }
        }
        Ok(outputs)
    }

    fn compare(&self, actual: &[Tensor], count: usize, tally: &mut Tally) {
        let case = &self.case;
        let defined = case.compute(Behaviours::NONE).expect("checked in `new`");
        for (output, (allows, actual)) in self.job.allows.iter().zip(actual).enumerate() {
            let (golden, zero_point) =
                (&defined.tensors()[output], case.outputs[output].affine(0).1);
            let modelled = allows
                .behaves_as
                .and_then(|model| case.modelled(model, Some(self.job.block)));
            let mut check = tally.checks[output];
            check.from_golden.elements += count as u64;
            check.from_expected.elements += count as u64;
            for index in golden
                .differences(actual)
                .take_while(|&index| index < count)
            {
                let allowed = check.from_golden.add(
                    Gap::at(golden, actual, index),
                    zero_point,
                    &allows.limits,
                );
                tally.locate(case, index);
                if modelled.is_none() && !allowed {
                    tally.offer_example(case, output, index, golden, actual);
                }
            }
            match modelled.as_ref().map(|answer| &answer.tensors()[output]) {
                None => check.from_expected = check.from_golden,
                Some(expected) => expected
                    .differences(actual)
                    .take_while(|&index| index < count)
                    .for_each(|index| {
                        if !check.from_expected.add(
                            Gap::at(expected, actual, index),
                            zero_point,
                            &allows.limits,
                        ) {
                            tally.offer_example(case, output, index, expected, actual);
                        }
                    }),
            }
            tally.checks[output] = check;
        }
    }
}

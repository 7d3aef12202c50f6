//! What a sweep tries: one case's op and parameters, on one kernel, under its rules.

use driftcheck_core::compare::Allowance;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Fields;
use driftcheck_core::number::parse_dtype;
use driftcheck_core::params::Params;
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::suite::Case;

/// Elements handled together: few enough to stay in the cache, and enough to hide the cost of a
/// call.
pub const BATCH: usize = 1 << 16;

/// A tensor of a job, whose length the sweep chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct JobTensor {
    name: String,
    dtype: String,
    quantization: Params,
}

impl JobTensor {
    fn of(spec: &Spec) -> Self {
        let quantization = spec.quantization.as_ref();
        Self {
            name: spec.name.clone(),
            dtype: spec.dtype.name().to_string(),
            quantization: quantization.map(Quantization::params).unwrap_or_default(),
        }
    }

    fn spec(&self, shape: &[usize]) -> Result<Spec> {
        let dtype = parse_dtype(&self.dtype).map_err(Error::new)?;
        let quantization = Quantization::read(Fields::new(&[], &self.quantization), dtype, shape)
            .map_err(Error::new)?;
        Ok(Spec {
            quantization,
            ..Spec::new(&self.name, dtype, shape)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    op: String,
    params: Params,
    input: JobTensor,
    /// Only a custom op states these.
    outputs: Vec<JobTensor>,
    /// A custom op's kernel may count on the rank that its case has, so its tensors keep that.
    rank: usize,
    pub kernel: String,
    /// The length of the tensors that the kernel gets.
    pub block: usize,
    /// For each output.
    pub allows: Vec<Allowance>,
}

impl Job {
    pub fn new(case: &Case, kernel: &str, block: usize, allows: Vec<Allowance>) -> Result<Self> {
        let Case { id, place, .. } = case;
        let cannot = |why: &str| place.error(format!("`{id}` cannot be swept: {why}"));
        let ([input], true) = (&case.input_specs[..], case.is_elementwise()) else {
            return Err(cannot(
                "that needs an op with one input, \
                 and outputs of the same shape that follow it element by element",
            ));
        };
        if input.dtype.bits() > 32 {
            return Err(cannot("a 64-bit input has too many values"));
        }
        let draft = Draft::of(case);
        let job = Self {
            op: draft.op,
            params: draft.params,
            input: JobTensor::of(input),
            outputs: draft.outputs.iter().map(JobTensor::of).collect(),
            rank: if case.reference.is_some() {
                1
            } else {
                input.shape.len().max(1)
            },
            kernel: kernel.to_string(),
            block,
            allows,
        };
        let mut specs = case.input_specs.iter().chain(&case.outputs);
        let has_axis = specs.any(|spec| spec.axis().is_some());
        if has_axis || job.computation(job.batch_length()).is_err() {
            return Err(cannot("its parameters vary along an axis"));
        }
        Ok(job)
    }

    /// The most whole blocks that fit in a batch, and at least one.
    pub(crate) fn batch_length(&self) -> usize {
        self.block * (BATCH / self.block).max(1)
    }

    /// The shape of a tensor of `length` elements.
    pub fn shape(&self, length: usize) -> Vec<usize> {
        let mut shape = vec![1; self.rank - 1];
        shape.push(length);
        shape
    }

    /// The job's case, with an input of `length` elements whose bits come from `bits`.
    pub fn draft(&self, length: usize, bits: impl FnMut(usize) -> u64) -> Result<Draft> {
        let shape = self.shape(length);
        let spec = self.input.spec(&shape)?;
        let values = Tensor::from_bits(spec.dtype, &shape, bits);
        let outputs = self.outputs.iter().map(|output| output.spec(&shape));
        Ok(Draft {
            op: self.op.clone(),
            params: self.params.clone(),
            inputs: vec![Input::given(&spec, values)],
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    /// The job's case, with `length` elements at the input's zero point. Every op covers that
    /// value.
    pub fn computation(&self, length: usize) -> Result<Computation> {
        let spec = self.input.spec(&self.shape(length))?;
        let zero = spec.dtype.encode(spec.zero_point(0) as f64);
        self.draft(length, |_| zero)?.build().map_err(Error::new)
    }
}

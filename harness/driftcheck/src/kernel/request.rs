//! What a kernel is asked to do.

use driftcheck_core::computation::Computation;
use driftcheck_core::op::Extra;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::surrounding::{Surrounding, USUAL_FILLER};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub kernel: String,
    pub op: String,
    /// Each key, with its values as percent-encoded words.
    pub params: Vec<(String, Vec<String>)>,
    /// The case is declined unless the kernel asks for each of these.
    pub extras: Vec<Extra>,
    pub inputs: Vec<Spec>,
    pub outputs: Vec<Spec>,
    /// Call the kernel on this many elements at a time. It is for elementwise ops, and only Rust
    /// kernels know it.
    pub block: Option<usize>,
    /// The byte to fill the outputs with beforehand, in place of the usual one.
    pub filler: Option<u8>,
    /// The kernel is called in each of these. With none, it is called once, in the usual one.
    pub surroundings: Vec<Surrounding>,
    /// Whether a debugger is waiting for the start and the end of the kernel to be marked.
    pub is_marked: bool,
}

impl Request {
    pub fn new(case: &Computation, kernel: &str) -> Self {
        // A kernel learns a tensor's quantization from the parameters.
        let unquantized = |spec: &Spec| Spec::new(&spec.name, spec.dtype, &spec.shape);
        let implied = case
            .implied
            .iter()
            .map(|(key, value)| (key.clone(), value.words()));
        Self {
            kernel: kernel.to_string(),
            op: case.op.clone(),
            params: case.param_words().into_iter().chain(implied).collect(),
            extras: case.extras.clone(),
            inputs: case.input_specs.iter().map(unquantized).collect(),
            outputs: case.outputs.iter().map(unquantized).collect(),
            block: None,
            filler: None,
            surroundings: Vec::new(),
            is_marked: false,
        }
    }

    /// `threads` are the profile's further thread counts.
    pub fn of_a_trial(case: &Computation, kernel: &str, threads: &[usize]) -> Self {
        Self {
            surroundings: Surrounding::of_a_trial(threads),
            ..Self::new(case, kernel)
        }
    }

    pub(super) fn first_surrounding(&self) -> Surrounding {
        let usual = Surrounding {
            filler: self.filler.unwrap_or(USUAL_FILLER),
            ..Surrounding::USUAL
        };
        self.surroundings.first().copied().unwrap_or(usual)
    }

    /// The outputs as they are before a kernel writes them.
    pub(super) fn outputs_filled_with(&self, filler: u8) -> Vec<Tensor> {
        let junk = |spec: &Spec| {
            let mut tensor = Tensor::junk(spec.dtype, &spec.shape);
            if filler != USUAL_FILLER {
                tensor.bytes_mut().fill(filler);
            }
            tensor
        };
        self.outputs.iter().map(junk).collect()
    }
}

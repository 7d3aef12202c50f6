//! Telling a kernel's results from what its outputs held before it ran, so that the filler never
//! becomes a golden.

use driftcheck_core::answer::Answer;
use driftcheck_core::tensor::Tensor;

use super::surrounding::USUAL_FILLER;
use super::{Feature, Kernels, Request};
use crate::suite::Case;

/// It differs from the usual filler in every bit.
const OTHER: u8 = !USUAL_FILLER;

/// The kernel's answer to `case`, unless it has none or it left part of an output unwritten.
pub fn written_answer(
    kernels: &mut dyn Kernels,
    case: &Case,
    kernel: &str,
) -> Result<Answer, String> {
    let request = Request::new(case, kernel);
    let answer = kernels.call(&request, &case.inputs).into_answer()?;
    if kernels.declares(&request, Feature::Filler) {
        try_another_filler(kernels, case, &request, &answer)?;
    }
    Ok(answer)
}

pub(super) fn is_all(tensor: &Tensor, index: usize, filler: u8) -> bool {
    let size = tensor.dtype().size();
    let element = &tensor.bytes()[index * size..][..size];
    element.iter().all(|&byte| byte == filler)
}

/// A true result stays the same when the outputs start with another filler.
fn try_another_filler(
    kernels: &mut dyn Kernels,
    case: &Case,
    request: &Request,
    first: &Answer,
) -> Result<(), String> {
    let refilled = Request {
        filler: Some(OTHER),
        ..request.clone()
    };
    let second = kernels.call(&refilled, &case.inputs).into_answer()?;
    let outputs = first.tensors().iter().zip(second.tensors());
    for (spec, (first_output, second_output)) in case.outputs.iter().zip(outputs) {
        let mut moved = first_output.differences(second_output).peekable();
        let Some(&first_moved) = moved.peek() else {
            continue;
        };
        let is_filler = |&at: &usize| {
            is_all(first_output, at, USUAL_FILLER) && is_all(second_output, at, OTHER)
        };
        if let Some(index) = moved.find(is_filler) {
            return Err(format!("{}[{index}] was never written", spec.name));
        }
        // A kernel whose results vary from call to call, as with atomic sums, is not at fault here.
        let third = kernels.call(request, &case.inputs).into_answer()?;
        if third.equals(first) {
            return Err(format!(
                "{}[{first_moved}] depends on what the output held before the call, \
                 so it was never fully written",
                spec.name
            ));
        }
    }
    Ok(())
}

//! Telling a kernel's results from what its outputs held before it ran, so that the filler never
//! becomes a golden.

use driftcheck_core::answer::Answer;
use driftcheck_core::tensor::Tensor;

use super::{Filling, Kernels, Request};
use crate::suite::Case;

/// The byte that outputs start with.
const USUAL: u8 = 0x5a;
/// It differs from the usual filler in every bit.
const OTHER: u8 = !USUAL;
/// This many filler bytes in a row are unlikely to be a result.
const TELLING_RUN: usize = 4;

/// The kernel's answer to `case`, unless it has none or it left part of an output unwritten.
pub fn written_answer(
    kernels: &mut dyn Kernels,
    case: &Case,
    kernel: &str,
) -> Result<Answer, String> {
    let request = Request::new(case, kernel);
    let answer = kernels.call(&request, &case.inputs).into_answer()?;
    match kernels.filling(&request) {
        Filling::AsRequested => try_another_filler(kernels, case, &request, &answer)?,
        Filling::Fixed => look_for_filler(case, &answer)?,
        Filling::Unknown => {}
    }
    Ok(answer)
}

fn is_all(tensor: &Tensor, index: usize, filler: u8) -> bool {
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
        let is_filler =
            |&at: &usize| is_all(first_output, at, USUAL) && is_all(second_output, at, OTHER);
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

/// A driver that cannot change its filler leaves only circumstantial evidence, so anything that
/// vouches for the value is enough: the case's pins, its inputs, its built-in reference or its
/// present golden.
fn look_for_filler(case: &Case, answer: &Answer) -> Result<(), String> {
    for (output, tensor) in answer.tensors().iter().enumerate() {
        let Some(index) = start_of_filler(tensor) else {
            continue;
        };
        let agrees = |known: &Answer| {
            let known = known.tensors().get(output);
            known.is_some_and(|known| !known.differs_at(tensor, index))
        };
        let is_vouched_for = case.pins.outputs[output].is_some()
            || case.inputs.iter().any(|it| start_of_filler(it).is_some())
            || case.own_answer().is_some_and(|own| agrees(&own))
            || case.golden().is_ok_and(agrees);
        if !is_vouched_for {
            return Err(format!(
                "{}[{index}] holds the filler {USUAL:#x}, so it was probably never written; \
                 if that is the true result, pin the output with `data`, or use the current driftcheck.h",
                case.outputs[output].name
            ));
        }
    }
    Ok(())
}

/// The first element that looks unwritten. Narrow elements equal the filler by chance, so they
/// count only as a run that ends the tensor.
fn start_of_filler(tensor: &Tensor) -> Option<usize> {
    let size = tensor.dtype().size();
    let is_filler = |&index: &usize| is_all(tensor, index, USUAL);
    if size >= TELLING_RUN {
        return (0..tensor.len()).find(is_filler);
    }
    let run = (0..tensor.len()).rev().take_while(is_filler).count();
    (run * size >= TELLING_RUN).then(|| tensor.len() - run)
}

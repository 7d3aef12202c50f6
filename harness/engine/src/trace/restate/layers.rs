//! Nodes that are one op of ours as they stand, with the quantization of their own tensors.

use driftcheck::DType;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::pointwise::Elements;
use super::selection::Selection;
use super::wholes::MOST_OUTPUTS;
use super::{Case, Evidence, Restated, Sample, draft, input};
use crate::operation::{Clamp, Operation};
use crate::trace::findings::Stage;

pub fn layer(operation: &Operation, evidence: &Evidence, selection: &Selection) -> Option<Sample> {
    let Operation::Layer {
        op,
        params,
        inputs,
        is_pointwise,
    } = operation
    else {
        return None;
    };
    let (outputs, elements) = (&evidence.outputs[0], Elements::of(evidence, selection));
    let given = |(spec, name): &(Spec, String)| {
        let tensor = match is_pointwise {
            true => elements.operand(name),
            false => evidence
                .operands
                .get(name)
                .filter(|_| outputs[0].len() <= MOST_OUTPUTS)
                .cloned(),
        };
        Some(Input::given(spec, tensor?))
    };
    let draft = draft(
        op,
        params.clone(),
        inputs.iter().map(given).collect::<Option<_>>()?,
    );
    let y = draft.build().ok()?.outputs.first()?.clone();
    let indices = match is_pointwise {
        true => elements.indices.clone(),
        false => Vec::from_iter(0..outputs[0].len()),
    };
    if y.element_count() != indices.len() {
        return None;
    }
    let reals = y.quantization.is_some().then(|| on_reals(&draft));
    let whole = Restated::of(Stage::Whole, draft, outputs, &y.shape, &indices)?;
    let Some(reals) = reals else {
        return Some(Sample::as_defined(op, whole));
    };
    let reals = reals?;
    let real = |at| reals.value(at) / y.scale(at) + y.zero_point(at) as f64;
    Some(Sample::new(op, &indices, real, [whole]))
}

/// What an op on codes gives on the floats that they stand for.
fn on_reals(on_codes: &Draft) -> Option<Tensor> {
    let dequantized = |given: &Input| {
        let (spec, codes) = (&given.spec, given.tensor()?);
        let real = |at| (codes.value(at) - spec.zero_point(at) as f64) * spec.scale(at);
        Some(input(
            &spec.name,
            Tensor::from_values(DType::F32, codes.shape(), real),
        ))
    };
    let inputs: Vec<Input> = on_codes
        .inputs
        .iter()
        .map(dequantized)
        .collect::<Option<_>>()?;
    if on_codes.op == "requantize" {
        let (x, clamp) = (inputs[0].tensor()?, Clamp::of(&on_codes.params));
        return Some(Tensor::from_values(DType::F32, x.shape(), |at| {
            clamp.apply(x.value(at))
        }));
    }
    let mut params = on_codes.params.clone();
    params.retain(|(key, _)| !key.starts_with("output."));
    Case::of(draft(&on_codes.op, params, inputs))?
        .golden
        .tensors()
        .first()
        .cloned()
}

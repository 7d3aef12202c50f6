//! Models that give the next token's scores, with a cache of keys and values.

use std::collections::HashMap;

use driftcheck::DType;
use driftcheck_core::tensor::Tensor;

use super::format::Format;
use super::model::{Dimension, Model, ModelInput};
use super::runtime::Named;

/// These are the names that Optimum, onnxruntime's own exporters and its model builder all use.
pub const TOKENS: &str = "input_ids";
const MASK: &str = "attention_mask";
const POSITIONS: &str = "position_ids";
const HAS_CACHE: &str = "use_cache_branch";
const PAST: [&str; 2] = ["past_key_values", "past"];
const PRESENT: [&str; 2] = ["present", "present_key_values"];

/// A runtime that keeps the cache itself is told the tokens that followed the prompt.
const GENERATED: &str = "generated";

pub struct Decoder {
    /// For each input of the cache, the output that is its next value. It is empty if the runtime
    /// keeps the cache.
    cache: HashMap<String, String>,
}

impl Decoder {
    pub fn of(model: &dyn Model) -> Option<Self> {
        let outputs = model.outputs();
        let next_value = |input: &ModelInput| {
            let rests = PAST.iter().filter_map(|past| input.name.strip_prefix(past));
            let mut names =
                rests.flat_map(|rest| PRESENT.map(|present| format!("{present}{rest}")));
            Some((
                input.name.clone(),
                names.find(|name| outputs.contains(name))?,
            ))
        };
        let cache: HashMap<_, _> = model.inputs().iter().filter_map(next_value).collect();
        let takes_tokens = model.inputs().iter().any(|input| input.name == TOKENS);
        (takes_tokens && (!cache.is_empty() || model.format() == Format::Gguf))
            .then_some(Self { cache })
    }

    pub fn is_prompt(&self, input: &str) -> bool {
        input == TOKENS
    }

    pub fn gives_as_cache(&self, output: &str) -> bool {
        self.cache.values().any(|name| name == output)
    }

    /// The value of `input` at the start of a text, if the prompt among `given` decides it.
    pub fn starting_value(
        &self,
        input: &ModelInput,
        given: &HashMap<String, Tensor>,
    ) -> Option<Tensor> {
        let &[batch, tokens] = given.get(TOKENS)?.shape() else {
            return None;
        };
        let dtype = input.element.held_as();
        // These would be wrong beside a cache that has tokens in it already.
        let is_filled = |name: &String| given.get(name).is_some_and(|cache| !cache.is_empty());
        if self.cache.keys().any(is_filled) {
            return None;
        }
        let shape = [batch, tokens];
        match input.name.as_str() {
            name if self.cache.contains_key(name) => {
                Some(Tensor::junk(dtype, &empty_shape(input, batch)?))
            }
            MASK => Some(Tensor::from_values(dtype, &shape, |_| 1.0)),
            POSITIONS => Some(Tensor::from_values(dtype, &shape, |at| {
                (at % tokens) as f64
            })),
            HAS_CACHE => Some(Tensor::from_values(dtype, &[1], |_| 0.0)),
            _ => None,
        }
    }

    /// Whether `inputs` are a prompt and an empty cache.
    pub fn starts_a_text(&self, inputs: &Named) -> bool {
        let is_prompt = |(name, tensor): &(String, Tensor)| {
            name == TOKENS && tensor.shape().len() == 2 && !tensor.is_empty()
        };
        let mut cache = inputs
            .iter()
            .filter(|(name, _)| self.cache.contains_key(name));
        inputs.iter().any(is_prompt) && cache.all(|(_, tensor)| tensor.is_empty())
    }

    /// The inputs that follow `inputs`, once they gave `outputs` and each text has its next token.
    pub fn next_inputs(
        &self,
        mut inputs: Named,
        outputs: &HashMap<String, Tensor>,
        tokens: &[i64],
    ) -> Named {
        if self.cache.is_empty() {
            let earlier = inputs.pop_if(|(name, _)| name == GENERATED);
            let earlier = earlier.iter().flat_map(|(_, earlier)| earlier.values());
            let all = Vec::from_iter(earlier.chain([tokens[0] as f64]));
            inputs.push((
                GENERATED.to_string(),
                Tensor::from_values(DType::I64, &[1, all.len()], |at| all[at]),
            ));
            return inputs;
        }
        let next = |(name, old): (String, Tensor)| {
            let (dtype, batch) = (old.dtype(), tokens.len());
            let length = old.len() / batch;
            let new = match name.as_str() {
                TOKENS => Tensor::from_values(dtype, &[batch, 1], |text| tokens[text] as f64),
                MASK => Tensor::from_values(dtype, &[batch, length + 1], |at| {
                    match (at / (length + 1), at % (length + 1)) {
                        (text, token) if token < length => old.value(text * length + token),
                        _ => 1.0,
                    }
                }),
                POSITIONS => Tensor::from_values(dtype, &[batch, 1], |text| {
                    old.value((text + 1) * length - 1) + 1.0
                }),
                HAS_CACHE => Tensor::from_values(dtype, old.shape(), |_| 1.0),
                // After the first step, a decoder leaves the cache of its encoder empty.
                _ => match self.cache.get(&name).and_then(|output| outputs.get(output)) {
                    Some(cache) if !cache.is_empty() => cache.clone(),
                    _ => old,
                },
            };
            (name, new)
        };
        inputs.into_iter().map(next).collect()
    }
}

/// The axes that the model leaves open are, in turn, the batch, the tokens and the size of a head.
fn empty_shape(input: &ModelInput, batch: usize) -> Option<Vec<usize>> {
    let dimensions = input.shape.as_ref()?;
    let is_open = |dimension: &&Dimension| matches!(dimension, Dimension::Dynamic(_));
    let mut open = match (dimensions.iter().filter(is_open).count(), input.head_size) {
        (1, _) => vec![0],
        (2, _) => vec![0, batch],
        (3, Some(size)) => vec![size, 0, batch],
        _ => return None,
    };
    let length = |dimension: &Dimension| match dimension {
        Dimension::Fixed(length) => Some(*length),
        Dimension::Dynamic(_) => open.pop(),
    };
    dimensions.iter().map(length).collect()
}

//! Building a computation, from a file's tables or in code.

use std::ops::Range;
use std::sync::OnceLock;

use crate::computation::Computation;
use crate::fields::{Invalid, Result};
use crate::generate::{Aim, Generator};
use crate::op::{Args, Op};
use crate::ops;
use crate::params::Params;
use crate::spec::Spec;
use crate::tensor::{Tensor, element_count};

/// Where an input's elements come from.
#[derive(Clone, Debug)]
pub enum Content {
    Given(Tensor),
    Generated(Generator),
    /// Generated, and then overwritten in places.
    Planted(Generator, Vec<Plant>),
}

/// A run of elements that all get the same stored bits.
#[derive(Clone, Debug)]
pub struct Plant {
    pub indices: Range<usize>,
    pub bits: u64,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub spec: Spec,
    pub content: Content,
}

impl Input {
    /// `spec` with the shape and elements of `tensor`.
    pub fn given(spec: &Spec, tensor: Tensor) -> Self {
        let spec = Spec {
            shape: tensor.shape().to_vec(),
            ..spec.clone()
        };
        Self {
            spec,
            content: Content::Given(tensor),
        }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        match &self.content {
            Content::Given(tensor) => Some(tensor),
            Content::Generated(_) | Content::Planted(..) => None,
        }
    }
}

/// A case as a plain value, which code can change freely. Nothing is checked until it is built.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub op: String,
    pub params: Params,
    pub inputs: Vec<Input>,
    /// The outputs of a custom op. A built-in op works out its own.
    pub outputs: Vec<Spec>,
}

impl Draft {
    /// The draft that builds `computation` again.
    pub fn of(computation: &Computation) -> Self {
        let inputs = computation.input_specs.iter().zip(&computation.inputs);
        let mut draft = Self {
            op: computation.op.clone(),
            params: computation.stated_params(),
            inputs: inputs
                .map(|(spec, tensor)| Input::given(spec, tensor.clone()))
                .collect(),
            outputs: Vec::new(),
        };
        if computation.reference.is_none() {
            draft.outputs.clone_from(&computation.outputs);
            // Building appends these again.
            draft
                .params
                .truncate(draft.params.len() - quantization_params(&draft.outputs).len());
        }
        draft
    }

    pub fn build(&self) -> Result<Computation> {
        let specs = self.inputs.iter().map(|input| input.spec.clone()).collect();
        let outline = match ops::find(&self.op).map_err(|cause| Invalid::at(&["op"], cause))? {
            Some(op) => Outline::built_in(op, &self.params, specs)?,
            None => Outline::custom(&self.op, self.params.clone(), specs, self.outputs.clone()),
        };
        outline.fill(
            self.inputs
                .iter()
                .map(|input| input.content.clone())
                .collect(),
        )
    }
}

/// The parameters through which a custom op's kernel learns its outputs' quantization.
fn quantization_params(outputs: &[Spec]) -> Params {
    let params = |spec: &Spec| Some(spec.quantization.as_ref()?.params_of(&spec.name));
    outputs.iter().filter_map(params).flatten().collect()
}

/// A computation that has been checked and sized, and has no elements yet.
pub struct Outline(Computation);

impl Outline {
    pub fn custom(
        op: &str,
        mut params: Params,
        input_specs: Vec<Spec>,
        outputs: Vec<Spec>,
    ) -> Self {
        params.extend(quantization_params(&outputs));
        // Nothing says what a custom op makes of blocks, so its tensors are plain bytes.
        let as_bytes = |specs: Vec<Spec>| {
            specs
                .into_iter()
                .map(|spec| Spec {
                    blocks: None,
                    ..spec
                })
                .collect()
        };
        let (input_specs, outputs) = (as_bytes(input_specs), as_bytes(outputs));
        Self(Computation {
            op: op.to_string(),
            params,
            input_specs,
            inputs: Vec::new(),
            outputs,
            reference: None,
            left_out: 0,
            outside_digest: Vec::new(),
            implied: Params::new(),
            extras: Vec::new(),
            clamp: None,
            is_built_in_elementwise: false,
            choices: OnceLock::new(),
        })
    }

    /// `input_specs` are in the order in which `op` lists its inputs.
    pub fn built_in(op: &Op, params: &Params, input_specs: Vec<Spec>) -> Result<Self> {
        let names = Vec::from_iter(input_specs.iter().map(|spec| spec.name.as_str()));
        let is_wanted = |name: &&str| op.inputs.contains(name) || names.contains(name);
        if !op.all_inputs().filter(is_wanted).eq(names.iter().copied()) {
            let cause = format!("{} takes the inputs {}", op.name, op.inputs.join(", "));
            return Err(Invalid::at(&["inputs"], cause));
        }
        for spec in &input_specs {
            element_count(&spec.shape)
                .map_err(|cause| Invalid::at(&["inputs", &spec.name], cause))?;
        }
        let mut args = Args::new(op.params, params, &input_specs)?;
        let reference = (op.build)(&mut args)?;
        for name in &names[op.inputs.len()..] {
            args.extra(name, &[]);
        }
        let Args {
            sent,
            outside_digest,
            implied,
            extras,
            clamp,
            as_read,
            ..
        } = args;
        let as_read = |spec: Spec| {
            as_read
                .iter()
                .find(|read| read.name == spec.name)
                .cloned()
                .unwrap_or(Spec {
                    blocks: None,
                    ..spec
                })
        };
        Ok(Self(Computation {
            op: op.name.to_string(),
            params: sent,
            outside_digest,
            implied,
            extras,
            clamp,
            input_specs: input_specs.into_iter().map(as_read).collect(),
            inputs: Vec::new(),
            outputs: reference.outputs(),
            reference: Some(reference),
            left_out: 0,
            is_built_in_elementwise: op.elementwise,
            choices: OnceLock::new(),
        }))
    }

    pub fn outputs(&self) -> &[Spec] {
        &self.0.outputs
    }

    /// The elements of its inputs and outputs together.
    pub fn element_count(&self) -> u64 {
        self.0.element_count()
    }

    /// Gives each input its elements, and checks that the op covers them.
    pub fn fill(self, contents: Vec<Content>) -> Result<Computation> {
        let mut case = self.0;
        let aim = Aim {
            reference: case.reference.as_deref(),
            outputs: &case.outputs,
        };
        let mut generators = Vec::new();
        for (position, (spec, content)) in case.input_specs.iter().zip(contents).enumerate() {
            let mut make = |generator: Generator| {
                let made = generator
                    .make(spec, position, aim)
                    .map_err(|cause| input_error(spec, cause))?;
                case.left_out += made.left_out;
                Ok::<_, Invalid>(made.tensor)
            };
            let tensor = match content {
                Content::Given(tensor) => match spec.packed() {
                    Some(format) if tensor.dtype().is_float() => format.pack_all(&tensor),
                    _ => tensor,
                },
                Content::Planted(generator, plants) => {
                    let mut tensor = make(generator)?;
                    for Plant { indices, bits } in plants {
                        indices.for_each(|index| tensor.set_bits(index, bits));
                    }
                    tensor
                }
                Content::Generated(generator) => {
                    generators.push((position, generator));
                    make(generator)?
                }
            };
            if let Some(index) = aim
                .reference
                .and_then(|reference| reference.first_uncovered(position, &tensor))
            {
                let cause = format!(
                    "element {index} is {}, which {} does not cover",
                    tensor.show(index),
                    case.op
                );
                return Err(input_error(spec, cause));
            }
            case.inputs.push(tensor);
        }
        for (position, generator) in generators {
            let spec = &case.input_specs[position];
            generator
                .steer(&mut case.inputs, spec, position, aim)
                .map_err(|cause| input_error(spec, cause))?;
        }
        if let Some(reference) = &mut case.reference {
            let uncovered = |cause| {
                Invalid::at(
                    &[],
                    format!("{} does not cover these inputs: {cause}", case.op),
                )
            };
            reference.accept(&case.inputs).map_err(uncovered)?;
        }
        Ok(case)
    }
}

fn input_error(spec: &Spec, cause: String) -> Invalid {
    Invalid::at(&["inputs", &spec.name], format!("`{}`: {cause}", spec.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::DType;
    use crate::op::{Param, ParamKind};
    use crate::params::Value;

    fn abs() -> &'static Op {
        ops::find("abs").unwrap().unwrap()
    }

    /// `abs`, as a later release might have it, with one more parameter.
    fn abs_with(params: &'static [Param]) -> Op {
        Op {
            params,
            build: |args| {
                args.flag("saturate")?;
                (abs().build)(args)
            },
            ..*abs()
        }
    }

    fn built(op: &Op, params: &[(&str, bool)]) -> Computation {
        let params = params
            .iter()
            .map(|&(key, flag)| (key.to_string(), Value::Bool(flag)))
            .collect();
        let outline =
            Outline::built_in(op, &params, vec![Spec::new("x", DType::F32, &[2])]).unwrap();
        outline
            .fill(vec![Content::Given(Tensor::from_values(
                DType::F32,
                &[2],
                |_| -1.0,
            ))])
            .unwrap()
    }

    #[test]
    fn a_parameter_added_later_leaves_goldens_fresh_while_it_has_its_default() {
        const PLAIN: Param = Param::new("saturate", ParamKind::Flag);
        const LATER: Param = PLAIN.added_later();
        let released = built(abs(), &[]).digest(&[]);
        let later = abs_with(&[LATER]);
        assert_eq!(built(&later, &[]).digest(&[]), released);
        assert_eq!(built(&later, &[("saturate", false)]).digest(&[]), released);
        assert_ne!(built(&later, &[("saturate", true)]).digest(&[]), released);
        assert_ne!(built(&abs_with(&[PLAIN]), &[]).digest(&[]), released);

        let sent = built(&later, &[]).param_words();
        assert_eq!(sent, [("saturate".to_string(), vec!["false".to_string()])]);
    }

    #[test]
    fn a_draft_that_is_built_in_code_is_checked_like_a_file() {
        let x = Input::given(
            &Spec::new("x", DType::F32, &[]),
            Tensor::from_values(DType::F32, &[1], |_| 0.75),
        );
        let mut draft = Draft {
            op: "quantize".to_string(),
            params: vec![
                ("output.dtype".to_string(), "i8".into()),
                ("output.scale".to_string(), 0.5.into()),
            ],
            inputs: vec![x],
            outputs: Vec::new(),
        };
        let case = draft.build().unwrap();
        assert_eq!(
            case.compute(&crate::behaviour::Behaviours::NONE)
                .unwrap()
                .tensors()[0]
                .integer(0),
            2
        );
        assert_eq!(
            Draft::of(&case).build().unwrap().digest(&[]),
            case.digest(&[])
        );

        draft.params[1].1 = 0.0.into();
        let invalid = draft.build().err().unwrap();
        assert_eq!(invalid.path, ["params", "output", "scale"]);
        assert!(invalid.cause.contains("positive"));
    }
}

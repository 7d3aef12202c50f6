//! A closer look at one step: its operands on each profile, and what each makes of them.

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;

use super::batch;
use super::findings::Route;
use super::graph::{Derived, Gives, Node};
use super::judge::Work;
use super::pairing::{FIRST, SECOND};
use super::restate::{self, Evidence, Operands, Purpose};
use super::runtime::{Named, Piece, Ran};
use super::side::Side;
use super::steps::{Comparison, Step};
use crate::operation::Operation;
use crate::operation::arrange::permuted;

/// A step that is a single node of known arithmetic, on at least one profile.
pub struct KnownStep {
    pub step: usize,
    /// The profile whose node it is. Tensors are named and laid out as they are there.
    pub own: usize,
    pub operation: Operation,
}

/// Runs the second side's nodes of a step on these `inputs`.
fn run_second(sides: &mut [Side<'_>; 2], step: &Step, inputs: Named) -> Result<Ran> {
    sides[SECOND].runner.runtime.run_piece(Piece {
        nodes: &step.cones[SECOND].nodes,
        inputs,
        outputs: &step.outputs[SECOND],
    })
}

impl Comparison<'_> {
    pub fn subject(&self, step: usize) -> Option<KnownStep> {
        // Of two types, the narrow one is where a kernel's habits show.
        let sides = match self.types(step) {
            Some([first, second]) if second.bits() < first.bits() => &[SECOND][..],
            Some(_) => &[FIRST],
            None => &[FIRST, SECOND],
        };
        sides.iter().find_map(|&own| {
            let [node] = self.nodes(&self.steps[step], own)[..] else {
                return None;
            };
            let operation = node.operation.clone()?;
            Some(KnownStep {
                step,
                own,
                operation,
            })
        })
    }

    pub fn node_of(&self, subject: &KnownStep) -> &Node {
        self.nodes(&self.steps[subject.step], subject.own)[0]
    }

    /// The float types in which the sides compute a step, if they are not the same.
    pub fn types(&self, step: usize) -> Option<[DType; 2]> {
        let [first, second] = [FIRST, SECOND].map(|own| {
            let nodes = self.working_nodes(&self.steps[step], own);
            let node = nodes.into_iter().max_by_key(|node| node.importance())?;
            self.sides[own]
                .tensors
                .dtype(node.outputs.first()?)
                .filter(|dtype| dtype.is_float())
        });
        Some([first?, second?]).filter(|[first, second]| first != second)
    }

    /// Whether the sides do a step's arithmetic in other ops.
    pub fn runs_other_ops(&self, step: usize) -> bool {
        let [first, second] = [FIRST, SECOND].map(|own| {
            let nodes = self.nodes(&self.steps[step], own).into_iter();
            let computes = |node: &&Node| {
                !matches!(node.gives.first(), Some(Gives::ValuesOf(_) | Gives::Shape))
                    && !node.family.starts_with("Reorder")
            };
            Vec::from_iter(nodes.filter(computes).map(|node| &node.kind))
        });
        first != second
    }

    /// Whether the batch gives what the sample alone does, once all its other floats are zeros.
    pub fn agrees_without_batch(&mut self, step: usize) -> Result<bool> {
        let step = &self.steps[step];
        let mut inputs = self.shared_inputs(SECOND, &step.cones[SECOND].inputs)?;
        for (name, value) in inputs
            .iter_mut()
            .filter(|(_, value)| value.dtype().is_float())
        {
            let zeros = Tensor::from_bits(value.dtype(), value.shape(), |_| 0);
            if let Some(alone) = batch::with_corner(zeros, &self.sides[FIRST].tensors.get(name)?) {
                *value = alone;
            }
        }
        let Ok(values) = run_second(&mut self.sides, step, inputs)? else {
            return Ok(false);
        };
        for (name, value) in step.outputs[FIRST].iter().zip(values) {
            let alone = self.sides[FIRST].tensors.get(name)?;
            let own_part = value.and_then(|value| batch::corner(&value, alone.shape()));
            if !own_part.is_some_and(|value| value.equals(&alone)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the step is the very same node on both profiles.
    pub fn is_one_node(&self, step: usize) -> bool {
        let nodes = [FIRST, SECOND].map(|own| self.nodes(&self.steps[step], own));
        matches!(nodes.each_ref().map(Vec::as_slice), [[first], [second]]
            if first.signature == second.signature && first.inputs == second.inputs)
    }

    /// The constants of a step that is the same node on both profiles, which are not the same on
    /// both.
    pub fn differing_constants(&mut self, step: usize) -> Result<Vec<String>> {
        let mut differing = Vec::new();
        if self.is_one_node(step) {
            for name in self.nodes(&self.steps[step], FIRST)[0].constants.clone() {
                let first = self.sides[FIRST].runner.runtime.constant(&name)?;
                let second = self.sides[SECOND].runner.runtime.constant(&name)?;
                // A runtime may pad or reorder weights for its own kernels, which gives another
                // shape.
                let pair = first.zip(second).filter(|(a, b)| a.is_like(b));
                if pair.is_some_and(|(first, second)| !first.equals(&second)) {
                    differing.push(name);
                }
            }
        }
        Ok(differing)
    }

    /// Whether the second profile gives the first's outputs, once it has the first's values of these
    /// `constants` too. False if there are none.
    pub fn agrees_with_first(&mut self, step: usize, constants: &[String]) -> Result<bool> {
        if constants.is_empty() {
            return Ok(false);
        }
        let step = &self.steps[step];
        let mut inputs = self.shared_inputs(SECOND, &step.cones[SECOND].inputs)?;
        for name in constants {
            let value = self.sides[FIRST].runner.runtime.constant(name)?;
            inputs.extend(value.map(|value| (name.clone(), value)));
        }
        let Ok(values) = run_second(&mut self.sides, step, inputs)? else {
            return Ok(false);
        };
        for (name, value) in step.outputs[SECOND].iter().zip(values) {
            let of_first = self.pairing.others_value(&self.sides, SECOND, name)?;
            if !value.is_some_and(|value| value.equals(&of_first)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One tensor of the subject's node, in the real run of `profile`.
    pub fn real_value(&self, subject: &KnownStep, tensor: &str, profile: usize) -> Result<Tensor> {
        if profile == subject.own {
            self.sides[profile].tensors.get(tensor)
        } else {
            self.pairing.others_value(&self.sides, subject.own, tensor)
        }
    }

    /// What the subject's node reads in the real run of `profile`.
    pub fn operands(&mut self, subject: &KnownStep, profile: usize) -> Result<Operands> {
        let mut operands = Operands::new();
        let node = self.node_of(subject);
        for name in &node.inputs {
            operands.insert(name.clone(), self.real_value(subject, name, profile)?);
        }
        for name in node.constants.clone() {
            let value = self.sides[subject.own].runner.runtime.constant(&name)?;
            operands.extend(value.map(|value| (name, value)));
        }
        for (name, derived) in &self.node_of(subject).derived {
            let value = match derived {
                Derived::Values(values) => Some(values.clone()),
                Derived::Permuted(other, order) => {
                    let other = operands
                        .get(other)
                        .filter(|other| other.shape().len() == order.len());
                    other.map(|other| permuted(other, order))
                }
            };
            operands.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(operands)
    }

    /// Each output of the subject's node, as both profiles give it on the first's inputs. `None` if
    /// they cannot be set side by side.
    pub fn paired_outputs(&self, subject: &KnownStep) -> Result<Option<Vec<[Tensor; 2]>>> {
        let step = &self.steps[subject.step];
        let compared = &step.outputs[subject.own];
        if compared.first() != self.node_of(subject).outputs.first()
            || step.replay_failure.is_some()
        {
            return Ok(None);
        }
        let output = |output| self.outputs_on_shared_inputs(step, output, subject.own);
        let outputs: Vec<_> = (0..compared.len()).map(output).collect::<Result<_>>()?;
        let are_alike = outputs.iter().all(|[first, second]| first.is_like(second));
        Ok(are_alike.then_some(outputs))
    }

    pub fn evidence(&mut self, subject: &KnownStep) -> Result<Option<Evidence>> {
        let Some(outputs) = self.paired_outputs(subject)? else {
            return Ok(None);
        };
        let operands = self.operands(subject, FIRST)?;
        Ok(Some(Evidence {
            unweighted: self.run_unweighted(subject, &operands)?,
            packed: self.packed_activations(subject, &operands),
            operands,
            outputs,
        }))
    }

    /// A product does not show its quantized activations, so each profile's own quantizer is asked.
    fn packed_activations(
        &mut self,
        subject: &KnownStep,
        operands: &Operands,
    ) -> Option<[Tensor; 2]> {
        let Operation::StoredProduct { x, weights } = &subject.operation else {
            return None;
        };
        Some(
            self.show(restate::packing_draft(operands.get(x)?, weights)?)?
                .answers,
        )
    }

    /// The subject's work on the first profile's inputs, as cases of our ops.
    pub fn work(&mut self, subject: &KnownStep) -> Result<Option<Work>> {
        let evidence = self.evidence(subject)?;
        Ok(evidence.and_then(|mut evidence| {
            let samples = |purpose| restate::restate(&subject.operation, &evidence, purpose);
            Some(Work {
                searched: samples(Purpose::Searching)?.pop()?,
                checked: samples(Purpose::Checking)?,
                outputs: evidence.outputs.swap_remove(0),
                routes: [FIRST, SECOND].map(|profile| self.route(subject, profile)),
            })
        }))
    }

    fn route(&self, subject: &KnownStep, profile: usize) -> Route {
        let nodes = self.nodes(&self.steps[subject.step], profile);
        let mut outputs = nodes.iter().flat_map(|node| &node.outputs);
        let is_float = |tensor: &String| {
            self.sides[profile]
                .tensors
                .dtype(tensor)
                .is_some_and(|dtype| dtype.is_float())
        };
        if profile != subject.own && self.types(subject.step).is_some() {
            Route::OtherType
        } else if nodes
            .iter()
            .any(|node| node.family == self.node_of(subject).family)
        {
            Route::SameOp
        } else if subject.operation.is_on_codes() && outputs.any(is_float) {
            Route::Dequantized
        } else {
            Route::OtherOps
        }
    }

    fn run_unweighted(
        &mut self,
        subject: &KnownStep,
        operands: &Operands,
    ) -> Result<Option<[Tensor; 2]>> {
        let weights = restate::weights(&subject.operation);
        // A side with another type gets none of the op's behaviours, so its answer is not needed.
        let sides = match self.types(subject.step) {
            _ if weights.is_empty() || self.contrast.is_batch() => return Ok(None),
            Some(_) => vec![subject.own],
            None if self.is_one_node(subject.step) => vec![FIRST, SECOND],
            None => return Ok(None),
        };
        let step = &self.steps[subject.step];
        let mut inputs = self.shared_inputs(subject.own, &step.cones[subject.own].inputs)?;
        for (name, neutral) in weights {
            let Some(real) = operands.get(name) else {
                return Ok(None);
            };
            inputs.retain(|(other, _)| other != name);
            let tensor = Tensor::from_values(real.dtype(), real.shape(), |_| neutral);
            inputs.push((name.clone(), tensor));
        }
        let mut outputs = Vec::new();
        for &own in &sides {
            let piece = Piece {
                nodes: &step.cones[own].nodes,
                inputs: inputs.clone(),
                outputs: &step.outputs[own][..1],
            };
            let values = self.sides[own].runner.runtime.run_piece(piece)?;
            outputs.extend(values.unwrap_or_default().into_iter().flatten());
        }
        if sides.len() == 1 {
            outputs.extend_from_within(..);
        }
        Ok(outputs.try_into().ok())
    }
}

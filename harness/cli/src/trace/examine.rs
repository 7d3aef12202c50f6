//! A closer look at one step: its operands on each profile, and what each makes of them.

use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;

use super::graph::Node;
use super::operation::Operation;
use super::pairing::{FIRST, SECOND};
use super::restate::{self, Evidence, Operands, Purpose, Restated};
use super::runtime::Piece;
use super::steps::Comparison;

/// A step that is a single node of known arithmetic, on at least one profile.
pub struct Subject {
    pub step: usize,
    /// The profile whose node it is. Tensors are named and laid out as they are there.
    pub own: usize,
    pub operation: Operation,
}

impl Comparison<'_> {
    pub fn subject(&self, step: usize) -> Option<Subject> {
        [FIRST, SECOND].into_iter().find_map(|own| {
            let [node] = self.nodes(&self.steps[step], own)[..] else {
                return None;
            };
            let operation = node.operation.clone()?;
            Some(Subject {
                step,
                own,
                operation,
            })
        })
    }

    pub fn node_of(&self, subject: &Subject) -> &Node {
        self.nodes(&self.steps[subject.step], subject.own)[0]
    }

    /// Whether the step is the very same node on both profiles.
    fn is_one_node(&self, step: usize) -> bool {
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
                let first = self.sides[FIRST].runtime.constant(&name)?;
                let second = self.sides[SECOND].runtime.constant(&name)?;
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

    /// One tensor of the subject's node, in the real run of `profile`.
    pub fn real_value(&self, subject: &Subject, tensor: &str, profile: usize) -> Result<Tensor> {
        if profile == subject.own {
            self.sides[profile].tensors.get(tensor)
        } else {
            self.pairing.others_value(&self.sides, subject.own, tensor)
        }
    }

    /// What the subject's node reads in the real run of `profile`.
    pub fn operands(&mut self, subject: &Subject, profile: usize) -> Result<Operands> {
        let mut operands = Operands::new();
        let node = self.node_of(subject);
        for name in &node.inputs {
            operands.insert(name.clone(), self.real_value(subject, name, profile)?);
        }
        for name in node.constants.clone() {
            let value = self.sides[subject.own].runtime.constant(&name)?;
            operands.extend(value.map(|value| (name, value)));
        }
        Ok(operands)
    }

    /// The subject's work on the first profile's inputs, as cases of our ops.
    pub fn restate(&mut self, subject: &Subject, purpose: Purpose) -> Result<Vec<Restated>> {
        let step = &self.steps[subject.step];
        let compared = &step.outputs[subject.own];
        if compared.first() != self.node_of(subject).outputs.first()
            || step.replay_failure.is_some()
        {
            return Ok(Vec::new());
        }
        let output = |output| self.outputs_on_shared_inputs(step, output, subject.own);
        let outputs: Vec<_> = (0..compared.len()).map(output).collect::<Result<_>>()?;
        if !outputs.iter().all(|[first, second]| first.is_like(second)) {
            return Ok(Vec::new());
        }
        let operands = self.operands(subject, FIRST)?;
        let evidence = Evidence {
            purpose,
            unweighted: self.run_unweighted(subject, &operands)?,
            operands,
            outputs,
        };
        Ok(restate::restate(&subject.operation, &evidence).unwrap_or_default())
    }

    fn run_unweighted(
        &mut self,
        subject: &Subject,
        operands: &Operands,
    ) -> Result<Option<[Tensor; 2]>> {
        let weights = restate::weights(&subject.operation);
        if weights.is_empty() || !self.is_one_node(subject.step) {
            return Ok(None);
        }
        let step = &self.steps[subject.step];
        let mut inputs = self.shared_inputs(FIRST, &step.cones[FIRST].inputs)?;
        for (name, neutral) in weights {
            let Some(real) = operands.get(name) else {
                return Ok(None);
            };
            inputs.retain(|(other, _)| other != name);
            let tensor = Tensor::from_values(real.dtype(), real.shape(), |_| neutral);
            inputs.push((name.clone(), tensor));
        }
        let mut outputs = Vec::new();
        for (own, side) in self.sides.iter_mut().enumerate() {
            let piece = Piece {
                nodes: &step.cones[own].nodes,
                inputs: inputs.clone(),
                outputs: &step.outputs[own][..1],
            };
            let values = side.runtime.run_piece(piece, None)?;
            outputs.extend(values.unwrap_or_default().into_iter().flatten());
        }
        Ok(outputs.try_into().ok())
    }
}

//! Which side is nearer in any step, by an evaluation of its operators in f64.

use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;

use super::accuracy::Accuracy;
use super::contest::Contrast;
use super::findings::{AnyFloat, Unjudged, Verdict};
use super::pairing::{FIRST, SECOND};
use super::restate::{Purpose, Selection};
use super::runtime::Piece;
use super::steps::Comparison;

const MOST_OUTPUTS: usize = 1 << 16;
/// If both sides are further off than this share of the values, the evaluation is the likelier to
/// be wrong.
const FURTHEST_OFF: f64 = 0.05;

impl Comparison<'_> {
    pub fn verdict(&mut self, position: usize) -> Result<Result<Verdict, Unjudged>> {
        let [ours, theirs] = self.ops(&self.steps[position]);
        // Another form of the model is the standard that the first is held to.
        let sides: &[usize] = match self.contrast {
            Contrast::Model => &[SECOND],
            Contrast::Nothing if ours != theirs => &[FIRST, SECOND],
            _ => &[FIRST],
        };
        let mut outcome = self.verdict_by(position, sides[0])?;
        if let (Err(Unjudged::Refused(_)), Some(&other)) = (&outcome, sides.get(1)) {
            outcome = self.verdict_by(position, other)?;
        }
        Ok(outcome)
    }

    /// By the step's nodes as they are in the graph of `own`.
    fn verdict_by(&mut self, position: usize, own: usize) -> Result<Result<Verdict, Unjudged>> {
        let step = &self.steps[position];
        let outputs = self.outputs_on_shared_inputs(step, step.worst_output, own)?;
        if !outputs[FIRST].is_like(&outputs[SECOND]) {
            return Ok(Err(Unjudged::OtherShapes));
        } else if outputs[own].dtype() == driftcheck::DType::F64 {
            return Ok(Err(Unjudged::AlreadyInF64));
        }
        let piece = Piece {
            nodes: &step.cones[own].nodes,
            inputs: self.shared_inputs(own, &step.cones[own].inputs)?,
            outputs: &step.outputs[own][step.worst_output..][..1],
        };
        let real = match self.sides[own].runner.runtime.evaluate(piece)? {
            Ok(mut values) => values.pop().flatten(),
            Err(why) => return Ok(Err(Unjudged::Refused(why))),
        };
        let Some(real) = real.filter(|real| real.shape() == outputs[own].shape()) else {
            return Ok(Err(Unjudged::FarFromBoth));
        };
        let indices =
            Selection::of(&outputs, Purpose::Searching).parts(real.len(), MOST_OUTPUTS, Some);
        let accuracy = Accuracy::of(indices.iter().map(|&at| (at, real.value(at))), &outputs);
        let least = accuracy.mean_errors[FIRST].min(accuracy.mean_errors[SECOND]);
        if least > FURTHEST_OFF * mean_magnitude(&real) {
            return Ok(Err(Unjudged::FarFromBoth));
        }
        Ok(Ok(Verdict {
            outputs: accuracy.sampled,
            mean_errors: accuracy.mean_errors.map(AnyFloat),
            nearer: accuracy
                .nearer
                .map(|side| self.sides[side].runner.name.clone()),
        }))
    }
}

fn mean_magnitude(tensor: &Tensor) -> f64 {
    let finite = tensor.values().filter(|value| value.is_finite());
    finite.map(f64::abs).sum::<f64>() / tensor.len().max(1) as f64
}

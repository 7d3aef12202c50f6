//! Finding a small case on which the two profiles differ just as they do at an origin.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Request;
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::Draft;
use driftcheck_core::spec::Spec;

use super::cut_down::{Shown, cut_down};
use super::findings::Stage;
use super::pairing::{FIRST, SECOND};
use super::restate::{Purpose, restate};
use super::runtime::Piece;
use super::steps::Comparison;

impl Comparison<'_> {
    /// A case of a built-in op if there is one, since `explain` and `shrink` know those. Otherwise
    /// it is the node itself. `None` if neither gives what the node gave in the model.
    pub fn reproduce(&mut self, step: usize) -> Result<Option<Draft>> {
        if let Some(draft) = self.as_built_in_op(step)? {
            return Ok(Some(draft));
        }
        for own in [FIRST, SECOND] {
            if let Some(draft) = self.as_nodes_of(own, step)? {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    /// What each profile's runtime answers, as it would in `run`.
    fn ask(&mut self, draft: &Draft) -> Option<[Answer; 2]> {
        let case = draft.build().ok()?;
        let [first, second] = self.sides.each_mut().map(|side| {
            let request = Request::new(&case, side.runner.runtime.kernel());
            side.runner
                .runtime
                .kernels()
                .call(&request, &case.inputs)
                .into_answer()
        });
        Some([first.ok()?, second.ok()?])
    }

    fn show(&mut self, draft: Draft) -> Option<Shown> {
        let [first, second] = self
            .ask(&draft)?
            .map(|answer| answer.tensors().first().cloned());
        let answers = [first?, second?];
        Some(Shown { draft, answers })
    }

    fn as_built_in_op(&mut self, step: usize) -> Result<Option<Draft>> {
        let Some(subject) = self.subject(step) else {
            return Ok(None);
        };
        let evidence = self.evidence(&subject)?;
        let samples =
            evidence.and_then(|evidence| restate(&subject.operation, &evidence, Purpose::Saving));
        let restated = samples
            .into_iter()
            .flatten()
            .flat_map(|sample| sample.stages);
        for whole in restated.filter(|stage| stage.stage == Stage::Whole) {
            let [first, second] = whole.cases.map(|cases| cases.into_iter().next());
            let Some(((case, of_first), (_, of_second))) = first.zip(second) else {
                continue;
            };
            let is_as_in_the_model =
                |[first, second]: [Answer; 2]| first.equals(&of_first) && second.equals(&of_second);
            if !of_first.equals(&of_second) && self.ask(&case.draft).is_some_and(is_as_in_the_model)
            {
                return Ok(Some(case.draft.clone()));
            }
        }
        Ok(None)
    }

    /// The step as it is in the graph of the profile `own`.
    fn as_nodes_of(&mut self, own: usize, step: usize) -> Result<Option<Draft>> {
        let step = &self.steps[step];
        let expected = self.outputs_on_shared_inputs(step, step.worst_output, own)?;
        let piece = Piece {
            nodes: &step.cones[own].nodes,
            inputs: self.shared_inputs(own, &step.cones[own].inputs)?,
            outputs: &step.outputs[own][step.worst_output..][..1],
        };
        let saved = self.sides[own].runner.runtime.as_cases(piece)?;
        for mut draft in saved.drafts {
            let like = &expected[own];
            draft.outputs = vec![Spec::new(&saved.output, like.dtype(), like.shape())];
            let is_as_in_the_model = |shown: &Shown| {
                let mut pairs = shown.answers.iter().zip(&expected);
                pairs.all(|(answer, expected)| answer.equals(expected))
            };
            if let Some(shown) = self.show(draft).filter(is_as_in_the_model) {
                let small = cut_down(shown, saved.variables, |draft| self.show(draft));
                return Ok(Some(small.draft));
            }
        }
        Ok(None)
    }
}

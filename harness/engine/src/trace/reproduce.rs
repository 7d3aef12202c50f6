//! Finding a small case on which the two profiles differ just as they do at an origin.

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Request;
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::spec::Spec;

use super::cut_down::{Shown, cut_down};
use super::distance::Distance;
use super::findings::Stage;
use super::layout::converted;
use super::pairing::{FIRST, SECOND};
use super::replay::{SAVED_OUTPUT, SavedPiece};
use super::restate::{Purpose, restate};
use super::runtime::Piece;
use super::steps::{Comparison, Step};

/// A difference is put down to f16 if at most this share of it is left in f32.
const MOST_LEFT_IN_F32: f64 = 1.0 / 32.0;

impl Comparison<'_> {
    /// A case of a built-in op if there is one, since `explain` and `shrink` know those. Otherwise
    /// it is the node itself. `None` if neither gives what the node gave in the model.
    pub fn reproduce(&mut self, step: usize) -> Result<Option<Draft>> {
        if let Some(draft) = self.as_built_in_op(step)? {
            return Ok(Some(draft));
        }
        for own in [FIRST, SECOND] {
            if let Some((shown, variables)) = self.as_nodes_of(own, step)? {
                return Ok(Some(match variables {
                    Some(variables) => cut_down(shown, variables, |draft| self.show(draft)).draft,
                    None => shown.draft,
                }));
            }
        }
        Ok(None)
    }

    /// The step's largest difference once its operands of f16 are given in f32, if next to none is
    /// left then. They keep their values, so only the kernel's own arithmetic changes.
    pub fn on_wider_operands(&mut self, step: usize) -> Result<Option<f64>> {
        let Step {
            cones,
            own_distance,
            ..
        } = &self.steps[step];
        let (narrow, before) = (
            self.sides[FIRST]
                .runner
                .runtime
                .narrow_inputs(&cones[FIRST].nodes),
            own_distance.largest,
        );
        if narrow.is_empty() {
            return Ok(None);
        }
        let Some((Shown { mut draft, .. }, _)) = self.as_nodes_of(FIRST, step)? else {
            return Ok(None);
        };
        for position in narrow {
            let input = &mut draft.inputs[position];
            let wide = converted(
                input.tensor().expect("a saved input is given").clone(),
                DType::F32,
            );
            *input = Input::given(&Spec::new(&input.spec.name, DType::F32, &[]), wide);
        }
        let left = self
            .show(draft)
            .map(|wide| Distance::between(&wide.answers[0], &wide.answers[1]).largest);
        Ok(left.filter(|&left| left <= MOST_LEFT_IN_F32 * before && left < before))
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

    pub fn show(&mut self, draft: Draft) -> Option<Shown> {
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

    /// The step as it is in the graph of the profile `own`, and the `variables` of its saved piece.
    fn as_nodes_of(&mut self, own: usize, step: usize) -> Result<Option<(Shown, Option<usize>)>> {
        let step = &self.steps[step];
        let expected = self.outputs_on_shared_inputs(step, step.worst_output, own)?;
        let piece = Piece {
            nodes: &step.cones[own].nodes,
            inputs: self.shared_inputs(own, &step.cones[own].inputs)?,
            outputs: &step.outputs[own][step.worst_output..][..1],
        };
        let SavedPiece { drafts, variables } = self.sides[own].runner.runtime.as_cases(piece)?;
        for mut draft in drafts {
            let like = &expected[own];
            draft.outputs = vec![Spec::new(SAVED_OUTPUT, like.dtype(), like.shape())];
            let is_as_in_the_model = |shown: &Shown| {
                let mut pairs = shown.answers.iter().zip(&expected);
                pairs.all(|(answer, expected)| answer.equals(expected))
            };
            if let Some(shown) = self.show(draft).filter(is_as_in_the_model) {
                return Ok(Some((shown, variables)));
            }
        }
        Ok(None)
    }
}

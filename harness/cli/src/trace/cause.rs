//! Judging a restated node: which profile is nearer the exact answer, and what each one does.

use driftcheck::internals::suite::Profile;
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::compare::Gap;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::findings::{Cause, Conduct, Part};
use super::order;
use super::restate::Restated;
use crate::analysis::diagnosis::{Effort, diagnose};
use crate::analysis::explain::is_x86;
use crate::analysis::observation::Observation;
use crate::report::behaviour::path_in_words;

/// A case, with the definition's answer and a profile's.
struct Answered<'a> {
    draft: &'a Draft,
    case: Computation,
    golden: Answer,
    actual: &'a Answer,
}

/// `None` if our op does not cover these inputs.
pub fn judge(restated: &Restated, profiles: [&Profile; 2]) -> Option<Part> {
    let [first, second] = restated.cases.each_ref().map(|cases| answered(cases));
    let (first, second) = (first?, second?);
    let conducts = [
        conduct(restated, &first, profiles[0])?,
        conduct(restated, &second, profiles[1])?,
    ];
    let errors = conducts.each_ref().map(|it| it.mean_error);
    let nearer = (errors[0] != errors[1]).then(|| profiles[usize::from(errors[1] < errors[0])]);
    Some(Part {
        stage: restated.stage,
        op: first.first()?.case.op.clone(),
        outputs: first.iter().map(|it| it.observation().outputs()).sum(),
        nearer: nearer.map(|profile| profile.name.clone()),
        profiles: conducts,
    })
}

/// Whether `part`, which judges `restated`, is a place where the two profiles part ways.
pub fn shows_a_difference(restated: &Restated, part: &Part) -> bool {
    let tensors = |draft: &Draft| {
        let tensors = draft.inputs.iter().filter_map(|input| input.tensor());
        tensors.map(Tensor::digest).collect_vec()
    };
    let [first, second] = &restated.cases;
    let mut pairs = first.iter().zip(second);
    let [ours, theirs] = part.profiles.each_ref().map(|it| {
        let behaves_as = it.cause.as_ref().map(|cause| &cause.behaves_as);
        (it.follows_definition, behaves_as)
    });
    ours != theirs || pairs.any(|(a, b)| tensors(&a.0) == tensors(&b.0) && !a.1.equals(&b.1))
}

fn answered(cases: &[(Draft, Answer)]) -> Option<Vec<Answered<'_>>> {
    let mut answered = Vec::new();
    for (draft, actual) in cases {
        let case = draft.build().ok()?;
        let golden = case.compute(&Behaviours::NONE)?;
        let (ours, theirs) = (golden.tensors(), actual.tensors());
        if ours.len() != theirs.len() || !ours.iter().zip(theirs).all(|(a, b)| a.is_like(b)) {
            return None;
        }
        answered.push(Answered {
            draft,
            case,
            golden,
            actual,
        });
    }
    Some(answered)
}

impl Answered<'_> {
    fn observation(&self) -> Observation<'_> {
        Observation {
            id: "sample",
            case: &self.case,
            golden: &self.golden,
            actual: self.actual,
            nan_bits: false,
        }
    }

    /// How far each element of the first output is from the exact answer, rounded once.
    fn errors(&self) -> Option<Vec<f64>> {
        // The definition of `multiply_add` rounds twice.
        let fused = match self.case.op.as_str() {
            "multiply_add" => self.case.compute(&Behaviours::of([&FUSED])),
            _ => None,
        };
        let exact = fused.as_ref().unwrap_or(&self.golden).tensors().first()?;
        let actual = self.actual.tensors().first()?;
        let error = |index| match self.case.before_rounding(0, index) {
            // So do the definitions that rescale in fixed point. At a tie, either code is right.
            Some(unrounded) if !actual.dtype().is_float() => {
                let (lowest, highest) = actual.dtype().finite_range();
                let real = unrounded.with_zero_point().clamp(lowest, highest);
                ((actual.value(index) - real).abs() - 0.5).ceil().abs()
            }
            _ if exact.differs_at(actual, index) => Gap::at(exact, actual, index).error.abs(),
            _ => 0.0,
        };
        Some((0..actual.len()).map(error).collect())
    }
}

fn conduct(restated: &Restated, answered: &[Answered<'_>], profile: &Profile) -> Option<Conduct> {
    let errors: Option<Vec<Vec<f64>>> = answered.iter().map(Answered::errors).collect();
    let errors = errors?.concat();
    let observations = answered.iter().map(Answered::observation).collect_vec();
    let follows_definition = observations.iter().all(|it| it.mismatches() == 0);
    let cause = if follows_definition {
        None
    } else {
        let (draft, is_x86) = (answered[0].draft, is_x86(profile));
        order::find(draft, &observations, restated.convolution, is_x86)
            .or_else(|| explained(&observations, is_x86))
    };
    Some(Conduct {
        inexact: errors.iter().filter(|&&error| error != 0.0).count() as u64,
        mean_error: errors.iter().sum::<f64>() / errors.len().max(1) as f64,
        follows_definition,
        cause,
        is_within_any_order: observations.iter().all(Observation::is_within_any_order),
    })
}

/// What the search of `explain` makes of a sample.
fn explained(observations: &[Observation<'_>], is_x86: bool) -> Option<Cause> {
    let diagnosis = diagnose(observations, is_x86, Effort::Failures);
    // A sample does not keep its elements' places, so a fit that rests on those would be chance.
    let is_whole = |fit: &&BehavesAs| matches!(fit, BehavesAs::Whole(_));
    let fit = diagnosis.causes.first().filter(is_whole)?;
    Some(Cause {
        behaves_as: fit.to_string(),
        in_words: path_in_words(fit),
        is_sure: diagnosis.causes.len() == 1 && diagnosis.doubt.is_none(),
    })
}

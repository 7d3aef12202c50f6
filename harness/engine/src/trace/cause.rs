//! What each profile does in one stage of a node's work.

use driftcheck::internals::suite::Profile;
use driftcheck_cause::thresholds::OUTPUTS_FOR_A_CLAIM;
use driftcheck_cause::{Effort, Observation, doubt, find};
use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::steps::float_sum::is_an_order;
use driftcheck_core::steps::placement;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::coarse;
use super::description::{Description, Wording};
use super::findings::{Cause, Stage};
use super::order::{self, Order};
use super::restate::Restated;
use super::scaling::Scaling;
use crate::observing::context;

/// A description that reproduced one node, and so is worth trying on the others of its op.
pub enum Fit {
    Order(Order),
    Behaviours {
        fit: BehavesAs,
        has_rivals: bool,
    },
    /// It leaves the rounding of the sums.
    Coarse(Behaviours),
    Scaling {
        scaling: Scaling,
        has_rivals: bool,
    },
}

impl Fit {
    pub fn is_only_a_rounding(&self) -> bool {
        let is_rounding = |behaviour: &Behaviour| behaviour.choice.step == "rounding";
        matches!(self, Self::Behaviours { fit, .. } if fit.behaviours().iter().all(is_rounding))
    }
}

/// What one profile gave in one stage of a node.
pub struct Seen<'a> {
    restated: &'a Restated,
    /// The small sample, which has the outputs that differ most.
    searched: Vec<Observation<'a>>,
    /// The large one. `None` if the stage cannot be told apart in all of it.
    checked: Option<Vec<Observation<'a>>>,
}

fn observations(restated: &Restated, profile: usize) -> impl Iterator<Item = Observation<'_>> {
    restated.cases[profile]
        .iter()
        .map(|(case, actual)| Observation::new("sample", &case.computation, &case.golden, actual))
}

impl<'a> Seen<'a> {
    pub fn new(searched: &'a Restated, checked: Option<&[&'a Restated]>, profile: usize) -> Self {
        let observed = |restated: &&'a Restated| observations(restated, profile);
        Self {
            restated: searched,
            searched: observations(searched, profile).collect(),
            checked: checked.map(|checked| checked.iter().flat_map(observed).collect()),
        }
    }

    fn all(&self, holds: impl Fn(&Observation<'_>) -> bool) -> bool {
        let checked = self.checked.as_ref();
        checked.is_some_and(|checked| self.searched.iter().chain(checked).all(holds))
    }

    pub fn follows_definition(&self) -> bool {
        self.all(|observation| observation.mismatches() == 0)
    }

    pub fn is_within_any_order(&self) -> bool {
        self.all(|observation| observation.is_within_any_order())
    }

    /// Whether enough outputs could have departed from the definition, for it to count as a fit.
    pub fn is_telling(&self) -> bool {
        let fused = BehavesAs::Whole(Behaviours::of([&FUSED]));
        let telling = |observation: &Observation<'_>| match self.restated.stage {
            Stage::ScaleAndBias => observation.misses(&fused),
            _ => observation.outputs(),
        };
        self.searched.iter().map(telling).sum::<u64>() >= OUTPUTS_FOR_A_CLAIM
    }

    /// How many outputs depart from the definition. The same sum a thousand times counts once.
    fn distinct_departures(&self) -> u64 {
        let departures = self.searched.iter().flat_map(|observation| {
            let case = observation.case;
            observation
                .wrong_elements()
                .map(move |(golden, actual, index)| {
                    let operand = |input: &Tensor| input.bits(index % input.len());
                    let operands = case
                        .is_elementwise()
                        .then(|| case.inputs.iter().map(operand));
                    (
                        golden.bits(index),
                        actual.bits(index),
                        operands.map(Vec::from_iter),
                    )
                })
        });
        departures.unique().count() as u64
    }

    /// The sample that is to show an order. The small one of a depthwise convolution has one channel,
    /// which is too few outputs if the image is small.
    fn sums(&self) -> &[Observation<'a>] {
        let is_too_small =
            self.restated.convolution.is_some() && order::telling_depth(&self.searched).is_none();
        match &self.checked {
            Some(checked) if is_too_small => checked,
            _ => &self.searched,
        }
    }

    /// `fit` as this node's cause, if it reproduces both samples, and enough outputs speak for it.
    pub fn cause(&self, fit: &Fit, wording: Wording) -> Option<Cause> {
        let description = self.described_by(fit)?;
        Some(Cause {
            behaves_as: description.behaves_as().to_string(),
            in_words: wording(&description),
            is_coarse: matches!(fit, Fit::Coarse(_)),
            is_sure: !matches!(
                fit,
                Fit::Behaviours {
                    has_rivals: true,
                    ..
                } | Fit::Scaling {
                    has_rivals: true,
                    ..
                }
            ),
        })
    }

    pub fn described_by(&self, fit: &Fit) -> Option<Description> {
        match fit {
            Fit::Order(order) => {
                let convolution = self.restated.convolution;
                let description = order.describe(self.sums(), convolution)?;
                self.all(|observation| order.reproduces(observation, convolution))
                    .then_some(description)
            }
            Fit::Behaviours { fit, .. } => self
                .is_fitted_by(fit)
                .then(|| Description::Behaviours(fit.clone())),
            &Fit::Scaling { scaling, .. } => self
                .is_scaled_by(scaling)
                .then_some(Description::Scaling(scaling)),
            Fit::Coarse(with) => (coarse::fits(&self.searched, with)
                && coarse::fits(self.checked.as_ref()?, with))
            .then(|| Description::Coarse(with.clone())),
        }
    }

    /// The codes of the searched activations, if `scaling` reproduces both samples.
    fn codes_if_scaled_by(&self, scaling: Scaling) -> Option<Vec<i64>> {
        let clamp = self
            .restated
            .mixed
            .filter(|_| self.distinct_departures() >= OUTPUTS_FOR_A_CLAIM)?;
        scaling.codes(&self.searched, self.checked.as_ref()?, clamp)
    }

    fn is_scaled_by(&self, scaling: Scaling) -> bool {
        self.codes_if_scaled_by(scaling).is_some()
    }

    pub fn codes_under(&self, fit: &Fit) -> Option<Vec<i64>> {
        match fit {
            &Fit::Scaling { scaling, .. } => self.codes_if_scaled_by(scaling),
            _ => None,
        }
    }

    fn is_fitted_by(&self, fit: &BehavesAs) -> bool {
        self.all(|observation| observation.misses(fit) == 0)
            && self.distinct_departures() >= OUTPUTS_FOR_A_CLAIM
            && doubt(fit, &self.searched).is_none()
    }

    /// Looks for a way to scale integer sums, for a coarse cause, for an order of adding, and then with the search of `explain`.
    pub fn search(&self, profile: &Profile) -> Option<Fit> {
        if self.checked.is_none() || self.distinct_departures() < OUTPUTS_FOR_A_CLAIM {
            return None;
        }
        let mut scalings = Scaling::all().filter(|&scaling| self.is_scaled_by(scaling));
        if let Some(scaling) = scalings.next() {
            let has_rivals = scalings.any(|other| !other.is_told_like(scaling));
            return Some(Fit::Scaling {
                scaling,
                has_rivals,
            });
        }
        if let Some(with) = coarse::find(&self.searched) {
            return Some(Fit::Coarse(with));
        }
        let context = context(profile, Effort::Failures);
        let draft = &self.restated.cases[0][0].0.draft;
        let order = order::find(
            draft,
            self.sums(),
            self.restated.convolution,
            context.architecture,
        );
        if let Some(order) = order
            .map(Fit::Order)
            .filter(|order| self.described_by(order).is_some())
        {
            return Some(order);
        }
        // This search knows nothing of taps and biases, and would spell a plain walk as strange lanes.
        let convolution = self.restated.convolution;
        let may_be_a_walk =
            convolution.is_some_and(|terms| order::may_be_a_walk(terms, &self.searched));
        let is_misleading = |fit: &BehavesAs| {
            rests_on_places(fit) || (may_be_a_walk && fit.behaviours().iter().any(is_an_order))
        };
        let fits = find(&self.searched, context).causes().into_iter();
        let mut fits = fits.filter(|fit| !is_misleading(fit) && self.is_fitted_by(fit));
        Some(Fit::Behaviours {
            fit: fits.next()?,
            has_rivals: fits.next().is_some(),
        })
    }
}

/// A sample does not keep its elements' places, so a fit that rests on those would be chance.
fn rests_on_places(fit: &BehavesAs) -> bool {
    let BehavesAs::Whole(behaviours) = fit else {
        return true;
    };
    placement::CHOICES
        .iter()
        .any(|choice| behaviours.has(choice))
}

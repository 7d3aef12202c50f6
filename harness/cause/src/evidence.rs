//! Whether the outputs really speak for a fit, or it may be chance.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours, Condition};
use driftcheck_core::compare::Gap;
use driftcheck_core::number::Format;
use driftcheck_core::steps::estimate::x86_bound;
use driftcheck_core::steps::float_sum::is_an_order;
use driftcheck_core::steps::some_order::SOME_ORDER;
use driftcheck_core::tensor::Tensor;

use crate::conditions::threshold;
use crate::effect::without;
use crate::observation::Observation;
use crate::thresholds::{
    CASES_BESIDE_A_THRESHOLD, CASES_FOR_A_PATH, MOST_PLACES, OUTPUTS_FOR_A_CLAIM,
    OUTPUTS_FOR_AN_ORDER, SHARE_OF_BLANKS,
};

/// One of the things that a description says of a kernel.
#[derive(Clone, Debug)]
pub enum Claim {
    Behaviour(Behaviour),
    /// The kernel takes one path where this holds, and another where it does not.
    Condition(Condition),
    /// Its tail differs from its body.
    Split,
}

/// A claim, and what would be so if it were false.
pub(crate) struct Challenge {
    pub claim: Claim,
    pub rival: BehavesAs,
}

/// A claim that few outputs speak for.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub claim: Claim,
    /// How many outputs would have gone otherwise without it.
    pub outputs: u64,
}

/// Everything that `fit` claims. A condition is challenged from each of its sides.
pub(crate) fn challenges(fit: &BehavesAs) -> Vec<Challenge> {
    let challenge = |claim: &Claim, rival| Challenge {
        claim: claim.clone(),
        rival,
    };
    let in_loop = |set: &Behaviours, rebuild: &dyn Fn(Behaviours) -> BehavesAs| {
        // `some_order` claims nothing that could be chance.
        let claimed = set.iter().filter(|behaviour| !behaviour.is(&SOME_ORDER));
        let lesser = |&behaviour| {
            challenge(
                &Claim::Behaviour(behaviour),
                rebuild(without(set, behaviour)),
            )
        };
        claimed.map(lesser).collect::<Vec<_>>()
    };
    match fit {
        BehavesAs::Whole(all) => in_loop(all, &BehavesAs::Whole),
        BehavesAs::Split { split, body, tail } => {
            let split = |body, tail| BehavesAs::Split {
                split: *split,
                body,
                tail,
            };
            let mut all = in_loop(body, &|body| split(body, tail.clone()));
            all.extend(in_loop(tail, &|tail| split(body.clone(), tail)));
            all.extend(
                [body, tail].map(|set| challenge(&Claim::Split, BehavesAs::Whole(set.clone()))),
            );
            all
        }
        BehavesAs::When {
            conditions,
            then,
            otherwise,
        } => {
            let when = |conditions: &[Condition], then: &BehavesAs, otherwise: &BehavesAs| {
                BehavesAs::When {
                    conditions: conditions.to_vec(),
                    then: Box::new(then.clone()),
                    otherwise: Box::new(otherwise.clone()),
                }
            };
            let mut all = Vec::new();
            for (position, condition) in conditions.iter().enumerate() {
                let claim = Claim::Condition(condition.clone());
                let others = [&conditions[..position], &conditions[position + 1..]].concat();
                all.push(challenge(&claim, when(&others, then, otherwise)));
                all.push(challenge(&claim, (**otherwise).clone()));
            }
            for Challenge { claim, rival } in challenges(then) {
                all.push(challenge(&claim, when(conditions, &rival, otherwise)));
            }
            for Challenge { claim, rival } in challenges(otherwise) {
                all.push(challenge(&claim, when(conditions, then, &rival)));
            }
            all
        }
    }
}

impl Challenge {
    /// The doubt that is left, unless enough of `observations` refute the rival.
    pub fn doubt(&self, observations: &[Observation<'_>]) -> Option<Doubt> {
        let (least_outputs, least_cases) = match &self.claim {
            Claim::Behaviour(order) if is_an_order(order) => (OUTPUTS_FOR_AN_ORDER, 1),
            Claim::Behaviour(_) | Claim::Split => (OUTPUTS_FOR_A_CLAIM, 1),
            Claim::Condition(condition) if threshold(condition).is_some() => {
                (OUTPUTS_FOR_A_CLAIM, CASES_BESIDE_A_THRESHOLD)
            }
            Claim::Condition(_) => (OUTPUTS_FOR_A_CLAIM, CASES_FOR_A_PATH),
        };
        let (mut outputs, mut cases) = (0, 0);
        for observation in observations {
            let misses = observation.misses(&self.rival);
            outputs += misses;
            cases += usize::from(misses > 0);
            if outputs >= least_outputs && cases >= least_cases {
                return None;
            }
        }
        let claim = self.claim.clone();
        Some(Doubt { claim, outputs })
    }
}

/// The claim of `fit` that the fewest outputs speak for, if those are too few to convince. `fit`
/// reproduces all of `observations`.
pub fn doubt(fit: &BehavesAs, observations: &[Observation<'_>]) -> Option<Doubt> {
    // Those that can speak for a claim soonest go first.
    let mut sorted = observations.to_vec();
    sorted.sort_by_cached_key(|seen| (!seen.differs(), seen.cost()));
    let challenges = challenges(fit);
    let doubts = challenges
        .iter()
        .filter_map(|challenge| challenge.doubt(&sorted));
    doubts.min_by_key(|doubt| doubt.outputs)
}

/// How many wrong outputs look as if they were never computed.
#[derive(Clone, Copy, Default)]
pub struct Blanks {
    pub wrong: u64,
    /// They still hold what the buffer was filled with.
    pub unwritten: u64,
    /// They are zero, or the code for it.
    pub zero: u64,
    /// Those of `zero` whose golden is subnormal, which flushing accounts for.
    flushed: u64,
    /// The outputs, wrong or right, that are not blank.
    computed: u64,
}

impl Blanks {
    pub(crate) fn count(observations: &[Observation<'_>]) -> Self {
        let mut blanks = Self::default();
        for observation in observations {
            let outputs = observation
                .golden
                .tensors()
                .iter()
                .zip(observation.actual.tensors());
            for (output, (golden, actual)) in outputs.enumerate() {
                let spec = &observation.case.outputs[output];
                let is_unwritten = |index| actual.bits(index) == Tensor::unwritten_bits(spec.dtype);
                let is_zero = |index| {
                    actual.bits(index) == 0 || actual.value(index) == spec.zero_point(index) as f64
                };
                let is_computed = |&index: &usize| !is_unwritten(index) && !is_zero(index);
                blanks.computed += (0..actual.len()).filter(is_computed).count() as u64;
                for index in observation.differences(output, golden) {
                    // Another way to round gives zero for a code beside it.
                    let is_far = Gap::at(golden, actual, index).places.abs() > MOST_PLACES;
                    let is_tiny = |format: Format| golden.value(index).abs() < format.min_normal();
                    let is_flushed = is_zero(index) && spec.dtype.format().is_some_and(is_tiny);
                    blanks.wrong += 1;
                    blanks.unwritten += u64::from(is_unwritten(index));
                    blanks.zero += u64::from(is_flushed || (is_zero(index) && is_far));
                    blanks.flushed += u64::from(is_flushed);
                }
            }
        }
        blanks
    }

    /// Whether arithmetic is beside the point. It gives the filler only by accident, and a kernel
    /// that gives nothing but zeros shows none of it.
    pub(crate) fn rule_out_arithmetic(self) -> bool {
        let are_all_unwritten = self.wrong >= OUTPUTS_FOR_A_CLAIM && self.unwritten == self.wrong;
        are_all_unwritten || (self.suggest_a_bug() && self.computed < OUTPUTS_FOR_A_CLAIM)
    }

    /// Whether nearly every wrong output is blank.
    pub(crate) fn dominate(self) -> bool {
        self.wrong >= OUTPUTS_FOR_A_CLAIM
            && (self.unwritten + self.zero) as f64 >= SHARE_OF_BLANKS * self.wrong as f64
    }

    /// Whether nearly every wrong output is blank, and not mostly because subnormals are flushed.
    pub(crate) fn suggest_a_bug(self) -> bool {
        self.dominate() && 2 * self.flushed < self.wrong
    }
}

/// Whether the errors look like those of x86's estimate with `newton_steps`, and not merely small.
///
/// The estimate is known only as a bound, and any small error is within a bound.
pub(crate) fn looks_like_x86_estimate(newton_steps: i32, observations: &[Observation<'_>]) -> bool {
    let (mut lowest, mut highest) = (0.0_f64, 0.0_f64);
    let (mut finite, mut special) = (0, 0);
    for (golden, actual, index) in observations.iter().flat_map(Observation::wrong_elements) {
        let (golden, actual) = (golden.value(index) as f32, actual.value(index) as f32);
        if golden.is_normal() && actual.is_normal() {
            let error = f64::from(actual) / f64::from(golden) - 1.0;
            (lowest, highest) = (lowest.min(error), highest.max(error));
            finite += 1;
        } else if !actual.is_normal() && !actual.is_subnormal() {
            special += 1;
        }
    }
    if newton_steps == 0 {
        // A table errs in both directions, and uses much of its bound.
        let much = x86_bound(0) / 8.0;
        return lowest < -much && highest > much;
    }
    // Refined errors are a ULP or two, like many others. Only the estimate's flushing gives it
    // away.
    finite >= OUTPUTS_FOR_A_CLAIM && special > 0
}

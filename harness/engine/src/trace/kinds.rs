//! Sorting the origins and the amplifiers into kinds: nodes of one op that were each seen to behave
//! alike.

use std::cmp::Reverse;
use std::collections::HashSet;

use driftcheck::DType;
use driftcheck::internals::error::Result;
use itertools::Itertools;

use super::contest::Contrast;
use super::crossings;
use super::description::Wording;
use super::findings::{AnyFloat, Conduct, Kind, Part, Role, Route, Stage, Unjudged};
use super::judge::{Judge, Work};
use super::pairing::{FIRST, SECOND};
use super::steps::Comparison;
use crate::progress::{Activity, Ongoing};

/// The influence of so many ops is measured, and of so many kinds. As many kinds get a verdict.
const MOST_MEASURED: usize = 24;
/// A search for a cause takes up to a second, so only the most influential ops get any, and each only a few.
const MOST_OPS_SEARCHED: usize = 8;
const MOST_SEARCHES_OF_AN_OP: usize = 6;
/// Without a cause to compare, a node is unlike the next larger one if that differs this many times
/// as much.
const UNLIKE: f64 = 16.0;

pub struct KindOfSteps {
    pub kind: Kind,
    /// The step of each of its nodes.
    pub steps: Vec<usize>,
    /// A runtime has other kernels for other types.
    dtype: Option<DType>,
    /// How large its largest and its smallest node are, as `Comparison::size` measures.
    sizes: [f64; 2],
}

fn told(part: &Part) -> impl PartialEq {
    (part.stage, part.told())
}

impl KindOfSteps {
    fn is_explained(&self) -> bool {
        let parts = &self.kind.parts;
        let is_told = |conduct: &Conduct| conduct.fits() || conduct.route == Route::OtherType;
        !parts.is_empty() && parts.iter().flat_map(|part| &part.profiles).all(is_told)
    }

    /// Whether all that is told of this kind holds for `node`, which is no larger than its nodes.
    fn takes(&self, node: &Self, role: Role) -> bool {
        let marks = |kind: &Kind| {
            (
                kind.own_difference.differs(),
                kind.own_difference.shapes_differ,
                kind.is_made_of_our_ops,
                kind.crossings.is_some(),
                kind.differing_constants.is_empty(),
                kind.agrees_on_same_constants,
                kind.agrees_without_batch,
                kind.types.clone(),
            )
        };
        let is_as_large = self.sizes[1] <= UNLIKE * node.sizes[0];
        self.dtype == node.dtype
            && marks(&self.kind) == marks(&node.kind)
            && self
                .kind
                .parts
                .iter()
                .map(told)
                .eq(node.kind.parts.iter().map(told))
            && (role == Role::Amplifier
                || is_as_large
                || self.is_explained()
                || self.kind.agrees_without_batch)
    }

    /// An origin's kind is told by its largest difference, which need not be its largest for its size.
    fn add(&mut self, mut node: Self, role: Role) {
        node.sizes[0] = self.sizes[0];
        self.sizes[1] = node.sizes[1];
        node.kind.is_examined = self.kind.is_examined;
        let largest = |found: &Self| found.kind.own_difference.absolute_rank();
        if role == Role::Origin && largest(&node) > largest(self) {
            std::mem::swap(self, &mut node);
        }
        for (part, other) in self.kind.parts.iter_mut().zip(&node.kind.parts) {
            part.checked += other.checked;
        }
        self.kind.nodes.extend(node.kind.nodes);
        self.steps.extend(node.steps);
    }
}

/// The bits of floats that are not negative are in the order of their values.
fn largest_first(size: f64) -> Reverse<u64> {
    Reverse(size.to_bits())
}

fn most_influential_first(influence: Option<f64>) -> Reverse<Option<u64>> {
    Reverse(influence.map(f64::to_bits))
}

impl Comparison<'_> {
    /// An amplifier is as large as its gain. An origin is as large as its own difference beside its
    /// values, and all differences of a rounding or so are as large.
    fn size(&self, position: usize, role: Role) -> f64 {
        let step = &self.steps[position];
        if role == Role::Amplifier {
            return step.carried_distance.gain_over(&step.input_distance);
        }
        let format = self.dtype(position).and_then(DType::format);
        let rounding = format.map_or(0.0, |format| 2.0 * format.unit_roundoff());
        step.own_distance.relative.max(rounding)
    }

    /// The type of the step's output that differs most.
    fn dtype(&self, step: usize) -> Option<DType> {
        let step = &self.steps[step];
        self.sides[FIRST]
            .tensors
            .dtype(step.outputs[FIRST].get(step.worst_output)?)
    }

    /// The most influential kind comes first. Where that is not known, the largest does.
    pub fn kinds(
        &mut self,
        role: Role,
        wording: Wording,
        progress: &Ongoing,
    ) -> Result<Vec<KindOfSteps>> {
        let steps = self
            .steps
            .iter()
            .positions(|step| step.roles().contains(&role));
        let steps = steps.sorted_by_key(|&step| largest_first(self.size(step, role)));
        let by_ops = steps.into_group_map_by(|&step| self.ops(&self.steps[step]));
        let by_ops = by_ops.into_values();
        let by_ops =
            by_ops.sorted_by_key(|steps| (largest_first(self.size(steps[0], role)), steps[0]));

        let mut by_ops = by_ops.map(|steps| (None, steps)).collect_vec();
        if role == Role::Origin {
            progress.turn_to(Activity::MeasuringInfluence);
            for (influence, steps) in by_ops.iter_mut().take(MOST_MEASURED) {
                *influence = self.influence(steps)?;
            }
            by_ops.sort_by_key(|(influence, _)| most_influential_first(*influence));
        }

        progress.turn_to(Activity::ExplainingNodes);
        let mut kinds = Vec::new();
        let mut ops_searched = 0;
        for (_, steps) in by_ops {
            let may_search = role == Role::Origin && ops_searched < MOST_OPS_SEARCHED;
            let searches = if may_search {
                MOST_SEARCHES_OF_AN_OP
            } else {
                0
            };
            ops_searched += usize::from(self.subject(steps[0]).is_some());
            kinds.extend(self.kinds_of_one_op(&steps, role, searches, wording)?);
        }
        if role == Role::Origin {
            progress.turn_to(Activity::MeasuringInfluence);
            self.weigh(&mut kinds)?;
        }
        kinds.sort_by_key(|found| {
            (
                most_influential_first(found.kind.influence),
                largest_first(found.sizes[0]),
                found.steps[0],
            )
        });
        if role == Role::Origin {
            progress.turn_to(Activity::ExplainingNodes);
            self.add_verdicts(&mut kinds)?;
        }
        Ok(kinds)
    }

    fn weigh(&mut self, kinds: &mut [KindOfSteps]) -> Result<()> {
        let mut groups = Vec::new();
        for found in kinds.iter_mut().take(MOST_MEASURED) {
            found.kind.influence = self.influence(&found.steps)?;
            groups.extend(
                found
                    .kind
                    .influence
                    .map(|influence| (found.steps.clone(), influence)),
            );
        }
        self.single_out(groups)
    }

    /// With two types, our op judges both sides by inputs that only one of them rounded.
    fn add_verdicts(&mut self, kinds: &mut [KindOfSteps]) -> Result<()> {
        let is_another_form = self.contrast == Contrast::Model;
        let open = kinds.iter_mut().filter(|KindOfSteps { kind, .. }| {
            // Each side may be right, for the batch or the constants that it has.
            let has_own_operands = kind.agrees_without_batch
                || !(kind.differing_constants.is_empty() || is_another_form);
            !has_own_operands && (kind.parts.is_empty() || kind.types.is_some())
        });
        for (position, found) in open.enumerate() {
            let outcome = match position {
                ..MOST_MEASURED => self.verdict(found.steps[0])?,
                _ => Err(Unjudged::LeftOut),
            };
            if position < MOST_MEASURED
                && found.kind.ops[FIRST] == found.kind.ops[SECOND]
                && !is_another_form
            {
                found.kind.on_wider_operands =
                    self.on_wider_operands(found.steps[0])?.map(AnyFloat);
            }
            match outcome {
                Ok(verdict) => found.kind.verdict = Some(verdict),
                Err(why) => found.kind.unjudged = Some(why),
            }
        }
        Ok(())
    }

    fn kinds_of_one_op(
        &mut self,
        steps: &[usize],
        role: Role,
        mut searches: usize,
        wording: Wording,
    ) -> Result<Vec<KindOfSteps>> {
        let mut judge = Judge::new(
            self.sides
                .each_ref()
                .map(|side| (side.runner.name.clone(), side.runner.profile)),
            wording,
        );
        let mut kinds: Vec<KindOfSteps> = Vec::new();
        let place_of = |kinds: &[KindOfSteps], node: &KindOfSteps| {
            kinds.iter().position(|kind| kind.takes(node, role))
        };
        let mut depths = HashSet::new();
        for &step in steps {
            let (mut node, work) = self.examine(step, role)?;
            if let Some(work) = work {
                node.kind.parts = judge.parts(&work);
                // A runtime chooses its kernel by a node's shapes, so a search that failed at one
                // depth may succeed at another.
                let is_new = depths.insert(work.depth()) || place_of(&kinds, &node).is_none();
                if role == Role::Amplifier {
                    node.kind.parts.retain(is_exact_on_both);
                } else if is_new && !node.is_explained() {
                    node.kind.is_examined = searches > 0;
                    searches = searches.saturating_sub(1);
                    if node.kind.is_examined && judge.search(&work) {
                        node.kind.parts = judge.parts(&work);
                    }
                }
            }
            match place_of(&kinds, &node) {
                Some(place) => kinds[place].add(node, role),
                None => kinds.push(node),
            }
        }
        Ok(kinds)
    }

    /// One step as a kind by itself, with what is quickly seen of it, and the work that is to be judged.
    fn examine(&mut self, position: usize, role: Role) -> Result<(KindOfSteps, Option<Work>)> {
        let (step, subject) = (&self.steps[position], self.subject(position));
        let difference = match role {
            Role::Amplifier => step.carried_distance,
            _ => step.output_distance,
        };
        let mut kind = Kind {
            ops: self.ops(step),
            nodes: vec![self.name_of(step).to_string()],
            input_difference: step.input_distance,
            difference,
            own_difference: step.own_distance,
            differing_constants: Vec::new(),
            agrees_on_same_constants: false,
            is_made_of_our_ops: subject.is_some(),
            is_examined: true,
            parts: Vec::new(),
            crossings: None,
            influence: None,
            types: self
                .types(position)
                .map(|types| types.map(|dtype| dtype.name().to_string())),
            runs_other_ops: self.runs_other_ops(position),
            agrees_without_batch: false,
            on_wider_operands: None,
            verdict: None,
            unjudged: None,
        };
        let is_to_be_judged = if role == Role::Origin {
            kind.differing_constants = self.differing_constants(position)?;
            kind.agrees_on_same_constants =
                self.agrees_with_first(position, &kind.differing_constants)?;
            kind.agrees_without_batch =
                self.contrast.is_batch() && self.agrees_without_batch(position)?;
            // In these the two sides are not working on the same case.
            let is_another_form = self.contrast == Contrast::Model
                && (kind.runs_other_ops || !self.is_one_node(position));
            kind.differing_constants.is_empty() && !kind.agrees_without_batch && !is_another_form
        } else {
            if let Some(subject) = &subject {
                kind.crossings = crossings::find(self, subject)?;
            }
            // An amplifier that is an origin too is judged as that.
            !kind.own_difference.differs()
        };
        let work = match subject.filter(|_| is_to_be_judged) {
            Some(subject) => self.work(&subject)?,
            None => None,
        };
        let found = KindOfSteps {
            kind,
            steps: vec![position],
            dtype: self.dtype(position),
            sizes: [self.size(position, role); 2],
        };
        Ok((found, work))
    }
}

fn is_exact_on_both(part: &Part) -> bool {
    part.stage == Stage::Whole
        && part
            .profiles
            .iter()
            .all(|conduct| conduct.follows_definition)
}

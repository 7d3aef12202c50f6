//! Finding the operation on the other side that computes the same thing from the same values.
//!
//! One side leads: its flow is known, and is left as it was. The other follows: it runs again, and
//! takes the leader's result wherever it has a twin with another one. So the follower always holds
//! the leader's values, and each twin that differs does so on its own account.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftcheck_core::answer::Answer;
use itertools::Itertools;

use super::flow::{Argument, Flow, Operation, Region, SiteId, Spot};
use super::instruction::Family;
use super::value::{Magnitude, Value};

/// The largest relative difference between two forms of one number. bf16 and Arm's estimates are within it.
const NEAR: f64 = 1.0 / 64.0;
const MOST_CANDIDATES: usize = 4096;
/// Two numbers with this many significant bits are not equal by chance.
const TELLING_BITS: u32 = 16;

/// How much may differ between twins.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// They have the same leaves.
    Strict,
    /// Each may have constants of its own, as an estimate and a division do.
    Loose,
}

/// What a change of one result can be said to confirm.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Instruction,
    /// The line, of which the instruction is the last.
    Line,
    /// The call of a function with no lines, of which the instruction is the last.
    Call,
}

/// An untouched call of a kernel, indexed.
pub struct Trace {
    pub flow: Flow,
    pub answer: Answer,
    consumers: HashMap<Magnitude, Vec<usize>>,
    /// Each operation's family, arguments and result.
    computed: HashSet<(Family, BTreeSet<Magnitude>, Magnitude)>,
    /// The sites whose results leave their spot.
    exits: HashSet<SiteId>,
    /// The values that are read on each spot, and the families that read them. Every choice counts as a comparison.
    given: HashSet<(Spot, Magnitude)>,
    roles: HashSet<(Spot, Family)>,
}

fn computed(operation: &Operation) -> (Family, BTreeSet<Magnitude>, Magnitude) {
    (
        operation.family,
        operation.magnitudes(),
        operation.result.magnitude(),
    )
}

fn role(operation: &Operation) -> (Spot, Family) {
    (
        operation.site.spot(),
        if operation.chooses() {
            Family::Compare
        } else {
            operation.family
        },
    )
}

/// The sites whose results are read on another spot, or are outputs.
fn exits(flow: &Flow, answer: &Answer) -> HashSet<SiteId> {
    let read_elsewhere = flow.operations.iter().flat_map(|reader| {
        let producers = reader
            .arguments
            .iter()
            .filter_map(|argument| Some(&flow.operations[argument.producer?]));
        producers.filter(|producer| producer.site.spot() != reader.site.spot())
    });
    let outputs = answer
        .tensors()
        .iter()
        .flat_map(|tensor| Value::each_in(tensor.bytes(), tensor.dtype()));
    let leaving = read_elsewhere.chain(outputs.filter_map(|value| flow.producer_of(value)));
    let leaving = leaving.unique_by(|operation| (operation.site.id(), operation.result));
    let turns = flow
        .operations
        .iter()
        .filter(|operation| !operation.result.is_zero())
        .unique_by(|operation| (operation.site.id(), operation.result))
        .counts_by(|operation| operation.site.id());
    // A few plain numbers may turn up elsewhere by chance.
    let is_sure = |(site, left): &(SiteId, Vec<&Operation>)| {
        2 * left.len() >= turns[site] || left.iter().any(|operation| !operation.result.is_plain())
    };
    leaving
        .into_group_map_by(|operation| operation.site.id())
        .into_iter()
        .filter(is_sure)
        .map(|(site, _)| site)
        .collect()
}

impl Trace {
    pub fn new(mut flow: Flow, answer: Answer) -> Self {
        flow.find_floats_made_of_integers();
        let (mut consumers, mut given) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for (at, operation) in flow.operations.iter().enumerate() {
            for magnitude in operation.magnitudes() {
                consumers.entry(magnitude).or_default().push(at);
                given.insert((operation.site.spot(), magnitude));
            }
        }
        Self {
            computed: flow.operations.iter().map(computed).collect(),
            roles: flow.operations.iter().map(role).collect(),
            exits: exits(&flow, &answer),
            flow,
            answer,
            consumers,
            given,
        }
    }

    /// Whether it has just such an operation.
    pub fn has(&self, operation: &Operation) -> bool {
        self.computed.contains(&computed(operation))
    }

    /// Whether it computes anything on `spot`.
    pub fn runs(&self, spot: &Spot) -> bool {
        matches!(spot, Spot::Line(_)) && self.roles.iter().any(|(own, _)| own == spot)
    }

    pub fn is_exit(&self, operation: &Operation) -> bool {
        self.exits.contains(&operation.site.id())
    }

    /// Whether it does the like of `operation` on the same line, but never to these values. The sides have then parted before.
    pub fn has_other_arguments_for(&self, operation: &Operation) -> bool {
        let spot = operation.site.spot();
        let is_unseen = |argument: &Argument| {
            argument.is_data
                && !self
                    .given
                    .contains(&(spot.clone(), argument.value.magnitude()))
        };
        matches!(spot, Spot::Line(_))
            && self.roles.contains(&role(operation))
            && operation.arguments.iter().any(is_unseen)
    }

    pub fn consumers_of(&self, value: Value) -> impl Iterator<Item = &Operation> {
        let positions = self.consumers.get(&value.magnitude()).into_iter().flatten();
        positions.map(|&at| &self.flow.operations[at])
    }

    /// The operations that are made from the most telling of `leaves`, through values that `follower` lacks.
    fn made_from<'a>(
        &self,
        leaves: impl Iterator<Item = &'a Argument>,
        follower: &Flow,
    ) -> Vec<&Operation> {
        let uses =
            leaves.filter_map(|leaf| Some((leaf, self.consumers.get(&leaf.value.magnitude())?)));
        let Some((_, first)) =
            uses.min_by_key(|(leaf, uses)| (!leaf.is_data, leaf.value.is_plain(), uses.len()))
        else {
            return Vec::new();
        };
        let mut found = BTreeSet::from_iter(first.iter().copied());
        let mut pending = first.clone();
        while let Some(at) = pending.pop().filter(|_| found.len() < MOST_CANDIDATES) {
            let operation = &self.flow.operations[at];
            let may_be_fused =
                operation.family == Family::Product && first.binary_search(&at).is_ok();
            if may_be_fused || !follower.holds(operation.result) || passes_on(operation) {
                let uses = self
                    .consumers
                    .get(&operation.result.magnitude())
                    .into_iter()
                    .flatten();
                pending.extend(uses.filter(|&&later| later > at && found.insert(later)));
            }
        }
        let operations = found.into_iter().map(|at| &self.flow.operations[at]);
        operations
            .filter(|operation| !operation.compares())
            .collect()
    }
}

/// Whether it gives the number that it was given, as a widening does.
fn passes_on(operation: &Operation) -> bool {
    operation.family == Family::ToFloat
        && operation
            .values()
            .all(|value| value.magnitude() == operation.result.magnitude())
}

/// The regions of `head` that end at values which `other` holds. A product that both sides hold may
/// still be fused on one, so each one that feeds a sum gives a further region.
pub fn regions<'a>(
    flow: &'a Flow,
    head: &'a Operation,
    other: &Flow,
    may_end: impl Fn(&Argument) -> bool,
) -> Vec<Region<'a>> {
    let is_held_product = |&at: &usize| {
        let producer = &flow.operations[at];
        (head.family == Family::Sum || producer.scales())
            && producer.family == Family::Product
            && other.holds(producer.result)
    };
    let products = head
        .arguments
        .iter()
        .filter_map(|argument| argument.producer)
        .filter(is_held_product);
    let region = |opened: Option<usize>| {
        let is_inner = |_: &Operation, argument: &Argument| {
            !other.holds(argument.value) || argument.producer == opened
        };
        let mut region = flow.region(head, is_inner, &may_end)?;
        // Of two equal terms, one may be an input, as when a product is checked against its stored value.
        if let [first, second] = head.arguments[..]
            && head.family == Family::Sum
            && first
                .producer
                .is_some_and(|at| flow.operations[at].family == Family::Product)
            && first.producer == second.producer
        {
            region.leaves.insert(second.value.magnitude(), second);
        }
        Some(region)
    };
    [None]
        .into_iter()
        .chain(products.map(Some))
        .filter_map(region)
        .collect()
}

pub fn are_near(a: f64, b: f64, scale: f64) -> bool {
    (a.abs() - b.abs()).abs() <= NEAR * scale.max(a.abs()).max(b.abs()) && (a - b).is_finite()
}

fn are_neighbours(a: f64, b: f64) -> bool {
    a.fract() == 0.0 && b.fract() == 0.0 && (a.abs() - b.abs()).abs() <= 1.0
}

/// The leader's result, in the follower's type and sign.
pub fn in_form_of(ours: Value, theirs: Value) -> Option<Value> {
    let (a, b) = (ours.number(), theirs.number());
    let is_opposite =
        a * b < 0.0 && ours.dtype.is_float() && (are_near(a, b, 0.0) || are_neighbours(a, b));
    if is_opposite {
        theirs.negated()
    } else {
        theirs
    }
    .cast(ours.dtype)
}

/// The size against which a sum's error is measured, since its terms may cancel.
fn scale<'a>(operations: impl Iterator<Item = &'a Operation>) -> f64 {
    let sums = operations.filter(|operation| operation.adds());
    let terms = sums.flat_map(|sum| {
        let mut sizes = Vec::from_iter(sum.values().map(|value| value.number().abs()));
        sizes.sort_by(f64::total_cmp);
        // Of three, one is a term and two are factors. Where they cancel, the term is as large as the product.
        if let [small, middle, large] = sizes[..] {
            sizes = vec![middle.max(large.min(small * middle))];
        }
        sizes
    });
    terms.filter(|size| size.is_finite()).fold(0.0, f64::max)
}

/// Whether the results of two operations may be forms of one number. `scale` is that of their terms.
fn may_be_one_number(ours: &Operation, theirs: &Operation, scale: f64) -> bool {
    let (a, b) = (ours.result.number(), theirs.result.number());
    let are_neighbours = are_neighbours(a, b);
    let is_odd = |operation: &Operation| {
        operation.result.is_zero()
            || operation.result.is_special()
            || operation.values().any(Value::is_special)
    };
    let is_same_family = ours.is_like(theirs);
    match ours.family {
        Family::Integer if is_same_family => are_neighbours || are_near(a, b, 0.0),
        Family::Minimum
        | Family::Maximum
        | Family::Round
        | Family::ToInteger
        | Family::Estimate
            if is_same_family =>
        {
            true
        }
        // Near 1, a root is near its reciprocal.
        _ if [ours, theirs].iter().any(|one| one.family == Family::Root)
            && [ours, theirs]
                .iter()
                .any(|one| one.family == Family::Estimate) =>
        {
            false
        }
        _ if are_neighbours => true,
        _ if is_same_family && (is_odd(ours) || is_odd(theirs)) => true,
        _ => are_near(a, b, if is_same_family { scale } else { 0.0 }),
    }
}

/// Two regions that compute the same thing.
pub struct Twins<'a> {
    pub ours: Region<'a>,
    pub theirs: Region<'a>,
}

impl Twins<'_> {
    fn both(&self) -> [&Region<'_>; 2] {
        [&self.ours, &self.theirs]
    }

    fn own_leaves(&self) -> [Vec<Argument>; 2] {
        [[&self.ours, &self.theirs], [&self.theirs, &self.ours]].map(|[one, other]| {
            let own = one
                .leaves
                .iter()
                .filter(|(magnitude, _)| !other.leaves.contains_key(magnitude));
            own.map(|(_, &leaf)| leaf).collect()
        })
    }

    /// Plain numbers are everywhere. By themselves they pair only two roundings, or loosely the work of one line.
    fn is_telling(&self, likeness: Likeness) -> bool {
        let [our_line, their_line] = self.both().map(|region| region.head.site.spot());
        let may_be_one_line = our_line == their_line || matches!(our_line, Spot::Instruction(_));
        let has_telling_leaf = self
            .ours
            .leaves
            .values()
            .any(|leaf| leaf.is_data && !leaf.value.is_plain());
        let has_long_result = self
            .both()
            .iter()
            .all(|region| !region.head.result.is_plain());
        has_telling_leaf
            || has_long_result
            || self.ours.head.family.rounds()
            || (may_be_one_line
                && likeness == Likeness::Loose
                && !self.ours.head.is_like(self.theirs.head))
    }

    fn are_alike(&self, likeness: Likeness) -> bool {
        if !self.is_telling(likeness) {
            return false;
        }
        let [ours, theirs] = self.own_leaves();
        if ours.is_empty() && theirs.is_empty() {
            return true;
        }
        let is_telling = |leaf: &Argument| !leaf.value.is_plain();
        let are_forms =
            |a: &Argument, b: &Argument| are_near(a.value.number(), b.value.number(), 0.0);
        // The same steps on other values show only that those values differ.
        likeness == Likeness::Loose
            && ours.len() < self.ours.leaves.len()
            && self.ours.families() != self.theirs.families()
            && !ours
                .iter()
                .chain(&theirs)
                .any(|leaf| leaf.is_data && is_telling(leaf))
            && !ours.iter().any(|a| theirs.iter().any(|b| are_forms(a, b)))
    }

    fn agree(&self) -> bool {
        self.ours.head.result.magnitude() == self.theirs.head.result.magnitude()
    }

    /// What the follower's place can be said to be. `None` if the difference may have arisen on another line.
    pub fn reach(&self) -> Option<Reach> {
        let is_fusing = self
            .both()
            .iter()
            .any(|region| region.head.arguments.len() == 3);
        let is_compact = |region: &&Region<'_>| {
            let feeds_head = |other: &&Operation| {
                region
                    .head
                    .values()
                    .any(|value| value.magnitude() == other.result.magnitude())
            };
            region.others.iter().all(|other| {
                (is_fusing || other.scales())
                    && other.family == Family::Product
                    && feeds_head(other)
            })
        };
        let only_add = self.both().iter().all(|region| {
            region.head.adds()
                && region
                    .operations()
                    .all(|operation| operation.adds() || operation.family == Family::Product)
        });
        let is_reordered = only_add
            && self.are_alike(Likeness::Strict)
            && self.both().iter().all(|region| {
                // A product of a sum is a step of a polynomial, and no term.
                let is_factor = |sum: &&Operation| {
                    let mut products = region
                        .operations()
                        .filter(|operation| operation.family == Family::Product);
                    products.any(|product| product.magnitudes().contains(&sum.result.magnitude()))
                };
                !region
                    .others
                    .iter()
                    .filter(|other| other.adds())
                    .any(is_factor)
            });
        let has_no_line = self
            .ours
            .operations()
            .all(|operation| operation.site.line().is_none());
        if self.both().iter().all(is_compact) || (is_reordered && has_no_line) {
            return Some(Reach::Instruction);
        }
        let is_another_way =
            self.ours.head.family != self.theirs.head.family && !has_copy(&self.theirs);
        let is_contained = self.theirs.is_on_one_spot() || is_reordered || is_another_way;
        reach_of(&self.ours).filter(|_| is_contained)
    }
}

/// What a region can be said to be, if it is all on one line.
pub fn reach_of(region: &Region<'_>) -> Option<Reach> {
    let site = &region.head.site;
    match site.spot() {
        Spot::Line(_) if region.is_on_one_spot() => Some(if site.line().is_some() {
            Reach::Line
        } else {
            Reach::Call
        }),
        _ => None,
    }
}

/// Whether a line before the head's gives a slightly changed copy of a leaf, as a rounding to f16 does.
fn has_copy(region: &Region<'_>) -> bool {
    let earlier = region
        .others
        .iter()
        .filter(|other| other.site.spot() != region.head.site.spot());
    earlier.into_iter().any(|other| {
        let mut data = region.leaves.values().filter(|leaf| leaf.is_data);
        other.family != Family::Estimate
            && data.any(|leaf| are_near(leaf.value.number(), other.result.number(), 0.0))
    })
}

fn is_made_by(region: &Region<'_>, candidate: &Operation) -> bool {
    !candidate.result.is_plain()
        && region.leaves.contains_key(&candidate.result.magnitude())
        && !region.head.result.is_special()
}

/// The twin of the follower's `operation`, if it has one and that has another result.
pub fn differing_twin<'a>(
    leader: &'a Trace,
    follower: &'a Flow,
    operation: &'a Operation,
    likeness: Likeness,
) -> Option<Twins<'a>> {
    let is_found_there =
        operation.result.significant_bits() >= TELLING_BITS && leader.flow.holds(operation.result);
    if operation.compares()
        || leader.has(operation)
        || (likeness == Likeness::Loose && is_found_there)
    {
        return None;
    }
    let mut found = Vec::new();
    for ours in regions(follower, operation, &leader.flow, |_| true) {
        let our_scale = scale(ours.operations());
        let may_end = |leaf: &Argument| {
            ours.leaves.contains_key(&leaf.value.magnitude())
                || (likeness == Likeness::Loose && (!leaf.is_data || leaf.value.is_plain()))
        };
        for candidate in leader.made_from(ours.leaves.values(), follower) {
            let is_fit = may_be_one_number(
                operation,
                candidate,
                our_scale.max(scale([candidate].into_iter())),
            ) && match likeness {
                Likeness::Strict => operation.is_like(candidate),
                // A step that gives one of our leaves comes before ours, and is not its twin.
                Likeness::Loose => {
                    leader.is_exit(candidate)
                        && (operation.is_like(candidate) || !is_made_by(&ours, candidate))
                }
            };
            for theirs in is_fit
                .then(|| regions(&leader.flow, candidate, follower, may_end))
                .into_iter()
                .flatten()
            {
                found.extend(
                    Some(Twins {
                        ours: ours.clone(),
                        theirs,
                    })
                    .filter(|twins| twins.are_alike(likeness)),
                );
            }
        }
    }
    let distance = |twins: &Twins<'_>| {
        (twins.theirs.head.result.number().abs() - operation.result.number().abs()).abs()
    };
    let size = |twins: &Twins<'_>| twins.ours.others.len() + twins.theirs.others.len();
    let are_only_integers = |twins: &Twins<'_>| {
        operation.family == Family::Integer && twins.theirs.head.family == Family::Integer
    };
    // A loop's counter may happen to equal some data.
    let is_counting = |twins: &Twins<'_>| {
        let has_floats = twins
            .ours
            .operations()
            .flat_map(Operation::values)
            .any(|value| value.dtype.is_float());
        operation.family == Family::Integer && !has_floats && !are_only_integers(twins)
    };
    found.retain(|twins| !is_counting(twins));
    if found.iter().any(Twins::agree) {
        return None;
    }
    // Integers that are near each other are everywhere, so they count only where they leave their line.
    found.retain(|twins| likeness == Likeness::Loose || !are_only_integers(twins));
    found.into_iter().min_by(|a, b| {
        size(a)
            .cmp(&size(b))
            .then(distance(a).abs().total_cmp(&distance(b).abs()))
    })
}

//! Guesses at where two sides part. Each says which results to change, and the outputs then say whether it was right.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::flow::{Argument, Flow, Operation, Spot};
use super::instruction::{Family, Relation};
use super::line::LineRuns;
use super::located::Experiment;
use super::twins::{Likeness, Reach, Trace, are_near, differing_twin, in_form_of, reach_of};
use super::value::Value;

/// The values on which comparisons are most often written to differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Delicacy {
    Unordered,
    Equal,
    Subnormal,
    Infinite,
    /// Those that lie above a constant with which the other side does not compare them.
    Above,
    Below,
}

#[derive(Clone)]
pub enum Hypothesis<'a> {
    /// Twins of one family, with the same leaves, differ, anywhere.
    Strict,
    /// So do looser twins, on this spot or on any.
    Loose(Option<Spot>),
    /// This line changes a value, and the other side has no such step.
    Needless(Spot),
    /// The choices of this family on this line go the other way for such values. A comparison is made to find this relation.
    Reversed(Spot, Family, Delicacy, Relation),
    /// This line gives another result for the same values. It has the follower's runs, and the leader's.
    OtherLine(Spot, Rc<[LineRuns<'a>; 2]>),
}

/// One result that was changed.
#[derive(Clone)]
pub struct Patch {
    /// The operations that led to it, with the one that was changed last. It has its own result.
    pub ours: Vec<Operation>,
    /// The same for its twin, if it has one.
    pub theirs: Vec<Operation>,
    pub result: Value,
    pub reach: Reach,
    pub experiment: Experiment,
}

impl Patch {
    pub fn head(&self) -> &Operation {
        self.ours.last().expect("a patch has an operation")
    }
}

fn delicacy(operation: &Operation, leader: &Trace) -> Option<Delicacy> {
    let mut numbers = Vec::from_iter(operation.values().map(Value::number));
    // An immediate is always zero.
    numbers.resize(2, 0.0);
    match numbers[..] {
        [a, b] if a.is_nan() || b.is_nan() => Some(Delicacy::Unordered),
        [a, b] if a == b => Some(Delicacy::Equal),
        _ if operation.values().any(Value::is_subnormal) => Some(Delicacy::Subnormal),
        _ if operation.values().any(Value::is_special) => Some(Delicacy::Infinite),
        [a, b] if counterpart(leader, operation).is_none() => {
            let (_, is_first) = compared(operation)?;
            Some(if (a > b) == is_first {
                Delicacy::Above
            } else {
                Delicacy::Below
            })
        }
        _ => None,
    }
}

/// The leader's choice between the same values.
fn counterpart<'a>(leader: &'a Trace, choice: &Operation) -> Option<&'a Operation> {
    let mut alike = leader.consumers_of(choice.arguments[0].value);
    alike.find(|theirs| theirs.chooses() && theirs.magnitudes() == choice.magnitudes())
}

/// Whether the sides had not yet parted in any of the data that `operation` reads.
pub fn reads_common_values(operation: &Operation, other: &Trace) -> bool {
    let is_common =
        |argument: &Argument| argument.producer.is_none() || other.flow.holds(argument.value);
    operation.arguments.iter().all(is_common) && !other.has_other_arguments_for(operation)
}

/// The guesses that leave one line out or reverse its choices, the earliest first.
pub fn without_twins(follower: &Trace, leader: &Trace) -> Vec<Hypothesis<'static>> {
    let mut guesses = Vec::new();
    for operation in follower
        .flow
        .operations
        .iter()
        .filter(|operation| reads_common_values(operation, leader))
    {
        let spot = operation.site.spot();
        if let Some(delicacy) = operation
            .chooses()
            .then(|| delicacy(operation, leader))
            .flatten()
        {
            let relations = match operation.family {
                Family::Compare => &[Relation::Less, Relation::Greater, Relation::Equal][..],
                _ => &[Relation::Less],
            };
            let is_new = |relation| {
                operation.family != Family::Compare
                    || Value::of_relation(relation) != operation.result
            };
            let others = relations.iter().filter(|&&relation| is_new(relation));
            guesses.extend(
                others
                    .map(|&relation| (spot.clone(), Some((operation.family, delicacy, relation)))),
            );
        }
        if !operation.compares() && !leader.has(operation) && matches!(spot, Spot::Line(_)) {
            guesses.push((spot, None));
        }
    }
    let hypothesis = |(spot, reversal)| match reversal {
        Some((family, delicacy, relation)) => {
            Hypothesis::Reversed(spot, family, delicacy, relation)
        }
        None => Hypothesis::Needless(spot),
    };
    guesses.into_iter().unique().map(hypothesis).collect()
}

/// A guess for each line that does something of its own to values that both sides hold, the earliest first.
pub fn other_lines<'a>(follower: &'a Trace, leader: &'a Trace) -> Vec<Hypothesis<'a>> {
    let is_its_own =
        |operation: &&Operation| !leader.has(operation) && reads_common_values(operation, leader);
    let spots = follower
        .flow
        .operations
        .iter()
        .filter(is_its_own)
        .map(|operation| operation.site.spot());
    let lines = spots.unique().filter(|spot| matches!(spot, Spot::Line(_)));
    lines
        .map(|spot| other_line(spot, follower, leader))
        .collect()
}

fn other_line<'a>(spot: Spot, follower: &'a Trace, leader: &'a Trace) -> Hypothesis<'a> {
    let runs = [follower, leader].map(|trace| LineRuns::of(trace, &spot));
    Hypothesis::OtherLine(spot, Rc::new(runs))
}

impl<'a> Hypothesis<'a> {
    /// The same guess, for another case.
    pub fn about(&self, follower: &'a Trace, leader: &'a Trace) -> Self {
        match self {
            Self::OtherLine(spot, _) => other_line(spot.clone(), follower, leader),
            any => any.clone(),
        }
    }

    /// What to change of the result that `operation` has just given. `own` is the follower's untouched trace.
    pub fn patch(
        &self,
        own: &Trace,
        leader: &Trace,
        flow: &Flow,
        operation: &Operation,
    ) -> Option<Patch> {
        let of_twin = |likeness| {
            let twins = differing_twin(leader, flow, operation, likeness)?;
            // That line is still to come here, and its result would only be anticipated.
            let (our_head, their_head) = (twins.ours.head, twins.theirs.head);
            let their_spot = their_head.site.spot();
            if !our_head.is_like(their_head)
                && their_spot != our_head.site.spot()
                && own.runs(&their_spot)
                && twins.ours.others.is_empty()
            {
                return None;
            }
            Some(Patch {
                reach: twins
                    .reach()
                    .filter(|&reach| reach != Reach::Call || likeness == Likeness::Loose)?,
                result: in_form_of(our_head.result, their_head.result)?,
                ours: twins.ours.owned(),
                theirs: twins.theirs.owned(),
                experiment: Experiment::TookResult,
            })
        };
        let spot = operation.site.spot();
        let patch = match self {
            Self::Strict => of_twin(Likeness::Strict),
            Self::Loose(Some(only)) if *only != spot => None,
            Self::Loose(_) if operation.family == Family::Compare => {
                against_another_constant(leader, operation)
            }
            Self::Loose(_) if own.is_exit(operation) => {
                of_twin(Likeness::Loose).or_else(|| of_twin(Likeness::Strict))
            }
            Self::Loose(only) => only.is_none().then(|| of_twin(Likeness::Strict))?,
            Self::Needless(only)
                if *only == spot && (own.is_exit(operation) || operation.result.is_zero()) =>
            {
                left_out(leader, flow, operation)
            }
            Self::Reversed(only, family, values, relation)
                if *only == spot
                    && operation.family == *family
                    && delicacy(operation, leader) == Some(*values) =>
            {
                reversed(leader, operation, *relation)
            }
            Self::OtherLine(only, runs) if *only == spot && own.is_exit(operation) => {
                let ([ours, theirs], result) = runs[0].other_result(&runs[1], flow, operation)?;
                let reach = if operation.site.line().is_some() {
                    Reach::Line
                } else {
                    Reach::Call
                };
                Some(Patch {
                    ours,
                    theirs,
                    result,
                    reach,
                    experiment: Experiment::TookResult,
                })
            }
            Self::Needless(_) | Self::Reversed(..) | Self::OtherLine(..) => None,
        };
        patch.filter(|patch| patch.result != operation.result)
    }
}

/// Gives the operation the one value that its line was given.
fn left_out(leader: &Trace, flow: &Flow, operation: &Operation) -> Option<Patch> {
    let is_inner = |consumer: &Operation, argument: &Argument| {
        let producer = &flow.operations[argument.producer.expect("only such are asked about")];
        let is_unchanged = argument.value.magnitude() == consumer.result.magnitude();
        producer.site.spot() == operation.site.spot()
            && !leader.has(producer)
            && (is_unchanged || argument.value.is_plain() || !leader.flow.holds(argument.value))
    };
    let region = flow.region(operation, is_inner, |_| true)?;
    if leader.has(operation)
        || region
            .operations()
            .any(|step| leader.has_other_arguments_for(step))
    {
        return None;
    }
    let result = operation.result;
    let data = region
        .leaves
        .values()
        .filter(|leaf| leaf.is_data && leader.flow.holds(leaf.value));
    let most_telling = data
        .map(|leaf| leaf.value)
        .max_set_by_key(|value| (value.is_special(), value.significant_bits()));
    let mut given = most_telling.into_iter().exactly_one().ok()?;
    if given.number() * result.number() < 0.0 && are_near(given.number(), result.number(), 0.0) {
        given = given.negated();
    }
    Some(Patch {
        result: given.cast(result.dtype)?,
        reach: reach_of(&region)?,
        ours: region.owned(),
        theirs: Vec::new(),
        experiment: Experiment::LeftOut,
    })
}

fn of_choice(operation: &Operation, twin: Option<&Operation>, result: Value) -> Patch {
    let is_in_call = operation.site.line().is_none() && operation.site.call.is_some();
    Patch {
        ours: vec![operation.clone()],
        theirs: Vec::from_iter(twin.cloned()),
        result,
        reach: if is_in_call {
            Reach::Call
        } else {
            Reach::Instruction
        },
        experiment: Experiment::Reversed,
    }
}

fn reversed(leader: &Trace, operation: &Operation, relation: Relation) -> Option<Patch> {
    let result = match operation.family {
        Family::Compare => Value::of_relation(relation),
        Family::Mask => operation.result.inverted(),
        Family::Minimum | Family::Maximum => {
            let is_result = |value: &Value| {
                *value == operation.result
                    || (value.number().is_nan() && operation.result.number().is_nan())
            };
            operation.values().find(|value| !is_result(value))?
        }
        _ => return None,
    };
    let twin = counterpart(leader, operation);
    reads_common_values(operation, leader).then(|| of_choice(operation, twin, result))
}

/// A comparison's one argument that is data, and whether that is its first.
fn compared(operation: &Operation) -> Option<(Value, bool)> {
    let data = operation
        .arguments
        .iter()
        .enumerate()
        .filter(|(_, argument)| argument.is_data && !argument.value.is_plain());
    let (at, argument) = data.exactly_one().ok()?;
    Some((argument.value, at == 0))
}

/// Gives a comparison the outcome of the other side's, which compares the same value with another constant.
fn against_another_constant(leader: &Trace, operation: &Operation) -> Option<Patch> {
    let (value, is_first) = compared(operation)?;
    let theirs = leader
        .consumers_of(value)
        .filter(|theirs| theirs.family == Family::Compare && compared(theirs).is_some());
    let by_arguments: HashMap<_, _> = theirs.map(|theirs| (theirs.magnitudes(), theirs)).collect();
    let twin = by_arguments.into_values().exactly_one().ok()?;
    let relation = match (twin.result.relation(), compared(twin)?.1 == is_first) {
        (Relation::Less, false) => Relation::Greater,
        (Relation::Greater, false) => Relation::Less,
        (relation, _) => relation,
    };
    (twin.magnitudes() != operation.magnitudes())
        .then(|| of_choice(operation, Some(twin), Value::of_relation(relation)))
}

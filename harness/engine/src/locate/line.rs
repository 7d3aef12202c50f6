//! A line of source as a function: given the same values on both sides, it should give the same result.
//!
//! This pairs results that are not alike in any other way, such as those of a clamp and of a cast that wraps.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::flow::{Argument, Flow, Operation, Region, Spot};
use super::twins::{Trace, in_form_of};
use super::value::Value;

/// The values that one run of a line was given, with their signs.
type Given = BTreeSet<u64>;

/// Each run of one line in a trace.
pub struct LineRuns<'a> {
    trace: &'a Trace,
    runs: HashMap<Given, Vec<Region<'a>>>,
    choices: Vec<&'a Operation>,
}

impl<'a> LineRuns<'a> {
    pub fn of(trace: &'a Trace, spot: &Spot) -> Self {
        let on_line = Vec::from_iter(
            trace
                .flow
                .operations
                .iter()
                .filter(|operation| operation.site.spot() == *spot),
        );
        let choices = on_line
            .iter()
            .copied()
            .filter(|operation| operation.chooses())
            .collect();
        let mut line = Self {
            trace,
            runs: HashMap::new(),
            choices,
        };
        for exit in on_line
            .into_iter()
            .filter(|operation| trace.is_exit(operation))
        {
            if let Some((given, region)) = line.run_up_to(&trace.flow, exit) {
                line.runs.entry(given).or_default().push(region);
            }
        }
        line
    }

    /// `flow` is the trace's own, or that of a later call.
    fn run_up_to<'f>(&self, flow: &'f Flow, exit: &'f Operation) -> Option<(Given, Region<'f>)> {
        let is_inner = |_: &Operation, argument: &Argument| {
            let producer = argument.producer.map(|at| &flow.operations[at]);
            let is_unfinished = |producer: &Operation| {
                producer.site.spot() == exit.site.spot() && !self.trace.is_exit(producer)
            };
            producer.is_some_and(is_unfinished)
        };
        let region = flow.region(exit, is_inner, |_| true)?;
        let mut given = Vec::new();
        for reader in region.operations() {
            let is_given = |argument: &&Argument| {
                argument.is_data && !is_inner(reader, argument) && !argument.value.is_zero()
            };
            given.extend(
                reader
                    .arguments
                    .iter()
                    .filter(is_given)
                    .map(|argument| argument.value),
            );
        }
        // Floats that are worked on in software leave small integers about.
        if given.iter().any(|value| value.dtype.is_float()) {
            given.retain(|value| value.dtype.is_float());
        }
        (!given.is_empty()).then(|| (given.into_iter().map(Value::signed).collect(), region))
    }

    /// What `leader` gave where this line, in `flow`, has just given the result of `exit`: the
    /// operations on each side, and the value. `None` if that is the same, or cannot be told.
    pub fn other_result(
        &self,
        leader: &LineRuns<'_>,
        flow: &Flow,
        exit: &Operation,
    ) -> Option<([Vec<Operation>; 2], Value)> {
        let (given, ours) = self.run_up_to(flow, exit)?;
        let Some(runs) = leader.runs.get(&given) else {
            let (choice, bound) = leader.bound_of(*given.iter().exactly_one().ok()?)?;
            return Some((
                [ours.owned(), vec![choice.clone()]],
                bound.cast(exit.result.dtype)?,
            ));
        };
        let is_of_its_sort = |theirs: &&Region<'_>| {
            theirs.head.result.dtype.is_float() == exit.result.dtype.is_float()
        };
        let results = runs
            .iter()
            .filter(is_of_its_sort)
            .unique_by(|theirs| theirs.head.result.signed());
        let theirs = results.exactly_one().ok()?;
        // The same steps with other constants show only that an earlier line chose those.
        let is_its_own_doing = ours.leaves.keys().eq(theirs.leaves.keys())
            || ours.families() != theirs.families()
            || !(self.choices.is_empty() && leader.choices.is_empty());
        let result = in_form_of(exit.result, theirs.head.result)?;
        is_its_own_doing.then(|| ([ours.owned(), theirs.owned()], result))
    }

    /// The nearest constant that the line compares a value with. A clamp gives that, and computes nothing.
    fn bound_of(&self, given: u64) -> Option<(&Operation, Value)> {
        let choices = self
            .choices
            .iter()
            .filter(|choice| choice.values().any(|value| value.signed() == given));
        let bounds = choices.flat_map(|&choice| {
            let constants = choice.arguments.iter().filter(|argument| !argument.is_data);
            constants.map(move |argument| (choice, argument.value))
        });
        let distance = |bound: Value| (bound.number() - f64::from_bits(given)).abs();
        bounds.min_by(|(_, a), (_, b)| distance(*a).total_cmp(&distance(*b)))
    }
}

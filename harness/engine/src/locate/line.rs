//! A line of source as a function: given the same values on both sides, it should give the same result.
//!
//! This pairs results that are not alike in any other way, such as those of a clamp and of a cast that wraps.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::flow::{Argument, Flow, Operation, Region, SiteId, Spot};
use super::twins::Trace;
use super::value::{Magnitude, Value};

/// The values that one run of a line was given, with their signs.
type Given = BTreeSet<u64>;

/// Each run of one line in a trace.
pub struct LineRuns<'a> {
    trace: &'a Trace,
    /// The plain numbers that a site reads every time. They are constants, even if data has the same value.
    constants: HashSet<(SiteId, Magnitude)>,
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
        let mut constants = HashSet::new();
        for (site, operations) in on_line
            .iter()
            .into_group_map_by(|operation| operation.site.id())
        {
            let is_always_read = |value: &Value| {
                operations.len() > 1
                    && operations
                        .iter()
                        .all(|operation| operation.values().contains(value))
            };
            let plain = operations[0].values().filter(|value| value.is_plain());
            constants.extend(
                plain
                    .filter(is_always_read)
                    .map(|value| (site, value.magnitude())),
            );
        }
        let choices = on_line
            .iter()
            .copied()
            .filter(|operation| operation.chooses())
            .collect();
        let mut line = Self {
            trace,
            constants,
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

    fn is_constant(&self, reader: &Operation, argument: &Argument) -> bool {
        !argument.is_data
            || self
                .constants
                .contains(&(reader.site.id(), argument.value.magnitude()))
    }

    /// `flow` is the trace's own, or that of a later call.
    fn run_up_to<'f>(&self, flow: &'f Flow, exit: &'f Operation) -> Option<(Given, Region<'f>)> {
        let is_inner = |reader: &Operation, argument: &Argument| {
            let producer = argument.producer.map(|at| &flow.operations[at]);
            let is_unfinished = |producer: &Operation| {
                producer.site.spot() == exit.site.spot() && !self.trace.is_exit(producer)
            };
            !self.is_constant(reader, argument) && producer.is_some_and(is_unfinished)
        };
        let region = flow.region(exit, is_inner, |_| true)?;
        let mut given = Vec::new();
        for reader in region.operations() {
            let is_given = |argument: &&Argument| {
                !self.is_constant(reader, argument)
                    && !is_inner(reader, argument)
                    && !argument.value.is_zero()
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
        let result = theirs.head.result.cast(exit.result.dtype)?;
        is_its_own_doing.then(|| ([ours.owned(), theirs.owned()], result))
    }

    /// The nearest constant that the line compares a value with. A clamp gives that, and computes nothing.
    fn bound_of(&self, given: u64) -> Option<(&Operation, Value)> {
        let choices = self
            .choices
            .iter()
            .filter(|choice| choice.values().any(|value| value.signed() == given));
        let bounds = choices.flat_map(|&choice| {
            let constants = choice
                .arguments
                .iter()
                .filter(move |argument| self.is_constant(choice, argument));
            constants.map(move |argument| (choice, argument.value))
        });
        let distance = |bound: Value| (bound.number() - f64::from_bits(given)).abs();
        bounds.min_by(|(_, a), (_, b)| distance(*a).total_cmp(&distance(*b)))
    }
}

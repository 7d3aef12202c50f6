//! A few elements on which most wrong guesses fail, and the check of a guess on all the others.

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::op::Formula;
use driftcheck_core::prediction::nearest_allowed;

use super::budget::{Budget, SET_UP_COST};
use super::loops::Loops;
use crate::observation::Observation;

/// How many observations give their wrong elements to the first sample.
const FIRST_OBSERVATIONS: usize = 12;
/// About how many wrong elements the first sample has.
const FIRST_ELEMENTS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    /// The position of its observation.
    observation: usize,
    output: usize,
    index: usize,
    pub loops: Loops,
}

pub struct Sample<'a> {
    /// Those with mismatches come first, and among equals the cheapest.
    observations: Vec<Observation<'a>>,
    /// How many of them have mismatches.
    failing: usize,
    pub elements: Vec<Element>,
    budget: &'a Budget,
}

impl<'a> Sample<'a> {
    pub fn new(observations: &[Observation<'a>], budget: &'a Budget) -> Self {
        let (mut sorted, mut exact): (Vec<Observation<'_>>, Vec<_>) =
            observations.iter().partition(|seen| seen.mismatches() > 0);
        let failing = sorted.len();
        sorted.sort_by_key(Observation::cost);
        exact.sort_by_key(Observation::cost);
        sorted.extend(exact);

        let mut sample = Self {
            observations: sorted,
            failing,
            elements: Vec::new(),
            budget,
        };
        let stride = failing.div_ceil(FIRST_OBSERVATIONS).max(1);
        let chosen: Vec<usize> = (0..failing).step_by(stride).collect();
        for &position in &chosen {
            sample.add_wrong_elements(position, FIRST_ELEMENTS / chosen.len());
        }
        sample.put_cheapest_first();
        sample
    }

    /// Adds about `count` evenly spread elements at which an observation differs from its golden.
    fn add_wrong_elements(&mut self, position: usize, count: usize) {
        let observation = self.observations[position];
        let mut elements = self.outermost_differences(position, observation.golden);
        if !observation.is_decision() {
            let stride = (observation.mismatches() as usize).div_ceil(count);
            for (output, golden) in observation.golden.tensors().iter().enumerate() {
                let spread = observation.differences(output, golden).step_by(stride);
                elements.extend(spread.map(|index| self.element(position, output, index)));
            }
        }
        for element in elements {
            if !self.elements.contains(&element) {
                self.elements.push(element);
            }
        }
    }

    fn element(&self, observation: usize, output: usize, index: usize) -> Element {
        let seen = &self.observations[observation];
        // A decision has no elements, so it counts as a scalar, which is always in the tail.
        let shape = if seen.is_decision() {
            &[][..]
        } else {
            &seen.case.outputs[output].shape
        };
        Element {
            observation,
            output,
            index,
            loops: Loops::computing(index, shape),
        }
    }

    /// Differences from `expected` that, between them, lie in every loop that has any.
    ///
    /// A body is the start of a tensor or a row, and a tail is the end. So the first and last
    /// differences of the tensor, and those nearest to the two ends of a row, are enough.
    fn outermost_differences(&self, position: usize, expected: &Answer) -> Vec<Element> {
        let observation = &self.observations[position];
        if observation.is_decision() || expected.tensors().is_empty() {
            let differs = observation.distance_from(expected) > 0;
            return Vec::from_iter(differs.then(|| self.element(position, 0, 0)));
        }
        let mut elements = Vec::new();
        for (output, tensor) in expected.tensors().iter().enumerate() {
            let row_length = tensor.shape().last().copied().unwrap_or(1);
            let mut differences = observation.differences(output, tensor);
            let Some(first) = differences.next() else {
                continue;
            };
            let (mut last, mut leftmost, mut rightmost) = (first, first, first);
            for index in differences {
                last = index;
                if index % row_length < leftmost % row_length {
                    leftmost = index;
                } else if index % row_length > rightmost % row_length {
                    rightmost = index;
                }
            }
            for index in [first, last, leftmost, rightmost] {
                elements.push(self.element(position, output, index));
            }
        }
        elements
    }

    /// The work of checking one element, on average.
    pub fn element_cost(&self) -> u64 {
        let costs = self
            .elements
            .iter()
            .map(|element| self.observations[element.observation].element_cost());
        SET_UP_COST + costs.sum::<u64>() / self.elements.len().max(1) as u64
    }

    /// Whether the reference under `set` gives what the kernel gave at `element`.
    pub fn reproduces(&self, set: &Behaviours, element: Element) -> bool {
        let observation = &self.observations[element.observation];
        self.budget.spend(SET_UP_COST + observation.element_cost());
        let actual = observation.actual.tensors().get(element.output);
        let mut outcomes = Vec::new();
        for outcome in 0..set.outcomes() {
            let formula = match outcome {
                0 => observation.case.formula(set),
                _ => observation.case.formula(&set.at_outcome(outcome)),
            };
            match formula {
                None => return false,
                Some(Formula::Refused(kind)) => return observation.actual.refusal() == Some(kind),
                Some(Formula::Outputs(_)) if actual.is_none() => {
                    return observation.actual.refusal().is_none();
                }
                Some(Formula::Outputs(outputs)) => {
                    outcomes.push(outputs[element.output](element.index))
                }
            }
        }
        let Some(actual) = actual else { return false };
        let (dtype, bits) = (actual.dtype(), actual.bits(element.index));
        let predicted = nearest_allowed(dtype, &outcomes, bits);
        let both_nan = dtype.decode(predicted).is_nan() && dtype.decode(bits).is_nan();
        let both_zero = dtype.decode(predicted) == 0.0 && dtype.decode(bits) == 0.0;
        predicted == bits
            || (both_nan && !observation.nan_bits)
            || (both_zero && observation.ignores_zero_signs)
    }

    /// Those of `loops` in which `set` reproduces every element of the sample.
    pub fn surviving_loops(&self, set: &Behaviours, mut loops: Loops) -> Loops {
        for &element in &self.elements {
            if loops.is_empty() {
                break;
            }
            if element.loops.overlaps(loops) && !self.reproduces(set, element) {
                loops = loops.without(element.loops);
            }
        }
        loops
    }

    /// Those of `loops` in which `set` reproduces everything. What refutes it joins the sample.
    pub fn confirmed_loops(&mut self, set: &Behaviours, mut loops: Loops) -> Loops {
        for position in 0..self.observations.len() {
            if loops.is_empty() {
                break;
            }
            let observation = self.observations[position];
            // Checking the passing tensors too is the price of a claim, however small the budget.
            if position < self.failing {
                self.budget.spend(observation.cost());
            }
            let behaves_as = BehavesAs::Whole(set.clone());
            let Some(predicted) = observation.predict(&behaves_as) else {
                return Loops::default();
            };
            for element in self.outermost_differences(position, &predicted) {
                if element.loops.overlaps(loops) {
                    loops = loops.without(element.loops);
                    self.elements.push(element);
                }
            }
        }
        self.put_cheapest_first();
        loops
    }

    fn put_cheapest_first(&mut self) {
        self.elements
            .sort_by_key(|element| self.observations[element.observation].element_cost());
    }
}

//! Joining a kernel's orders into one description, which says where each of them holds.

use std::collections::BTreeSet;

use driftcheck_core::behaviour::{BehavesAs, Behaviours, Condition, Fact, Facts, Split, Test};
use itertools::iproduct;

use super::search::is_same;
use crate::probe::lab::Experiment;

/// Any outputs can be told apart by enough conditions, and that would show nothing.
const MOST_NESTED_CONDITIONS: usize = 2;

/// The orders found so far, and which outputs each of them reproduces.
#[derive(Default)]
pub struct Orders {
    pub orders: Vec<Behaviours>,
    /// For each experiment, for each order, for each element of the output.
    reproduces: Vec<Vec<Vec<bool>>>,
}

/// A description with no conditions, and whether it reproduces each experiment.
struct Path {
    behaves_as: BehavesAs,
    reproduces: Vec<bool>,
}

impl Orders {
    /// Tries every order on every experiment that it has not met.
    pub fn update(&mut self, experiments: &[Experiment]) {
        self.reproduces.resize(experiments.len(), Vec::new());
        for (experiment, known) in experiments.iter().zip(&mut self.reproduces) {
            for order in &self.orders[known.len()..] {
                let predicted = experiment
                    .case
                    .compute(order)
                    .expect("only built-in ops are probed");
                let pairs = predicted.tensors()[0].values().zip(experiment.values());
                let matches = pairs.map(|(predicted, actual)| is_same(predicted, actual));
                known.push(matches.collect());
            }
        }
    }

    /// An element of the experiment at `position` that no order reproduces.
    pub fn first_miss(&self, position: usize) -> Option<usize> {
        let by_order = &self.reproduces[position];
        (0..by_order[0].len()).find(|&index| by_order.iter().all(|elements| !elements[index]))
    }

    /// A description that reproduces every experiment.
    pub fn describe(&self, experiments: &[Experiment]) -> Option<BehavesAs> {
        let facts: Vec<Facts> = experiments.iter().map(|it| it.case.facts()).collect();
        let everything: Vec<usize> = (0..experiments.len()).collect();
        let paths = self.paths(experiments);
        choose(&paths, &facts, &everything, MOST_NESTED_CONDITIONS)
    }

    /// Each order by itself, and then each two as the body and the tail of a loop over the outputs.
    fn paths(&self, experiments: &[Experiment]) -> Vec<Path> {
        let mut paths = Vec::new();
        for (only, order) in self.orders.iter().enumerate() {
            paths.push(Path {
                behaves_as: BehavesAs::Whole(order.clone()),
                reproduces: self.reproduced(experiments, |_, _| only),
            });
        }
        for (per_row, lanes) in iproduct!([true, false], [2, 4, 8, 16, 32, 64]) {
            let split = Split { per_row, lanes };
            for (body, tail) in iproduct!(0..self.orders.len(), 0..self.orders.len()) {
                if body != tail {
                    paths.push(self.split_path(experiments, split, body, tail));
                }
            }
        }
        paths
    }

    /// `body` and `tail` are positions of orders.
    fn split_path(
        &self,
        experiments: &[Experiment],
        split: Split,
        body: usize,
        tail: usize,
    ) -> Path {
        let order_at = |experiment: &Experiment, index| {
            let run_length = split.run_length(&experiment.case.outputs[0].shape);
            if split.is_in_body(index, run_length) {
                body
            } else {
                tail
            }
        };
        Path {
            behaves_as: BehavesAs::Split {
                split,
                body: self.orders[body].clone(),
                tail: self.orders[tail].clone(),
            },
            reproduces: self.reproduced(experiments, order_at),
        }
    }

    /// Whether each experiment is reproduced, if each element follows the order that `order_at`
    /// picks.
    fn reproduced(
        &self,
        experiments: &[Experiment],
        order_at: impl Fn(&Experiment, usize) -> usize,
    ) -> Vec<bool> {
        let mut reproduced = Vec::new();
        for (experiment, by_order) in experiments.iter().zip(&self.reproduces) {
            let is_right = |index: usize| by_order[order_at(experiment, index)][index];
            reproduced.push((0..by_order[0].len()).all(is_right));
        }
        reproduced
    }
}

/// Describes the experiments at the positions `among`, with conditions that are nested at most
/// `levels` deep.
fn choose(paths: &[Path], facts: &[Facts], among: &[usize], levels: usize) -> Option<BehavesAs> {
    let misses =
        |path: &Path, among: &[usize]| among.iter().filter(|&&at| !path.reproduces[at]).count();
    if let Some(path) = paths.iter().find(|path| misses(path, among) == 0) {
        return Some(path.behaves_as.clone());
    }
    let levels = levels.checked_sub(1)?;
    let sides = |condition: &Condition| -> (Vec<usize>, Vec<usize>) {
        among.iter().partition(|&&at| condition.holds(&facts[at]))
    };
    let fewest_misses = |among: &[usize]| paths.iter().map(|path| misses(path, among)).min();
    let condition = conditions(facts).into_iter().min_by_key(|condition| {
        let (inside, outside) = sides(condition);
        Some(fewest_misses(&inside)? + fewest_misses(&outside)?)
    })?;
    let (inside, outside) = sides(&condition);
    Some(BehavesAs::When {
        then: Box::new(choose(paths, facts, &inside, levels)?),
        otherwise: Box::new(choose(paths, facts, &outside, levels)?),
        conditions: vec![condition],
    })
}

/// Every test of one fact that a kernel may branch on, the likeliest first.
fn conditions(facts: &[Facts]) -> Vec<Condition> {
    let mut ranked = BTreeSet::new();
    for (name, fact) in facts.iter().flatten() {
        let tests = match *fact {
            Fact::Word(_) => vec![(0, Test::Is(fact.clone()))],
            Fact::Number(1) => vec![(1, Test::Is(fact.clone()))],
            Fact::Number(number) => vec![
                (2, Test::AtLeast(1 << number.max(1).ilog2())),
                (3, Test::AtLeast(number)),
            ],
        };
        for (rank, test) in tests {
            ranked.insert((rank, name == "length", Condition::new(name, test)));
        }
    }
    ranked
        .into_iter()
        .map(|(_, _, condition)| condition)
        .collect()
}

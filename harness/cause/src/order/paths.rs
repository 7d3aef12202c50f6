//! Joining a kernel's orders into one description, which says where each of them holds.

use std::rc::Rc;

use driftcheck_core::behaviour::{BehavesAs, Behaviours, Facts, Split};
use itertools::iproduct;

use super::search::is_same;
use crate::conditions::{Candidate, join};
use crate::lab::Experiment;
use crate::search::{simplest_first, splits};

/// Of the ways to divide the outputs between two orders, only the best are joined with others.
const MOST_SPLITS: usize = 3;

/// The orders found so far, and which outputs each of them reproduces.
pub struct Orders {
    pub orders: Vec<Behaviours>,
    /// For each experiment, for each order, for each element of the output.
    reproduces: Vec<Vec<Vec<bool>>>,
}

impl Orders {
    /// The definition counts as an order.
    pub fn new() -> Self {
        Self {
            orders: vec![Behaviours::NONE],
            reproduces: Vec::new(),
        }
    }

    /// Tries every order on every experiment that it has not met.
    pub fn update(&mut self, experiments: &[Rc<Experiment>]) {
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

    /// The simplest descriptions that reproduce every experiment.
    pub fn describe(&self, experiments: &[Rc<Experiment>]) -> Vec<BehavesAs> {
        let facts: Vec<Facts> = experiments.iter().map(|known| known.case.facts()).collect();
        let paths = self.paths(experiments);
        // A path is of no use beside a simpler one that reproduces all that it does.
        let mut useful: Vec<&Candidate> = Vec::new();
        for path in &paths {
            let covers = |other: &&Candidate| {
                let mut pairs = path.reproduces.iter().zip(&other.reproduces);
                pairs.all(|(&ours, &theirs)| theirs || !ours)
            };
            if !useful.iter().any(covers) {
                useful.push(path);
            }
        }
        let count = |path: &Candidate| path.reproduces.iter().filter(|&&is_right| is_right).count();
        let plain = useful
            .iter()
            .take_while(|path| matches!(path.behaves_as, BehavesAs::Whole(_)))
            .count();
        useful[plain..].sort_by_key(|path| std::cmp::Reverse(count(path)));
        useful.truncate(plain + MOST_SPLITS);
        simplest_first(join(&useful, &facts)).0
    }

    /// Each order by itself, and then each two as the body and the tail of a loop over the outputs.
    fn paths(&self, experiments: &[Rc<Experiment>]) -> Vec<Candidate> {
        let mut paths = Vec::new();
        for (only, order) in self.orders.iter().enumerate() {
            paths.push(Candidate {
                behaves_as: BehavesAs::Whole(order.clone()),
                reproduces: self.reproduced(experiments, |_, _| only),
            });
        }
        // A loop over each row is the likelier, where the cases cannot tell.
        let (per_row, per_tensor): (Vec<Split>, Vec<Split>) =
            splits().partition(|split| split.per_row);
        for split in per_row.into_iter().chain(per_tensor) {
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
        experiments: &[Rc<Experiment>],
        split: Split,
        body: usize,
        tail: usize,
    ) -> Candidate {
        let order_at = |experiment: &Experiment, index| {
            let run_length = split.run_length(&experiment.case.outputs[0].shape);
            if split.is_in_body(index, run_length) {
                body
            } else {
                tail
            }
        };
        Candidate {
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
        experiments: &[Rc<Experiment>],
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

//! Adding up a run of terms as a vector loop does.

use std::ops::Range;

use super::adder::Adder;
use super::fold::halve;
use super::lanes::{IN_LANES, Order, ScalarFrom, Spare, Tail, TailProducts};
use super::pairs::{add_pair, terms_per_lane};
use crate::behaviour::Behaviours;
use crate::number::DType;
use crate::steps::float::{F32_PRODUCTS, FUSED, Float};

/// Adds up a run of terms in one order, or one by one if there is none.
pub(super) struct VectorLoop {
    order: Option<Order>,
    vector: Adder,
    per_lane: usize,
    folding: Float,
    tail: Adder,
}

impl VectorLoop {
    pub fn new(dtype: DType, with: &Behaviours) -> Self {
        let vector = Adder::new(dtype, with.has(&F32_PRODUCTS), with);
        let per_lane = terms_per_lane(with);
        let Some(order) = with.get(&IN_LANES).map(Order::of) else {
            return Self {
                order: None,
                vector,
                per_lane,
                folding: vector.float,
                tail: vector,
            };
        };
        let (is_fused, is_rounded) = match order.tail_products {
            TailProducts::Same => (with.has(&FUSED), with.has(&F32_PRODUCTS)),
            TailProducts::Fused => (true, false),
            TailProducts::Rounded => (false, dtype != DType::F64),
        };
        let folding_type = order.finish.unwrap_or(dtype);
        let mut folding = Float::new(folding_type, with);
        let mut tail = Adder::new(order.tail_in.unwrap_or(folding_type), is_rounded, with);
        tail.float = tail.float.fusing(is_fused);
        if order.scalar_from != ScalarFrom::Nowhere {
            tail.float = tail.float.keeping_subnormals();
            tail.products = tail.products.map(Float::keeping_subnormals);
        }
        if order.scalar_from == ScalarFrom::Fold {
            folding = folding.keeping_subnormals();
        }
        Self {
            order: Some(order),
            vector,
            per_lane,
            folding,
            tail,
        }
    }

    pub fn finishing(&self) -> &Float {
        &self.tail.float
    }

    pub fn sum(&self, positions: Range<usize>, term: &impl Fn(usize) -> (f64, f64)) -> f64 {
        let mut terms = positions.map(term);
        let Some(order) = &self.order else {
            let mut sum = [0.0];
            while self.per_lane > 1 && terms.len() > 0 {
                self.add_vector(&mut sum, &mut terms);
            }
            return self.add_scalars(sum[0], terms);
        };
        let accumulators = self.accumulate(order, &mut terms);
        let folded = if order.folds_first {
            let totals = accumulators
                .into_iter()
                .map(|lanes| self.fold(order, lanes));
            order
                .merge
                .apply(totals.collect(), |a, b| self.folding.add(a, b))
        } else {
            self.fold(order, self.merge(order, &accumulators, &mut terms))
        };
        if order.tail == Tail::Apart {
            self.tail.float.add(folded, self.add_scalars(0.0, terms))
        } else {
            self.add_scalars(folded, terms)
        }
    }

    /// Takes from `terms` all that goes into the accumulators.
    fn accumulate(&self, order: &Order, terms: &mut impl Terms) -> Vec<Vec<f64>> {
        let mut accumulators = vec![vec![0.0; order.lanes]; order.accumulators];
        while terms.len() >= order.lanes * order.accumulators * self.per_lane {
            for accumulator in &mut accumulators {
                self.add_vector(accumulator, terms);
            }
        }
        let is_padded = order.tail == Tail::Padded;
        let takes_spare = match order.spare {
            Spare::First | Spare::InTurn => true,
            Spare::Tail => is_padded,
            Spare::Merged => false,
        };
        let mut turn = 0;
        while takes_spare && self.has_a_vector(order, terms) {
            self.add_vector(&mut accumulators[turn], terms);
            if order.spare != Spare::First {
                turn += 1;
            }
        }
        if order.tail == Tail::FirstLane && order.spare != Spare::Merged {
            accumulators[0][0] = self.add_scalars(accumulators[0][0], terms);
        }
        accumulators
    }

    /// Adds the accumulators lane by lane, and then those of `terms` that go into the merged
    /// vector.
    fn merge(&self, order: &Order, accumulators: &[Vec<f64>], terms: &mut impl Terms) -> Vec<f64> {
        let add = |a, b| self.vector.float.add(a, b);
        let across = |lane: usize| accumulators.iter().map(|lanes| lanes[lane]).collect();
        let mut merged: Vec<f64> = (0..order.lanes)
            .map(|lane| order.merge.apply(across(lane), add))
            .collect();
        while order.spare == Spare::Merged && self.has_a_vector(order, terms) {
            self.add_vector(&mut merged, terms);
        }
        if order.tail == Tail::FirstLane {
            merged[0] = self.add_scalars(merged[0], terms);
        } else if order.tail == Tail::HalfVector {
            halve(&mut merged, add);
            while terms.len() >= merged.len() * self.per_lane {
                self.add_vector(&mut merged, terms);
            }
        }
        merged
    }

    fn fold(&self, order: &Order, mut lanes: Vec<f64>) -> f64 {
        // Halving takes vector instructions, which flush subnormals where a scalar fold does not.
        let halving = if order.finish.is_some() {
            &self.folding
        } else {
            &self.vector.float
        };
        while order.halve_to > 0 && lanes.len() > order.halve_to {
            halve(&mut lanes, |a, b| halving.add(a, b));
        }
        order.fold.apply(lanes, |a, b| self.folding.add(a, b))
    }

    fn has_a_vector(&self, order: &Order, terms: &impl Terms) -> bool {
        terms.len()
            >= if order.tail == Tail::Padded {
                1
            } else {
                order.lanes * self.per_lane
            }
    }

    /// Gives each lane its share of `terms`, for as long as they last.
    fn add_vector(&self, lanes: &mut [f64], terms: &mut impl Terms) {
        for lane in lanes {
            let Some(term) = terms.next() else { return };
            *lane = match self.per_lane {
                1 => self.vector.add_product(*lane, term),
                _ => add_pair(*lane, [term, terms.next().unwrap_or_default()]),
            };
        }
    }

    fn add_scalars(&self, start: f64, terms: impl Iterator<Item = (f64, f64)>) -> f64 {
        terms.fold(start, |sum, term| self.tail.add_product(sum, term))
    }
}

/// The pairs of factors that are still to be added.
trait Terms: ExactSizeIterator<Item = (f64, f64)> {}

impl<T: ExactSizeIterator<Item = (f64, f64)>> Terms for T {}

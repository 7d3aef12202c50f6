//! The orders in which a dot product of blocks adds their scaled sums.

use driftcheck_cause::Observation;
use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::steps::block_sum::{self, SCALES_IN_TURN};
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::steps::float_sum::ACCUMULATORS;
use driftcheck_core::steps::float_sum::lanes::IN_LANES;
use itertools::iproduct;

/// How many ways `in_lanes` has to fold.
const FOLDS: usize = 3;

pub fn reproduces(order: &Behaviours, sum: &Observation<'_>) -> bool {
    sum.is_reproduced_by(&BehavesAs::Whole(order.clone()))
}

/// A vector loop either has a block in each lane, or splits each block over its lanes.
fn vector_loops() -> impl Iterator<Item = Vec<Behaviour>> {
    let whole = [2, 4, 8].map(|lanes| (lanes, None));
    let split = block_sum::splits().map(|split| (split.argument("lanes") as i32, Some(split)));
    let shapes = [(1, 0), (2, 0), (2, 1), (4, 0), (4, 1)];
    iproduct!(shapes, split.into_iter().chain(whole), 0..FOLDS).map(
        |((accumulators, first), (lanes, split), fold)| {
            let order = IN_LANES
                .with(&[lanes])
                .setting("accumulators", accumulators);
            split
                .into_iter()
                .chain([order.setting("first", first).setting("fold", fold)])
                .collect()
        },
    )
}

/// The plainest order that reproduces every sum.
pub fn find(sums: &[Observation<'_>]) -> Option<Behaviours> {
    let in_f32 = Behaviour::from(ACCUMULATORS[0].0);
    let loops = [Vec::new()].into_iter().chain(vector_loops());
    let [fused, in_turn] =
        [&FUSED, &SCALES_IN_TURN].map(|choice| [None, Some(Behaviour::from(choice))]);
    let mut orders = iproduct!(loops, in_turn, fused).map(|(order, in_turn, fused)| {
        Behaviours::of(
            order
                .into_iter()
                .chain([in_f32])
                .chain(in_turn)
                .chain(fused),
        )
    });
    orders.find(|order| sums.iter().all(|sum| reproduces(order, sum)))
}

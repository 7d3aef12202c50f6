//! The orders in which a dot product of blocks adds their scaled sums.

use driftcheck_cause::Observation;
use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours, Choice};
use driftcheck_core::steps::block_sum::{
    self, INTEGER_SCALES, MINIMUMS, SCALES_IN_TURN, STORED_SUMS,
};
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::steps::float_sum::lanes::IN_LANES;
use driftcheck_core::steps::float_sum::{ACCUMULATORS, Fold};
use itertools::{Itertools, iproduct};

/// The ways in which a kernel may settle one question, the plainest first.
type Ways = Vec<Vec<Behaviour>>;

/// `order`, without what it says of groups or minimums that the formats of `sum` do not have.
pub fn as_it_bears_on(order: &Behaviours, sum: &Observation<'_>) -> Behaviours {
    let possible = sum.case.behaviours();
    let is_idle = |behaviour: &Behaviour| {
        let mut choices = [&INTEGER_SCALES, &MINIMUMS, &STORED_SUMS].into_iter();
        choices.any(|choice| behaviour.is(choice) && !possible.iter().any(|own| own.is(choice)))
    };
    order.filter(|behaviour| !is_idle(behaviour))
}

pub fn reproduces(order: &Behaviours, sum: &Observation<'_>) -> bool {
    sum.is_reproduced_by(&BehavesAs::Whole(order.clone()))
}

fn none_or_one_of(behaviours: impl IntoIterator<Item = Behaviour>) -> Ways {
    let singles = behaviours.into_iter().map(|only| vec![only]);
    [Vec::new()].into_iter().chain(singles).collect()
}

fn lanes_for(split: &Behaviour) -> Behaviour {
    IN_LANES.with(&[split.argument("lanes") as i32])
}

/// A vector loop either has a block in each lane, or splits each block over its lanes.
fn loops() -> Ways {
    let split = block_sum::splits().map(|split| (lanes_for(&split), Some(split)));
    let whole = [2, 4, 8].map(|lanes| (IN_LANES.with(&[lanes]), None));
    let shapes = [(1, 0), (2, 0), (2, 1), (4, 0), (4, 1)];
    let mut ways = vec![Vec::new()];
    for ((accumulators, first), (lanes, split), fold) in
        iproduct!(shapes, split.into_iter().chain(whole), 0..Fold::ALL.len())
    {
        let order = lanes.setting("accumulators", accumulators);
        let order = order.setting("first", first).setting("fold", fold);
        ways.push(split.into_iter().chain([order]).collect());
    }
    ways
}

/// A block with groups is long enough to fill a vector, so these loops have one accumulator.
fn loops_over_groups() -> Ways {
    let spans = [
        [256, 256],
        [256, 64],
        [64, 256],
        [64, 64],
        [128, 256],
        [32, 256],
    ];
    let spans = spans.map(|span| INTEGER_SCALES.with(&span));
    let mut ways = Vec::from_iter(spans.map(|span| vec![span]));
    for (&span, split) in iproduct!(&spans[..2], block_sum::splits_of_groups()) {
        ways.push(vec![span, split]);
        let orders = (0..Fold::ALL.len()).map(|fold| lanes_for(&split).setting("fold", fold));
        ways.extend(orders.map(|order| vec![span, split, order]));
    }
    ways
}

/// The plainest order that reproduces every sum.
pub fn find(sums: &[Observation<'_>]) -> Option<Behaviours> {
    let possible = sums.first()?.case.behaviours();
    let of =
        |choice: &Choice| Vec::from_iter(possible.iter().copied().filter(|own| own.is(choice)));
    let has_groups = !of(&INTEGER_SCALES).is_empty();
    let questions = [
        vec![vec![ACCUMULATORS[0].0.into()]],
        if has_groups {
            loops_over_groups()
        } else {
            loops()
        },
        none_or_one_of(of(&STORED_SUMS)),
        none_or_one_of(of(&MINIMUMS)),
        none_or_one_of([(&SCALES_IN_TURN).into()]),
        none_or_one_of([(&FUSED).into()]),
    ];
    let answers = questions.iter().multi_cartesian_product();
    let mut orders = answers.map(|ways| Behaviours::of(ways.into_iter().flatten().copied()));
    orders.find(|order| sums.iter().all(|sum| reproduces(order, sum)))
}

//! The integer sums that a kernel forms of two blocks, each with the floats that scale it.

use crate::behaviour::Behaviours;
use crate::blocks::{Block, Group};
use crate::steps::block_sum::{DROPPED_MINIMUMS, INTEGER_SCALES, STORED_SUMS, Split};
use crate::steps::integer_sum::{IntegerSum, Term};

/// A part of the sum: two floats, and the whole number that their product is multiplied by.
#[derive(Clone, Copy)]
pub struct ScaledSum {
    pub scales: [f64; 2],
    pub integer: i64,
}

/// What a kernel adds in one round of its loop.
pub struct Segment {
    pub products: Vec<ScaledSum>,
    pub minimums: Vec<ScaledSum>,
}

/// A float, times an integer that a kernel applies while its sum is still an integer.
type Factor = (f64, i64);

impl ScaledSum {
    fn new(a: Factor, b: Factor, integer: i64) -> Self {
        Self {
            scales: [a.0, b.0],
            integer: integer.saturating_mul(a.1 * b.1),
        }
    }
}

/// Neighbouring values of one block that share a scale and an offset.
struct Run<'a> {
    block: &'a Block<'a>,
    start: usize,
    codes: &'a [i64],
    scale: Factor,
    offset: Option<Factor>,
}

impl<'a> Run<'a> {
    fn of(block: &'a Block<'a>, start: usize, codes: &'a [i64], with: &Behaviours) -> Self {
        let Group { scale, offset } = block.group_at(start);
        let multiple = |field| block.get(field, start / block.format.group_length) as i64;
        let (scale, offset) = if with.has(&INTEGER_SCALES) && block.format.has_groups() {
            (
                (block.get("scale", 0), multiple("group scale")),
                offset.map(|_| (-block.get("minimum", 0), multiple("group minimum"))),
            )
        } else {
            ((scale, 1), offset.map(|offset| (offset, 1)))
        };
        Self {
            block,
            start,
            codes,
            scale,
            offset,
        }
    }

    fn level(&self, code: i64) -> i64 {
        (self.block.format.level)(code)
    }

    fn sum_of_levels(&self) -> i64 {
        self.codes.iter().map(|&code| self.level(code)).sum()
    }
}

/// One part for each lane.
fn products(a: &Run<'_>, b: &Run<'_>, with: &Behaviours) -> Vec<ScaledSum> {
    let split = Split::chosen(with);
    let term = |at: usize| Term {
        centred: a.level(a.codes[at]) * b.level(b.codes[at]),
        stored: a.codes[at] * b.codes[at],
    };
    let positions = 0..a.codes.len();
    let sum_of_lane = |lane| {
        let own = positions
            .clone()
            .filter(|&at| split.lane_of(a.start + at) == lane);
        IntegerSum::new(own.clone().count(), with).add(0, own.map(term))
    };
    let mut sums = Vec::from_iter((0..split.lanes).map(sum_of_lane));
    if split.takes_zero_off_by_stretches {
        for at in positions {
            let Term { centred, stored } = term(at);
            sums[split.lane_of(a.start + at)] -= centred - stored;
            sums[(a.start + at) * split.lanes / a.block.format.values] += centred - stored;
        }
    }
    let scaled = |sum| ScaledSum::new(a.scale, b.scale, sum);
    sums.into_iter().map(scaled).collect()
}

/// Each value is `level × scale + offset`, so a product of two has up to three parts with an offset
/// in them.
fn minimums(a: &Run<'_>, b: &Run<'_>, with: &Behaviours) -> Vec<ScaledSum> {
    let mut parts = Vec::new();
    if with.has(&DROPPED_MINIMUMS) {
        return parts;
    }
    if let Some(a_offset) = a.offset {
        if with.has(&STORED_SUMS) && b.block.format.name == "q8_1" {
            parts.push(ScaledSum::new(a_offset, (b.block.get("sum", 0), 1), 1));
        } else {
            parts.push(ScaledSum::new(a_offset, b.scale, b.sum_of_levels()));
        }
    }
    if let Some(b_offset) = b.offset {
        parts.push(ScaledSum::new(a.scale, b_offset, a.sum_of_levels()));
        if let Some(a_offset) = a.offset {
            parts.push(ScaledSum::new(a_offset, b_offset, a.codes.len() as i64));
        }
    }
    parts
}

/// Adds up each `count` runs as integers. Their parts are alike in number and in scales.
fn merged(runs: &[Vec<ScaledSum>], count: usize) -> Vec<ScaledSum> {
    let mut parts = Vec::new();
    for alike in runs.chunks(count) {
        for (at, &first) in alike[0].iter().enumerate() {
            let integers = alike.iter().map(|run| run[at].integer);
            let integer = integers.fold(0, i64::saturating_add);
            parts.push(ScaledSum { integer, ..first });
        }
    }
    parts
}

/// One segment for each run, or with `integer_scales` one for the whole block.
pub fn segments(a: &Block<'_>, b: &Block<'_>, with: &Behaviours) -> Vec<Segment> {
    let length = a.format.group_length.min(b.format.group_length);
    let (a_codes, b_codes) = (a.codes(), b.codes());
    let (mut of_products, mut of_minimums) = (Vec::new(), Vec::new());
    for start in (0..a_codes.len()).step_by(length) {
        let a = Run::of(a, start, &a_codes[start..][..length], with);
        let b = Run::of(b, start, &b_codes[start..][..length], with);
        of_products.push(products(&a, &b, with));
        of_minimums.push(minimums(&a, &b, with));
    }
    let Some(chosen) = with.get(&INTEGER_SCALES) else {
        let runs = of_products.into_iter().zip(of_minimums);
        return runs
            .map(|(products, minimums)| Segment { products, minimums })
            .collect();
    };
    let runs_in = |parameter| chosen.argument(parameter).div_ceil(length);
    vec![Segment {
        products: merged(&of_products, runs_in("products")),
        minimums: merged(&of_minimums, runs_in("minimums")),
    }]
}

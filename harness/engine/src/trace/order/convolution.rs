//! The orders of a convolution.
//!
//! Its kernels spread their lanes over the outputs, so each sum is a plain loop. They differ in how
//! that loop walks over the channels and taps, and in which products share a running sum.

use driftcheck_cause::Observation;
use driftcheck_cause::order::is_same;
use driftcheck_cause::sums::{Size, Term, telling};
use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::number::{DType, Format};
use driftcheck_core::steps::float::{FUSED, Float};
use driftcheck_core::steps::float_sum::Fold;
use driftcheck_core::steps::float_sum::blocks::IN_BLOCKS;
use driftcheck_core::steps::float_sum::lanes::IN_LANES;
use itertools::{Itertools, iproduct};

use super::{Sample, TELLING_SUMS};

/// What the terms of a convolution's `dot` are: the channels of each tap side by side, then the
/// bias, and then the addend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConvolutionTerms {
    pub taps: usize,
    /// The taps are listed row by row, this many in each.
    pub tap_columns: usize,
    pub channels: usize,
    pub has_bias: bool,
    pub has_addend: bool,
}

impl ConvolutionTerms {
    pub fn products(self) -> usize {
        self.taps * self.channels
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    /// The loop goes through every tap of this many channels, before it turns to the next ones.
    pub channels_together: usize,
    /// Otherwise it takes the taps row by row.
    pub is_by_columns: bool,
    /// The products go in turn to 1, 2 or 4 running sums, whose upper half is then added onto the lower.
    pub running_sums: usize,
    /// The products that are added up from zero, before their sum joins the total.
    pub block: usize,
    pub is_fused: bool,
    /// Otherwise the total starts from the addend.
    pub is_addend_last: bool,
    /// Otherwise the bias joins the finished sum.
    pub starts_at_bias: bool,
}

impl Walk {
    /// Where in the `dot` the product is that comes at `turn`.
    fn position(self, layout: ConvolutionTerms, turn: usize) -> usize {
        let in_a_group = self.channels_together * layout.taps;
        let first_channel = turn / in_a_group * self.channels_together;
        let channels = self.channels_together.min(layout.channels - first_channel);
        let within = turn % in_a_group;
        let mut tap = within / channels;
        if self.is_by_columns {
            let rows = layout.taps / layout.tap_columns;
            tap = tap % rows * layout.tap_columns + tap / rows;
        }
        tap * layout.channels + first_channel + within % channels
    }

    fn sum(self, layout: ConvolutionTerms, term: impl Fn(usize) -> Term) -> f64 {
        let float = Float::f32(&Behaviours::NONE).fusing(self.is_fused);
        let products = layout.products();
        let added = |is_there: bool, position: usize| {
            if is_there {
                term(position).iter().product()
            } else {
                0.0
            }
        };
        let bias = added(layout.has_bias, products);
        let addend = added(layout.has_addend, products + usize::from(layout.has_bias));
        let (first, last) = if self.is_addend_last {
            (0.0, addend)
        } else {
            (addend, 0.0)
        };

        let (early_bias, late_bias) = if self.starts_at_bias {
            (bias, 0.0)
        } else {
            (0.0, bias)
        };

        let mut total = first;
        for start in (0..products).step_by(self.block) {
            let mut sums = [if start == 0 { early_bias } else { 0.0 }, 0.0, 0.0, 0.0];
            for turn in start..products.min(start + self.block) {
                let [a, b] = term(self.position(layout, turn));
                let sum = &mut sums[turn % self.running_sums];
                *sum = float.multiply_add(a, b, *sum);
            }
            let [even, odd] = [0, 1].map(|lower| float.add(sums[lower], sums[lower + 2]));
            total = float.add(total, float.add(even, odd));
        }
        float.add(float.add(total, late_bias), last)
    }

    pub fn reproduces(self, layout: ConvolutionTerms, dot: &Observation<'_>) -> bool {
        let term = |position| [0, 1].map(|factor| dot.case.inputs[factor].value(position));
        is_same(self.sum(layout, term), dot.actual.tensors()[0].value(0))
    }

    pub(crate) fn behaviours(self, layout: ConvolutionTerms) -> Behaviours {
        let fused = self.is_fused.then(|| Behaviour::from(&FUSED));
        let is_divided = self.block < layout.products();
        let blocks = is_divided.then(|| IN_BLOCKS.with(&[self.block as i32]));
        let lanes = (self.running_sums > 1).then(|| {
            let lanes = IN_LANES.with(&[self.running_sums as i32]);
            lanes.setting("fold", Fold::Halves as usize)
        });
        Behaviours::of(fused.into_iter().chain(blocks).chain(lanes))
    }
}

pub struct Sums<'a> {
    layout: ConvolutionTerms,
    real: &'a [Observation<'a>],
    made_up: Vec<Vec<Term>>,
}

impl<'a> Sums<'a> {
    /// `None` unless the convolution is in f32.
    pub fn of(layout: ConvolutionTerms, real: &'a [Observation<'a>]) -> Option<Self> {
        let case = real.first()?.case;
        let depth = case.depth()?;
        let made_up = |trial| telling(Format::F32, Size::Ordinary, depth, trial);
        (case.outputs[0].dtype == DType::F32).then(|| Self {
            layout,
            real,
            made_up: (0..TELLING_SUMS).map(made_up).collect(),
        })
    }
}

impl Sample for Sums<'_> {
    type Order = Walk;

    fn candidates(&self) -> impl Iterator<Item = Walk> {
        let ConvolutionTerms { taps, channels, .. } = self.layout;
        let products = self.layout.products();
        let groups = [1, 4, 8, 16, channels].map(|group| group.min(channels));
        // A block is a round number of products, or of whole channels.
        let round = (0..=12).flat_map(|power| [1 << power, 3 << power]);
        let blocks = round.flat_map(|count| [count, count * taps]);
        let longest_first = blocks
            .map(|block| block.min(products))
            .sorted()
            .rev()
            .dedup();
        let groups = groups.into_iter().dedup();
        // Biases of zero cannot show where they are added.
        let is_biased = |dot: &Observation<'_>| dot.case.inputs[1].value(products) != 0.0;
        let shows_bias = self.layout.has_bias && self.real.iter().any(is_biased);
        let starts = [false, shows_bias].into_iter().dedup();
        let walks = iproduct!(longest_first, groups, [true, false], [false, true], starts).map(
            |(block, channels_together, is_fused, is_addend_last, starts_at_bias)| Walk {
                channels_together,
                is_by_columns: false,
                running_sums: 1,
                block,
                is_fused,
                is_addend_last,
                starts_at_bias,
            },
        );
        // XNNPACK goes through the whole sum at once, and takes a depthwise filter by columns.
        walks.flat_map(move |walk| {
            let is_whole = walk.block == products && walk.channels_together == channels;
            let counts = if is_whole { &[1, 2, 4][..] } else { &[1] };
            let by_columns = [false, is_whole && channels == 1].into_iter().dedup();
            iproduct!(counts, by_columns).map(move |(&running_sums, is_by_columns)| Walk {
                is_by_columns,
                running_sums,
                ..walk
            })
        })
    }

    fn agreement(&self, walk: &Walk) -> impl Iterator<Item = bool> {
        self.real
            .iter()
            .map(|dot| walk.reproduces(self.layout, dot))
    }

    fn fingerprint(&self, walk: &Walk) -> Vec<u64> {
        let sum = |terms: &Vec<Term>| walk.sum(self.layout, |position| terms[position]);
        self.made_up.iter().map(sum).map(f64::to_bits).collect()
    }
}

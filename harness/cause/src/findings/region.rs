//! The parts of an output, and the kinds of case, that errors may keep to.

use std::collections::BTreeMap;

use driftcheck_core::behaviour::Fact;
use driftcheck_core::computation::Computation;
use driftcheck_core::params::Value;
use itertools::Itertools;
use serde::Serialize;

use super::marked::Marked;
use crate::observation::shares_sums;

/// The widths of vectors and of unrolled loops.
const WIDTHS: [usize; 6] = [2, 4, 8, 16, 32, 64];
/// A bound on the inputs is stated this much wider than the errors that were seen.
const MARGIN_OF_A_BOUND: f64 = 1.5;

/// A way to count along the first output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// All of it, in row-major order.
    Element,
    /// Its last axis.
    Column,
    /// All its other axes together.
    Row,
    /// One of the other axes, if it has more than two.
    Numbered(usize),
}

/// Some of the whole numbers: of the indices along an axis, or of the values that a size may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    /// Of a length, only the last index.
    Last,
    /// Of a length, what is left after its last whole multiple of this width.
    Tail(usize),
    /// Of a length, all but that.
    Body(usize),
    From(usize),
    Below(usize),
    Residue {
        of: usize,
        is: usize,
    },
    NoMultipleOf(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    Along {
        axis: Axis,
        span: Span,
    },
    /// The outputs whose window overlaps the padding.
    Border,
    Size {
        name: String,
        span: Span,
    },
    Setting {
        name: String,
        word: String,
    },
    /// The rest are for an elementwise op of one input.
    InputIsNegative(bool),
    MagnitudeFrom(f64),
    MagnitudeBelow(f64),
}

/// What regions ask of one case.
pub(super) struct Layout<'a> {
    case: &'a Computation,
    pub sizes: BTreeMap<String, usize>,
    settings: BTreeMap<String, String>,
}

impl<'a> Layout<'a> {
    pub fn of(case: &'a Computation) -> Self {
        let (mut sizes, mut settings) = (BTreeMap::new(), BTreeMap::new());
        for (name, fact) in case.facts() {
            match fact {
                Fact::Number(size) => sizes.extend(usize::try_from(size).map(|size| (name, size))),
                word => settings.extend([(name, word.to_string())]),
            }
        }
        for (name, value) in &case.params {
            // Such as the strides of a window.
            if let Value::List(values) = value
                && let [Value::Integer(height @ 1..), Value::Integer(width @ 1..)] = values[..]
                && !name.contains('.')
                && name != "axes"
            {
                sizes.insert(name.clone(), height.max(width) as usize);
            }
        }
        if let (Some(depth), false) = (case.depth(), shares_sums(case)) {
            sizes.insert(
                "products".to_string(),
                depth * case.outputs[0].element_count(),
            );
        }
        Self {
            case,
            sizes,
            settings,
        }
    }

    /// The element's index along `axis`, and the length of that.
    fn position(&self, axis: Axis, index: usize) -> Option<(usize, usize)> {
        let spec = &self.case.outputs[0];
        let (count, columns) = (
            spec.element_count(),
            spec.shape.last().copied().unwrap_or(1),
        );
        Some(match axis {
            Axis::Element => (index, count),
            Axis::Column => (index % columns, columns),
            Axis::Row => (index / columns, count / columns),
            Axis::Numbered(number) => {
                let (&length, inner) = spec.shape.get(number..)?.split_first()?;
                (index / inner.iter().product::<usize>() % length, length)
            }
        })
    }

    fn input(&self, index: usize) -> Option<f64> {
        let [x] = &self.case.inputs[..] else {
            return None;
        };
        let is_plain = self.case.is_elementwise()
            && x.dtype().is_float()
            && x.len() == self.case.outputs[0].element_count();
        is_plain.then(|| x.value(index))
    }

    fn is_at_the_border(&self, index: usize) -> bool {
        let taps = self.case.reads(0, index).map(|taps| taps.len());
        taps.zip(self.case.depth())
            .is_some_and(|(taps, depth)| taps < depth)
    }
}

impl Span {
    fn has(self, number: usize, length: usize) -> bool {
        match self {
            Self::Last => number + 1 == length,
            Self::Tail(width) => number >= length - length % width,
            Self::Body(width) => number < length - length % width,
            Self::From(first) => number >= first,
            Self::Below(end) => number < end,
            Self::Residue { of, is } => number % of == is,
            Self::NoMultipleOf(width) => !number.is_multiple_of(width),
        }
    }
}

impl Region {
    pub(super) fn has(&self, layout: &Layout<'_>, index: usize) -> bool {
        let input = || layout.input(index);
        match self {
            Self::Along { axis, span } => layout
                .position(*axis, index)
                .is_some_and(|(at, length)| span.has(at, length)),
            Self::Border => layout.is_at_the_border(index),
            Self::Size { name, span } => layout
                .sizes
                .get(name)
                .is_some_and(|&size| span.has(size, 0)),
            Self::Setting { name, word } => layout.settings.get(name) == Some(word),
            Self::InputIsNegative(is_negative) => {
                input().is_some_and(|x| (x < 0.0) == *is_negative)
            }
            Self::MagnitudeFrom(least) => input().is_some_and(|x| x.abs() >= *least),
            Self::MagnitudeBelow(end) => input().is_some_and(|x| x.abs() < *end),
        }
    }

    /// Whether new shapes alone cannot be expected to find where it starts.
    pub(super) fn starts_at_a_size(&self) -> bool {
        matches!(
            self,
            Self::Size {
                span: Span::From(_),
                ..
            } | Self::Along {
                span: Span::From(_),
                ..
            }
        )
    }
}

/// The regions that hold every wrong output, simplest first. Of nested ones it gives the narrowest.
pub(super) fn holding_every_error(cases: &[(&Marked<'_>, Layout<'_>)]) -> Vec<Region> {
    let failing = Vec::from_iter(cases.iter().filter(|(marked, _)| !marked.wrong.is_empty()));
    let errors = || {
        failing
            .iter()
            .flat_map(|(marked, layout)| marked.wrong.iter().map(move |&index| (layout, index)))
    };
    let Some((first_layout, first_index)) = errors().next() else {
        return Vec::new();
    };
    let mut regions = Vec::new();
    let mut add_first = |candidates: &mut dyn Iterator<Item = Region>| {
        let holds_all = |region: &Region| match region {
            Region::Size { .. } | Region::Setting { .. } => {
                failing.iter().all(|(_, layout)| region.has(layout, 0))
            }
            _ => errors().all(|(layout, index)| region.has(layout, index)),
        };
        regions.extend(candidates.filter(holds_all).take(1));
    };
    let residues = |number: usize| {
        WIDTHS.into_iter().rev().map(move |of| Span::Residue {
            of,
            is: number % of,
        })
    };

    let rank = first_layout.case.outputs[0].shape.len();
    let numbered = (0..rank.saturating_sub(1))
        .filter(|_| rank > 2)
        .map(Axis::Numbered);
    for axis in [Axis::Element, Axis::Column, Axis::Row]
        .into_iter()
        .chain(numbered)
    {
        let indices = errors().filter_map(|(layout, index)| Some(layout.position(axis, index)?.0));
        let Some((least, most)) = indices.minmax().into_option() else {
            continue;
        };
        let along = |span| Region::Along { axis, span };
        add_first(&mut [Span::Last].into_iter().map(along));
        add_first(&mut [Span::Below(most + 1)].into_iter().map(along));
        add_first(&mut WIDTHS.into_iter().map(Span::Tail).map(along));
        add_first(&mut WIDTHS.into_iter().rev().map(Span::Body).map(along));
        add_first(&mut [Span::From(least)].into_iter().map(along));
        // The remainder of a last index is better told as that of the length.
        if !errors().all(|(layout, index)| along(Span::Last).has(layout, index)) {
            add_first(&mut residues(least).map(along));
        }
    }
    add_first(&mut [Region::Border].into_iter());

    for (name, &example) in &first_layout.sizes {
        let size_of = |layout: &Layout<'_>| layout.sizes.get(name).copied();
        let (least, most) = failing
            .iter()
            .filter_map(|(_, layout)| size_of(layout))
            .minmax()
            .into_option()
            .unwrap_or_default();
        let all = || cases.iter().filter_map(|(_, layout)| size_of(layout));
        let below = all()
            .filter(|&size| size < least)
            .max()
            .map(|below| roundest(below + 1, least));
        let above = all()
            .filter(|&size| size > most)
            .min()
            .map(|above| roundest(most + 1, above));
        let sized = |span| Region::Size {
            name: name.clone(),
            span,
        };
        add_first(&mut below.map(Span::From).into_iter().map(sized));
        add_first(&mut above.map(Span::Below).into_iter().map(sized));
        add_first(&mut WIDTHS.into_iter().map(Span::NoMultipleOf).map(sized));
        // One or two sizes share some remainder by chance.
        if failing
            .iter()
            .filter_map(|(_, layout)| size_of(layout))
            .unique()
            .count()
            > 2
        {
            add_first(&mut residues(example).map(sized));
        }
    }
    for (name, word) in first_layout.settings.clone() {
        add_first(&mut [Region::Setting { name, word }].into_iter());
    }

    if let Some(example) = first_layout.input(first_index) {
        let magnitudes = errors()
            .filter_map(|(layout, index)| layout.input(index))
            .map(f64::abs);
        let (least, most) = magnitudes.minmax().into_option().unwrap_or_default();
        add_first(&mut [Region::InputIsNegative(example < 0.0)].into_iter());
        add_first(
            &mut [Region::MagnitudeFrom(one_digit(
                least / MARGIN_OF_A_BOUND,
                f64::floor,
            ))]
            .into_iter(),
        );
        add_first(
            &mut [Region::MagnitudeBelow(one_digit(
                most * MARGIN_OF_A_BOUND,
                f64::ceil,
            ))]
            .into_iter(),
        );
    }
    regions
}

/// Of the numbers from `least` to `most`, the multiple of the greatest power of two.
fn roundest(least: usize, most: usize) -> usize {
    let rounded_down = (0..usize::BITS).rev().map(|bits| most >> bits << bits);
    rounded_down
        .into_iter()
        .find(|&number| number >= least)
        .unwrap_or(most)
}

fn one_digit(value: f64, round: fn(f64) -> f64) -> f64 {
    if !value.is_normal() {
        return value;
    }
    let exponent = value.log10().floor();
    let digit = round(value / 10_f64.powf(exponent));
    format!("{digit}e{exponent}").parse().unwrap_or(value)
}

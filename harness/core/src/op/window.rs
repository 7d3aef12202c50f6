//! Where the taps of a filter fall. Convolutions and pools share this.

use super::args::Args;
use super::param::{Param, ParamKind};
use crate::fields::{Field, Result};
use crate::params::Value;
use crate::tensor::element_count;

pub const STRIDE: Param = Param::new("stride", ParamKind::Integers);
pub const DILATION: Param = Param::new("dilation", ParamKind::Integers);
pub const PADDING: Param = Param::new("padding", ParamKind::Choice(&["valid", "same"]));
pub const PADS: Param = Param::new("pads", ParamKind::Integers).added_later();

const LARGEST_STEP: i64 = 1 << 16;

/// A whole number from `least` on for each of `count` axes.
pub fn read_lengths(field: Field<'_>, least: i64, count: usize) -> Result<Vec<i64>> {
    let lengths = field.list(|item| item.integer(least..=LARGEST_STEP))?;
    match count {
        _ if lengths.len() == count => Ok(lengths),
        2 => Err(field.expected("[height, width]")),
        _ => Err(field.expected(format!("a list of {count}"))),
    }
}

/// One spatial axis. The numbers are signed, since positions run off both ends.
#[derive(Clone, Copy)]
struct Extent {
    inputs: i64,
    outputs: i64,
    taps: i64,
    stride: i64,
    dilation: i64,
    /// Before the first input, and after the last.
    pads: [i64; 2],
}

impl Extent {
    fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    /// The padding that leaves an output for each stride. An odd one goes at the end.
    fn same_pads(self) -> [i64; 2] {
        let last_start = (self.inputs - 1).div_euclid(self.stride) * self.stride;
        let overhang = (last_start + self.span() - self.inputs).max(0);
        [overhang / 2, overhang - overhang / 2]
    }

    fn count_outputs(self, rounds_up: bool) -> i64 {
        let [before, after] = self.pads;
        let room = before + self.inputs + after - self.span();
        let whole = room.div_euclid(self.stride) + 1;
        let one_more_starts_inside = whole * self.stride < before + self.inputs;
        whole + i64::from(rounds_up && room % self.stride != 0 && one_more_starts_inside)
    }

    fn positions(self, output: i64) -> impl Iterator<Item = i64> {
        (0..self.taps).map(move |tap| output * self.stride + tap * self.dilation - self.pads[0])
    }

    fn is_inside(self, position: i64) -> bool {
        (0..self.inputs).contains(&position)
    }
}

pub struct Window {
    batches: usize,
    extents: Vec<Extent>,
    is_padded: bool,
}

impl Window {
    /// `x` is a shape of batches, spatial axes and channels, and `filter` has the taps along each
    /// spatial axis. With `rounds_up`, a last window may overhang the padding too.
    pub fn read(
        args: &mut Args<'_>,
        x: &[usize],
        filter: &[usize],
        rounds_up: bool,
    ) -> Result<Self> {
        let axes = filter.len();
        element_count(filter).map_err(|cause| args.error(format!("the filter's {cause}")))?;
        let mut steps = |key| {
            let lengths = args.given(key).map(|field| read_lengths(field, 1, axes));
            let lengths = lengths.transpose()?.unwrap_or(vec![1; axes]);
            args.send(key, Value::list(lengths.iter().copied()));
            Ok(lengths)
        };
        let (strides, dilations) = (steps("stride")?, steps("dilation")?);
        let is_same = args.choice("padding", &[false, true])?;
        let pads = match args.given("pads") {
            Some(field) if is_same => {
                return Err(field.error("give `pads` or `padding`, and not both"));
            }
            Some(field) => Some(read_lengths(field, 0, 2 * axes)?),
            None => None,
        };
        let extent = |axis: usize| {
            let mut extent = Extent {
                inputs: x[axis + 1] as i64,
                outputs: 0,
                taps: filter[axis] as i64,
                stride: strides[axis],
                dilation: dilations[axis],
                pads: pads
                    .as_ref()
                    .map_or([0; 2], |pads| [pads[axis], pads[axes + axis]]),
            };
            if is_same {
                extent.pads = extent.same_pads();
            }
            extent.outputs = extent.count_outputs(rounds_up);
            extent
        };
        let extents: Vec<Extent> = (0..axes).map(extent).collect();
        let has_outputs = extents
            .iter()
            .all(|extent| extent.outputs > 0 && extent.inputs > 0);
        args.ensure(has_outputs, "x", "be as large as the dilated kernel")?;
        let is_padded = is_same || rounds_up || pads.is_some();
        if let Some(pads) = pads {
            args.send("pads", Value::list(pads));
            args.extra("pads", &[]);
        } else {
            let side = |side: usize| extents.iter().map(move |extent| extent.pads[side]);
            args.imply("pads", side(0).chain(side(1)));
        }
        Ok(Self {
            batches: x[0],
            extents,
            is_padded,
        })
    }

    pub fn output_shape(&self, channels: usize) -> Vec<usize> {
        let spatial = self.extents.iter().map(|extent| extent.outputs as usize);
        [self.batches]
            .into_iter()
            .chain(spatial)
            .chain([channels])
            .collect()
    }

    /// How many outputs each channel has.
    pub fn positions(&self) -> usize {
        self.output_shape(1).iter().product()
    }

    pub fn taps(&self) -> usize {
        self.extents
            .iter()
            .map(|extent| extent.taps as usize)
            .product()
    }

    pub fn is_padded(&self) -> bool {
        self.is_padded
    }

    /// Whether no window lies wholly in the padding.
    pub fn always_meets_input(&self) -> bool {
        self.extents.iter().all(|&extent| {
            (0..extent.outputs)
                .all(|output| extent.positions(output).any(|at| extent.is_inside(at)))
        })
    }

    /// The batch of an output's `position`, and each extent with the output's place along it.
    fn places(&self, position: usize) -> (usize, impl Iterator<Item = (Extent, i64)>) {
        let mut inner = self.positions() / self.batches;
        let batch = position / inner;
        let places = self.extents.iter().map(move |&extent| {
            inner /= extent.outputs as usize;
            (extent, (position / inner) as i64 % extent.outputs)
        });
        (batch, places)
    }

    /// For each tap at an output's `position`, in row-major order, the pixel of the input that it
    /// reads. `None` is padding.
    pub fn pixels(&self, position: usize) -> Vec<Option<usize>> {
        let (batch, places) = self.places(position);
        let mut pixels = vec![Some(batch)];
        for (extent, output) in places {
            let mut finer = Vec::with_capacity(pixels.len() * extent.taps as usize);
            for outer in pixels {
                for at in extent.positions(output) {
                    let outer = outer.filter(|_| extent.is_inside(at));
                    finer.push(outer.map(|outer| outer * extent.inputs as usize + at as usize));
                }
            }
            pixels = finer;
        }
        pixels
    }

    /// How many of those taps read the input, or `with_padding`, the input or its padding.
    pub fn count(&self, position: usize, with_padding: bool) -> usize {
        let along = |(extent, output): (Extent, i64)| {
            let is_counted = |&at: &i64| {
                extent.is_inside(at) || (with_padding && at < extent.inputs + extent.pads[1])
            };
            extent.positions(output).filter(is_counted).count()
        };
        self.places(position).1.map(along).product()
    }
}

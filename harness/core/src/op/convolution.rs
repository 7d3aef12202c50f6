//! Which inputs and weights meet in each output of a convolution or a pool. Channels come last.

use super::args::Args;
use super::param::{Param, ParamKind};
use super::reference::{Along, fact};
use super::summation::{Layout, Place};
use super::window::{self, Window};
use crate::behaviour::Facts;
use crate::fields::Result;
use crate::number::{DType, INFERENCE_FLOATS};
use crate::params::Value;
use crate::spec::Spec;

pub const FILTER: Param = Param::new("filter", ParamKind::Integers);
pub const CEIL_MODE: Param = Param::new("ceil_mode", ParamKind::Flag).added_later();

pub struct Convolution {
    pub window: Window,
    pub input_channels: usize,
    pub channels: usize,
    /// Each output channel reads only the input channels of its own group.
    pub groups: usize,
    /// Whether the weights have their output channels last, and not first.
    pub has_channels_last: bool,
    /// For a mean: whether the padding counts among its terms.
    pub counts_padding: bool,
}

impl Convolution {
    /// A pool's input `x`, its output and its geometry.
    pub fn of_pool(args: &mut Args<'_>) -> Result<(Spec, Spec, Self)> {
        let codes = [DType::I8, DType::U8, DType::I16];
        let x = match args.dtype_of("x") {
            dtype if dtype.is_float() => args.plain("x", &INFERENCE_FLOATS)?,
            _ => args.any("x", &codes)?,
        };
        args.ensure(
            x.axis().is_none(),
            "x",
            "have one scale and no `axis` for this op",
        )?;
        let rank = x.shape.len();
        let must = "have the shape [batch, ..., channels], with 1 to 3 axes between those";
        args.ensure((3..=5).contains(&rank), "x", must)?;
        let channels = x.shape[rank - 1];
        args.ensure(channels > 0, "x", "have a channel")?;
        let filter = window::read_lengths(args.require("filter")?, 1, rank - 2)?;
        args.send("filter", Value::list(filter.iter().copied()));
        let filter = Vec::from_iter(filter.into_iter().map(|taps| taps as usize));
        let rounds_up = args.flag("ceil_mode")?;
        let window = Window::read(args, &x.shape, &filter, rounds_up)?;
        let y = Spec {
            name: "y".to_string(),
            shape: window.output_shape(channels),
            ..x.clone()
        };
        args.implied_output(&y)?;
        args.limit_products(&y, window.taps())?;
        if !y.shape.contains(&0) && !window.always_meets_input() {
            return Err(args.error("a window lies wholly in the padding"));
        }
        args.clamp(&y)?;
        let pool = Self {
            window,
            input_channels: channels,
            channels,
            groups: channels,
            has_channels_last: true,
            counts_padding: false,
        };
        Ok((x, y, pool))
    }

    fn group_depth(&self) -> usize {
        self.input_channels / self.groups
    }
}

impl Layout for Convolution {
    fn depth(&self) -> usize {
        self.window.taps() * self.group_depth()
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let channel = index % self.channels;
        let pixels = self.window.pixels(index / self.channels);
        let (input_channels, group_depth) = (self.input_channels, self.group_depth());
        let group_start = channel / (self.channels / self.groups) * group_depth;
        let (first_weight, weight_step) = if self.has_channels_last {
            (channel, self.channels)
        } else {
            (channel * Layout::depth(self), 1)
        };
        move |position| {
            let within = group_start + position % group_depth;
            let x = pixels[position / group_depth].map(|pixel| pixel * input_channels + within);
            (x, first_weight + position * weight_step)
        }
    }

    fn along(&self) -> Option<Vec<Along>> {
        None
    }

    fn facts(&self) -> Facts {
        vec![
            fact("rows", self.window.positions()),
            fact("columns", self.channels),
        ]
    }

    fn count(&self, index: usize) -> usize {
        self.window
            .count(index / self.channels, self.counts_padding)
    }

    fn has_padding(&self) -> bool {
        self.window.is_padded()
    }
}

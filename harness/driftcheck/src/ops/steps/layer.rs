//! A layer with i8 weights and an i32 bias. `fully_connected` and `conv2d` differ only in which inputs feed an output.

use super::codes::{self, BYTES};
use super::rescale::Multiplier;
use crate::error::Result;
use crate::number::DType;
use crate::ops::{Args, Behaviour, Behaviours, Built, Reference, Spec};
use crate::tensor::{Answer, Tensor};

pub const INPUTS: &[&str] = &["x", "weights", "bias"];

pub trait Taps: Send + Sync + 'static {
    /// For each weight of a channel, in order, the element of `x` that it meets at an output `position`.
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>>;
}

/// `x` and `weights`, which both have `rank` dimensions and end in the same one.
pub fn operands(args: &Args<'_>, rank: usize) -> Result<(Spec, Spec)> {
    let (x, weights) = (
        args.per_tensor("x", &BYTES)?,
        args.quantized("weights", &[DType::I8])?,
    );
    for spec in [&x, &weights] {
        args.ensure(
            spec.shape.len() == rank,
            &spec.name,
            format_args!("have {rank} dimensions"),
        )?;
    }
    let depth = x.shape[rank - 1];
    args.ensure(
        weights.shape[rank - 1] == depth,
        "weights",
        format_args!("end in the depth of `x`, {depth}"),
    )?;
    let per_channel = weights
        .axis()
        .is_none_or(|axis| axis.index == 0 && axis.block_size.is_none());
    args.ensure(
        per_channel,
        "weights",
        "have one scale, or one for each channel on axis 0",
    )?;
    let symmetric = weights
        .quantization
        .iter()
        .flat_map(|it| &it.zero_points)
        .all(|&zero_point| zero_point == 0);
    args.ensure(symmetric, "weights", "have zero point 0")?;
    Ok((x, weights))
}

/// `positions` is the output's shape without its channels.
pub fn build(
    args: &mut Args<'_>,
    x: Spec,
    weights: &Spec,
    positions: &[usize],
    taps: impl Taps,
) -> Built {
    let (channels, depth) = (
        weights.shape[0],
        weights.shape[1..].iter().product::<usize>(),
    );
    let bias = args.any("bias", &[DType::I32])?;
    args.ensure(
        bias.shape == [channels],
        "bias",
        format_args!("have one value for each channel, [{channels}]"),
    )?;
    let y = args.output(&codes::UP_TO_16_BITS, &[positions, &[channels]].concat())?;
    args.limit_products(&y, depth)?;
    let ratio = |channel: usize| x.affine(0).0 * weights.affine(channel * depth).0 / y.affine(0).0;
    let multipliers = (0..if depth == 0 { 0 } else { channels })
        .map(|channel| Multiplier::for_scales(ratio(channel)));
    let multipliers: Vec<_> = multipliers
        .collect::<Result<_, _>>()
        .map_err(|cause| args.error(cause))?;
    args.ensure(!multipliers.is_empty(), "weights", "not be empty")?;
    Ok(Box::new(Layer {
        x,
        y,
        depth,
        multipliers,
        taps,
    }))
}

struct Layer<T> {
    x: Spec,
    y: Spec,
    /// Weights in one channel.
    depth: usize,
    multipliers: Vec<Multiplier>,
    taps: T,
}

impl<T: Taps> Layer<T> {
    /// The position and channel of the output at `index`.
    fn locate(&self, index: usize) -> (usize, usize) {
        (
            index / self.multipliers.len(),
            index % self.multipliers.len(),
        )
    }

    fn sum(&self, inputs: &[Tensor], index: usize, with: Behaviours) -> (i64, Multiplier) {
        let ((position, channel), zero_point) = (self.locate(index), self.x.affine(0).1);
        let products = self
            .taps
            .taps(position)
            .zip(channel * self.depth..)
            .map(|(tap, weight)| {
                tap.map_or(0, |at| {
                    (codes::read(&inputs[0], at, with) - zero_point)
                        * codes::read(&inputs[1], weight, with)
                })
            });
        (
            codes::read(&inputs[2], channel, with) + codes::sum_products(products, with),
            self.multipliers[channel],
        )
    }
}

impl<T: Taps> Reference for Layer<T> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let code = |index| {
            let (sum, multiplier) = self.sum(inputs, index, with);
            multiplier.to_code(sum, &self.y, with)
        };
        self.y.codes(code).into()
    }

    fn behaviours(&self) -> Behaviours {
        Multiplier::behaviours().and([Behaviour::SaturatingPairs, Behaviour::UnsignedChar])
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        let (sum, multiplier) = self.sum(inputs, index, Behaviours::NONE);
        Some(multiplier.before_rounding(sum, &self.y))
    }

    fn check(&self, inputs: &[Tensor]) -> Result<(), String> {
        codes::check_accumulators(self.y.element_count(), |index| {
            let (sum, multiplier) = self.sum(inputs, index, Behaviours::NONE);
            sum.saturating_mul(1 << multiplier.shift.max(0))
        })
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        let (position, channel) = self.locate(index);
        match input {
            // Moving one element for each position keeps the earlier ties.
            0 if channel == position % self.multipliers.len() => {
                self.taps.taps(position).flatten().last()
            }
            1 if position == 0 => Some((channel + 1) * self.depth - 1),
            2 if position == 0 => Some(channel),
            _ => None,
        }
    }
}

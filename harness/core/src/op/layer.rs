//! A layer with i8 weights and a bias. `fully_connected` and `conv2d` differ only in which inputs
//! feed an output.

use super::args::{Args, UP_TO_16_BITS};
use super::declaration::Built;
use super::reference::{Correction, Formula, Reference, codes, fact};
use super::unrounded::Unrounded;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::fields::Result;
use crate::number::DType;
use crate::spec::Spec;
use crate::steps::integer_sum::{
    self, IntegerSum, SATURATING_PAIRS, STORED_PRODUCTS, Term, check_sums_fit,
};
use crate::steps::operands::{self, Codes, Coding, ZERO_PADDING};
use crate::steps::rescale::{self, Form, Multiplier, Rescaler};
use crate::steps::terms::DROPPED_BIAS;
use crate::tensor::Tensor;

pub const INPUTS: &[&str] = &["x", "weights", "bias"];

/// The bits that the sum of a layer with 16-bit inputs may take, as in TFLite.
const WIDE_SUM_BITS: i32 = 48;

pub trait Taps: Send + Sync + 'static {
    /// For each weight of a channel, in order, the element of `x` that it meets at an output
    /// `position`. `None` is padding.
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>>;

    fn has_padding(&self) -> bool {
        false
    }
}

/// `x` and `weights`, which both have `rank` dimensions and end in the same one.
pub fn operands(args: &Args<'_>, rank: usize) -> Result<(Spec, Spec)> {
    let x = args.per_tensor("x", &[DType::I8, DType::U8, DType::I16])?;
    let weights = args.quantized("weights", &[DType::I8])?;
    for spec in [&x, &weights] {
        args.ensure(
            spec.shape.len() == rank,
            &spec.name,
            format!("have {rank} dimensions"),
        )?;
    }
    let depth = x.shape[rank - 1];
    args.ensure(
        weights.shape[rank - 1] == depth,
        "weights",
        format!("end in the depth of `x`, {depth}"),
    )?;

    let per_channel = weights
        .axis()
        .is_none_or(|axis| axis.index == 0 && axis.block_size.is_none());
    args.ensure(
        per_channel,
        "weights",
        "have one scale, or one for each channel on axis 0",
    )?;
    let mut zero_points = weights
        .quantization
        .iter()
        .flat_map(|known| &known.zero_points);
    args.ensure(
        zero_points.all(|&zero_point| zero_point == 0),
        "weights",
        "have zero point 0",
    )?;
    Ok((x, weights))
}

/// How a layer rescales a sum that has an i64 bias, and so more than 32 bits. TFLite has another way for each op.
#[derive(Clone, Copy)]
pub struct WideRescaling {
    pub form: Form,
    /// See [`Correction::why`].
    pub correction: &'static str,
}

/// `positions` is the output's shape without its channels.
pub fn build(
    args: &mut Args<'_>,
    x: Spec,
    weights: Spec,
    positions: &[usize],
    taps: impl Taps,
    wide: WideRescaling,
) -> Built {
    let channels = weights.shape[0];
    let depth = weights.shape[1..].iter().product::<usize>();
    let bias_types: &[DType] = if x.dtype == DType::I16 {
        &[DType::I32, DType::I64]
    } else {
        &[DType::I32]
    };
    let bias = args.any("bias", bias_types)?;
    args.ensure(
        bias.shape == [channels],
        "bias",
        format!("have one value for each channel, [{channels}]"),
    )?;
    let y = args.output(&UP_TO_16_BITS, &[positions, &[channels]].concat())?;
    args.limit_products(&y, depth)?;
    args.ensure(weights.element_count() > 0, "weights", "not be empty")?;

    let mut multipliers = Vec::new();
    for channel in 0..channels {
        let sum_scale = x.scale(0) * weights.scale(channel * depth);
        multipliers
            .push(Multiplier::between(sum_scale, y.scale(0)).map_err(|cause| args.error(cause))?);
    }
    Ok(Box::new(Layer {
        x,
        weights,
        y,
        depth,
        multipliers,
        wide: (bias.dtype == DType::I64).then_some(wide),
        taps,
    }))
}

struct Layer<T> {
    x: Spec,
    weights: Spec,
    y: Spec,
    /// The number of weights in one channel.
    depth: usize,
    /// One for each channel.
    multipliers: Vec<Multiplier>,
    /// `None` if the bias is i32.
    wide: Option<WideRescaling>,
    taps: T,
}

impl<T: Taps> Layer<T> {
    fn channels(&self) -> usize {
        self.multipliers.len()
    }

    fn form(&self) -> Form {
        self.wide.map_or(Form::DOUBLE, |wide| wide.form)
    }

    /// Gives the accumulator of the output at any index.
    fn sums<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> i64 + use<'a, T> {
        let x = Codes::new(&self.x, &inputs[0], with);
        let weights = Codes::new(&self.weights, &inputs[1], with);
        let coding = Coding::new(&self.x, with);
        let zero_point = coding.zero_point(0);
        let padding = if with.has(&ZERO_PADDING) {
            0
        } else {
            zero_point
        };
        let has_bias = !with.has(&DROPPED_BIAS);
        let sum = IntegerSum::new(self.depth, with);
        let offset = integer_sum::offset(self.x.dtype, with);
        move |index| {
            let (position, channel) = (index / self.channels(), index % self.channels());
            let term = |(tap, weight): (Option<usize>, usize)| {
                let code = tap.map_or(padding, |at| x.at(at));
                let weight = weights.at(weight);
                Term {
                    centred: coding.centre(code, zero_point) * weight,
                    stored: (code - offset) * weight,
                }
            };
            let bias = if has_bias {
                inputs[2].integer(channel) as i64
            } else {
                0
            };
            sum.add(
                bias,
                self.taps
                    .taps(position)
                    .zip(channel * self.depth..)
                    .map(term),
            )
        }
    }
}

impl<T: Taps> Reference for Layer<T> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let sums = self.sums(inputs, with);
        let rescaler = Rescaler::new(self.y.dtype, self.form(), with);
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        let uses_first_scale = Coding::new(&self.weights, with).uses_first_scale_only();
        let code = move |index| {
            let channel = if uses_first_scale {
                0
            } else {
                index % self.channels()
            };
            rescaler.code(sums(index), self.multipliers[channel], zero_point)
        };
        codes(self.y.dtype, code).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let mut choices = vec![
            &SATURATING_PAIRS,
            &STORED_PRODUCTS,
            &integer_sum::SIGNED_PRODUCTS,
            &DROPPED_BIAS,
        ];
        if self.taps.has_padding() {
            choices.push(&ZERO_PADDING);
        }
        [
            rescale::behaviours(self.y.dtype),
            choices.into_iter().map(Behaviour::from).collect(),
            operands::behaviours(&[&self.x, &self.weights]),
            operands::coding_behaviours(&self.y),
            integer_sum::behaviours(&[self.x.dtype, self.weights.dtype]),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        self.form().own_behaviours()
    }

    fn correction(&self) -> Option<Correction> {
        Some(Correction {
            why: self.wide?.correction,
            earlier: (&rescale::DOUBLE_ROUNDING).into(),
        })
    }

    fn facts(&self) -> Facts {
        let rows = self.y.element_count() / self.channels();
        vec![fact("rows", rows), fact("columns", self.channels())]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.depth)
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let sum = self.sums(inputs, &Behaviours::NONE)(index);
        let multiplier = self.multipliers[index % self.channels()];
        let value = sum as f64 * multiplier.real();
        Some(Unrounded::in_steps_of(&self.y, index, "sum / scale", value))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        let (position, channel) = (index / self.channels(), index % self.channels());
        Some(match input {
            0 => self.taps.taps(position).flatten().collect(),
            1 => (channel * self.depth..).take(self.depth).collect(),
            _ => vec![channel],
        })
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let bits = if self.x.dtype == DType::I16 {
            WIDE_SUM_BITS
        } else {
            32
        };
        let sums = self.sums(inputs, &Behaviours::NONE);
        let shifted = |index: usize| self.multipliers[index % self.channels()].shifted(sums(index));
        check_sums_fit(bits, self.y.element_count(), shifted)
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        let (position, channel) = (index / self.channels(), index % self.channels());
        match input {
            // Moving one element for each position keeps the earlier ties.
            0 if channel == position % self.channels() => self.taps.taps(position).flatten().last(),
            1 if position == 0 => Some((channel + 1) * self.depth - 1),
            2 if position == 0 => Some(channel),
            _ => None,
        }
    }
}

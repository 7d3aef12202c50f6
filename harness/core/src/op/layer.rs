//! A layer with weights and a bias, on floats or on codes. `fully_connected` and the convolutions
//! differ only in which inputs feed an output.

use super::args::{Args, UP_TO_16_BITS};
use super::declaration::Built;
use super::reference::{Correction, Formula, Reference, codes};
use super::summation::{Layout, Summation};
use super::unrounded::Unrounded;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::fields::Result;
use crate::number::{DType, INFERENCE_FLOATS};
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

/// `x` and `weights`, which both have `rank` dimensions. The weights have their output channels on
/// `channel_axis`.
pub fn operands(args: &mut Args<'_>, rank: usize, channel_axis: usize) -> Result<(Spec, Spec)> {
    let codes = [DType::I8, DType::U8, DType::I16];
    let dtype = args
        .any("x", &[&codes[..], &INFERENCE_FLOATS].concat())?
        .dtype;
    let (x, weights) = if dtype.is_float() {
        args.without_multipliers()?;
        (args.plain("x", &[dtype])?, args.plain("weights", &[dtype])?)
    } else {
        (
            args.per_tensor("x", &codes)?,
            args.quantized("weights", &[DType::I8, DType::I4])?,
        )
    };
    for spec in [&x, &weights] {
        args.ensure(
            spec.shape.len() == rank,
            &spec.name,
            format!("have {rank} dimensions"),
        )?;
    }
    args.ensure(weights.element_count() > 0, "weights", "not be empty")?;

    let per_channel = weights
        .axis()
        .is_none_or(|axis| axis.index == channel_axis && axis.block_size.is_none());
    args.ensure(
        per_channel,
        "weights",
        format!("have one scale, or one for each channel on axis {channel_axis}"),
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
    pub correction: Option<&'static str>,
}

/// `shape` is the output's, with its channels last.
pub fn build(
    args: &mut Args<'_>,
    (x, weights): (Spec, Spec),
    shape: &[usize],
    layout: impl Layout,
    wide: WideRescaling,
) -> Built {
    if x.dtype.is_float() {
        return Summation::of_layer(args, x.dtype, layout, shape);
    }
    let channels = shape[shape.len() - 1];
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
    let y = args.output(&UP_TO_16_BITS, shape)?;
    args.limit_products(&y, layout.depth())?;
    args.clamp(&y)?;

    let scales = weights.quantization.iter().flat_map(|known| &known.scales);
    let ratios = Vec::from_iter(scales.map(|&scale| (x.scale(0) * f64::from(scale), y.scale(0))));
    Ok(Box::new(Layer {
        multipliers: args.multipliers(&ratios, &[1, channels])?,
        x,
        weights,
        y,
        channels,
        wide,
        is_wide: bias.dtype == DType::I64,
        layout,
    }))
}

struct Layer<T> {
    x: Spec,
    weights: Spec,
    y: Spec,
    channels: usize,
    /// One, or one for each channel.
    multipliers: Vec<Multiplier>,
    wide: WideRescaling,
    /// Whether the bias is i64.
    is_wide: bool,
    layout: T,
}

impl<T: Layout> Layer<T> {
    fn multiplier(&self, index: usize) -> Multiplier {
        self.multipliers[index % self.multipliers.len()]
    }

    fn form(&self) -> Form {
        if self.is_wide {
            self.wide.form
        } else {
            Form::DOUBLE
        }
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
        let sum = IntegerSum::new(self.layout.depth(), with);
        let offset = integer_sum::offset(self.x.dtype, with);
        move |index| {
            let term = |(tap, weight): (Option<usize>, usize)| {
                let code = tap.map_or(padding, |at| x.at(at));
                let weight = weights.at(weight);
                Term {
                    centred: coding.centre(code, zero_point) * weight,
                    stored: (code - offset) * weight,
                }
            };
            let bias = if has_bias {
                inputs[2].integer(index % self.channels) as i64
            } else {
                0
            };
            let places = (0..self.layout.depth()).map(self.layout.terms(index));
            sum.add(bias, places.map(term))
        }
    }
}

impl<T: Layout> Reference for Layer<T> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let sums = self.sums(inputs, with);
        let rescaler = Rescaler::new(self.y.dtype, self.form(), with);
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        let uses_first_scale = Coding::new(&self.weights, with).uses_first_scale_only();
        let code = move |index| {
            let multiplier = self.multiplier(if uses_first_scale { 0 } else { index });
            rescaler.code(sums(index), multiplier, zero_point)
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
        // LiteRT's reference kernel rescales every sum as it does a wide one.
        if self.wide.form == Form::InF64 {
            choices.push(&rescale::F64_RESCALE);
        }
        if self.layout.has_padding() {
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
            why: self.wide.correction.filter(|_| self.is_wide)?,
            earlier: (&rescale::DOUBLE_ROUNDING).into(),
        })
    }

    fn facts(&self) -> Facts {
        self.layout.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.layout.depth())
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let sum = self.sums(inputs, &Behaviours::NONE)(index);
        let value = sum as f64 * self.multiplier(index).real();
        Some(Unrounded::in_steps_of(&self.y, index, "sum / scale", value))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(match input {
            0 | 1 => self.layout.sources(input, index),
            _ => vec![index % self.channels],
        })
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let bits = if self.x.dtype == DType::I16 {
            WIDE_SUM_BITS
        } else {
            32
        };
        let sums = self.sums(inputs, &Behaviours::NONE);
        let shifted = |index: usize| self.multiplier(index).shifted(sums(index));
        check_sums_fit(bits, self.y.element_count(), shifted)
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        let (position, channel) = (index / self.channels, index % self.channels);
        match input {
            // Moving one element for each position keeps the earlier ties.
            0 if channel == position % self.channels => self.layout.sources(0, index).pop(),
            1 if position == 0 => self.layout.sources(1, index).pop(),
            2 if position == 0 => Some(channel),
            _ => None,
        }
    }
}

//! An op whose outputs are each a sum of floats, of their products, or their mean.

use super::args::Args;
use super::declaration::Built;
use super::law::{BrokenLaw, COARSEST_ROUNDING, Law, Results};
use super::leeway::{self, Leeways};
use super::reference::{Along, Formula, Reference, Summed};
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::compare::{SumScale, SumScales};
use crate::number::{DType, Format};
use crate::spec::Spec;
use crate::steps::division::RECIPROCAL;
use crate::steps::float::Float;
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::nan::NanEncoder;
use crate::steps::terms::{self, BIAS_FIRST, DROPPED_BIAS, WHOLE_WINDOW};
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Of the elements of one input.
    Sum,
    /// Of the elements of one input.
    Mean,
    /// Of two inputs of this type.
    SumOfProducts(DType),
}

/// A term's index in the first input, or `None` for padding, and in the second if there is one.
pub type Place = (Option<usize>, usize);

/// Where the terms of each output lie in the inputs.
pub trait Layout: Send + Sync + 'static {
    /// The number of terms behind each output.
    fn depth(&self) -> usize;

    /// For the output at `index`: gives the place of each term.
    fn terms(&self, index: usize) -> impl Fn(usize) -> Place;

    /// For each input. `None` if the terms lie along several axes.
    fn along(&self) -> Option<Vec<Along>>;

    fn facts(&self) -> Facts;

    /// What the mean at `index` is divided by.
    fn count(&self, _index: usize) -> usize {
        self.depth()
    }

    fn has_padding(&self) -> bool {
        false
    }

    /// The elements of the first or the second input that the output at `index` reads.
    fn sources(&self, input: usize, index: usize) -> Vec<usize> {
        let places = (0..self.depth()).map(self.terms(index));
        places
            .filter_map(|(first, second)| if input == 0 { first } else { Some(second) })
            .collect()
    }

    /// Gives the two factors of each term of the output at `index`. A term that is no product has
    /// the factor 1.
    fn factors<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
        _with: &Behaviours,
    ) -> impl Fn(usize) -> (f64, f64) + use<'a, Self> {
        let place = self.terms(index);
        move |position| match place(position) {
            (Some(first), second) => (
                inputs[0].value(first),
                inputs.get(1).map_or(1.0, |input| input.value(second)),
            ),
            (None, _) => (0.0, 0.0),
        }
    }

    /// How many inputs a product is made from. A bias follows them.
    fn inputs(&self) -> usize {
        2
    }

    /// The departures that `factors` knows.
    fn behaviours(&self) -> Vec<Behaviour> {
        Vec::new()
    }

    fn covers(&self, _input: usize, _value: f64) -> bool {
        true
    }
}

pub struct Summation<L> {
    kind: Kind,
    layout: L,
    y: Spec,
    /// Whether the last input has a value to add for each place along the output's last axis.
    has_bias: bool,
}

impl<L: Layout> Summation<L> {
    pub fn new(kind: Kind, layout: L, y: Spec) -> Self {
        Self {
            kind,
            layout,
            y,
            has_bias: false,
        }
    }

    /// A sum of products of `dtype` that ends a layer: it takes the input `bias`, if the case has
    /// one, and an activation.
    pub fn of_layer(args: &mut Args<'_>, dtype: DType, layout: L, shape: &[usize]) -> Built {
        let y = args.output_of_products(dtype, shape)?;
        args.limit_products(&y, layout.depth())?;
        let has_bias = args.has_input("bias");
        if has_bias {
            let types: &[DType] = if dtype == DType::F32 {
                &[dtype]
            } else {
                &[dtype, DType::F32]
            };
            args.shaped(
                "bias",
                types,
                &shape[shape.len() - 1..],
                "one value for each channel",
            )?;
        }
        args.clamp(&y)?;
        Ok(Box::new(Self {
            has_bias,
            ..Self::new(Kind::SumOfProducts(dtype), layout, y)
        }))
    }

    fn bias(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        let bias = inputs.last().filter(|_| self.has_bias)?;
        Some(bias.value(index % bias.len()))
    }

    /// The two factors of each term of the output at `index`, and then of its bias.
    fn all_factors<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
    ) -> impl Iterator<Item = (f64, f64)> + 'a {
        let factors = self.layout.factors(inputs, index, &Behaviours::NONE);
        let bias = self.bias(inputs, index).map(|bias| (bias, 1.0));
        (0..self.layout.depth()).map(factors).chain(bias)
    }

    fn products(&self, inputs: &[Tensor], index: usize) -> Vec<f64> {
        self.all_factors(inputs, index)
            .map(|(a, b)| a * b)
            .collect()
    }

    fn divisor(&self, index: usize) -> f64 {
        match self.kind {
            Kind::Mean => self.layout.count(index) as f64,
            _ => 1.0,
        }
    }

    /// Whether the output at `index` needs no rounding in `format`, in any order.
    fn is_exact(&self, inputs: &[Tensor], index: usize, format: Format) -> bool {
        // Kernels apply scales in many ways, and may quantize the other factor first.
        let has_scales = self.layout.inputs() > 2;
        self.kind != Kind::Mean
            && !has_scales
            && leeway::is_exact_in_any_order(self.all_factors(inputs, index), format)
    }

    /// The stored floats behind the output at `index`, in the order in which they are added.
    fn operands<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
    ) -> impl Iterator<Item = (DType, u64)> + 'a {
        // Only a NaN result reads these, so they are not looked for until then.
        let places = std::iter::once(index)
            .flat_map(|index| (0..self.layout.depth()).map(self.layout.terms(index)));
        places
            .filter_map(|(first, second)| Some([first?, second]))
            .flat_map(|indices| inputs.iter().zip(indices))
            .filter(|(input, _)| input.dtype().is_float())
            .map(|(input, index)| (input.dtype(), input.bits(index)))
    }
}

impl<L: Layout> Reference for Summation<L> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let depth = self.layout.depth();
        let float = Float::new(self.y.dtype, with);
        let keeps_bias = self.has_bias && !with.has(&DROPPED_BIAS);
        let starts_at_bias = keeps_bias && with.has(&BIAS_FIRST);
        let running = RunningSum::chosen(self.y.dtype, depth + usize::from(starts_at_bias), with);
        let kept = terms::kept(depth, with);
        let encoder = NanEncoder::new(self.y.dtype, with);
        let with = with.clone();
        Formula::Outputs(vec![Box::new(move |index| {
            let factors = self.layout.factors(inputs, index, &with);
            let bias = self.bias(inputs, index).filter(|_| keeps_bias);
            let terms = kept
                .clone()
                .map(&factors)
                .chain(bias.map(|bias| (bias, 1.0)));
            let count = || {
                if with.has(&WHOLE_WINDOW) {
                    depth
                } else {
                    self.layout.count(index)
                }
            };
            let value = match (&running, self.kind, bias) {
                (Some(running), Kind::Mean, _) => {
                    running.mean(count(), |position| factors(position).0)
                }
                (Some(running), _, Some(bias)) if starts_at_bias => running
                    .of_products(|position| position.checked_sub(1).map_or((bias, 1.0), &factors)),
                (Some(running), _, Some(bias)) => {
                    running.finishing().add(running.of_products(&factors), bias)
                }
                (Some(running), _, None) => running.of_products(&factors),
                (None, Kind::Mean, _) if float.uses_reciprocal() => {
                    let inverse = float.reciprocal(count() as f64);
                    float.exact_mean(terms.map(|(value, _)| (value, inverse)), 1.0)
                }
                (None, Kind::Mean, _) => float.exact_mean(terms, count() as f64),
                (None, ..) => float.exact_mean(terms, 1.0),
            };
            encoder.encode(value, self.operands(inputs, index))
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let dtype = self.y.dtype;
        let mut behaviours = match self.kind {
            Kind::Sum => float_sum::behaviours(dtype),
            Kind::Mean => [vec![(&RECIPROCAL).into()], float_sum::behaviours(dtype)].concat(),
            Kind::SumOfProducts(operands) => float_sum::behaviours_of_products(operands, dtype),
        };
        if self.has_bias {
            behaviours.extend([&BIAS_FIRST, &DROPPED_BIAS].map(Behaviour::from));
        }
        if self.kind == Kind::Mean && self.layout.has_padding() {
            behaviours.push((&WHOLE_WINDOW).into());
        }
        [behaviours, self.layout.behaviours()].concat()
    }

    fn covers(&self, input: usize, value: f64) -> bool {
        self.layout.covers(input, value)
    }

    fn facts(&self) -> Facts {
        self.layout.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.layout.depth())
    }

    fn summed(&self) -> Option<Summed> {
        Some(Summed {
            along: self.layout.along().filter(|_| !self.has_bias)?,
            is_mean: self.kind == Kind::Mean,
        })
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(match self.y.shape.last() {
            Some(channels) if self.has_bias && input == self.layout.inputs() => {
                vec![index % channels]
            }
            _ => self.layout.sources(input, index),
        })
    }

    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        let leeway = self.leeways(inputs, results.working)?;
        results.judged().find_map(|(index, y)| {
            let magnitudes = self.all_factors(inputs, index).map(|(a, b)| (a * b).abs());
            let most = magnitudes.sum::<f64>() / self.divisor(index);
            let excess = y.abs() - most * (1.0 + COARSEST_ROUNDING);
            let is_broken = y.is_finite() && excess > 0.0 && excess > leeway(index);
            is_broken.then(|| Law::WithinMagnitudes(most).broken_at(index, y))
        })
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let format = self.y.dtype.float_format();
        Some(Box::new(move |index| {
            let terms = self.products(inputs, index);
            let sum: f64 = terms.iter().sum();
            if self.is_exact(inputs, index, working) {
                // Only storing it can round.
                let is_stored_exactly = format.round(sum) == sum;
                return if is_stored_exactly {
                    0.0
                } else {
                    format.spacing(sum)
                };
            }
            let divisor = self.divisor(index);
            leeway::of_running_sum(&terms, working) / divisor
                + leeway::of_storing(format, sum / divisor)
                + terms.len() as f64 * leeway::of_flushing(working)
        }))
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let format = self.y.dtype.float_format();
        Some(Box::new(move |index| {
            let terms = self.products(inputs, index);
            let (count, additions) = (terms.len(), terms.len().saturating_sub(1));
            let (roundings, underflows) = match self.kind {
                _ if self.is_exact(inputs, index, format) => (0, 0),
                // An addition whose result is subnormal is exact.
                Kind::Sum => (additions, 0),
                // The count, its reciprocal and the product with that may each be rounded.
                Kind::Mean => (additions + 3, count),
                // Each further input is a scale or an offset of the second.
                Kind::SumOfProducts(_) => (additions + self.layout.inputs() - 1, count),
            };
            SumScale::of_sum(
                format,
                terms.iter().copied(),
                self.divisor(index),
                roundings,
                underflows,
            )
        }))
    }
}

//! An op whose outputs are each a sum of floats, of their products, or their mean.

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
use crate::steps::terms;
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

/// Where the terms of each output lie in the inputs.
pub trait Layout: Send + Sync {
    /// The number of terms behind each output.
    fn depth(&self) -> usize;

    /// For the output at `index`: gives each term's index in the first input, and in the second if
    /// there is one.
    fn terms(&self, index: usize) -> impl Fn(usize) -> [usize; 2];

    /// For each input. `None` if the terms lie along several axes.
    fn along(&self) -> Option<Vec<Along>>;

    fn facts(&self) -> Facts;
}

pub struct Summation<L> {
    pub kind: Kind,
    pub layout: L,
    pub y: Spec,
}

impl<L: Layout> Summation<L> {
    /// The two factors of each term of the output at `index`. A term that is no product has the
    /// factor 1.
    fn factors<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
    ) -> impl Fn(usize) -> (f64, f64) + 'a {
        let indices = self.layout.terms(index);
        move |position| {
            let [first, second] = indices(position);
            (
                inputs[0].value(first),
                inputs.get(1).map_or(1.0, |input| input.value(second)),
            )
        }
    }

    /// Whether the output at `index` needs no rounding in `format`, in any order.
    fn is_exact(&self, inputs: &[Tensor], index: usize, format: Format) -> bool {
        let factors = (0..self.layout.depth()).map(self.factors(inputs, index));
        self.kind != Kind::Mean && leeway::is_exact_in_any_order(factors, format)
    }

    /// The stored operands of the output at `index`, in the order in which they are added.
    fn operands<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
    ) -> impl Iterator<Item = (DType, u64)> + 'a {
        let terms = (0..self.layout.depth()).map(self.layout.terms(index));
        terms
            .flat_map(|indices| inputs.iter().zip(indices))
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
        let running = RunningSum::chosen(self.y.dtype, depth, with);
        let kept = terms::kept(depth, with);
        let encoder = NanEncoder::new(self.y.dtype, with);
        Formula::Outputs(vec![Box::new(move |index| {
            let factors = self.factors(inputs, index);
            let terms = kept.clone().map(&factors);
            let value = match (&running, self.kind) {
                (Some(running), Kind::Mean) => running.mean(depth, |position| factors(position).0),
                (Some(running), _) => running.of_products(&factors),
                (None, Kind::Mean) if float.uses_reciprocal() => {
                    let inverse = float.reciprocal(depth as f64);
                    float.exact_mean(terms.map(|(value, _)| (value, inverse)), 1.0)
                }
                (None, Kind::Mean) => float.exact_mean(terms, depth as f64),
                (None, _) => float.exact_mean(terms, 1.0),
            };
            encoder.encode(value, self.operands(inputs, index))
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let dtype = self.y.dtype;
        match self.kind {
            Kind::Sum => float_sum::behaviours(dtype),
            Kind::Mean => [vec![(&RECIPROCAL).into()], float_sum::behaviours(dtype)].concat(),
            Kind::SumOfProducts(operands) => float_sum::behaviours_of_products(operands, dtype),
        }
    }

    fn facts(&self) -> Facts {
        self.layout.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.layout.depth())
    }

    fn summed(&self) -> Option<Summed> {
        Some(Summed {
            along: self.layout.along()?,
            is_mean: self.kind == Kind::Mean,
        })
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        let terms = (0..self.layout.depth()).map(self.layout.terms(index));
        Some(terms.map(|indices| indices[input]).collect())
    }

    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        let depth = self.layout.depth();
        let divisor = if self.kind == Kind::Mean {
            depth as f64
        } else {
            1.0
        };
        let leeway = self.leeways(inputs, results.working)?;
        results.judged().find_map(|(index, y)| {
            let factors = (0..depth).map(self.factors(inputs, index));
            let most = factors.map(|(a, b)| (a * b).abs()).sum::<f64>() / divisor;
            let excess = y.abs() - most * (1.0 + COARSEST_ROUNDING);
            let is_broken = y.is_finite() && excess > 0.0 && excess > leeway(index);
            is_broken.then(|| Law::WithinMagnitudes(most).broken_at(index, y))
        })
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let depth = self.layout.depth();
        let format = self.y.dtype.float_format();
        Some(Box::new(move |index| {
            let factors = (0..depth).map(self.factors(inputs, index));
            let terms: Vec<f64> = factors.map(|(a, b)| a * b).collect();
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
            let divisor = if self.kind == Kind::Mean {
                depth as f64
            } else {
                1.0
            };
            leeway::of_running_sum(&terms, working) / divisor
                + leeway::of_storing(format, sum / divisor)
                + depth as f64 * leeway::of_flushing(working)
        }))
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let depth = self.layout.depth();
        let format = self.y.dtype.float_format();
        let additions = depth.saturating_sub(1);
        Some(Box::new(move |index| {
            let factors = self.factors(inputs, index);
            let terms = (0..depth).map(&factors).map(|(a, b)| a * b);
            match self.kind {
                _ if self.is_exact(inputs, index, format) => {
                    SumScale::of_sum(format, terms, 1.0, 0, 0)
                }
                // An addition whose result is subnormal is exact.
                Kind::Sum => SumScale::of_sum(format, terms, 1.0, additions, 0),
                // The count, its reciprocal and the product with that may each be rounded.
                Kind::Mean => SumScale::of_sum(format, terms, depth as f64, additions + 3, depth),
                Kind::SumOfProducts(_) => {
                    SumScale::of_sum(format, terms, 1.0, additions + 1, depth)
                }
            }
        }))
    }
}

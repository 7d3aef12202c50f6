//! The mean of codes, as codes at another scale.

use super::groups::Groups;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::{DType, Exact, Format, Rounding};
use crate::op::summation::Layout;
use crate::op::{Elements, Formula, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::{Coder, ZERO_POINT_FIRST, narrowing};
use crate::steps::division::RECIPROCAL;
use crate::steps::float::Float;
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::integer_sum::{self, IntegerSum, STORED_PRODUCTS, Term};
use crate::steps::operands::{self, Codes, Coding};
use crate::steps::rounding;
use crate::steps::staged::{self, STAGED};
use crate::tensor::Tensor;

pub struct QuantizedMean {
    pub x: Spec,
    pub y: Spec,
    pub groups: Groups,
}

/// The input and the output, as one kernel reads them.
#[derive(Clone, Copy)]
struct Tensors<'a> {
    codes: Codes<'a>,
    from: Coding<'a>,
    to: Coding<'a>,
}

impl Tensors<'_> {
    fn term(&self, index: usize) -> Term {
        let stored = self.codes.at(index);
        Term {
            centred: self.from.centre(stored, self.from.zero_point(0)),
            stored,
        }
    }

    fn dequantized(&self, index: usize) -> f64 {
        Format::F32.round(self.term(index).centred as f64 * self.from.scale(0))
    }
}

impl QuantizedMean {
    fn tensors<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Tensors<'a> {
        let [from, to] = Coding::pair(&self.x, &self.y, with);
        Tensors {
            codes: Codes::new(&self.x, &inputs[0], with),
            from,
            to,
        }
    }

    /// Sums the codes as integers, and rounds the exact quotient.
    fn by_integer_sums<'a>(&'a self, tensors: Tensors<'a>, with: &Behaviours) -> Elements<'a> {
        let count = self.groups.size();
        let sum = IntegerSum::new(count, with);
        let float = Float::f32(with);
        let coder = Coder::new(self.y.dtype, Rounding::TiesEven, with);
        let rounding = rounding::chosen(with, Rounding::TiesEven);
        let adds_zero_point_first = with.has(&ZERO_POINT_FIRST);
        let (scale, zero_point) = (tensors.to.scale(0), tensors.to.zero_point(0));
        codes(self.y.dtype, move |index| {
            let members = self.groups.members(index);
            let sum = sum.add(0, (0..count).map(|member| tensors.term(members(member))));
            let mut dividend = Exact::from(sum as f64) * tensors.from.scale(0);
            let mut divisor = Exact::from(count as f64) * scale;
            if float.uses_reciprocal() {
                let inverse_scale = float.reciprocal(scale).min(f32::MAX.into());
                dividend = dividend * float.reciprocal(count as f64) * inverse_scale;
                divisor = Exact::from(1.0);
            }
            if adds_zero_point_first {
                coder.steps(dividend.over(&divisor, Format::F32), zero_point)
            } else {
                coder.convert(dividend.over_to_integer(&divisor, rounding), zero_point)
            }
        })
    }

    /// Dequantizes, keeps a running sum in `accumulator`, and quantizes the mean.
    fn by_float_sums<'a>(
        &'a self,
        tensors: Tensors<'a>,
        accumulator: DType,
        with: &Behaviours,
    ) -> Elements<'a> {
        let count = self.groups.size();
        let running = RunningSum::new(accumulator, count, with);
        let coder = Coder::new(self.y.dtype, Rounding::TiesEven, with);
        codes(self.y.dtype, move |index| {
            let members = self.groups.members(index);
            let mean = running.mean(count, |member| tensors.dequantized(members(member)));
            coder.quotient(mean, tensors.to.scale(0), tensors.to.zero_point(0))
        })
    }

    fn in_stages<'a>(
        &'a self,
        tensors: Tensors<'a>,
        accumulator: DType,
        with: &Behaviours,
    ) -> Elements<'a> {
        let row_length = self
            .groups
            .reduced_lengths()
            .next()
            .expect("a mean has an axis");
        let running = RunningSum::new(accumulator, row_length, with);
        let coder = Coder::new(self.y.dtype, Rounding::TiesAway, with);
        codes(self.y.dtype, move |index| {
            let members = self.groups.members(index);
            let row_code = |start: usize| {
                let mean = running.mean(row_length, |along| {
                    tensors.dequantized(members(start + along))
                });
                coder.quotient(mean, tensors.to.scale(0), tensors.to.zero_point(0))
            };
            let first_stage = (0..self.groups.size())
                .step_by(row_length)
                .map(row_code)
                .collect();
            staged::later_stages(first_stage, self.groups.reduced_lengths().skip(1))
        })
    }
}

impl Reference for QuantizedMean {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let tensors = self.tensors(inputs, with);
        let elements = match float_sum::accumulator(with) {
            accumulator if with.has(&STAGED) => {
                self.in_stages(tensors, accumulator.unwrap_or(DType::F32), with)
            }
            Some(accumulator) => self.by_float_sums(tensors, accumulator, with),
            None => self.by_integer_sums(tensors, with),
        };
        elements.into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            rounding::behaviours(),
            [&RECIPROCAL, &ZERO_POINT_FIRST, &STAGED, &STORED_PRODUCTS]
                .map(Behaviour::from)
                .into(),
            narrowing(self.y.dtype),
            float_sum::accumulators(),
            operands::behaviours(&[&self.x]),
            operands::coding_behaviours(&self.y),
            operands::exchanges(),
            integer_sum::behaviours(&[self.x.dtype]),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesEven)]
    }

    fn facts(&self) -> Facts {
        let mut facts = self.groups.facts();
        facts.push(operands::scales_fact(&self.x, &self.y));
        facts
    }

    fn depth(&self) -> Option<usize> {
        Some(self.groups.size())
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let tensors = self.tensors(inputs, &Behaviours::NONE);
        let members = self.groups.members(index);
        let count = self.groups.size();
        let sum: i64 = (0..count)
            .map(|member| tensors.term(members(member)).centred)
            .sum();
        let steps = sum as f64 * self.x.scale(0) / (count as f64 * self.y.scale(0));
        Some(Unrounded::in_steps_of(
            &self.y,
            index,
            "mean / scale",
            steps,
        ))
    }

    fn sources(&self, _: usize, index: usize) -> Option<Vec<usize>> {
        let members = self.groups.members(index);
        Some((0..self.groups.size()).map(members).collect())
    }

    fn lever(&self, _: usize, index: usize) -> Option<usize> {
        Some(self.groups.members(index)(0))
    }
}

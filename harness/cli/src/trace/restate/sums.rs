//! The sums of an integer product, and what a node goes on to make of them.

use driftcheck::DType;
use driftcheck_core::answer::Answer;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::products::Product;
use super::{Evidence, Restated, Steps, draft, gather, input};
use crate::trace::findings::Stage;
use crate::trace::operation::{Grid, Sums};

/// How many sums become cases of `dot`.
const DOTS: usize = 32;

/// Its elements are numbered as those of `product`.
pub struct IntegerProduct<'a> {
    product: Product,
    a_steps: Steps,
    /// For the product's own columns.
    b_steps: Steps,
    evidence: &'a Evidence,
}

impl<'a> IntegerProduct<'a> {
    pub fn new(
        product: Product,
        a_steps: Steps,
        b_steps: &Steps,
        evidence: &'a Evidence,
    ) -> Option<Self> {
        a_steps.is_single().then(|| Self {
            b_steps: b_steps.at(&product.columns),
            product,
            a_steps,
            evidence,
        })
    }

    pub fn restate(&self, sums: &Sums) -> Option<Restated> {
        match sums {
            Sums::Kept => Some(self.as_dots(Stage::Whole, |profile, at| self.output(profile, at))),
            Sums::AsFloats { bias } => self.as_floats(&self.bias(bias, DType::F32)?),
            Sums::AsCodes { bias, grid } => self.as_codes(bias, grid),
        }
    }

    fn elements(&self) -> std::ops::Range<usize> {
        0..self.product.indices.len()
    }

    fn column(&self, at: usize) -> usize {
        at % self.product.columns.len()
    }

    fn output(&self, profile: usize, at: usize) -> f64 {
        self.evidence.outputs[0][profile].value(self.product.indices[at])
    }

    /// One for each of the product's columns.
    fn bias(&self, name: &Option<String>, dtype: DType) -> Option<Tensor> {
        let columns = &self.product.columns;
        let Some(name) = name else {
            return Some(Tensor::from_bits(dtype, &[columns.len()], |_| 0));
        };
        let bias = self.evidence.operands.get(name)?;
        let is_one_row = bias.shape().last() == Some(&bias.len());
        let has_every_column = columns.iter().all(|&column| column < bias.len());
        (is_one_row && has_every_column).then(|| gather(bias, &[columns.len()], columns))
    }

    fn sum_with(&self, at: usize, [a_zero, b_zero]: [i64; 2]) -> f64 {
        let [a, b] = self.product.terms(at);
        let products = a.values().zip(b.values());
        products
            .map(|(a, b)| (a - a_zero as f64) * (b - b_zero as f64))
            .sum()
    }

    /// The sum of the products, once the zero points are taken off.
    fn exact_sum(&self, at: usize) -> f64 {
        let b_zero = self.b_steps.zero_point(self.column(at));
        self.sum_with(at, [self.a_steps.zero_point(0), b_zero])
    }

    /// `dot` has no zero points, and kernels too multiply the codes as they are and correct for
    /// those afterwards. So a sum's error is that of its dot product. The furthest off come first.
    fn as_dots(&self, stage: Stage, sum: impl Fn(usize, usize) -> f64) -> Restated {
        let apart = |&at: &usize| (sum(0, at) - sum(1, at)).abs() as u64;
        let chosen = self.elements().sorted_by_key(apart).rev().take(DOTS);
        let chosen = chosen.collect_vec();
        let case = |profile: usize, at: usize| {
            let error = sum(profile, at) - self.exact_sum(at);
            let dot = Tensor::from_values(DType::I32, &[], |_| self.sum_with(at, [0, 0]) + error);
            let [a, b] = self.product.terms(at);
            let draft = draft("dot", Params::new(), vec![input("a", a), input("b", b)]);
            (draft, Answer::from(dot))
        };
        let cases = |profile| chosen.iter().map(|&at| case(profile, at)).collect();
        Restated::new(stage, std::array::from_fn(cases))
    }

    /// If an output is further off than rounding can take it, its sum is wrong. Otherwise the sums
    /// are right, and what is left is to scale them and add the bias.
    fn as_floats(&self, bias: &Tensor) -> Option<Restated> {
        let scale = |at| f64::from(self.a_steps.scale(0) * self.b_steps.scale(self.column(at)));
        let bias = |at| bias.value(self.column(at));
        let implied_sum = |profile, at| (self.output(profile, at) - bias(at)) / scale(at);
        let sums = self.elements().map(|at| self.exact_sum(at)).collect_vec();
        let has_wrong_sum = |(profile, at): (usize, usize)| {
            let magnitude = sums[at].abs() + (bias(at) / scale(at)).abs();
            let rounding = 0.5 + 4.0 * f64::from(f32::EPSILON) * magnitude;
            (implied_sum(profile, at) - sums[at]).abs() > rounding
        };
        if (0..2).cartesian_product(self.elements()).any(has_wrong_sum) {
            let sum = |profile, at| implied_sum(profile, at).round();
            return Some(self.as_dots(Stage::IntegerSums, sum));
        }
        let outputs = &self.evidence.outputs[0];
        let shape = [sums.len()];
        let inputs = vec![
            input("a", Tensor::from_values(DType::F32, &shape, |at| sums[at])),
            input("b", Tensor::from_values(DType::F32, &shape, scale)),
            input("c", Tensor::from_values(DType::F32, &shape, bias)),
        ];
        let draft = draft("multiply_add", Params::new(), inputs);
        let indices = &self.product.indices;
        (outputs[0].dtype() == DType::F32)
            .then(|| Restated::of(Stage::ScaleAndBias, draft, outputs, &shape, indices))
    }

    fn as_codes(&self, bias: &Option<String>, grid: &Grid) -> Option<Restated> {
        let Product { a, b, indices, .. } = &self.product;
        let (outputs, shape) = (&self.evidence.outputs[0], self.product.shape());
        let steps = Steps::of(grid, &self.evidence.operands).filter(Steps::is_single)?;
        let params = steps.output_params(outputs[0].dtype(), 0);
        let draft = if bias.is_none() {
            let a = self.a_steps.input("a", a.clone(), 0)?;
            let b = self.b_steps.input("b", b.clone(), -1)?;
            draft("qlinear_matmul", params, vec![a, b])
        } else {
            let (depth, width) = (self.product.depth(), shape[1]);
            let transposed = |at: usize| b.bits(at % depth * width + at / depth);
            let weights = Tensor::from_bits(b.dtype(), &[width, depth], transposed);
            let inputs = vec![
                self.a_steps.input("x", a.clone(), 0)?,
                self.b_steps.input("weights", weights, 0)?,
                input("bias", self.bias(bias, DType::I32)?),
            ];
            draft("fully_connected", params, inputs)
        };
        Some(Restated::of(Stage::Whole, draft, outputs, &shape, indices))
    }
}

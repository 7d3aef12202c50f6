//! The sums of an integer product, and what a node goes on to make of them.

use driftcheck::DType;
use driftcheck_core::number::{Exact, Format};
use driftcheck_core::params::Params;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::products::Product;
use super::selection::{Selection, scattered};
use super::{Case, Evidence, Restated, Sample, Steps, draft, gather, input};
use crate::operation::{Clamp, Grid, Sums};
use crate::trace::findings::Stage;

/// How many sums become cases of `dot`.
const DOTS: usize = 48;
const CHECKED_DOTS: usize = 256;

/// Its elements are numbered as those of `product`.
pub struct IntegerProduct<'a> {
    product: Product,
    a_steps: &'a Steps,
    /// For the product's own columns.
    b_steps: Steps,
    /// The sums of the products, once the zero points are taken off.
    sums: Vec<f64>,
    evidence: &'a Evidence,
}

fn centred_sum([row, column]: [&[f64]; 2], [a_zero, b_zero]: [f64; 2]) -> f64 {
    let mut sum = 0.0;
    for (a, b) in row.iter().zip(column) {
        sum += (a - a_zero) * (b - b_zero);
    }
    sum
}

impl<'a> IntegerProduct<'a> {
    pub fn new(
        product: Product,
        [a_steps, b_steps]: &'a [Steps; 2],
        evidence: &'a Evidence,
    ) -> Option<Self> {
        let mut scales = a_steps.scales.iter().chain(&b_steps.scales);
        if !a_steps.is_single() || !scales.all(|scale| scale.is_finite()) {
            return None;
        }
        let b_steps = b_steps.at(&product.columns);
        let sum = |at: usize| {
            let zeros = [
                a_steps.zero_point(0),
                b_steps.zero_point(at % product.columns.len()),
            ];
            centred_sum(product.lines(at), zeros.map(|zero| zero as f64))
        };
        Some(Self {
            sums: (0..product.indices.len()).map(sum).collect(),
            product,
            a_steps,
            b_steps,
            evidence,
        })
    }

    pub fn restate(&self, sums: &Sums, selection: &Selection) -> Option<Sample> {
        let dots = selection.size(DOTS, CHECKED_DOTS);
        match sums {
            Sums::Kept => {
                let whole =
                    self.as_dots(Stage::Whole, dots, |profile, at| self.output(profile, at));
                Some(Sample::new(
                    "dot",
                    &self.product.indices,
                    |at| self.sums[at],
                    whole,
                ))
            }
            Sums::AsFloats { bias } => self.as_floats(&self.bias(bias, DType::F32)?, dots),
            Sums::AsCodes { bias, grid, clamp } => self.as_codes(bias, grid, *clamp),
        }
    }

    fn column(&self, at: usize) -> usize {
        at % self.product.columns.len()
    }

    fn output(&self, profile: usize, at: usize) -> f64 {
        self.evidence.outputs[0][profile].value(self.product.indices[at])
    }

    /// The product of the two scales, which f64 holds exactly.
    fn scale(&self, at: usize) -> f64 {
        f64::from(self.a_steps.scale(0)) * f64::from(self.b_steps.scale(self.column(at)))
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

    /// `dot` has no zero points, and kernels too multiply the codes as they are and correct for
    /// those afterwards. So a sum's error is that of its dot product. The sums that are furthest
    /// apart are taken in turn with any others.
    fn as_dots(
        &self,
        stage: Stage,
        most: usize,
        sum: impl Fn(usize, usize) -> f64,
    ) -> Option<Restated> {
        let apart = |&at: &usize| (sum(0, at) - sum(1, at)).abs() as u64;
        let differing = (0..self.sums.len()).filter(|at| apart(at) > 0);
        let furthest_first = differing.sorted_by_cached_key(apart).rev();
        let chosen = furthest_first.interleave(scattered(self.sums.len()));
        let chosen = chosen.unique().take(most).collect_vec();
        let mut cases = [Vec::new(), Vec::new()];
        for &at in &chosen {
            let [a, b] = self.product.factors(at);
            let dot = Case::of(draft(
                "dot",
                Params::new(),
                vec![input("a", a), input("b", b)],
            ))?;
            for (profile, cases) in cases.iter_mut().enumerate() {
                let answer = dot.golden.tensors()[0].value(0) + sum(profile, at) - self.sums[at];
                cases.push((
                    dot.clone(),
                    Tensor::from_values(DType::I32, &[], |_| answer).into(),
                ));
            }
        }
        let indices = chosen.iter().map(|&at| self.product.indices[at]).collect();
        Restated::new(stage, cases, indices)
    }

    /// If an output is further off than rounding can take it, its sum is wrong. Only where no sum
    /// is wrong can the scaling be seen by itself.
    fn as_floats(&self, bias: &Tensor, dots: usize) -> Option<Sample> {
        let (outputs, indices) = (&self.evidence.outputs[0], &self.product.indices);
        if outputs[0].dtype() != DType::F32 || !bias.values().all(f64::is_finite) {
            return None;
        }
        let bias = |at| bias.value(self.column(at));
        // Kernels round the scale before they use it.
        let rounded_scale = |at| f64::from(self.scale(at) as f32);
        let implied_sum = |profile, at: usize| {
            let implied = (self.output(profile, at) - bias(at)) / rounded_scale(at);
            let magnitude = self.sums[at].abs() + (bias(at) / rounded_scale(at)).abs();
            let rounding = 0.5 + 4.0 * f64::from(f32::EPSILON) * magnitude;
            if implied.is_finite() && (implied - self.sums[at]).abs() > rounding {
                implied.round()
            } else {
                self.sums[at]
            }
        };
        let mut stages = Vec::from_iter(self.as_dots(Stage::IntegerSums, dots, implied_sum));
        let mut places = (0..2).cartesian_product(0..indices.len());
        if places.all(|(profile, at)| implied_sum(profile, at) == self.sums[at]) {
            let shape = [indices.len()];
            let inputs = vec![
                input(
                    "a",
                    Tensor::from_values(DType::F32, &shape, |at| self.sums[at]),
                ),
                input("b", Tensor::from_values(DType::F32, &shape, rounded_scale)),
                input("c", Tensor::from_values(DType::F32, &shape, bias)),
            ];
            let draft = draft("multiply_add", Params::new(), inputs);
            stages.extend(Restated::of(
                Stage::ScaleAndBias,
                draft,
                outputs,
                &shape,
                indices,
            ));
        }
        let real = |at: usize| self.sums[at].mul_add(self.scale(at), bias(at));
        Some(Sample::new("qlinear_matmul", indices, real, stages))
    }

    fn as_codes(&self, bias_name: &Option<String>, grid: &Grid, clamp: Clamp) -> Option<Sample> {
        let Product { a, b, indices, .. } = &self.product;
        let (outputs, shape) = (&self.evidence.outputs[0], self.product.shape());
        let steps = Steps::of(grid, &self.evidence.operands);
        let steps = steps.filter(|steps| {
            steps.is_single() && steps.scale(0).is_normal() && steps.scale(0) > 0.0
        })?;
        let bias = self.bias(bias_name, DType::I32)?;
        let (op, inputs) = if bias_name.is_none() && clamp == Clamp::None {
            let a = self.a_steps.input("a", a.clone(), 0);
            (
                "qlinear_matmul",
                vec![a, self.b_steps.input("b", b.clone(), -1)],
            )
        } else {
            let (depth, width) = (self.product.depth(), shape[1]);
            let transposed = |at: usize| b.bits(at % depth * width + at / depth);
            let weights = Tensor::from_bits(b.dtype(), &[width, depth], transposed);
            let inputs = vec![
                self.a_steps.input("x", a.clone(), 0),
                self.b_steps.input("weights", weights, 0),
                Some(input("bias", bias.clone())),
            ];
            ("fully_connected", inputs)
        };
        let whole = Option::from_iter(inputs).and_then(|inputs| {
            let params = [steps.output_params(outputs[0].dtype(), 0), clamp.params()];
            let draft = draft(op, params.concat(), inputs);
            Restated::of(Stage::Whole, draft, outputs, &shape, indices)
        });
        // One rounding to f64 keeps a tie a tie.
        let real = |at: usize| {
            let value = Exact::from(self.sums[at] + bias.value(self.column(at))) * self.scale(at);
            let [low, high] = clamp.ends().map(|end| steps.position_of(end, 0));
            let position = value.over(&f64::from(steps.scale(0)).into(), Format::F64);
            (position + steps.zero_point(0) as f64).clamp(low, high)
        };
        Some(Sample::new(op, indices, real, whole))
    }
}

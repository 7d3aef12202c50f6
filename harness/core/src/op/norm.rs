//! What `rms_norm` and `layer_norm` share: each row over the root of its mean square.

use super::args::Args;
use super::declaration::Built;
use super::law::{BrokenLaw, COARSEST_ROUNDING, Law, Results};
use super::leeway::{self, Leeways};
use super::param::{Param, ParamKind};
use super::reference::{Formula, Reference};
use super::rows::Rows;
use super::summation::Layout;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::compare::{Overflow, SumScale, SumScales, growth};
use crate::number::{Accumulator, DType, Exact, Format, precise};
use crate::spec::Spec;
use crate::steps::float;
use crate::steps::row_statistics::{self, ONE_PASS_VARIANCE, OnePass};
use crate::tensor::Tensor;

pub const PARAMS: &[Param] = &[Param::new("epsilon", ParamKind::Number)];
pub const OPTIONAL_INPUTS: &[&str] = &["weights", "bias"];
const DEFAULT_EPSILON: f32 = 1e-5;
/// Bounds the relative error of the few operations that are done in f64.
const MARGIN: f64 = 1.0 / (1_u64 << 46) as f64;
/// The worst case takes a kernel's root and division, or its `rsqrt` and product, to be within 4
/// ULPs.
const ROUNDINGS_OF_SCALING: f64 = 8.0;
/// The relative error of Arm's estimate of the reciprocal root, after one Newton step.
const APPROXIMATE_ROOT: f64 = 3e-5;

/// What is taken from each element before the row is scaled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Centre {
    Zero,
    Mean,
}

pub fn build(args: &mut Args<'_>, centre: Centre) -> Built {
    let (x, rows) = Rows::read(args)?;
    let epsilon = args.optional("epsilon", DEFAULT_EPSILON.into(), |field| {
        let epsilon = field.float(DType::F32)?;
        if epsilon >= 0.0 && epsilon.is_finite() {
            Ok(epsilon)
        } else {
            Err(field.expected("a finite number that is not negative"))
        }
    })?;
    let types: &[DType] = if x.dtype == DType::F32 {
        &[DType::F32]
    } else {
        &[x.dtype, DType::F32]
    };
    let given = Vec::from_iter(OPTIONAL_INPUTS.iter().filter(|name| args.has_input(name)));
    for name in &given {
        args.shaped(
            name,
            types,
            &[rows.length],
            "one value for each place in a row",
        )?;
    }
    let position = |name| Some(1 + given.iter().position(|known| **known == name)?);
    let y = Spec::new("y", x.dtype, &x.shape);
    Ok(Box::new(Norm {
        weights: position("weights"),
        bias: position("bias"),
        centre,
        epsilon,
        rows,
        y,
    }))
}

struct Norm {
    centre: Centre,
    epsilon: f64,
    rows: Rows,
    y: Spec,
    /// Their positions among the inputs.
    weights: Option<usize>,
    bias: Option<usize>,
}

/// What an element is multiplied by once it is normalised, and what is then added.
#[derive(Clone, Copy)]
struct Affine {
    weight: f64,
    bias: Option<f64>,
}

impl Affine {
    fn apply(self, normalised: f64) -> f64 {
        let product = normalised * self.weight;
        self.bias.map_or(product, |bias| product + bias)
    }

    fn size_of_bias(self) -> f64 {
        self.bias.map_or(0.0, f64::abs)
    }
}

/// A row, with its exact sums.
struct SummedRow {
    values: Vec<f64>,
    /// The length times what is taken from each element.
    total: Exact,
    /// The length squared times what is under the root.
    spread: Exact,
    /// What is taken from each element, as the nearest f64 and then what that leaves out.
    centre: [f64; 2],
    root: f64,
    /// Whether `centre` and `root` come from rounded totals, and not from the exact sums.
    is_rounded: bool,
    one_pass: Option<OnePass>,
}

impl SummedRow {
    fn estimate(&self, position: usize) -> f64 {
        let [leading, trailing] = self.centre;
        (self.values[position] - leading - trailing) / self.root
    }

    fn rounded(&self, position: usize, affine: Affine, format: Format) -> f64 {
        let normalised = self.estimate(position);
        let estimate = affine.apply(normalised);
        if let Some(one_pass) = self.one_pass {
            let product = normalised * self.root * affine.weight;
            return one_pass.scaled(product, self.root * self.root) + affine.bias.unwrap_or(-0.0);
        } else if self.is_rounded || !estimate.is_finite() || normalised * affine.weight == 0.0 {
            return estimate;
        }
        // A bias may cancel most of the product.
        let margin =
            MARGIN * ((normalised * affine.weight).abs() + affine.size_of_bias()) / estimate.abs();
        let quick = (margin < 0.5).then(|| format.round_if_clear(estimate, margin));
        quick
            .flatten()
            .unwrap_or_else(|| self.rounded_slowly(position, affine, format))
    }

    /// The square of the product is a fraction, so its root can be rounded exactly, even on a tie.
    fn rounded_slowly(&self, position: usize, affine: Affine, format: Format) -> f64 {
        let deviation =
            Exact::from(self.values[position]) * self.values.len() as f64 - self.total.clone();
        let weighted = deviation * affine.weight;
        let square = precise::divide(&weighted.times(&weighted), &self.spread);
        let product = precise::sqrt(&square) * (self.estimate(position) * affine.weight).signum();
        (product + affine.bias.unwrap_or(0.0).into()).round(format)
    }
}

impl Norm {
    fn affine(&self, inputs: &[Tensor], position: usize) -> Affine {
        let value = |input: Option<usize>| Some(inputs[input?].value(position));
        Affine {
            weight: value(self.weights).unwrap_or(1.0),
            bias: value(self.bias),
        }
    }

    fn is_affine(&self) -> bool {
        self.weights.or(self.bias).is_some()
    }

    fn row(&self, values: Vec<f64>) -> SummedRow {
        let mut row = SummedRow {
            total: Exact::default(),
            spread: Exact::default(),
            centre: [0.0; 2],
            root: f64::NAN,
            is_rounded: false,
            one_pass: None,
            values,
        };
        let values = row.values.iter().copied();
        if !values.clone().all(f64::is_finite) {
            // As in IEEE arithmetic, an infinite root leaves zeros, and an infinite mean only NaNs.
            if self.centre == Centre::Zero {
                row.root = values.map(f64::abs).sum();
            }
            return row;
        }
        let length = Exact::from(row.values.len() as f64);
        if self.centre == Centre::Mean {
            row.total = Accumulator::sum(values.clone());
            let leading = row.total.over(&length, Format::F64);
            let rest = row.total.clone() - length.clone() * leading;
            row.centre = [leading, rest.over(&length, Format::F64)];
        }
        let squares = Accumulator::sum(values.map(|value| value * value));
        let length_squared = length.times(&length);
        row.spread = squares.times(&length) - row.total.times(&row.total)
            + length_squared.clone() * self.epsilon;
        row.root = row.spread.over(&length_squared, Format::F64).sqrt();
        row
    }

    /// `row`, with the centre and the root that a kernel which behaves as `with` has.
    fn gathered(&self, mut row: SummedRow, with: &Behaviours) -> SummedRow {
        if !row.root.is_normal() {
            return row;
        }
        let (values, length) = (row.values.iter().copied(), row.values.len() as f64);
        if let Some(total) = row_statistics::narrow_total(values.clone(), with) {
            let centre = if self.centre == Centre::Mean {
                total / length
            } else {
                0.0
            };
            let squares = values.map(|value| (value - centre) * (value - centre));
            let total = row_statistics::narrow_total(squares, with).unwrap_or(f64::NAN);
            (row.centre, row.root) = ([centre, 0.0], (total / length + self.epsilon).sqrt());
            row.is_rounded = true;
        }
        row.one_pass = OnePass::chosen(&row.values, Format::F32, with);
        row
    }

    /// `size` is the mean magnitude of the terms behind the row's centre.
    fn sum_scale(&self, row: &SummedRow, size: f64, position: usize, affine: Affine) -> SumScale {
        let format = self.y.dtype.float_format();
        let (length, smallest) = (self.rows.length as f64, format.spacing(0.0));
        let y = row.estimate(position).abs();
        // These two are in units of the root.
        let error_of_centre = match self.centre {
            Centre::Zero => 0.0,
            Centre::Mean => (growth(format, length + 2.0) * size + smallest) / row.root,
        };
        let lost_to_underflow = 2.0 * smallest / (row.root * row.root);
        // A wrong centre adds its square to the mean square, and the root halves every relative
        // error.
        let under_root = (1.0 + growth(format, length + 7.0))
            * (1.0 + error_of_centre * error_of_centre + lost_to_underflow);
        let largest_factor = under_root.sqrt() * (1.0 + growth(format, ROUNDINGS_OF_SCALING + 2.0));
        let worst_case = y * (largest_factor - 1.0) + error_of_centre * largest_factor + smallest;
        let (weight, bias) = (affine.weight.abs(), affine.size_of_bias());
        let magnitude = weight * (y + size / row.root) + bias;
        let of_affine = if self.is_affine() {
            growth(format, 3.0) * (magnitude + weight * worst_case) + smallest
        } else {
            0.0
        };
        SumScale {
            magnitude,
            worst_case: weight * worst_case + of_affine,
            overflow: Overflow::default(),
            usual: (weight * y.max(size / row.root)).max(bias),
            is_narrowed: false,
        }
    }

    /// A sound kernel's error in the row's centre, in units of the root, and its relative error in
    /// the root.
    fn leeways_of_row(&self, row: &SummedRow, working: Format) -> [f64; 2] {
        let length = self.rows.length as f64;
        let of_centre = match self.centre {
            Centre::Zero => 0.0,
            Centre::Mean => leeway::of_running_sum(&row.values, working) / length / row.root,
        };
        let deviations = (0..self.rows.length).map(|position| row.estimate(position) * row.root);
        let squares: Vec<f64> = deviations.map(|deviation| deviation * deviation).collect();
        let of_mean_square =
            leeway::of_running_sum(&squares, working) / length / (row.root * row.root);
        let of_scaling = APPROXIMATE_ROOT + ROUNDINGS_OF_SCALING * working.unit_roundoff();
        [
            of_centre,
            (of_mean_square + of_centre * of_centre) / 2.0 + of_scaling,
        ]
    }
}

impl Reference for Norm {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let chosen = with.clone();
        let prepare = move |values| self.gathered(self.row(values), &chosen);
        let rounded = move |row: &SummedRow, position, format| {
            row.rounded(position, self.affine(inputs, position), format)
        };
        self.rows.formula(&inputs[0], with, prepare, rounded)
    }

    /// No order of adding is offered. Every output of a row depends on one rounded root, so almost
    /// any order would fit by chance.
    fn behaviours(&self) -> Vec<Behaviour> {
        let mut behaviours = [
            float::behaviours(self.y.dtype),
            row_statistics::narrow_totals(),
        ]
        .concat();
        behaviours
            .extend((self.centre == Centre::Mean).then(|| Behaviour::from(&ONE_PASS_VARIANCE)));
        behaviours
    }

    fn facts(&self) -> Facts {
        self.rows.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.rows.length)
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        (input > 0).then(|| vec![index % self.rows.length])
    }

    fn shares_sums(&self) -> bool {
        true
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let output = self.y.dtype.float_format();
        let prepare = move |values| {
            let row = self.row(values);
            (self.leeways_of_row(&row, working), row)
        };
        let leeway = move |([of_centre, of_root], row): &([f64; 2], SummedRow), position| {
            let y = row.estimate(position);
            let of_underflow = (leeway::of_flushing(working) + output.spacing(0.0)) / row.root;
            let affine = self.affine(inputs, position);
            let normalised =
                y.abs() * of_root + of_centre + of_underflow + leeway::of_storing(output, y);
            let of_storing = if self.is_affine() {
                leeway::of_storing(output, (y * affine.weight).abs() + affine.size_of_bias())
            } else {
                0.0
            };
            normalised * affine.weight.abs() + of_storing
        };
        Some(Box::new(self.rows.each(&inputs[0], prepare, leeway)))
    }

    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        if self.is_affine() {
            return None;
        }
        let length = self.rows.length as f64;
        let leeway = self.leeways(inputs, results.working)?;
        self.rows.judged(results).find_map(|(number, y)| {
            let row = self.row(self.rows.values(&inputs[0], number));
            let right = 1.0 - self.epsilon / (row.root * row.root);
            let mean = y.iter().sum::<f64>() / length;
            let mean_square = y.iter().map(|y| y * y).sum::<f64>() / length;
            let indices = (number * self.rows.length..).take(self.rows.length);
            // A row that overflows or underflows in a plain kernel has no size to keep.
            let has_a_size = (1e-3..=1.0).contains(&right)
                && (row.root * row.root * length) < results.working.max();
            let is_beyond = |error: f64| {
                let excess = error.abs() - COARSEST_ROUNDING;
                has_a_size
                    && error.is_finite()
                    && excess > 0.0
                    && excess > indices.clone().map(&leeway).fold(0.0, f64::max)
            };
            if self.centre == Centre::Mean && is_beyond(mean) {
                return Some(Law::RowMeanIsZero.broken_at(number, mean));
            }
            is_beyond(mean_square.sqrt() - right.sqrt())
                .then(|| Law::RowMeanSquareIs(right).broken_at(number, mean_square))
        })
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let prepare = |values: Vec<f64>| {
            let size = match self.centre {
                Centre::Zero => 0.0,
                Centre::Mean => {
                    values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64
                }
            };
            (self.row(values), size)
        };
        let scale = move |(row, size): &(SummedRow, f64), position| {
            self.sum_scale(row, *size, position, self.affine(inputs, position))
        };
        Some(Box::new(self.rows.each(&inputs[0], prepare, scale)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 64, ..crate::seeded() })]

        #[test]
        fn the_fast_path_agrees_with_the_slow_one(
            values in prop::collection::vec(-1.0..1_f32, 2..20),
            offset in prop::sample::select(vec![0.0, 1e4_f32]),
            weight in -2.0..2_f32,
            bias in prop::option::of(-2.0..2_f32),
            centre in prop::sample::select(vec![false, true]),
        ) {
            let norm = Norm {
                centre: if centre { Centre::Mean } else { Centre::Zero },
                epsilon: 1e-5,
                weights: None,
                bias: None,
                rows: Rows { count: 1, length: values.len() },
                y: Spec::new("y", DType::F32, &[values.len()]),
            };
            let row = norm.row(values.into_iter().map(|value| (value + offset).into()).collect());
            for position in 0..row.values.len() {
                let affine = Affine { weight: weight.into(), bias: bias.map(f64::from) };
                prop_assert_eq!(row.rounded(position, affine, Format::F32), row.rounded_slowly(position, affine, Format::F32));
            }
        }
    }
}

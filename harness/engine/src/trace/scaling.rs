//! Kernels that quantize their activations, add integers, and scale each sum back to a float.

use driftcheck_cause::Observation;
use driftcheck_cause::order::is_same;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::steps::dynamic;
use driftcheck_core::tensor::Tensor;
use itertools::iproduct;

use crate::operation::Clamp;

/// In which order a sum meets its two scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    Together,
    WeightsFirst,
    ActivationsFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaling {
    pub is_symmetric: bool,
    /// Whether each place of a convolution has a scale of its own, and not the image's.
    pub is_by_place: bool,
    pub factors: Factors,
    /// Whether the last product and the bias are rounded once.
    pub is_fused: bool,
}

/// How a kernel comes by the scale and its inverse.
#[derive(Clone, Copy)]
enum Division {
    ScaleFirst,
    ScaleFirstInF64,
    InverseFirst,
    InverseTwice,
    Apart,
}

/// The small print of a quantizer. Most nodes cannot tell these apart, so none is reported.
#[derive(Clone, Copy)]
struct Quantizer {
    division: Division,
    ties_to_even: bool,
    adds_zero_point_first: bool,
}

impl Quantizer {
    fn all() -> impl Iterator<Item = Self> {
        use Division::{Apart, InverseFirst, InverseTwice, ScaleFirst, ScaleFirstInF64};
        let divisions = [
            ScaleFirst,
            ScaleFirstInF64,
            InverseFirst,
            InverseTwice,
            Apart,
        ];
        iproduct!([false, true], [false, true], divisions).map(
            |(adds_zero_point_first, ties_to_even, division)| Self {
                division,
                ties_to_even,
                adds_zero_point_first,
            },
        )
    }

    /// The codes of `row` less their zero point, and their scale.
    fn codes(self, row: &[f32], is_symmetric: bool) -> (Vec<i64>, f32) {
        let ends = |(least, most): (f32, f32), &value: &f32| (least.min(value), most.max(value));
        let (least, most) = row.iter().fold((0.0, 0.0), ends);
        let (span, levels) = match is_symmetric {
            true => (f64::from(most.max(-least)), 127.0),
            false => (f64::from(most) - f64::from(least), 255.0),
        };
        let (scale, inverse) = (span as f32 / levels, levels / span as f32);
        let precise = (span / f64::from(levels)) as f32;
        let (scale, inverse) = match self.division {
            _ if span == 0.0 => (1.0, 1.0),
            Division::ScaleFirst => (scale, 1.0 / scale),
            Division::ScaleFirstInF64 => (precise, 1.0 / precise),
            Division::InverseFirst => (1.0 / inverse, inverse),
            Division::InverseTwice => (1.0 / inverse, 1.0 / (1.0 / inverse)),
            Division::Apart => (scale, inverse),
        };
        let round = |value: f32| {
            if self.ties_to_even {
                value.round_ties_even()
            } else {
                value.round()
            }
        };
        let zero_point = if is_symmetric {
            0.0
        } else {
            round(-128.0 - least * inverse)
        };
        let code = |&value: &f32| {
            let code = match self.adds_zero_point_first {
                true => round(value * inverse + zero_point),
                false => round(value * inverse) + zero_point,
            };
            (code.clamp(-128.0, 127.0) - zero_point) as i64
        };
        (row.iter().map(code).collect(), scale)
    }
}

impl Scaling {
    pub fn all() -> impl Iterator<Item = Self> {
        let orders = [
            Factors::Together,
            Factors::WeightsFirst,
            Factors::ActivationsFirst,
        ];
        iproduct!([false, true], [false, true], orders, [false, true]).map(
            |(is_by_place, is_symmetric, factors, is_fused)| Self {
                is_by_place,
                is_symmetric,
                factors,
                is_fused,
            },
        )
    }

    /// A bias of zeros hides any fusing, and one place is a whole image, so those are claimed only where they show.
    pub fn is_told_like(self, other: Self) -> bool {
        (self.is_symmetric, self.factors) == (other.is_symmetric, other.factors)
    }

    /// As much of it as a rule can state.
    pub fn behaviours(self) -> Behaviours {
        Behaviours::of([dynamic::by_rows(self.is_symmetric)])
    }

    /// The codes of the `searched` activations, if one quantizer gives every bit of both samples. Those
    /// are of `matmul_nbits`, with one block in a row, and a bias.
    pub fn codes(
        self,
        searched: &[Observation<'_>],
        checked: &[Observation<'_>],
        clamp: Clamp,
    ) -> Option<Vec<i64>> {
        let fits = |&quantizer: &Quantizer| {
            searched
                .iter()
                .chain(checked)
                .all(|observation| self.gives(quantizer, observation, clamp))
        };
        let quantizer = Quantizer::all().find(fits)?;
        let rows = searched
            .iter()
            .flat_map(|observation| self.rows(quantizer, &observation.case.inputs[0]));
        Some(rows.flat_map(|(codes, _)| codes).collect())
    }

    /// The codes and the scale of each row. Its last two terms are the ends of the image's range.
    fn rows(self, quantizer: Quantizer, a: &Tensor) -> impl Iterator<Item = (Vec<i64>, f32)> {
        let depth = a.shape()[1];
        let seen = if self.is_by_place { depth - 2 } else { depth };
        (0..a.shape()[0]).map(move |row| {
            let values = Vec::from_iter((0..seen).map(|term| a.value(row * depth + term) as f32));
            let (mut codes, scale) = quantizer.codes(&values, self.is_symmetric);
            codes.truncate(depth - 2);
            (codes, scale)
        })
    }

    fn gives(self, quantizer: Quantizer, observation: &Observation<'_>, clamp: Clamp) -> bool {
        let ([a, b, scales, bias], [y]) =
            (&observation.case.inputs[..], observation.actual.tensors())
        else {
            return false;
        };
        let (columns, depth) = (b.shape()[0], b.shape()[1]);
        self.rows(quantizer, a)
            .enumerate()
            .all(|(row, (codes, scale))| {
                (0..columns).all(|column| {
                    let products = (column * depth..)
                        .zip(&codes)
                        .map(|(at, code)| code * b.integer(at) as i64);
                    let (sum, of_weights) =
                        (products.sum::<i64>() as f32, scales.value(column) as f32);
                    let (early, late) = match self.factors {
                        Factors::Together => (sum, scale * of_weights),
                        Factors::WeightsFirst => (sum * of_weights, scale),
                        Factors::ActivationsFirst => (sum * scale, of_weights),
                    };
                    let added = bias.value(column) as f32;
                    let result = if self.is_fused {
                        early.mul_add(late, added)
                    } else {
                        early * late + added
                    };
                    is_same(clamp.apply(result.into()), y.value(row * columns + column))
                })
            })
    }
}

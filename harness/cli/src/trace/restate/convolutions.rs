//! Convolutions, as products of a few patches of the image with a few filters.

use driftcheck_core::params::Params;
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;

use super::products::{COLUMNS, Product, ROWS};
use super::sums::IntegerProduct;
use super::{Evidence, Restated, Steps, draft, gather, input, pick, telling_indices};
use crate::trace::findings::Stage;
use crate::trace::operation::{Operation, Sums, Window};
use crate::trace::order::ConvolutionTerms;

/// How many outputs of a float convolution become cases of `dot`.
const DOTS: usize = 64;

impl Product {
    /// Each row of `a` is the patch under one place of the output, with the channels of a tap side
    /// by side. A tap outside the image reads `padding`.
    fn of_convolution(
        x: &Image<'_>,
        weights: &Tensor,
        window: &Window,
        padding: i64,
        y: &[Tensor; 2],
    ) -> Option<Self> {
        let &[filters, group_channels, tap_rows, tap_columns] = weights.shape() else {
            return None;
        };
        let output = Image::new(&y[0], window)?;
        let groups = x.size[1].checked_div(group_channels)?;
        let group_of = |index: usize| output.position(index)[1] / (filters / groups);
        let group = group_of(telling_indices(y).next()?);
        let telling = || {
            let in_group = telling_indices(y).filter(|&index| group_of(index) == group);
            in_group.map(|index| output.position(index))
        };
        let place_of = |[image, _, row, column]: [usize; 4]| [image, row, column];
        let places = telling().map(place_of).unique().take(ROWS).collect_vec();
        let at_places = telling().filter(|&it| places.contains(&place_of(it)));
        let columns = pick(at_places.map(|it| it[1]), COLUMNS);

        let taps = [tap_rows, tap_columns, group_channels];
        let depth = taps.iter().product();
        let patch = |at: usize| {
            let ([image, row, column], tap) = (places[at / depth], coordinates(at % depth, &taps));
            let source = |axis: usize, place: usize| {
                let padded = place * window.strides[axis] + tap[axis] * window.dilations[axis];
                let inside = padded.checked_sub(window.padding_before[axis]);
                inside.filter(|&it| it < x.size[2 + axis])
            };
            let channel = group * group_channels + tap[2];
            match source(0, row).zip(source(1, column)) {
                Some((row, column)) => x.tensor.value(x.index([image, channel, row, column])),
                None => padding as f64,
            }
        };
        let weight = |at: usize| {
            let (filter, tap) = (
                columns[at % columns.len()],
                coordinates(at / columns.len(), &taps),
            );
            weights.bits(filter * depth + (tap[2] * tap_rows + tap[0]) * tap_columns + tap[1])
        };
        let index = |(&[image, row, column], &filter): (&[usize; 3], &usize)| {
            output.index([image, filter, row, column])
        };
        Some(Self {
            a: Tensor::from_values(x.tensor.dtype(), &[places.len(), depth], patch),
            b: Tensor::from_bits(weights.dtype(), &[depth, columns.len()], weight),
            indices: places
                .iter()
                .cartesian_product(&columns)
                .map(index)
                .collect(),
            columns,
        })
    }
}

/// A tensor whose positions are given as image, channel, row and column, however it is laid out.
struct Image<'a> {
    tensor: &'a Tensor,
    size: [usize; 4],
    strides: [usize; 4],
}

impl<'a> Image<'a> {
    fn new(tensor: &'a Tensor, window: &Window) -> Option<Self> {
        let shape: [usize; 4] = tensor.shape().try_into().ok()?;
        let axes = if window.has_channels_last {
            [0, 3, 1, 2]
        } else {
            [0, 1, 2, 3]
        };
        Some(Self {
            tensor,
            size: axes.map(|axis| shape[axis]),
            strides: axes.map(|axis| shape[axis + 1..].iter().product()),
        })
    }

    fn index(&self, position: [usize; 4]) -> usize {
        let offsets = position.iter().zip(self.strides);
        offsets.map(|(at, stride)| at * stride).sum()
    }

    fn position(&self, index: usize) -> [usize; 4] {
        std::array::from_fn(|axis| index / self.strides[axis] % self.size[axis])
    }
}

pub fn of_integers(operation: &Operation, evidence: &Evidence) -> Option<Restated> {
    let Operation::IntegerConvolution {
        x,
        weights,
        bias,
        output,
        window,
    } = operation
    else {
        return None;
    };
    let operands = &evidence.operands;
    let x_steps = Steps::of(&x.grid, operands)?;
    let product = Product::of_convolution(
        &Image::new(operands.get(&x.codes)?, window)?,
        operands.get(&weights.codes)?,
        window,
        x_steps.zero_point(0),
        &evidence.outputs[0],
    )?;
    let sums = Sums::AsCodes {
        bias: bias.clone(),
        grid: output.clone(),
    };
    let weight_steps = Steps::of(&weights.grid, operands)?;
    IntegerProduct::new(product, x_steps, &weight_steps, evidence)?.restate(&sums)
}

/// Each output is a dot product, in which whatever is added to it is one more term.
pub fn of_floats(operation: &Operation, evidence: &Evidence) -> Option<Restated> {
    let Operation::FloatConvolution {
        x,
        weights,
        bias,
        addend,
        is_rectified,
        window,
    } = operation
    else {
        return None;
    };
    let (operands, outputs) = (&evidence.operands, &evidence.outputs[0]);
    let image = Image::new(operands.get(x)?, window)?;
    let product = Product::of_convolution(&image, operands.get(weights)?, window, 0, outputs)?;
    let terms_at = |at: usize| {
        let (filter, index) = (
            product.columns[at % product.columns.len()],
            product.indices[at],
        );
        let mut added = Vec::new();
        for (name, index) in [(bias, filter), (addend, index)] {
            if let Some(name) = name {
                added.push(
                    operands
                        .get(name)
                        .filter(|it| index < it.len())?
                        .value(index),
                );
            }
        }
        let [patch, weights] = product.terms(at);
        let ones = vec![1.0; added.len()];
        Some(vec![
            input("a", extended(&patch, &ones)),
            input("b", extended(&weights, &added)),
        ])
    };
    // An output that was made 0 says nothing of its sum.
    let shows_its_sum = |&at: &usize| {
        let is_positive = |output: &Tensor| output.value(product.indices[at]) > 0.0;
        !is_rectified || outputs.iter().all(is_positive)
    };
    let mut cases = [Vec::new(), Vec::new()];
    for at in (0..product.indices.len()).filter(shows_its_sum).take(DOTS) {
        let dot = draft("dot", Params::new(), terms_at(at)?);
        for (cases, output) in cases.iter_mut().zip(outputs) {
            cases.push((
                dot.clone(),
                gather(output, &[], &[product.indices[at]]).into(),
            ));
        }
    }
    let channels = operands.get(weights)?.shape()[1];
    Some(Restated {
        stage: Stage::FloatSums,
        cases,
        convolution: Some(ConvolutionTerms {
            taps: product.depth() / channels,
            channels,
            has_bias: bias.is_some(),
            has_addend: addend.is_some(),
        }),
    })
}

fn extended(terms: &Tensor, more: &[f64]) -> Tensor {
    let values = terms.values().chain(more.iter().copied()).collect_vec();
    Tensor::from_values(terms.dtype(), &[values.len()], |index| values[index])
}

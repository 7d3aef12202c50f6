//! Convolutions, as products of a few patches of the image with a few filters.

use driftcheck::DType;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;

use super::products::Product;
use super::selection::{Selection, Tile, scattered};
use super::sums::IntegerProduct;
use super::{Case, Evidence, Restated, Sample, Steps, draft, gather, input};
use crate::operation::whole::param;
use crate::operation::{Clamp, Operation, Sums, Window};
use crate::trace::findings::Stage;
use crate::trace::order::ConvolutionTerms;

/// How many outputs of a float convolution become cases of `dot`.
const DOTS: usize = 64;
const CHECKED_DOTS: usize = 512;
/// A term of a mixed convolution is checked against this many models of its kernel.
const COST_OF_MIXED: usize = 128;

impl Product {
    /// One for each sampled group of filters. Each row of `a` is the patch under one place of the
    /// output, with the channels of a tap side by side. A tap outside the image reads `padding`.
    /// `cost` is what a term takes to check, where a plain one takes 1.
    fn of_convolution(
        x: &Image<'_>,
        weights: &Tensor,
        (window, padding): (&Window, i64),
        y: &Tensor,
        (selection, cost): (&Selection, usize),
    ) -> Option<Vec<Self>> {
        let [filters, group_channels, tap_rows, tap_columns] = match *weights.shape() {
            [filters, channels] => [filters, channels, 1, 1],
            _ => weights.shape().try_into().ok()?,
        };
        let output = Image::new(y, window, weights, 0)?;
        let [images, _, height, width] = output.size;
        let groups = x.size[1].checked_div(group_channels)?;
        let group_filters = filters.checked_div(groups)?;
        let depth = tap_rows * tap_columns * group_channels;
        let pads = window.pads(&x.size[2..], &[tap_rows, tap_columns]);
        let place_of = |index: usize| {
            let [image, filter, row, column] = output.position(index);
            let place = (image * height + row) * width + column;
            [filter / group_filters, place, filter % group_filters]
        };
        // The row, column and channel of a term's tap.
        let tap_of = |term: usize| {
            let (tap, channel) = (term / group_channels, term % group_channels);
            [tap / tap_columns, tap % tap_columns, channel]
        };
        let product = |Tile {
                           group,
                           rows,
                           columns,
                       }| {
            let place = |&row: &usize| coordinates(row, &[images, height, width]);
            let places = rows.iter().map(place).collect_vec();
            let columns =
                Vec::from_iter(columns.iter().map(|column| group * group_filters + column));
            let patch = |at: usize| {
                let (place, tap) = (&places[at / depth], tap_of(at % depth));
                let source = |axis: usize| {
                    let padded =
                        place[1 + axis] * window.stride(axis) + tap[axis] * window.dilation(axis);
                    let inside = padded.checked_sub(pads[axis]);
                    inside.filter(|&inside| inside < x.size[2 + axis])
                };
                let channel = group * group_channels + tap[2];
                match source(0).zip(source(1)) {
                    Some((row, column)) => {
                        x.tensor.value(x.index([place[0], channel, row, column]))
                    }
                    None => padding as f64,
                }
            };
            let weight = |at: usize| {
                let (filter, tap) = (columns[at % columns.len()], tap_of(at / columns.len()));
                weights.bits(filter * depth + (tap[2] * tap_rows + tap[0]) * tap_columns + tap[1])
            };
            let index = |(place, &filter): (&Vec<usize>, &usize)| {
                output.index([place[0], filter, place[1], place[2]])
            };
            let indices = places
                .iter()
                .cartesian_product(&columns)
                .map(index)
                .collect();
            let a = Tensor::from_values(x.tensor.dtype(), &[places.len(), depth], patch);
            let b = Tensor::from_bits(weights.dtype(), &[depth, columns.len()], weight);
            Self::new(a, b, columns, indices)
        };
        let size = [groups, images * height * width, group_filters];
        let tiles = selection.tiles(size, cost * depth, place_of);
        Some(tiles.into_iter().map(product).collect())
    }
}

/// A tensor whose positions are given as image, channel, row and column, however it is laid out.
struct Image<'a> {
    tensor: &'a Tensor,
    size: [usize; 4],
    strides: [usize; 4],
}

impl<'a> Image<'a> {
    /// In a layer that is fully connected, each row is an image of one place. `axis` is that of the
    /// `weights` which has the length of a row.
    fn new(tensor: &'a Tensor, window: &Window, weights: &Tensor, axis: usize) -> Option<Self> {
        let shape: [usize; 4] = match weights.shape() {
            lengths @ [_, _] => [
                tensor.len().checked_div(lengths[axis])?,
                1,
                1,
                lengths[axis],
            ],
            _ => tensor.shape().try_into().ok()?,
        };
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

pub fn of_integers(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Vec<Sample>> {
    let Operation::IntegerConvolution {
        x,
        weights,
        bias,
        output,
        clamp,
        window,
    } = operation
    else {
        return None;
    };
    let operands = &evidence.operands;
    let x_steps = Steps::of(&x.grid, operands)?;
    let filters = operands.get(&weights.codes)?;
    let products = Product::of_convolution(
        &Image::new(operands.get(&x.codes)?, window, filters, 1)?,
        filters,
        (window, x_steps.zero_point(0)),
        &evidence.outputs[0][0],
        (selection, 1),
    )?;
    let sums = Sums::AsCodes {
        bias: bias.clone(),
        grid: output.clone(),
        clamp: *clamp,
    };
    let steps = [x_steps, Steps::of(&weights.grid, operands)?];
    let sample =
        |product| IntegerProduct::new(product, &steps, evidence)?.restate(&sums, selection);
    products.into_iter().map(sample).collect()
}

/// Each output is a dot product, in which whatever is added to it is one more term.
pub fn of_floats(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Vec<Sample>> {
    let Operation::FloatConvolution {
        x,
        weights,
        bias,
        addend,
        clamp,
        window,
    } = operation
    else {
        return None;
    };
    let (operands, outputs) = (&evidence.operands, &evidence.outputs[0]);
    let weights = operands.get(weights)?;
    let image = Image::new(operands.get(x)?, window, weights, 1)?;
    let products =
        Product::of_convolution(&image, weights, (window, 0), &outputs[0], (selection, 1))?;
    let most_dots = selection.size(DOTS, CHECKED_DOTS / products.len());
    let sample = |product: Product| {
        let mut added = vec![Vec::new(); product.indices.len()];
        for (at, added) in added.iter_mut().enumerate() {
            let filter = product.columns[at % product.columns.len()];
            for (name, index) in [(bias, filter), (addend, product.indices[at])] {
                if let Some(name) = name {
                    let tensor = operands.get(name).filter(|tensor| index < tensor.len())?;
                    added.push(tensor.value(index));
                }
            }
        }
        // An output that was clamped says nothing of its sum.
        let shows_its_sum = |&at: &usize| {
            let is_an_end =
                |output: &Tensor| clamp.ends().contains(&output.value(product.indices[at]));
            *clamp == Clamp::None || !outputs.iter().any(is_an_end)
        };
        let agrees = |&at: &usize| !outputs[0].differs_at(&outputs[1], product.indices[at]);
        let shown = || scattered(added.len()).filter(shows_its_sum);
        let chosen = shown().find(|at| !agrees(at)).into_iter().chain(shown());
        let chosen = chosen.unique().take(most_dots).collect_vec();
        let terms = ConvolutionTerms {
            taps: product.depth() / weights.shape()[1],
            tap_columns: weights.shape().get(3).copied().unwrap_or(1),
            channels: weights.shape()[1],
            has_bias: bias.is_some(),
            has_addend: addend.is_some(),
        };
        let sums = as_dots(&product, &chosen, &added, outputs).map(|sums| Restated {
            convolution: Some(terms),
            ..sums
        });
        let real = |at: usize| clamp.apply(product.real_sum(at, &added[at]));
        (product.has_exact_terms()).then(|| Sample::new("dot", &product.indices, real, sums))
    };
    products.into_iter().map(sample).collect()
}

/// As `matmul_nbits`. A kernel takes its scale from the whole image, so each patch ends in that
/// image's least and greatest value, which have weights of zero.
pub fn of_mixed(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Vec<Sample>> {
    let Operation::MixedConvolution {
        x,
        weights,
        bias,
        clamp,
        window,
    } = operation
    else {
        return None;
    };
    let (operands, outputs) = (&evidence.operands, &evidence.outputs[0]);
    let (x, filters) = (operands.get(x)?, operands.get(&weights.codes)?);
    let (image, steps) = (
        Image::new(x, window, filters, 1)?,
        Steps::of(&weights.grid, operands)?,
    );
    let bias = match bias {
        Some(name) => operands
            .get(name)
            .filter(|bias| bias.len() == filters.shape()[0])?
            .clone(),
        None => Tensor::from_bits(x.dtype(), &filters.shape()[..1], |_| 0),
    };
    let images = x
        .values()
        .chunks(x.len().checked_div(image.size[0])?.max(1));
    let ends = |[least, most]: [f64; 2], value: f64| [least.min(value), most.max(value)];
    let ends = Vec::from_iter(images.into_iter().map(|image| image.fold([0.0; 2], ends)));
    let sample = |product: Product| {
        let ([rows, columns], depth) = (product.shape(), product.depth());
        let longer = depth + 2;
        let a = |at: usize| match (at / longer, at % longer) {
            (row, term) if term < depth => product.a.value(row * depth + term),
            (row, term) => {
                ends[product.indices[row * columns] * ends.len() / outputs[0].len()][term - depth]
            }
        };
        let b = |at: usize| match at % longer {
            term if term < depth => product.b.bits(term * columns + at / longer),
            _ => 0,
        };
        let scale = |column: usize| steps.scale(product.columns[column]).into();
        let inputs = vec![
            input("a", Tensor::from_values(x.dtype(), &[rows, longer], a)),
            input(
                "b",
                Tensor::from_bits(filters.dtype(), &[columns, longer], b),
            ),
            input(
                "block_scales",
                Tensor::from_values(DType::F32, &[columns, 1], scale),
            ),
            input("bias", gather(&bias, &[columns], &product.columns)),
        ];
        let params = [vec![param("block_size", longer as i64)], clamp.params()].concat();
        let draft = draft("matmul_nbits", params, inputs);
        let whole = Restated::of(
            Stage::Whole,
            draft,
            outputs,
            &[rows, columns],
            &product.indices,
        )?;
        Some(Sample::as_defined(
            "matmul_nbits",
            Restated {
                mixed: Some(*clamp),
                ..whole
            },
        ))
    };
    let products = Product::of_convolution(
        &image,
        filters,
        (window, 0),
        &outputs[0],
        (selection, COST_OF_MIXED),
    )?;
    products.into_iter().map(sample).collect()
}

/// `added` has what is added to each element of the product.
fn as_dots(
    product: &Product,
    chosen: &[usize],
    added: &[Vec<f64>],
    outputs: &[Tensor; 2],
) -> Option<Restated> {
    let mut cases = [Vec::new(), Vec::new()];
    for &at in chosen {
        let [patch, filter] = product.factors(at);
        let inputs = vec![
            input("a", extended(&patch, &vec![1.0; added[at].len()])),
            input("b", extended(&filter, &added[at])),
        ];
        let dot = Case::of(draft("dot", Params::new(), inputs))?;
        for (cases, output) in cases.iter_mut().zip(outputs) {
            let answer = gather(output, &[], &[product.indices[at]]);
            cases.push((dot.clone(), answer.into()));
        }
    }
    let indices = chosen.iter().map(|&at| product.indices[at]).collect();
    Restated::new(Stage::FloatSums, cases, indices)
}

fn extended(terms: &Tensor, more: &[f64]) -> Tensor {
    let values = terms.values().chain(more.iter().copied()).collect_vec();
    Tensor::from_values(terms.dtype(), &[values.len()], |index| values[index])
}

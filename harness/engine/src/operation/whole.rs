//! The whole of a node's work on floats, as one case of one of our ops.

use std::collections::HashMap;

use driftcheck::DType;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::op::broadcast;
use driftcheck_core::ops;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

pub use super::arrange::{Arrangement, Unfit};
use super::arrange::{channels_last, permuted, reshaped};
use super::{Axes, Operation, RowOp, Size, Window};

/// The tensors and constants that a node reads, by name.
pub type Operands = HashMap<String, Tensor>;

pub struct Whole {
    pub draft: Draft,
    pub output: Arrangement,
}

pub fn param(key: &str, value: impl Into<Value>) -> (String, Value) {
    (key.to_string(), value.into())
}

fn lengths(key: &str, values: impl IntoIterator<Item = usize>) -> (String, Value) {
    param(
        key,
        Value::list(values.into_iter().map(|length| length as i64)),
    )
}

pub fn operand<'a>(operands: &'a Operands, name: &str) -> Result<&'a Tensor, Unfit> {
    operands
        .get(name)
        .ok_or_else(|| format!("`{name}` has no value that can be read"))
}

impl Whole {
    /// `inputs` are in the order in which the op lists them, and an optional one may be `None`.
    pub fn new(op: &str, params: Params, inputs: impl IntoIterator<Item = Option<Tensor>>) -> Self {
        let declared = ops::find(op)
            .ok()
            .flatten()
            .expect("nodes are restated as built-in ops");
        let named = |(name, tensor): (&str, Option<Tensor>)| {
            tensor.map(|tensor| Input::given(&Spec::new(name, tensor.dtype(), &[]), tensor))
        };
        let draft = Draft {
            op: op.to_string(),
            params,
            inputs: declared
                .all_inputs()
                .zip(inputs)
                .filter_map(named)
                .collect(),
            outputs: Vec::new(),
        };
        Self {
            draft,
            output: Arrangement::default(),
        }
    }

    pub fn giving(self, output: Arrangement) -> Self {
        Self { output, ..self }
    }

    /// `y` is the node's first output, of which only the type and the shape are read.
    pub fn of(operation: &Operation, operands: &Operands, y: &Tensor) -> Result<Self, Unfit> {
        let get = |name: &String| operand(operands, name);
        let optional = |name: &Option<String>| name.as_ref().map(get).transpose();
        match operation {
            Operation::Elementwise { op, params, inputs } => {
                let spread = |name| spread(get(name)?, y.shape()).map(Some);
                Ok(Self::new(
                    op,
                    params.clone(),
                    inputs.iter().map(spread).collect::<Result<Vec<_>, _>>()?,
                ))
            }
            Operation::Rows { op, x, axes } => {
                rows(*op, get(x)?, &listed(axes, get(x)?, operands)?)
            }
            Operation::Norm {
                is_centred,
                x,
                axes,
                epsilon,
                scale,
                bias,
                added,
            } if added.is_empty() => {
                let x = get(x)?;
                let first = listed(axes, x, operands)?[0];
                let row = &x.shape()[first..];
                let length = row.iter().product();
                let of_row = |tensor: &Tensor| reshaped(&spread(tensor, row)?, &[length]);
                let x = reshaped(x, &[x.shape()[..first].iter().product(), length])?;
                let inputs = [
                    Some(x),
                    Some(of_row(get(scale)?)?),
                    optional(bias)?.map(of_row).transpose()?,
                ];
                let op = if *is_centred {
                    "layer_norm"
                } else {
                    "rms_norm"
                };
                Ok(Self::new(op, vec![param("epsilon", *epsilon)], inputs))
            }
            Operation::FloatProduct {
                a,
                b,
                is_b_transposed,
                bias,
            } => product(get(a)?, get(b)?, *is_b_transposed, optional(bias)?),
            Operation::FloatConvolution {
                x,
                weights,
                bias,
                addend: None,
                clamp,
                window,
            } => {
                let mut whole = convolution(get(x)?, get(weights)?, optional(bias)?, window)?;
                whole.draft.params.extend(clamp.params());
                Ok(whole)
            }
            Operation::Pool {
                op,
                x,
                filter,
                window,
                params,
            } => {
                let (x, output) = as_image(get(x)?, window)?;
                let image = &x.shape()[1..x.shape().len() - 1];
                let filter = if filter.is_empty() { image } else { filter };
                let params = [
                    vec![lengths("filter", filter.to_vec())],
                    window_params(window, image, filter),
                    params.clone(),
                ]
                .concat();
                Ok(Self::new(op, params, [Some(x)]).giving(output))
            }
            Operation::Argmax { x, params } => {
                let params = [
                    params.clone(),
                    vec![param("output.dtype", y.dtype().name())],
                ]
                .concat();
                Ok(Self::new("argmax", params, [Some(get(x)?.clone())]))
            }
            Operation::Resize {
                x,
                size,
                axes,
                params,
            } => resize(get(x)?, size, axes, params, operands, y),
            Operation::Rope(rope) => rope.whole(operands),
            Operation::Attention(attention) => attention.whole(operands),
            Operation::BlockedProduct {
                a,
                b,
                scales,
                zero_points,
                bias,
                bits,
                block_size,
            } => {
                let weights = Packed {
                    codes: get(b)?,
                    scales: get(scales)?,
                    zero_points: optional(zero_points)?,
                    bits: *bits,
                    block_size: *block_size,
                };
                weights.product(get(a)?, optional(bias)?, y)
            }
            Operation::Cast { x } => Ok(Self::new(
                "cast",
                vec![param("to", y.dtype().name())],
                [Some(get(x)?.clone())],
            )),
            _ => Err("no one op of ours does all its work".to_string()),
        }
    }
}

/// `tensor`, broadcast to `shape`.
fn spread(tensor: &Tensor, shape: &[usize]) -> Result<Tensor, Unfit> {
    let own = tensor.shape();
    let own = &own[own.iter().take_while(|&&length| length == 1).count()..];
    if broadcast::shape(shape, own).as_deref() != Some(shape) {
        return Err(format!(
            "it has a tensor of {:?}, which does not broadcast to {shape:?}",
            tensor.shape()
        ));
    }
    Ok(Tensor::from_bits(tensor.dtype(), shape, |index| {
        tensor.bits(broadcast::source(index, shape, own))
    }))
}

/// The axes of `x` that `axes` names, in rising order. There is at least one.
pub fn listed(axes: &Axes, x: &Tensor, operands: &Operands) -> Result<Vec<usize>, Unfit> {
    let rank = x.shape().len() as i64;
    let from_start = |axis: i64| if axis < 0 { axis + rank } else { axis };
    let named: Vec<i64> = match axes {
        Axes::Listed(axes) => axes.iter().copied().map(from_start).collect(),
        Axes::From(first) => (from_start(*first).max(0)..rank).collect(),
        Axes::InTensor(name) => operand(operands, name)?
            .values()
            .map(|axis| from_start(axis as i64))
            .collect(),
    };
    let along = Vec::from_iter(
        (0..rank)
            .filter(|axis| named.contains(axis))
            .map(|axis| axis as usize),
    );
    if along.is_empty() {
        Err("it works along no axis".to_string())
    } else {
        Ok(along)
    }
}

fn rows(op: RowOp, x: &Tensor, along: &[usize]) -> Result<Whole, Unfit> {
    let across = Vec::from_iter((0..x.shape().len()).filter(|axis| !along.contains(axis)));
    let shape = [&across[..], along].map(|axes| axes.iter().map(|&axis| x.shape()[axis]).product());
    let order = [&across[..], along].concat();
    let params = Vec::from_iter((op == RowOp::Mean).then(|| param("axes", Value::list([-1]))));
    let whole = Whole::new(
        op.name(),
        params,
        [Some(reshaped(&permuted(x, &order), &shape)?)],
    );
    Ok(if op == RowOp::Softmax {
        whole.giving(Arrangement::in_order(order))
    } else {
        whole
    })
}

fn product(
    a: &Tensor,
    b: &Tensor,
    is_b_transposed: bool,
    bias: Option<&Tensor>,
) -> Result<Whole, Unfit> {
    let a = if a.shape().len() == 1 {
        reshaped(a, &[1, a.len()])?
    } else {
        a.clone()
    };
    let b = match b.shape().len() {
        0 | 1 => reshaped(b, &[b.len(), 1])?,
        rank if is_b_transposed => permuted(
            b,
            &Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2])),
        ),
        _ => b.clone(),
    };
    let bias = bias
        .map(|bias| spread(bias, &b.shape()[b.shape().len() - 1..]))
        .transpose()?;
    Ok(Whole::new(
        "matmul",
        Params::new(),
        [Some(a), Some(b), bias],
    ))
}

/// `x` with its channels last, and how to get the output's there.
fn as_image(x: &Tensor, window: &Window) -> Result<(Tensor, Arrangement), Unfit> {
    match x.shape().len() {
        ..3 => Err(format!("an image of {:?} has no spatial axis", x.shape())),
        _ if window.has_channels_last => Ok((x.clone(), Arrangement::default())),
        rank => Ok((
            permuted(x, &channels_last(rank)),
            Arrangement::in_order(channels_last(rank)),
        )),
    }
}

fn window_params(window: &Window, image: &[usize], filter: &[usize]) -> Params {
    let pads = window.pads(image, filter);
    let mut params = vec![
        lengths("stride", (0..image.len()).map(|axis| window.stride(axis))),
        lengths(
            "dilation",
            (0..image.len()).map(|axis| window.dilation(axis)),
        ),
    ];
    params.extend(
        pads.iter()
            .any(|&pad| pad > 0)
            .then(|| lengths("pads", pads)),
    );
    params
}

fn convolution(
    x: &Tensor,
    weights: &Tensor,
    bias: Option<&Tensor>,
    window: &Window,
) -> Result<Whole, Unfit> {
    let (x, output) = as_image(x, window)?;
    let (&[_, height, width, depth], &[filters, group_depth, rows, columns]) =
        (x.shape(), weights.shape())
    else {
        return Err("its filters do not have two spatial axes".to_string());
    };
    let mut params = window_params(window, &[height, width], &[rows, columns]);
    let bias = bias
        .cloned()
        .unwrap_or_else(|| Tensor::from_values(x.dtype(), &[filters], |_| 0.0));
    let groups = depth.checked_div(group_depth).unwrap_or(1);
    let (op, order) = if groups > 1 && group_depth == 1 {
        ("depthwise_conv2d", [1, 2, 3, 0])
    } else {
        ("conv2d", [0, 2, 3, 1])
    };
    params.extend((groups > 1 && op == "conv2d").then(|| param("groups", groups as i64)));
    Ok(Whole::new(op, params, [x, permuted(weights, &order), bias].map(Some)).giving(output))
}

fn resize(
    x: &Tensor,
    size: &Size,
    axes: &[i64],
    params: &Params,
    operands: &Operands,
    y: &Tensor,
) -> Result<Whole, Unfit> {
    if x.shape().len() != 4 || y.shape().len() != 4 || x.shape()[..2] != y.shape()[..2] {
        return Err("it resizes more than the height and width of an image".to_string());
    }
    let mut params = [
        vec![lengths("size", y.shape()[2..].to_vec())],
        params.clone(),
    ]
    .concat();
    if let Size::Factors(name) = size {
        let given = operand(operands, name)?;
        let factor = |axis: usize| {
            let position = if axes.is_empty() {
                Some(axis)
            } else {
                axes.iter()
                    .position(|listed| listed.rem_euclid(4) == axis as i64)
            };
            position
                .filter(|&at| at < given.len())
                .map_or(1.0, |at| given.value(at))
        };
        if [2, 3]
            .iter()
            .any(|&axis| factor(axis) * x.shape()[axis] as f64 != y.shape()[axis] as f64)
        {
            params.push(param("factors", Value::list([factor(2), factor(3)])));
        }
    }
    let order = channels_last(4);
    Ok(Whole::new("resize", params, [Some(permuted(x, &order))])
        .giving(Arrangement::in_order(order)))
}

struct Packed<'a> {
    codes: &'a Tensor,
    scales: &'a Tensor,
    zero_points: Option<&'a Tensor>,
    bits: usize,
    block_size: usize,
}

impl Packed<'_> {
    /// The first `count` codes of each of the `rows` that `bytes` holds.
    fn unpacked(&self, bytes: &Tensor, rows: usize, count: usize) -> Result<Tensor, Unfit> {
        let row_bytes = bytes.len() / rows.max(1);
        if bytes.dtype() != DType::U8
            || ![2, 4, 8].contains(&self.bits)
            || row_bytes * 8 < count * self.bits
        {
            return Err(format!(
                "its weights or their zero points are not {}-bit codes in bytes",
                self.bits
            ));
        }
        let dtype = if self.bits == 8 { DType::U8 } else { DType::U4 };
        Ok(Tensor::from_bits(dtype, &[rows, count], |index| {
            let bit = index % count * self.bits;
            (bytes.bits(index / count * row_bytes + bit / 8) >> (bit % 8)) % (1 << self.bits)
        }))
    }

    fn product(&self, a: &Tensor, bias: Option<&Tensor>, y: &Tensor) -> Result<Whole, Unfit> {
        let [depth, columns] =
            [a, y].map(|tensor| tensor.shape().last().copied().unwrap_or(1).max(1));
        let blocks = depth.div_ceil(self.block_size.max(1));
        let inputs = [
            Some(reshaped(a, &[a.len() / depth, depth])?),
            Some(self.unpacked(self.codes, columns, depth)?),
            Some(reshaped(self.scales, &[columns, blocks])?),
            self.zero_points
                .map(|bytes| self.unpacked(bytes, columns, blocks))
                .transpose()?,
            bias.cloned(),
        ];
        let params = vec![
            param("block_size", self.block_size as i64),
            param("bits", self.bits as i64),
        ];
        Ok(Whole::new("matmul_nbits", params, inputs))
    }
}

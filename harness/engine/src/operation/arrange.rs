//! Moving a tensor's elements into the layout that one of our ops takes.

use driftcheck_core::tensor::{Tensor, coordinates};

/// Why a node is none of our ops. It completes "... since".
pub type Unfit = String;

pub fn reshaped(tensor: &Tensor, shape: &[usize]) -> Result<Tensor, Unfit> {
    let count = shape
        .iter()
        .try_fold(1_usize, |count, &length| count.checked_mul(length));
    let fitting = (count == Some(tensor.len()))
        .then(|| Tensor::from_bytes(tensor.dtype(), shape, tensor.bytes()));
    fitting.flatten().ok_or_else(|| {
        format!(
            "it has a tensor of {:?} where one of {shape:?} is needed",
            tensor.shape()
        )
    })
}

/// A tensor of `shape`, whose element at each position is the one of `tensor` that `source` names.
pub fn gathered(tensor: &Tensor, shape: &[usize], source: impl Fn(&[usize]) -> usize) -> Tensor {
    Tensor::from_bits(tensor.dtype(), shape, |index| {
        tensor.bits(source(&coordinates(index, shape)))
    })
}

/// The result's axes are those of `tensor` in this `order`.
pub fn permuted(tensor: &Tensor, order: &[usize]) -> Tensor {
    let old = tensor.shape();
    let shape = Vec::from_iter(order.iter().map(|&axis| old[axis]));
    let strides = Vec::from_iter(
        order
            .iter()
            .map(|&axis| old[axis + 1..].iter().product::<usize>()),
    );
    Tensor::from_bits(tensor.dtype(), &shape, |mut index| {
        let mut source = 0;
        for (length, stride) in shape.iter().zip(&strides).rev() {
            source += index % length * stride;
            index /= length;
        }
        tensor.bits(source)
    })
}

/// The order that takes the second of `rank` axes to the end.
pub fn channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// How a node's first output becomes our op's: it is read in a shape, its axes are put in an order,
/// and it is read again in the shape that the op gives.
#[derive(Clone, Default)]
pub struct Arrangement {
    /// `None` leaves the node's own.
    pub read_as: Option<Vec<usize>>,
    pub order: Option<Vec<usize>>,
}

impl Arrangement {
    pub fn in_order(order: Vec<usize>) -> Self {
        Self {
            read_as: None,
            order: Some(order),
        }
    }

    pub fn apply(&self, output: &Tensor, shape: &[usize]) -> Result<Tensor, Unfit> {
        let read = reshaped(output, self.read_as.as_deref().unwrap_or(output.shape()))?;
        match &self.order {
            Some(order) if order.len() != read.shape().len() => {
                Err(format!("its output has the shape {:?}", output.shape()))
            }
            Some(order) => reshaped(&permuted(&read, order), shape),
            None => reshaped(&read, shape),
        }
    }
}

//! The layout of `reduce_mean`: moving the reduced axes last makes each output the mean of one row.

use driftcheck::{Call, Stop};

/// An axis as an index into a shape. A negative one counts from the end.
pub fn axis_index(axis: isize, rank: usize) -> usize {
    axis.rem_euclid(rank as isize) as usize
}

/// The axes of `x` that are averaged, in ascending order.
pub fn reduced_axes(call: &Call) -> Result<Vec<usize>, Stop> {
    let rank = call.shape("x")?.len();
    let written: Vec<isize> = call.list("axes")?;
    let mut axes: Vec<usize> = written.iter().map(|&axis| axis_index(axis, rank)).collect();
    axes.sort_unstable();
    Ok(axes)
}

pub struct Groups {
    /// Indices into `x`, row after row.
    order: Vec<usize>,
    pub row_length: usize,
}

impl Groups {
    pub fn read(call: &Call) -> Result<Self, Stop> {
        let shape = call.shape("x")?;
        let reduced = reduced_axes(call)?;
        let kept = (0..shape.len()).filter(|axis| !reduced.contains(axis));

        let mut order = vec![0];
        for axis in kept.chain(reduced.iter().copied()) {
            let stride: usize = shape[axis + 1..].iter().product();
            order = order
                .iter()
                .flat_map(|start| (0..shape[axis]).map(move |along| start + along * stride))
                .collect();
        }
        Ok(Self {
            order,
            row_length: reduced.iter().map(|&axis| shape[axis]).product(),
        })
    }

    pub fn gather<T: Copy>(&self, x: &[T]) -> Vec<T> {
        self.order.iter().map(|&index| x[index]).collect()
    }
}

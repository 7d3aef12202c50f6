//! The layout of `reduce_mean`: moving the reduced axes last makes each output the mean of one row.

use driftcheck::{Call, Stop};

pub struct Groups {
    /// Indices into `x`, row after row.
    order: Vec<usize>,
    /// The lengths of the reduced axes, outermost first.
    pub reduced: Vec<usize>,
}

impl Groups {
    pub fn read(call: &Call) -> Result<Self, Stop> {
        let shape = call.shape("x")?;
        let axes: Vec<isize> = call.list("axes")?;
        let is_reduced = |axis: &usize| {
            axes.iter()
                .any(|it| it.rem_euclid(shape.len() as isize) as usize == *axis)
        };
        let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..shape.len()).partition(is_reduced);

        let mut order = vec![0];
        for &axis in kept.iter().chain(&reduced) {
            let stride: usize = shape[axis + 1..].iter().product();
            order = order
                .iter()
                .flat_map(|start| (0..shape[axis]).map(move |along| start + along * stride))
                .collect();
        }
        Ok(Self {
            order,
            reduced: reduced.iter().map(|&axis| shape[axis]).collect(),
        })
    }

    pub fn row_length(&self) -> usize {
        self.reduced.iter().product()
    }

    pub fn gather<T: Copy>(&self, x: &[T]) -> Vec<T> {
        self.order.iter().map(|&index| x[index]).collect()
    }
}

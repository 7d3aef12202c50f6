//! Which elements of the input each output is the mean of.

use crate::behaviour::Facts;
use crate::op::summation::{Layout, Place};
use crate::op::{Along, fact};

#[derive(Clone, Copy)]
struct Dim {
    length: usize,
    stride: usize,
}

pub struct Groups {
    /// The dimensions that tell outputs apart, innermost first.
    kept: Vec<Dim>,
    /// The dimensions that are averaged, innermost first.
    reduced: Vec<Dim>,
    /// The axis that is averaged, if there is just one.
    only_axis: Option<usize>,
}

fn count(dims: &[Dim]) -> usize {
    dims.iter().map(|dim| dim.length).product()
}

/// How far into the input the `index`-th combination of places along `dims` lies.
fn offset(dims: &[Dim], mut index: usize) -> usize {
    let mut offset = 0;
    for dim in dims {
        offset += index % dim.length * dim.stride;
        index /= dim.length;
    }
    offset
}

impl Groups {
    pub fn new(shape: &[usize], axes: &[usize]) -> Self {
        let mut groups = Self {
            kept: Vec::new(),
            reduced: Vec::new(),
            only_axis: (axes.len() == 1).then(|| axes[0]),
        };
        for (axis, &length) in shape.iter().enumerate().rev() {
            let dims = if axes.contains(&axis) {
                &mut groups.reduced
            } else {
                &mut groups.kept
            };
            dims.push(Dim {
                length,
                stride: shape[axis + 1..].iter().product(),
            });
        }
        groups
    }

    /// The number of elements in each group.
    pub fn size(&self) -> usize {
        count(&self.reduced)
    }

    /// The lengths of the averaged axes, innermost first.
    pub fn reduced_lengths(&self) -> impl Iterator<Item = usize> {
        self.reduced.iter().map(|dim| dim.length)
    }

    /// Gives the input's index of each member of the group at `output`, in row-major order.
    pub fn members(&self, output: usize) -> impl Fn(usize) -> usize + Copy {
        let first = offset(&self.kept, output);
        move |member| first + offset(&self.reduced, member)
    }
}

impl Layout for Groups {
    fn depth(&self) -> usize {
        self.size()
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let members = self.members(index);
        move |member| (Some(members(member)), 0)
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![Along::Axis(self.only_axis?)])
    }

    fn facts(&self) -> Facts {
        vec![
            fact("rows", count(&self.kept)),
            fact("stride", self.reduced[0].stride),
        ]
    }
}

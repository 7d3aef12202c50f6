//! Which of a node's outputs go into a sample.

use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use crate::trace::distance::Distance;

/// Of more differing outputs than this, only some are drawn from.
const MOST_DIFFERING: usize = 4096;
/// The rows and columns of a product that is searched or saved.
const TILE: [usize; 2] = [8, 32];
/// A product is checked on about this many terms, within these numbers of outputs.
const CHECKED_TERMS: usize = 1 << 23;
const CHECKED_OUTPUTS: [usize; 2] = [256, 65_536];
/// Those are spread over this many of its matrices, or up to the second number of small ones.
const CHECKED_GROUPS: [usize; 2] = [8, 64];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Outputs that differ, in turn with any others. Differing ones alone would fit false causes:
    /// the ties that go toward zero look truncated.
    Searching,
    /// Many more outputs, spread over the node whether they differ or not.
    Checking,
    /// Outputs that differ, for a small case.
    Saving,
}

pub struct Selection {
    pub purpose: Purpose,
    /// The one that differs most comes first.
    differing: Vec<usize>,
}

/// Some rows and columns of one of a node's matrix products.
pub struct Tile {
    pub group: usize,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

/// Each number below `count` once, in an order whose every start is spread evenly over them.
pub fn scattered(count: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let is_coprime = |&stride: &usize| {
        let (mut larger, mut smaller) = (count, stride);
        while smaller > 0 {
            (larger, smaller) = (smaller, larger % smaller);
        }
        larger <= 1
    };
    let least = (count as f64 * GOLDEN_RATIO) as usize;
    let stride = (least..count).find(is_coprime).unwrap_or(1);
    (0..count).map(move |turn| turn * stride % count)
}

impl Selection {
    /// `outputs` have one shape.
    pub fn of([first, second]: &[Tensor; 2], purpose: Purpose) -> Self {
        let mut differing = Vec::new();
        if purpose != Purpose::Checking {
            let distance = Distance::between(first, second);
            differing.extend(distance.differs().then_some(distance.worst));
            let others = first.differences(second);
            if purpose == Purpose::Saving {
                differing.extend(others.take(MOST_DIFFERING));
            } else {
                let stride = (distance.differing as usize).div_ceil(MOST_DIFFERING);
                let others = others.step_by(stride.max(1)).collect_vec();
                differing.extend(scattered(others.len()).map(|at| others[at]));
            }
        }
        Self { purpose, differing }
    }

    /// The output that differs most, unless the sample is for checking.
    pub fn worst(&self) -> Option<usize> {
        self.differing.first().copied()
    }

    /// `checked` if the sample is for checking, and otherwise `usual`.
    pub fn size(&self, usual: usize, checked: usize) -> usize {
        if self.purpose == Purpose::Checking {
            checked
        } else {
            usual
        }
    }

    /// Up to `most` of the `count` parts, such as rows, that the outputs fall into, in rising order.
    pub fn parts(
        &self,
        count: usize,
        most: usize,
        part_of: impl Fn(usize) -> Option<usize>,
    ) -> Vec<usize> {
        if count <= most {
            return (0..count).collect();
        }
        let differing = self.differing.iter().filter_map(|&index| part_of(index));
        let mut parts = match self.purpose {
            Purpose::Searching => {
                let both = differing.unique().interleave(scattered(count));
                both.unique().take(most).collect_vec()
            }
            Purpose::Checking => scattered(count).take(most).collect(),
            Purpose::Saving => differing.chain(0..count).unique().take(most).collect(),
        };
        parts.sort_unstable();
        parts
    }

    /// For outputs that are `groups` matrices of sums of `depth` terms. `place_of` gives an
    /// output's group, row and column.
    pub fn tiles(
        &self,
        [groups, height, width]: [usize; 3],
        depth: usize,
        place_of: impl Fn(usize) -> [usize; 3],
    ) -> Vec<Tile> {
        // A tile is wider where the product has few rows, and taller where it has few columns.
        let holding = |outputs: usize, usual_width: usize| {
            let columns = usual_width.max(outputs / height).clamp(1, width);
            [(outputs / columns).max(1), columns]
        };
        let (most_groups, [most_rows, most_columns]) = match self.purpose {
            Purpose::Saving => (1, TILE),
            Purpose::Searching => (1, holding(TILE[0] * TILE[1], TILE[1])),
            Purpose::Checking => {
                let outputs = (CHECKED_TERMS / depth).clamp(CHECKED_OUTPUTS[0], CHECKED_OUTPUTS[1]);
                let whole = outputs / (height * width);
                let groups = groups.min(whole.clamp(CHECKED_GROUPS[0], CHECKED_GROUPS[1]));
                (
                    groups,
                    holding(outputs / groups, (outputs / groups).isqrt()),
                )
            }
        };
        let tile = |group: usize| {
            let in_group = |index| Some(place_of(index)).filter(|place| place[0] == group);
            let rows = self.parts(height, most_rows, |index| Some(in_group(index)?[1]));
            let column_of = |index| {
                let [_, row, column] = in_group(index)?;
                rows.binary_search(&row).is_ok().then_some(column)
            };
            Tile {
                group,
                columns: self.parts(width, most_columns, column_of),
                rows,
            }
        };
        let chosen = self.parts(groups, most_groups, |index| Some(place_of(index)[0]));
        chosen.into_iter().map(tile).collect()
    }
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    #[test]
    fn scattering_reaches_every_number_once() {
        for count in 0..70 {
            assert!(scattered(count).sorted().eq(0..count), "{count}");
        }
    }

    #[test]
    fn a_search_sees_the_worst_output_and_outputs_that_agree() {
        let first = Tensor::from_values(DType::F32, &[9000], |_| 0.0);
        let second = Tensor::from_values(DType::F32, &[9000], |index| match index {
            4321 => 9.0,
            _ => f64::from(index % 3 == 0),
        });
        let chosen = Selection::of(&[first, second], Purpose::Searching).parts(9000, 300, Some);
        assert!(chosen.contains(&4321));
        assert!(chosen.iter().filter(|&index| index % 3 != 0).count() > 75);
    }
}

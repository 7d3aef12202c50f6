//! The values at which arithmetic changes its ways.

use super::maker::Maker;
use crate::number::power_of_two;
use crate::op::Grid;
use crate::tensor::Tensor;

impl Maker<'_> {
    /// Runs through the list from the start of the tensor and again from its end, so that the
    /// hardest values meet both a vector body and its scalar tail.
    pub(super) fn edges(&mut self) -> Result<Tensor, String> {
        let count = self.spec.element_count();
        let mut list = self.admitted_edges(0);
        let left_out = self.left_out;
        let mut listed_for = self.grid(0);
        let tensor = self.fill(|maker, index| {
            if maker.grid(index) != listed_for {
                (list, listed_for) = (maker.admitted_edges(index), maker.grid(index));
            }
            if list.is_empty() {
                return maker.uniform(index);
            }
            let is_near_end = count - index <= (count / 2).min(list.len());
            let place = if is_near_end {
                count - 1 - index
            } else {
                index
            };
            // Each lap shifts later inputs further, so that two operands meet in new pairs.
            list[(place + place / list.len() * maker.input) % list.len()]
        });
        self.left_out = left_out;
        tensor
    }

    fn admitted_edges(&mut self, index: usize) -> Vec<f64> {
        let mut seen = std::collections::HashSet::new();
        let mut list: Vec<f64> = self
            .candidates(index)
            .into_iter()
            .map(|value| self.nearest(value))
            .collect();
        list.retain(|&value| seen.insert(self.spec.dtype.encode(value)) && self.admits(value));
        list
    }

    /// Hardest first.
    fn candidates(&self, index: usize) -> Vec<f64> {
        let (min, max) = self.spec.dtype.finite_range();
        let int32 = power_of_two(31);
        let mut list = match self.spec.dtype.format() {
            Some(_) => vec![f64::INFINITY, f64::NAN, f64::NEG_INFINITY],
            None => vec![max, min, self.spec.zero_point(index) as f64],
        };
        let mut with_neighbours = Vec::new();
        match self.grid(index) {
            Some(Grid::Steps {
                origin,
                unit,
                low,
                high,
            }) => {
                let input = |steps: f64| origin + steps * unit;
                list.extend(
                    [
                        high + 1.0,
                        low - 1.0,
                        3e9,
                        -3e9,
                        high,
                        low,
                        high + 100.0,
                        low - 100.0,
                    ]
                    .map(input),
                );
                with_neighbours
                    .extend([high + 0.5, low - 0.5, high - 0.5, low + 0.5, 0.5, -0.5].map(input));
                with_neighbours
                    .extend([int32, -int32, 32_768.0, -32_769.0, 2.0 * int32].map(input));
            }
            Some(Grid::Floats { format, unit }) => {
                let (overflow, smallest) = (
                    format.max() + format.spacing(format.max()) / 2.0,
                    format.spacing(0.0),
                );
                let magnitudes = [
                    overflow,
                    format.max(),
                    format.min_normal(),
                    smallest,
                    smallest / 2.0,
                ];
                with_neighbours.extend(
                    magnitudes
                        .into_iter()
                        .flat_map(|value| [value * unit, -value * unit]),
                );
            }
            Some(Grid::Spanning(_)) | None => {}
        }
        if let Some(format) = self.spec.dtype.format() {
            let (smallest, normal) = (format.spacing(0.0), format.min_normal());
            let magnitudes = [
                0.0,
                normal - smallest,
                smallest,
                normal,
                max,
                max / 4.0,
                1.0,
                0.5,
                3.0,
            ];
            list.extend(magnitudes.into_iter().flat_map(|value| [-value, value]));
        }
        with_neighbours.extend([int32, -int32, 0.0, min, max]);
        with_neighbours.extend(self.range.into_iter().flat_map(|(low, high)| [low, high]));
        for value in with_neighbours {
            list.extend([0, -1, 1].map(|nudge| match self.spec.dtype.format() {
                Some(format) => format.step(value, nudge),
                None => value + nudge as f64,
            }));
        }
        list
    }
}

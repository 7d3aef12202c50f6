//! Inputs whose value before rounding is a half or a whole step, and their near neighbours.

use super::maker::Maker;
use crate::number::{Format, power_of_two};
use crate::op::Grid;
use crate::tensor::Tensor;

/// Exact ties that tell the roundings apart, in steps. Both ends of a tensor get them, for the body
/// and the tail.
const TELLING: [f64; 6] = [2.5, -2.5, 1.5, -1.5, 0.5, -0.5];
/// Where in a step to aim: mostly at the tie, and sometimes at the whole step.
const FRACTIONS: [f64; 4] = [0.5, 0.5, 0.5, 0.0];
/// How many ULPs to move from there.
const NUDGES: [i64; 12] = [0, 0, 0, 0, 1, -1, 1, -1, 2, -2, 3, -3];

impl Maker<'_> {
    /// The op's own grid. Nothing is known of a custom op's rounding, so it is guessed from its
    /// tensors.
    pub(super) fn tie_grid(&self, index: usize) -> Option<Grid> {
        if self.reference.is_some() || self.spec.element_count() == 0 {
            return self.grid(index);
        }
        // Where nothing says otherwise, ties are halves of small whole numbers.
        let halves = Grid::Steps {
            origin: 0.0,
            unit: 1.0,
            low: -128.0,
            high: 127.0,
        };
        let Some(y) = self.outputs.first().filter(|y| y.element_count() > 0) else {
            return Some(halves);
        };
        let y_index = index % y.element_count();
        let unit = y.scale(y_index) / self.spec.scale(index);
        Some(match y.dtype.format() {
            None => Grid::codes_of(y, y_index, self.spec.zero_point(index) as f64, unit),
            Some(format) if y.dtype.bits() < self.spec.dtype.bits() => {
                Grid::Floats { format, unit }
            }
            Some(_) => halves,
        })
    }

    pub(super) fn ties(&mut self) -> Result<Tensor, String> {
        let count = self.spec.element_count();
        let mut last_asked = None;
        self.fill(|maker, index| {
            let is_retry = last_asked.replace(index) == Some(index);
            let from_end = index.min(count - 1 - index);
            // Every other place, so that even a short tail has some neighbours of ties too.
            let telling = TELLING
                .get(from_end / 2)
                .filter(|_| from_end % 2 == 0 && !is_retry)
                .copied();
            match maker.tie_grid(index) {
                Some(Grid::Steps {
                    origin,
                    unit,
                    low,
                    high,
                }) => maker.near_step(origin, unit, (low, high), telling),
                Some(Grid::Floats { format, unit }) => maker.near_float(format, unit),
                Some(Grid::Spanning(steps)) => maker.spanning(index, steps, telling),
                None => maker.uniform(index),
            }
        })
    }

    fn nudged(&mut self, value: f64) -> f64 {
        let nudge = self.random.pick(&NUDGES);
        match self.spec.dtype.format() {
            Some(format) => format.step(value, nudge),
            None => value.round_ties_even() + nudge.signum() as f64,
        }
    }

    fn near_step(
        &mut self,
        origin: f64,
        unit: f64,
        (low, high): (f64, f64),
        telling: Option<f64>,
    ) -> f64 {
        if let Some(steps) = telling {
            return origin + steps * unit;
        }
        // Going past both ends shows a kernel that does not saturate.
        let (min, max) = self.range.unwrap_or(self.spec.dtype.finite_range());
        let (low, high) = (
            (low - 2.0).max(((min - origin) / unit).floor()),
            (high + 1.0).min((max - origin) / unit),
        );
        // Most of a wide range is too coarse to hold a half, so its magnitudes are drawn evenly
        // instead.
        let reach = if high - low > 1e5 {
            power_of_two(self.random.whole(1.0, 40.0) as i32)
        } else {
            f64::INFINITY
        };
        let centre = 0.0_f64.max(low).min(high);
        let step = self
            .random
            .whole(low.max(centre - reach), high.min(centre + reach));
        let fraction = self.random.pick(&FRACTIONS);
        self.nudged(origin + (step + fraction) * unit)
    }

    fn near_float(&mut self, format: Format, unit: f64) -> f64 {
        let value = match self.range {
            Some(_) => self.uniform(0) / unit,
            None => {
                let lowest = format.min_exponent() - format.digits as i32;
                let exponent = self
                    .random
                    .whole(lowest.into(), format.max_exponent().into())
                    as i32;
                (1.0 + self.random.fraction())
                    * power_of_two(exponent)
                    * self.random.pick(&[1.0, -1.0])
            }
        };
        let (spacing, fraction) = (format.spacing(value), self.random.pick(&FRACTIONS));
        self.nudged(((value / spacing).floor() + fraction) * spacing * unit)
    }

    /// The op takes its scale from the smallest and largest input, so two elements fix those.
    fn spanning(&mut self, index: usize, steps: f64, telling: Option<f64>) -> f64 {
        let (min, max) = *self.range.get_or_insert((-1.0, 1.0));
        let (low, high) = (min.min(0.0), max.max(0.0));
        let unit = self.nearest(self.nearest(high - low) / steps);
        let middle = self.spec.element_count().saturating_sub(1) / 2;
        if index == middle {
            min
        } else if index == middle + 1 {
            max
        } else {
            self.near_step(0.0, unit, (low / unit, high / unit), telling)
        }
    }

    /// For each output in turn, tries values of one element that moves it, and keeps the one
    /// nearest to a tie.
    pub(super) fn steer(&mut self, inputs: &mut [Tensor]) -> Result<(), String> {
        const TRIES: usize = 256;
        let no_ties =
            "`ties` has no rounding to aim at through this input; use `uniform` or `edges`";
        let reference = self.reference.ok_or(no_ties)?;
        let (input, dtype, mut steered) = (self.input, self.spec.dtype, false);
        let Some(y) = reference.outputs().into_iter().next() else {
            return Err(no_ties.to_string());
        };
        let (low, high) = y.dtype.finite_range();
        for output in 0..y.element_count() {
            let Some(lever) = reference.lever(input, output) else {
                continue;
            };
            let fraction = self.random.pick(&FRACTIONS);
            let mut best = (f64::INFINITY, inputs[input].bits(lever));
            for _ in 0..TRIES {
                let bits = dtype.encode(self.uniform(lever));
                inputs[input].set_bits(lever, bits);
                let unrounded = reference.before_rounding(inputs, output).ok_or(no_ties)?;
                let steps = unrounded.with_zero_point();
                let from_tie = ((steps - fraction) - (steps - fraction).round()).abs();
                let miss = from_tie + (low - steps).max(steps - high).max(0.0);
                if miss < best.0 {
                    best = (miss, bits);
                }
                if miss == 0.0 {
                    break;
                }
            }
            inputs[input].set_bits(lever, best.1);
            steered = true;
        }
        if steered {
            Ok(())
        } else {
            Err(no_ties.to_string())
        }
    }
}

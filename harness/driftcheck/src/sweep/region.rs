//! The kinds of input on which an elementwise kernel goes wrong.

use driftcheck_core::computation::Computation;
use driftcheck_core::op::Grid;

/// An input counts under the first kind that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Nan,
    Subnormal,
    OutOfRange,
    NearTie,
    Other,
}

impl Region {
    pub const NAMES: [&str; 5] = ["nan", "subnormal", "out_of_range", "near_tie", "other"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// For the element at `index` of a case whose op is elementwise.
    #[inline]
    pub fn of(case: &Computation, index: usize) -> Self {
        let x = case.inputs[0].value(index);
        let format = case.inputs[0].dtype().format();
        let smallest_normal = format.map_or(0.0, |format| format.min_normal());
        if x.is_nan() {
            return Self::Nan;
        } else if x != 0.0 && x.abs() < smallest_normal {
            return Self::Subnormal;
        } else if x.is_infinite() {
            return Self::OutOfRange;
        }
        let grid = case
            .reference
            .as_ref()
            .and_then(|reference| reference.grid(index));
        let (steps, is_in_range) = match grid {
            Some(Grid::Steps {
                origin,
                unit,
                low,
                high,
            }) => {
                let steps = (x - origin) / unit;
                (steps, low - 1.0 < steps && steps < high + 1.0)
            }
            Some(Grid::Floats { format, unit }) => {
                let value = x / unit;
                (value / format.spacing(value), value.abs() <= format.max())
            }
            _ => return Self::Other,
        };
        if !is_in_range {
            return Self::OutOfRange;
        }
        // "Near" is within a few ULPs of an f32 quotient.
        let nearness = (steps.abs() * 1e-6).clamp(1e-4, 0.01);
        let fraction = (steps - steps as i64 as f64).abs();
        if (fraction - 0.5).abs() <= nearness {
            Self::NearTie
        } else {
            Self::Other
        }
    }
}

//! Where an op's ties lie, so that a generator can aim at them.

use crate::number::Format;
use crate::spec::Spec;

/// The values that an op rounds to, in terms of its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grid {
    /// Step `k` is the input `origin + k × unit`. Steps from `low` to `high` do not saturate.
    Steps {
        origin: f64,
        unit: f64,
        low: f64,
        high: f64,
    },
    /// This many steps between the smallest input and the largest.
    Spanning(f64),
    /// The values of a narrower float, times `unit`.
    Floats { format: Format, unit: f64 },
}

impl Grid {
    /// The codes of `y`, for an op whose input moves by `unit` for each step of them.
    pub fn codes_of(y: &Spec, index: usize, origin: f64, unit: f64) -> Self {
        let (low, high) = y.dtype.finite_range();
        let zero_point = y.zero_point(index) as f64;
        Self::Steps {
            origin,
            unit,
            low: low - zero_point,
            high: high - zero_point,
        }
    }
}

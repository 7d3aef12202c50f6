//! What definitions promise of their results, whatever the kernel's way of rounding.

use std::fmt;

use crate::number::Format;
use crate::number::text::show_figure;
use crate::tensor::Tensor;

/// Even a kernel that computes in bf16 keeps a total or a size to within this share.
pub(crate) const COARSEST_ROUNDING: f64 = 0.04;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Law {
    AtLeast(f64),
    AtMost(f64),
    /// A result is finite if the inputs are ordinary.
    Finite,
    SignOfInput,
    /// The result never falls as the input rises. The element at this index has a smaller input.
    Rises(usize),
    /// A sum is no larger than the sum of its terms' magnitudes, which is this.
    WithinMagnitudes(f64),
    RowTotalsOne,
    RowMeanIsZero,
    /// Less what epsilon takes from it, a row's mean square is one. That leaves this.
    RowMeanSquareIs(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct BrokenLaw {
    pub law: Law,
    /// The element of the first output, or the number of the row for a law of rows.
    pub index: usize,
    /// That element, or what the law measures of that row.
    pub found: f64,
}

impl Law {
    pub fn broken_at(self, index: usize, found: f64) -> BrokenLaw {
        BrokenLaw {
            law: self,
            index,
            found,
        }
    }
}

/// A kernel's first output, to be held to the laws.
pub struct Results<'a> {
    pub y: &'a Tensor,
    /// The format that a plain kernel computes in.
    pub working: Format,
    /// Which elements count.
    pub is_judged: &'a dyn Fn(usize) -> bool,
}

impl Results<'_> {
    /// The elements that count, with their values.
    pub fn judged(&self) -> impl Iterator<Item = (usize, f64)> {
        self.y
            .values()
            .enumerate()
            .filter(|&(index, _)| (self.is_judged)(index))
    }

    /// The first element that is further outside `range` than `slack` gives for its index.
    pub fn outside(
        &self,
        (lowest, highest): (f64, f64),
        slack: impl Fn(usize) -> f64,
    ) -> Option<BrokenLaw> {
        self.judged().find_map(|(index, y)| {
            let (law, excess) = if y < lowest {
                (Law::AtLeast(lowest), lowest - y)
            } else {
                (Law::AtMost(highest), y - highest)
            };
            (excess > 0.0 && excess > slack(index)).then(|| law.broken_at(index, y))
        })
    }

    /// A few roundings of a value near 1.
    pub(crate) fn rounding_of_one(&self) -> f64 {
        4.0 * self.y.dtype().float_format().spacing(1.0)
    }
}

impl fmt::Display for BrokenLaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, found) = (self.index, self.found as f32);
        let element = format!("Element {index} of the result is {found:?}");
        f.write_str(&match self.law {
            Law::AtLeast(lowest) => format!("{element}, and none may be below {lowest}."),
            Law::AtMost(highest) => format!("{element}, and none may be above {highest}."),
            Law::Finite => format!("{element}, and ordinary inputs must give a finite one."),
            Law::SignOfInput => format!("{element}, and must have the sign of its input."),
            Law::Rises(other) => format!(
                "{element}, which is less than element {other}, though its input is greater."
            ),
            Law::WithinMagnitudes(most) => format!(
                "{element}, though the magnitudes of its terms come to only {}.", show_figure(most)
            ),
            Law::RowTotalsOne => format!("Row {index} of the result totals {found:?}, and must total 1."),
            Law::RowMeanIsZero => format!("Row {index} of the result has a mean of {found:?}, and must have one of 0."),
            Law::RowMeanSquareIs(right) => format!(
                "Row {index} of the result has a mean square of {found:?}, and must have one of {}.", show_figure(right)
            ),
        })
    }
}

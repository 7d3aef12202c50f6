//! A float sum whose order is not known. It lets a gross fault be named in a kernel that no model of orders fits.

use crate::behaviour::{Behaviours, Choice};
use crate::compare::SumScales;
use crate::number::DType;

pub static SOME_ORDER: Choice = Choice::new(
    "order of a float sum",
    "some_order",
    "rounds as it adds, in some order, within the bound of `sum_ulps = \"any_order\"`",
)
.bounded(5);

pub static CHOICES: &[&Choice] = &[&SOME_ORDER];

/// `exact`, moved to the extreme outcome that `with` names: an end of the bound, or an overflow that some order has.
pub fn apply<'a>(
    exact: impl Fn(usize) -> u64 + 'a,
    dtype: DType,
    scales: SumScales<'a>,
    with: &Behaviours,
) -> Box<dyn Fn(usize) -> u64 + 'a> {
    let outcome = with.get(&SOME_ORDER).map_or(0, |chosen| chosen.outcome);
    Box::new(move |index| {
        let (bits, scale) = (exact(index), scales(index));
        let value = dtype.decode(bits);
        let within_range =
            |end: f64| dtype.encode(end.clamp(dtype.finite_range().0, dtype.finite_range().1));
        match outcome {
            4 if scale.overflow.up && scale.overflow.down => dtype.encode(f64::NAN),
            _ if !value.is_finite() || !scale.worst_case.is_finite() => bits,
            0 => within_range(value - scale.worst_case),
            1 => within_range(value + scale.worst_case),
            2 if scale.overflow.up => dtype.encode(f64::INFINITY),
            3 if scale.overflow.down => dtype.encode(f64::NEG_INFINITY),
            _ => bits,
        }
    })
}

//! A float sum whose order is not known. It lets a gross fault be named in a kernel whose order no
//! behaviour describes.

use crate::behaviour::{Behaviours, Choice};
use crate::compare::{SumScale, SumScales};
use crate::number::DType;

// The extreme outcomes of a sum.
const LOW_END: u8 = 0;
const HIGH_END: u8 = 1;
const OVERFLOWS_UP: u8 = 2;
const OVERFLOWS_DOWN: u8 = 3;
const OVERFLOWS_BOTH_WAYS: u8 = 4;
const OUTCOMES: u8 = 5;

pub static SOME_ORDER: Choice = Choice::new(
    "order of a float sum",
    "some_order",
    "rounds as it adds, in some order, within the bound of `sum_ulps = \"any_order\"`",
)
.bounded(OUTCOMES);

pub static CHOICES: &[&Choice] = &[&SOME_ORDER];

/// `exact`, moved to the extreme outcome that `with` names: an end of the bound, or an overflow
/// that some order has.
pub fn apply<'a>(
    exact: impl Fn(usize) -> u64 + 'a,
    dtype: DType,
    scales: SumScales<'a>,
    with: &Behaviours,
) -> Box<dyn Fn(usize) -> u64 + 'a> {
    let outcome = with.get(&SOME_ORDER).map_or(0, |chosen| chosen.outcome);
    Box::new(move |index| extreme(exact(index), dtype, &scales(index), outcome))
}

/// Each extreme outcome of a sum whose exact result has these `bits`.
pub fn extremes(bits: u64, dtype: DType, scale: &SumScale) -> [u64; OUTCOMES as usize] {
    std::array::from_fn(|outcome| extreme(bits, dtype, scale, outcome as u8))
}

fn extreme(bits: u64, dtype: DType, scale: &SumScale, outcome: u8) -> u64 {
    let value = dtype.decode(bits);
    let (lowest, highest) = dtype.finite_range();
    let within_range = |end: f64| dtype.encode(end.clamp(lowest, highest));
    match outcome {
        OVERFLOWS_BOTH_WAYS if scale.overflow.up && scale.overflow.down => dtype.encode(f64::NAN),
        _ if !value.is_finite() || !scale.worst_case.is_finite() => bits,
        LOW_END => within_range(value - scale.worst_case),
        HIGH_END => within_range(value + scale.worst_case),
        OVERFLOWS_UP if scale.overflow.up => dtype.encode(f64::INFINITY),
        OVERFLOWS_DOWN if scale.overflow.down => dtype.encode(f64::NEG_INFINITY),
        _ => bits,
    }
}

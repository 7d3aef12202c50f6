//! How far from the golden plain sound kernels land. A limit is proposed only for errors of that
//! size. docs/proposing.md gives the figures.

use crate::number::{DType, Format, power_of_two};

/// Gives the largest sound error of the first output's element at any index.
pub type Leeways<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

/// The relative error of the coarsest approximations in common use, such as x86's 12-bit estimates.
pub const APPROXIMATION: f64 = 4e-4;
/// A sum of independent rounding errors is hardly ever this many deviations from zero.
const DEVIATIONS: f64 = 5.0;

/// The type in which a plain kernel computes an `output`. No common CPU adds in bf16 or fp8.
pub fn working_format(output: DType) -> Format {
    match output {
        DType::F16 => Format::F16,
        DType::F64 => Format::F64,
        _ => Format::F32,
    }
}

/// What storing `y` adds to an error. A kernel may round a factor of it first, or truncate.
pub fn of_storing(output: Format, y: f64) -> f64 {
    2.0 * output.spacing(y)
}

/// The error of a quotient `y` that a kernel gets from an estimate of the reciprocal.
pub(crate) fn of_estimating(working: Format, y: f64) -> f64 {
    y.abs() * (APPROXIMATION + 4.0 * working.unit_roundoff())
}

/// What a kernel loses by flushing a subnormal. Those of f16 are too large for any to do so.
pub fn of_flushing(working: Format) -> f64 {
    working.min_normal().min(Format::F32.min_normal())
}

/// The error of adding `terms` in `working`, from simulating it forward and backward.
pub(crate) fn of_running_sum(terms: &[f64], working: Format) -> f64 {
    let magnitude: f64 = terms.iter().map(|term| term.abs()).sum();
    let forward = simulate(terms.iter().copied(), working);
    let backward = simulate(terms.iter().rev().copied(), working);
    // Another order may bring the largest terms together.
    let of_other_orders = 2.0 * working.spacing(magnitude.min(f64::MAX));
    forward.max(backward).max(of_other_orders)
}

/// The larger of what this running sum loses, and of what others with such partial sums may lose.
fn simulate(terms: impl Iterator<Item = f64>, working: Format) -> f64 {
    let (mut rounded, mut wide, mut root_of_squares) = (0.0, 0.0, 0.0);
    for term in terms {
        rounded = working.round(rounded + working.round(term));
        wide += term;
        let spacings = libm::hypot(working.spacing(wide), working.spacing(term));
        root_of_squares = libm::hypot(root_of_squares, spacings);
    }
    // A rounding error is spread evenly over one spacing.
    let by_chance = DEVIATIONS * root_of_squares / 12.0_f64.sqrt();
    let lost = 2.0 * (rounded - wide).abs();
    if lost.is_finite() {
        lost.max(by_chance)
    } else {
        by_chance
    }
}

/// Whether `format` holds every product of these `factors`, and every sum of some of them.
pub(crate) fn is_exact_in_any_order(
    factors: impl Iterator<Item = (f64, f64)>,
    format: Format,
) -> bool {
    let (mut magnitude, mut finest) = (0.0, f64::MAX);
    for (a, b) in factors {
        if a == 0.0 || b == 0.0 {
            continue;
        }
        let term = a * b;
        if !term.is_normal() || a.mul_add(b, -term) != 0.0 {
            return false;
        }
        magnitude += term.abs();
        finest = finest.min(lowest_bit(term));
        let most = finest * power_of_two(format.digits as i32);
        // A kernel that flushes subnormals would lose finer terms.
        if magnitude > most.min(format.max()) || finest < format.min_normal() {
            return false;
        }
    }
    true
}

/// The value of the last binary digit of `value` that is set.
fn lowest_bit(value: f64) -> f64 {
    let fraction_bits = Format::F64.digits - 1;
    let zeros = value.to_bits().trailing_zeros().min(fraction_bits);
    Format::F64.spacing(value) * power_of_two(zeros as i32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_exact(terms: &[f64], format: Format) -> bool {
        is_exact_in_any_order(terms.iter().map(|&term| (term, 1.0)), format)
    }

    #[test]
    fn a_sum_is_exact_while_its_type_holds_every_partial_sum() {
        assert!(is_exact(&[1024.0, -1023.0, 1.0, 0.0], Format::F16));
        assert!(!is_exact(&[1024.0, -1023.0, 2.0], Format::F16));
        assert!(is_exact(&[0.25, 511.75], Format::F16));
        assert!(!is_exact(&[32768.0, 32768.0], Format::F16));
        assert!(!is_exact(&[1.0, f64::NAN], Format::F32));
        assert!(!is_exact_in_any_order(
            [(0.1, 0.3)].into_iter(),
            Format::F64
        ));
    }

    #[test]
    fn a_sum_that_stalls_has_that_much_leeway() {
        assert!(of_running_sum(&[1.0; 4096], Format::F16) >= 2048.0);
        assert!(of_running_sum(&[1.0; 4096], Format::F32) < 0.1);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn sums_in_lanes_are_within_the_leeway(
            terms in prop::collection::vec(-1.0..3_f32, 1..600),
            lanes in 1..=16_usize,
        ) {
            let in_lane = |lane| terms.iter().skip(lane).step_by(lanes).sum::<f32>();
            let sum: f32 = (0..lanes).map(in_lane).sum();
            let terms: Vec<f64> = terms.iter().copied().map(f64::from).collect();
            let error = (f64::from(sum) - terms.iter().sum::<f64>()).abs();
            prop_assert!(error <= of_running_sum(&terms, Format::F32));
        }
    }
}

//! Functions to about 300 bits, on big integers. They settle what f64 is too coarse to round.

use std::sync::LazyLock;

use super::{Exact, Format, power_of_two};

/// The bits that each product and quotient keeps. `sin` of the largest f32 loses 160 of them, and
/// `erf` as many in `1 - erf(x)`. What is left is still far more than the hardest f32 needs.
const DIGITS: u64 = 320;

pub fn one() -> Exact {
    1.0.into()
}

pub fn multiply(a: &Exact, b: &Exact) -> Exact {
    a.times(b).shortened(DIGITS)
}

/// Rounding the result to a float is the same as rounding the exact quotient.
pub fn divide(a: &Exact, b: &Exact) -> Exact {
    a.quotient(b, DIGITS)
}

/// Rounding the result to a float is the same as rounding the exact root.
pub fn sqrt(x: &Exact) -> Exact {
    x.square_root(DIGITS)
}

/// The sum of a series in which term `n`, from 1, is the one before it times `factor / divisor(n)`.
fn series(first: Exact, factor: &Exact, divisor: impl Fn(f64) -> f64) -> Exact {
    let negligible = first.size() - DIGITS as i32;
    let mut sum = first.clone();
    let mut term = first;
    let mut n = 1.0;
    while !term.is_zero() && term.size() > negligible {
        term = divide(&term.times(factor), &divisor(n).into());
        sum = sum + term.clone();
        n += 1.0;
    }
    sum.shortened(DIGITS)
}

/// For `x` of magnitude up to about 1,000.
pub fn exp(x: &Exact) -> Exact {
    // The series is short for a small argument, and each squaring doubles the argument again.
    let halvings = if x.is_zero() {
        0
    } else {
        (x.size() + 8).max(0)
    };
    let small = x.clone() * power_of_two(-halvings);
    let mut power = series(one(), &small, |n| n);
    for _ in 0..halvings {
        power = multiply(&power, &power);
    }
    power
}

/// For a positive `x`.
pub fn log(x: &Exact) -> Exact {
    let mut guess = Exact::from(libm::log(x.round(Format::F64)));
    // Each of Newton's steps doubles the bits that are right.
    for _ in 0..3 {
        let correction = multiply(x, &exp(&-guess.clone())) - one();
        guess = (guess + correction).shortened(DIGITS);
    }
    guess
}

/// For `x` of magnitude up to about 1,000.
pub fn sigmoid(x: &Exact) -> Exact {
    divide(&one(), &(one() + exp(&-x.clone())))
}

fn sin_of_small(x: &Exact) -> Exact {
    series(x.clone(), &-multiply(x, x), |n| 2.0 * n * (2.0 * n + 1.0))
}

/// Near π, adding the sine triples the bits that are right.
pub static PI: LazyLock<Exact> = LazyLock::new(|| {
    let mut pi = Exact::from(std::f64::consts::PI);
    for _ in 0..2 {
        pi = sin_of_small(&pi) + pi;
    }
    pi
});

pub fn sin(x: &Exact) -> Exact {
    let turn = PI.clone() * 2.0;
    let whole_turns = (divide(x, &turn) + 0.5.into()).floor();
    sin_of_small(&(x.clone() - whole_turns.times(&turn)))
}

pub fn cos(x: &Exact) -> Exact {
    sin(&(x.clone() + PI.clone() * 0.5))
}

/// For `x` of magnitude up to about 11. This form of the series has terms of one sign, so none
/// cancel.
pub fn erf(x: &Exact) -> Exact {
    let square = multiply(x, x);
    let sum = series(x.clone(), &(square.clone() * 2.0), |n| 2.0 * n + 1.0);
    divide(&(sum * 2.0), &multiply(&sqrt(&PI), &exp(&square)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(a: Exact, b: Exact) {
        let gap = a - b;
        assert!(gap.is_zero() || gap.size() < -280, "2^{}", gap.size());
    }

    #[test]
    fn identities_hold_to_280_bits() {
        let x = Exact::from(2.625);
        assert_close(exp(&log(&x)), x.clone());
        assert_close(multiply(&exp(&x), &exp(&-x.clone())), one());
        assert_close(multiply(&sqrt(&x), &sqrt(&x)), x.clone());
        assert_close(sin(&divide(&PI, &6.0.into())), 0.5.into());
        assert_close(cos(&divide(&(PI.clone() * 601.0), &3.0.into())), 0.5.into());
        assert_close(erf(&14.0.into()), one());
    }
}

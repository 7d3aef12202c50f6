//! Ops that rescale in fixed point.

use driftcheck::{Call, Outcome};

use crate::tensors::{codes, coding, require, write_codes};

#[derive(Clone, Copy)]
pub struct Factor {
    digits: i64,
    shift: i32,
}

impl Factor {
    pub fn of(real: f64) -> Self {
        let shift = (real.to_bits() >> 52) as i32 - 1022;
        match (real * 2_f64.powi(31 - shift)).round() as i64 {
            _ if shift < -31 => Self {
                digits: 0,
                shift: 0,
            },
            0x8000_0000 => Self {
                digits: 1 << 30,
                shift: shift + 1,
            },
            digits => Self { digits, shift },
        }
    }

    pub fn twice(self, x: i64) -> i64 {
        let product = (i128::from(x) << self.shift.max(0)) * i128::from(self.digits);
        let high = ((product + (1 << 30)) >> 31) as i64;
        let unit = 1 << (-self.shift).max(0);
        (high + high.signum() * (unit / 2)) / unit
    }

    fn once(self, x: i64) -> i64 {
        (((x * self.digits) >> (30 - self.shift)) + 1) >> 1
    }
}

pub fn multiply(call: &mut Call<'_>, fault: &str) -> Outcome {
    let factor = Factor {
        digits: call.param("multiplier")?,
        shift: call.param("shift")?,
    };
    require(factor.digits >= 0)?;
    let is_single = call.param::<String>("rounding")? == "single";
    let x = codes(call, "x")?;
    let body = x.len() - x.len() % 4;
    write_codes(
        call,
        x.iter().enumerate().map(|(index, &x)| match fault {
            "vector_rounds_twice" if index < body => factor.twice(x),
            "narrow_intermediate" if is_single => {
                let doubled = ((x * factor.digits) >> (30 - factor.shift)) as i32;
                (doubled.wrapping_add(1) >> 1).into()
            }
            _ if is_single => factor.once(x),
            _ => factor.twice(x),
        }),
    )
}

pub fn requantize(call: &mut Call<'_>, fault: &str) -> Outcome {
    let ((from, from_zero), (to, to_zero)) = (coding(call, "x")?, coding(call, "output")?);
    let mut factor = Factor::of(from / to);
    if fault == "q15_multiplier" {
        factor.digits = ((factor.digits + 0x8000) >> 16).min(0x7fff) << 16;
    }
    let code = |code: i64| match fault {
        "copies_at_equal_scales" if from == to => code,
        "zero_point_last" => factor.twice(code) - from_zero + to_zero,
        "in_float" => {
            ((code - from_zero) as f32 * (from as f32 / to as f32)).round_ties_even() as i64
                + to_zero
        }
        _ => factor.twice(code - from_zero) + to_zero,
    };
    write_codes(call, codes(call, "x")?.into_iter().map(code))
}

/// The element of a tensor of shape `own` that lands at `index` in one of shape `whole`.
fn broadcast(mut index: usize, own: &[usize], whole: &[usize]) -> usize {
    let (mut source, mut stride) = (0, 1);
    for (own, whole) in own.iter().rev().zip(whole.iter().rev()) {
        source += if *own == 1 { 0 } else { index % whole * stride };
        index /= whole;
        stride *= own;
    }
    source
}

pub fn add(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (a, b) = (codes(call, "a")?, codes(call, "b")?);
    let (mut a_coding, mut b_coding) = (coding(call, "a")?, coding(call, "b")?);
    let (scale, zero_point) = coding(call, "output")?;
    let (a_shape, b_shape, shape) = (call.shape("a")?, call.shape("b")?, call.shape("y")?);
    let length = shape.iter().product();
    match fault {
        "swaps_to_broadcast" if a.len() < length && b.len() == length => {
            std::mem::swap(&mut a_coding, &mut b_coding)
        }
        "swaps_scales" => std::mem::swap(&mut a_coding.0, &mut b_coding.0),
        "one_scale" => b_coding.0 = a_coding.0,
        _ => {}
    }
    let common = 2.0 * a_coding.0.max(b_coding.0);
    let operand = |code: i64, (scale, zero_point): (f64, i64)| {
        Factor::of(scale / common).twice((code - zero_point) << 20)
    };
    let factor = Factor::of(common / (scale * f64::from(1 << 20)));
    write_codes(
        call,
        (0..length).map(|index| {
            let (a, b) = (
                a[broadcast(index, a_shape, shape)],
                b[broadcast(index, b_shape, shape)],
            );
            factor.twice(operand(a, a_coding) + operand(b, b_coding)) + zero_point
        }),
    )
}

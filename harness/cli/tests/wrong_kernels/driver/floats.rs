//! Elementwise ops on floats.

use driftcheck::{Call, DType, Outcome};
use half::{bf16, f16};

use crate::tensors::{require, write};

pub fn cast(call: &mut Call<'_>, fault: &str) -> Outcome {
    require(!call.param::<bool>("saturate")?)?;
    if fault == "through_f32" {
        let x = call.input::<f64>("x")?;
        return write(call, x.iter().map(|&x| f16::from_f32(x as f32)));
    }
    let top_half = |x: &f32| {
        let bits = x.to_bits();
        let to_even = bits.wrapping_add(0x7fff + ((bits >> 16) & 1));
        let rounded = match fault {
            "no_nan_check" => to_even,
            "shift_only" => bits,
            _ if x.is_nan() => bits | 1 << 22,
            "adds_half" => bits + 0x8000,
            "to_odd" => bits | u32::from(bits as u16 != 0) << 16,
            _ => to_even,
        };
        bf16::from_bits((rounded >> 16) as u16)
    };
    write(call, call.input::<f32>("x")?.iter().map(top_half))
}

pub fn safe_cast(call: &mut Call<'_>, fault: &str) -> Outcome {
    require(call.dtype("y")? == DType::I32)?;
    let cast = |&x: &f64| {
        if fault == "float_argument" {
            x as f32 as i32
        } else {
            x as i32
        }
    };
    write(call, call.input::<f64>("x")?.iter().map(cast))
}

pub fn divide(call: &mut Call<'_>, fault: &str) -> Outcome {
    let pairs = call.input::<f32>("a")?.iter().zip(call.input::<f32>("b")?);
    write(
        call,
        pairs.map(|(a, b)| match fault {
            "upside_down" => b / a,
            "with_epsilon" => a / (b + 1e-7),
            _ => a / b,
        }),
    )
}

pub fn reciprocal(call: &mut Call<'_>, fault: &str) -> Outcome {
    let reciprocal = |&x: &f32| match fault {
        "magic_constant" => {
            let guess = f32::from_bits(0x7ef3_11c7_u32.wrapping_sub(x.to_bits()));
            (0..2).fold(guess, |guess, _| guess * (2.0 - x * guess))
        }
        "squared_rsqrt" => (x.abs().sqrt().recip().powi(2)).copysign(x),
        _ => x.recip(),
    };
    write(call, call.input::<f32>("x")?.iter().map(reciprocal))
}

pub fn multiply_add(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (a, b, c) = (
        call.input::<f32>("a")?,
        call.input::<f32>("b")?,
        call.input::<f32>("c")?,
    );
    let body = a.len() - a.len() % 16;
    write(
        call,
        (0..a.len()).map(|at| match fault {
            "fused_body" if at < body => a[at].mul_add(b[at], c[at]),
            _ => a[at] * b[at] + c[at],
        }),
    )
}

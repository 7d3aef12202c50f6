//! Elements as text. Showing an element and parsing it gives the same bits, except that every NaN
//! comes back as the canonical one.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, Round};

use super::{DType, Format};
use crate::max_size::NUMBER_CHARS;

/// The stored bits of the element that `text` spells.
pub fn parse(text: &str, dtype: DType) -> Result<u64, String> {
    if text.len() > NUMBER_CHARS {
        return Err(format!(
            "a number has more than the limit of {NUMBER_CHARS} characters"
        ));
    }
    match dtype.format() {
        Some(format) => parse_float(text, dtype, format),
        None => {
            let (low, high) = dtype.codes();
            let code = text.parse().ok().filter(|code| (low..=high).contains(code));
            let code = code.ok_or_else(|| {
                format!("`{text}` does not fit {dtype}: expected an integer from {low} to {high}")
            })?;
            Ok(dtype.encode_integer(code))
        }
    }
}

fn parse_float(text: &str, dtype: DType, format: Format) -> Result<u64, String> {
    let malformed = || {
        format!(
            "`{text}` is not a number; write 1.5, \"nan\", \"inf\", \"0x1.8p-3\" or \"bits:3f800000\""
        )
    };
    if let Some(digits) = text.strip_prefix("bits:") {
        let width = 2 * dtype.size();
        let fits = digits.len() == width && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let bits = u64::from_str_radix(digits, 16).ok().filter(|_| fits);
        return bits
            .ok_or_else(|| format!("`{text}` does not fit {dtype}: expected {width} hex digits"));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let bits = match unsigned {
        "nan" => return Ok(format.nan()),
        "inf" if format == Format::E4M3FN => return Err(format!("{dtype} has no infinity")),
        "inf" if text.starts_with('-') => return Ok(format.encode(f64::NEG_INFINITY)),
        "inf" => return Ok(format.encode(f64::INFINITY)),
        _ if !unsigned.starts_with(|first: char| first.is_ascii_digit()) => None,
        _ if unsigned.starts_with("0x") || unsigned.starts_with("0X") => parse_soft(text, dtype),
        _ if dtype == DType::F32 => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        // Going through an f64 would round twice, but only a value that it holds as a tie can come
        // out wrong.
        _ => text.parse::<f64>().ok().and_then(|wide| {
            let is_tie = (wide / format.spacing(wide)).fract().abs() == 0.5;
            if is_tie {
                parse_soft(text, dtype)
            } else {
                Some(format.encode(wide))
            }
        }),
    };
    let bits = bits.ok_or_else(malformed)?;
    if format.decode(bits).is_finite() {
        Ok(bits)
    } else {
        Err(format!(
            "`{text}` overflows {dtype}, whose largest value is {}",
            show(format.encode(format.max()), dtype)
        ))
    }
}

fn parse_soft(text: &str, dtype: DType) -> Option<u64> {
    fn bits<T: Float>(text: &str) -> Option<u64> {
        T::from_str_r(text, Round::NearestTiesToEven)
            .ok()
            .map(|parsed| parsed.value.to_bits() as u64)
    }
    match dtype {
        DType::F16 => bits::<Half>(text),
        DType::Bf16 => bits::<BFloat>(text),
        DType::F8E4M3Fn => bits::<Float8E4M3FN>(text),
        DType::F8E5M2 => bits::<Float8E5M2>(text),
        DType::F32 => bits::<Single>(text),
        _ => bits::<Double>(text),
    }
}

/// The number that stored bits stand for.
pub fn value(bits: u64, dtype: DType) -> f64 {
    dtype.decode(bits)
}

pub fn show(bits: u64, dtype: DType) -> String {
    match dtype.decode(bits) {
        _ if !dtype.is_float() => dtype.decode_integer(bits).to_string(),
        value if value.is_nan() || dtype == DType::F64 => show_f64(value),
        value => format!("{:?}", value as f32),
    }
}

/// Text that `strtod` and TOML both read back as exactly `value`.
pub fn show_f64(value: f64) -> String {
    if value.is_nan() {
        "nan".to_string()
    } else {
        format!("{value:?}")
    }
}

pub fn show_bits(bits: u64, dtype: DType) -> String {
    format!("{bits:0width$x}", width = 2 * dtype.size())
}

/// Like `show`, but a NaN that is not the canonical one keeps its sign and payload.
pub fn show_exactly(bits: u64, dtype: DType) -> String {
    if dtype.is_float() && bits != dtype.encode(f64::NAN) && value(bits, dtype).is_nan() {
        format!("bits:{}", show_bits(bits, dtype))
    } else {
        show(bits, dtype)
    }
}

/// The value, and for a float its bits too.
pub fn show_with_bits(bits: u64, dtype: DType) -> String {
    if dtype.is_float() {
        format!("{} ({})", show(bits, dtype), show_bits(bits, dtype))
    } else {
        show(bits, dtype)
    }
}

/// A measured figure, to three significant digits unless it is a whole number.
pub fn show_figure(figure: f64) -> String {
    if figure.fract() == 0.0 && figure.abs() < 1e15 {
        return format!("{figure:.0}");
    }
    show_f64(format!("{figure:.2e}").parse().unwrap_or(figure))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::number::{FLOATS, INTEGERS};

    fn any_dtype() -> impl Strategy<Value = DType> {
        prop::sample::select([&FLOATS[..], &INTEGERS[..]].concat())
    }

    #[test]
    fn decimal_text_is_rounded_once() {
        assert_eq!(parse("7.038531e-26", DType::F32), Ok(0x15ae_43fd));
        assert_eq!(parse("1.00048828125", DType::F16), Ok(0x3c00));
        assert_eq!(
            parse("1.000488281250000000000000001", DType::F16),
            Ok(0x3c01)
        );
    }

    #[test]
    fn every_spelling_is_read() {
        assert_eq!(parse("0x1.8p-3", DType::F32), Ok(0x3e40_0000));
        assert_eq!(parse("-0x1p-24", DType::F16), Ok(0x8001));
        assert_eq!(parse("bits:7FC00001", DType::F32), Ok(0x7fc0_0001));
        assert_eq!(parse("-inf", DType::Bf16), Ok(0xff80));
        assert_eq!(parse("18446744073709551615", DType::U64), Ok(u64::MAX));
        assert_eq!(parse("-8", DType::I4), Ok(0xf8));
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for (text, dtype, cause) in [
            ("1e39", DType::F32, "overflows f32"),
            ("65520", DType::F16, "overflows f16"),
            ("465", DType::F8E4M3Fn, "overflows"),
            ("0x1p99999999999", DType::F32, "overflows f32"),
            ("inf", DType::F8E4M3Fn, "no infinity"),
            ("8", DType::I4, "from -8 to 7"),
            ("1.5", DType::I8, "an integer"),
            ("bits:+3c0", DType::F16, "4 hex digits"),
            ("infinity", DType::F32, "not a number"),
            ("0x", DType::F32, "not a number"),
            (&"1".repeat(NUMBER_CHARS + 1), DType::F64, "limit"),
        ] {
            let error = parse(text, dtype).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn shown_elements_parse_back(dtype in any_dtype(), noise: u64) {
            let bits = dtype.encode(dtype.decode(dtype.encode_integer(noise.into())));
            prop_assert_eq!(parse(&show(bits, dtype), dtype), Ok(bits));
        }

        #[test]
        fn near_numbers_never_panic(dtype in any_dtype(), text in "[-+]?(0x|bits:)?[0-9a-f.]{0,20}([ep][-+]?[0-9]{0,12})?.?") {
            if let Ok(bits) = parse(&text, dtype) {
                prop_assert_eq!(bits, dtype.encode_integer(bits.into()));
            }
        }
    }
}

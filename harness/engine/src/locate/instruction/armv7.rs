//! armv7, with VFP and NEON.

use driftcheck::DType;

use super::{
    Arithmetic, Family, Operand, Register, Storage, family_in, float_of, integer_of, is_any,
    starts_with_any,
};

const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le";
/// Names that only seem to end in a condition.
const UNCONDITIONAL: &str = "vmls vnmls vcge vcgt vcle vclt vceq vacge vacgt lsls muls mls smmls";

const FLOAT_FAMILIES: [(&str, Family); 13] = [
    // `vmla` rounds its product, and so is no more than a product and a sum.
    ("vadd vsub vabd vpadd vmla vmls vnmla vnmls", Family::Sum),
    ("vfma vfms vfnm", Family::Fused),
    ("vmul vnmul", Family::Product),
    ("vdiv", Family::Quotient),
    ("vsqrt", Family::Root),
    ("vrecpe vrsqrte", Family::Estimate),
    ("vrecps vrsqrts", Family::Refinement),
    ("vmin vpmin", Family::Minimum),
    ("vmax vpmax", Family::Maximum),
    ("vrint", Family::Round),
    ("vcmp", Family::Compare),
    ("vceq vcg vcl vacg", Family::Mask),
    ("vcvt", Family::ToFloat),
];

const BITWISE: &str = "vand vbic vorr vorn veor";
const PACKED_INTEGER: &str =
    "vadd vsub vmul vml vpad vshl vshr vrshl vrshr vsra vqadd vqsub vqrdmulh vqdmulh vmin vmax";
const GENERAL_INTEGER: &str = "add sub rsb and bic orr orn eor mvn mul mla mls smul smla lsl lsr asr ubfx sbfx bfi bfc sxtb sxth uxtb uxth";

/// Where a register starts, and its size. `d3[1]` gives the index too.
fn register(text: &str) -> Option<(Register, usize, usize, Option<usize>)> {
    if let Some(position) = ["sb", "sl", "fp", "ip", "", "lr"]
        .iter()
        .position(|name| *name == text)
    {
        return Some((Register::General(9 + position as u8), 0, 4, None))
            .filter(|_| !text.is_empty());
    }
    let (name, index) = text.split_once('[').unwrap_or((text, ""));
    let number: usize = name.get(1..)?.parse().ok()?;
    if name.starts_with('r') {
        return Some((Register::General(number as u8), 0, 4, None));
    }
    let bytes = 4 << "sdq".find(name.chars().next()?)?;
    let start = number * bytes;
    Some((
        Register::Vector((start / 16) as u8),
        start % 16,
        bytes,
        index.trim_end_matches(']').parse().ok(),
    ))
}

fn operand(text: &str, dtype: DType) -> Option<Operand> {
    let (register, start, bytes, index) = register(text)?;
    let is_scalar = index.is_some() || bytes == 4;
    let storage = Storage::Register(register, start + index.unwrap_or(0) * dtype.size());
    Some(Operand::new(
        storage,
        dtype,
        if is_scalar { 1 } else { bytes / dtype.size() },
    ))
}

/// `suffix` is such as `f32` or `u8`.
fn dtype(suffix: &str) -> Option<DType> {
    let bytes = suffix.get(1..)?.parse::<usize>().ok()? / 8;
    Some(if suffix.starts_with('f') {
        float_of(bytes)
    } else {
        integer_of(bytes, !suffix.starts_with('u'))
    })
}

pub fn arithmetic(mnemonic: &str, texts: &[&str]) -> Option<Arithmetic> {
    let mut parts = mnemonic.split('.');
    let mut name = parts.next()?;
    let dtypes = Vec::from_iter(parts.filter_map(dtype));
    let (stem, end) = name.split_at(name.len().saturating_sub(2));
    let is_conditional = is_any(end, CONDITIONS) && !is_any(name, UNCONDITIONAL);
    if is_conditional {
        name = stem;
    }
    let found = if name.starts_with('v') {
        vector(name, &dtypes, texts)
    } else {
        general(name, texts)
    };
    Some(Arithmetic {
        is_conditional,
        ..found?
    })
}

fn general(name: &str, texts: &[&str]) -> Option<Arithmetic> {
    let target =
        operand(texts[0], DType::I32).filter(|_| starts_with_any(name, GENERAL_INTEGER))?;
    let reads_first = texts.len() == 2 || name.starts_with("bf");
    let sources = texts[usize::from(!reads_first)..]
        .iter()
        .filter_map(|text| operand(text, DType::I32));
    Some(Arithmetic::new(Family::Integer, target, sources.collect()))
}

/// A conversion has two `dtypes`, with the result's first.
fn vector(name: &str, dtypes: &[DType], texts: &[&str]) -> Option<Arithmetic> {
    let (written, read, family) = match *dtypes {
        _ if is_any(name, BITWISE) => (DType::I32, DType::I32, Family::Integer),
        [to, from] if !to.is_float() => (to, from, Family::ToInteger),
        [to, from] => (to, from, family_in(&FLOAT_FAMILIES, name)?),
        [dtype] if dtype.is_float() => (dtype, dtype, family_in(&FLOAT_FAMILIES, name)?),
        [dtype] if starts_with_any(name, PACKED_INTEGER) => {
            let widens = is_any(name, "vaddl vsubl vmull vmlal vmlsl vpaddl vpadal vshll");
            (
                integer_of(dtype.size() << usize::from(widens), dtype.is_signed()),
                dtype,
                Family::Integer,
            )
        }
        _ => return None,
    };
    let mut first = operand(texts[0], written)?;
    let mut sources = Vec::from_iter(texts[1..].iter().filter_map(|text| operand(text, read)));
    if name == "vcvtt" {
        let half = if written == DType::F16 {
            &mut first
        } else {
            sources.first_mut()?
        };
        if let Storage::Register(_, start) = &mut half.storage {
            *start += 2;
        }
    }
    if family == Family::Compare
        || sources.is_empty()
        || starts_with_any(name, "vml vnml vfm vfnm vpadal vsra")
    {
        sources.insert(0, first);
    }
    let target = match family {
        Family::Compare => Operand::flags(),
        Family::Mask => Operand {
            dtype: integer_of(written.size(), true),
            ..first
        },
        _ => first,
    };
    Some(Arithmetic {
        is_pairwise: is_any(name, "vpadd vpmin vpmax"),
        ..Arithmetic::new(family, target, sources)
    })
}

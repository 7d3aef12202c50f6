//! aarch64, with NEON and SVE.

use driftcheck::DType;

use super::{
    Arithmetic, Family, Operand, Register, Storage, family_in, float_of, integer_of, is_any,
    starts_with_any,
};

/// The lanes that an SVE vector does not have read as zeros.
const LONGEST_VECTOR: usize = 256;

const FLOAT_FAMILIES: [(&str, Family); 15] = [
    ("fadd fsub fabd", Family::Sum),
    (
        "fmad fmsub fmsb fnmad fnms fnml fml fmmla bfdot bfml bfmmla",
        Family::Fused,
    ),
    ("fmul fnmul", Family::Product),
    ("fdiv", Family::Quotient),
    ("fsqrt", Family::Root),
    ("frecpe frsqrte", Family::Estimate),
    ("frecps frsqrts fscale fexpa ftmad", Family::Refinement),
    ("fmin", Family::Minimum),
    ("fmax", Family::Maximum),
    ("frint", Family::Round),
    ("fcmp", Family::Compare),
    ("fcmeq fcmg fcml facg", Family::Mask),
    ("fcvtz fcvta fcvtm fcvtp fcvtns fcvtnu", Family::ToInteger),
    ("fcvt bfcvt", Family::ToFloat),
    ("scvtf ucvtf", Family::ToFloat),
];

const INTEGER: &str = "add sub and bic orr orn eor neg mvn mul madd msub mla mls lsl lsr asr shl shrn rshrn \
                       sxtb sxth uxtb uxth ubfx sbfx ubfiz sbfiz bfi bfxil sqrdmulh sqdmulh sqadd sqsub sqshl sqrshl sqrshrn usdot";
/// These follow an `s` or a `u`.
const SIGNED_OR_NOT: &str =
    "mul madd mla mls add sub adalp dot mmla shr shl rshr rshl sra rsra min max hadd rhadd";

/// An operand whose type is not yet known.
#[derive(Clone, Copy)]
struct Untyped {
    register: Register,
    start: usize,
    lane_bytes: usize,
    lanes: usize,
    is_indexed: bool,
}

fn size_of_lane(letter: char) -> Option<usize> {
    Some(1 << "bhsdq".find(letter)?)
}

/// `None` for an immediate, a shift, a predicate, the zero register or the stack pointer.
fn operand(text: &str) -> Option<Untyped> {
    let (name, arrangement) = text.split_once('.').unwrap_or((text, ""));
    let (bank, number) = (name.chars().next()?, name.get(1..)?.parse().ok()?);
    let scalar = |register, lane_bytes| Untyped {
        register,
        start: 0,
        lane_bytes,
        lanes: 1,
        is_indexed: false,
    };
    match bank {
        'w' => return Some(scalar(Register::General(number), 4)),
        'x' => return Some(scalar(Register::General(number), 8)),
        'v' | 'z' => {}
        letter => return Some(scalar(Register::Vector(number), size_of_lane(letter)?)),
    }
    let (shape, index) = arrangement.split_once('[').unwrap_or((arrangement, ""));
    let lane_bytes = size_of_lane(shape.chars().last()?)?;
    let index: Option<usize> = index.trim_end_matches(']').parse().ok();
    let unstated = if bank == 'z' && index.is_none() {
        LONGEST_VECTOR / lane_bytes
    } else {
        1
    };
    let lanes = shape[..shape.len() - 1].parse().unwrap_or(unstated);
    Some(Untyped {
        register: Register::Vector(number),
        start: index.unwrap_or(0) * lanes * lane_bytes,
        lane_bytes,
        lanes,
        is_indexed: index.is_some(),
    })
}

fn family(mnemonic: &str) -> Option<Family> {
    let is_integer = starts_with_any(mnemonic, INTEGER)
        || mnemonic
            .strip_prefix(['s', 'u'])
            .is_some_and(|rest| starts_with_any(rest, SIGNED_OR_NOT));
    family_in(&FLOAT_FAMILIES, mnemonic).or(is_integer.then_some(Family::Integer))
}

/// Whether the target is a source too.
fn accumulates(mnemonic: &str) -> bool {
    let ends = ["mla", "mls", "dot", "adalp", "sra"];
    ends.iter().any(|part| mnemonic.contains(part))
        || is_any(mnemonic, "fmad fmsb fnmad fnmsb bfi bfxil")
}

pub fn arithmetic(mnemonic: &str, texts: &[&str]) -> Option<Arithmetic> {
    let family = family(mnemonic)?;
    let first = operand(texts[0])?;
    let mut operands = Vec::from_iter(texts.iter().filter_map(|text| operand(text)));
    let is_bitwise = starts_with_any(mnemonic, "and bic orr orn eor mvn");
    for operand in &mut operands {
        if is_bitwise && operand.lane_bytes == 1 {
            (operand.lane_bytes, operand.lanes) = (4, operand.lanes / 4);
        }
    }
    // The `2` of `smull2` or `fcvtn2` means the upper half of the narrower operands.
    if mnemonic.ends_with('2') {
        let fewest = operands
            .iter()
            .filter(|operand| !operand.is_indexed)
            .map(|operand| operand.lanes)
            .min()?;
        for operand in operands.iter_mut().filter(|operand| operand.lanes > fewest) {
            (operand.start, operand.lanes) = (8, fewest);
        }
    }

    let is_signed = !mnemonic.starts_with('u') && !mnemonic.ends_with('u');
    let typed = |operand: &Untyped, is_float: bool| {
        let dtype = match operand.lane_bytes {
            2 if is_float && mnemonic.starts_with("bf") => DType::Bf16,
            bytes if is_float => float_of(bytes),
            bytes => integer_of(bytes, is_signed),
        };
        Operand {
            is_shared: operand.is_indexed || mnemonic.ends_with("mmla"),
            ..Operand::new(
                Storage::Register(operand.register, operand.start),
                dtype,
                operand.lanes,
            )
        }
    };
    let reads_floats = family != Family::Integer && !mnemonic.ends_with("cvtf");
    let target = match family {
        Family::Compare => Operand::flags(),
        Family::Integer | Family::ToInteger | Family::Mask => typed(&operands[0], false),
        _ => typed(&operands[0], true),
    };
    let has_only_immediate = texts.len() > 1 && operands.len() == 1 && first.lanes > 1;
    let reads_first = family == Family::Compare || accumulates(mnemonic) || has_only_immediate;
    let sources = operands[usize::from(!reads_first)..]
        .iter()
        .map(|source| typed(source, reads_floats));
    Some(Arithmetic {
        is_pairwise: mnemonic.ends_with('p') && operands.len() == 3,
        ..Arithmetic::new(family, target, sources.collect())
    })
}

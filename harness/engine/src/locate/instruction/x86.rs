//! x86_64, in Intel's syntax.

use driftcheck::DType;

use super::{
    Address, Arithmetic, Family, Operand, Register, Storage, family_in, hexadecimal, integer_of,
    is_any, starts_with_any,
};

/// Each general register's names for its low 8, 4, 2 and 1 bytes.
pub const GENERAL: [[&str; 4]; 16] = [
    ["rax", "eax", "ax", "al"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rbx", "ebx", "bx", "bl"],
    ["rsp", "esp", "sp", "spl"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    ["r8", "r8d", "r8w", "r8b"],
    ["r9", "r9d", "r9w", "r9b"],
    ["r10", "r10d", "r10w", "r10b"],
    ["r11", "r11d", "r11w", "r11b"],
    ["r12", "r12d", "r12w", "r12b"],
    ["r13", "r13d", "r13w", "r13b"],
    ["r14", "r14d", "r14w", "r14b"],
    ["r15", "r15d", "r15w", "r15b"],
];

const MEMORY_SIZES: [&str; 7] = [
    "byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword",
];

const FLOAT_FAMILIES: [(&str, Family); 13] = [
    ("add sub hadd hsub dp", Family::Sum),
    ("fmadd fmsub fnmadd fnmsub", Family::Fused),
    ("mul", Family::Product),
    ("div", Family::Quotient),
    ("sqrt", Family::Root),
    ("rcp rsqrt", Family::Estimate),
    ("scalef getexp getmant reduce range", Family::Refinement),
    ("min", Family::Minimum),
    ("max", Family::Maximum),
    ("round rndscale", Family::Round),
    ("comi ucomi", Family::Compare),
    ("cmp", Family::Mask),
    ("and or xor", Family::Integer),
];

/// Integer instructions whose sources are narrower than their result: the result's size, and theirs.
const WIDENING: [(&str, usize, [DType; 2]); 4] = [
    ("pmaddwd", 4, [DType::I16, DType::I16]),
    ("pmaddubsw", 2, [DType::U8, DType::I8]),
    ("pdpbusd", 4, [DType::U8, DType::I8]),
    ("pdpwssd", 4, [DType::I16, DType::I16]),
];

/// An operand whose type is not yet known.
#[derive(Clone, Copy)]
struct Untyped {
    storage: Storage,
    bytes: usize,
}

impl Untyped {
    /// No more than `lanes` of it.
    fn typed(self, dtype: DType, lanes: usize) -> Operand {
        Operand::new(self.storage, dtype, lanes.min(self.bytes / dtype.size()))
    }

    fn whole(self, dtype: DType) -> Operand {
        self.typed(dtype, usize::MAX)
    }

    fn as_integer(self) -> Operand {
        self.typed(integer_of(self.bytes, true), 1)
    }
}

fn general(name: &str) -> Option<(u8, usize)> {
    GENERAL.iter().zip(0..).find_map(|(names, number)| {
        Some((number, 8 >> names.iter().position(|known| *known == name)?))
    })
}

fn address(text: &str, next_address: u64) -> Option<Address> {
    let mut address = Address::default();
    let (mut used, mut is_subtracted) = (0, false);
    for word in text.split(' ') {
        let (name, scale) = word.split_once('*').unwrap_or((word, "1"));
        let addend = match (word, general(name)) {
            ("+" | "-", _) => {
                is_subtracted = word == "-";
                0
            }
            (_, Some((number, _))) => {
                *address.terms.get_mut(used)? = Some((number, scale.parse().ok()?));
                used += 1;
                0
            }
            ("rip", _) => next_address,
            _ if is_subtracted => hexadecimal(word)?.wrapping_neg(),
            _ => hexadecimal(word)?,
        };
        address.displacement = address.displacement.wrapping_add(addend);
    }
    Some(address)
}

/// `None` for an immediate, a mask register, or memory behind a segment.
fn operand(text: &str, next_address: u64) -> Option<Untyped> {
    let text = text.split('{').next()?.trim();
    if let Some((size, inside)) = text.split_once(" ptr [") {
        return Some(Untyped {
            storage: Storage::Memory(address(inside.strip_suffix(']')?, next_address)?),
            bytes: 1 << MEMORY_SIZES.iter().position(|known| *known == size)?,
        });
    }
    let (register, bytes) = match general(text) {
        Some((number, bytes)) => (Register::General(number), bytes),
        None => {
            let width = ["xmm", "ymm", "zmm"]
                .iter()
                .position(|start| text.starts_with(start))?;
            (Register::Vector(text[3..].parse().ok()?), 16 << width)
        }
    };
    Some(Untyped {
        storage: Storage::Register(register, 0),
        bytes,
    })
}

pub fn arithmetic(mnemonic: &str, texts: &[&str], next_address: u64) -> Option<Arithmetic> {
    let target = operand(texts[0], next_address)?;
    if mnemonic == "lea" {
        let inside = texts[1].strip_prefix('[')?.strip_suffix(']')?;
        let terms = address(inside, next_address)?.terms.into_iter().flatten();
        let read = |(number, _)| Untyped {
            storage: Storage::Register(Register::General(number), 0),
            ..target
        };
        let sources = terms.map(|term| read(term).as_integer()).collect();
        return Some(Arithmetic::new(
            Family::Integer,
            target.as_integer(),
            sources,
        ));
    }
    let operands = Vec::from_iter(texts.iter().filter_map(|text| operand(text, next_address)));
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    // Without the `v`, the target is a source too.
    let sources = &operands[usize::from(name != mnemonic)..];
    if let Some(types) = name.strip_prefix("cvt") {
        conversion(types, target, *operands.last()?)
    } else if !texts.iter().any(|text| text.get(1..3) == Some("mm")) {
        general_integer(name, &operands, texts.len())
    } else if name.starts_with('p') {
        packed_integer(name, &operands, sources)
    } else {
        float(name, &operands, sources)
    }
}

fn float(name: &str, operands: &[Untyped], sources: &[Untyped]) -> Option<Arithmetic> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let family = family_in(&FLOAT_FAMILIES, stem)?;
    let (mut dtype, lanes) = match suffix {
        "ss" => (DType::F32, 1),
        "sd" => (DType::F64, 1),
        "ps" => (DType::F32, usize::MAX),
        "pd" => (DType::F64, usize::MAX),
        _ => return None,
    };
    if family == Family::Integer {
        dtype = integer_of(dtype.size(), true);
    }
    let sources = match family {
        Family::Fused | Family::Compare => operands,
        _ if starts_with_any(stem, "sqrt rcp rsqrt round rndscale get reduce") => {
            &operands[operands.len() - 1..]
        }
        _ => sources,
    };
    let target = match family {
        Family::Compare => Operand::flags(),
        Family::Mask => operands[0].typed(integer_of(dtype.size(), true), lanes),
        _ => operands[0].typed(dtype, lanes),
    };
    let read = |source: &Untyped| Operand {
        is_shared: stem == "dp",
        ..source.typed(dtype, lanes)
    };
    Some(Arithmetic {
        is_pairwise: stem.starts_with('h'),
        ..Arithmetic::new(family, target, sources.iter().map(read).collect())
    })
}

/// `types` is such as `tps2dq`.
fn conversion(types: &str, target: Untyped, source: Untyped) -> Option<Arithmetic> {
    let (from, to) = types.trim_start_matches('t').split_once('2')?;
    let dtype_of = |name: &str, operand: Untyped| {
        Some(match name {
            "ss" | "ps" => DType::F32,
            "sd" | "pd" => DType::F64,
            "ph" => DType::F16,
            "dq" | "udq" => integer_of(4, name == "dq"),
            "qq" | "uqq" => integer_of(8, name == "qq"),
            "si" | "usi" => integer_of(operand.bytes, name == "si"),
            _ => return None,
        })
    };
    let (source, target) = (
        source.whole(dtype_of(from, source)?),
        target.whole(dtype_of(to, target)?),
    );
    let lanes = if is_any(from, "ss sd si usi") {
        1
    } else {
        source.lanes.min(target.lanes)
    };
    let family = if target.dtype.is_float() {
        Family::ToFloat
    } else {
        Family::ToInteger
    };
    Some(Arithmetic::new(
        family,
        Operand { lanes, ..target },
        vec![Operand { lanes, ..source }],
    ))
}

fn packed_integer(name: &str, operands: &[Untyped], sources: &[Untyped]) -> Option<Arithmetic> {
    if let Some(&(_, bytes, narrow)) = WIDENING.iter().find(|(start, ..)| name.starts_with(start)) {
        let target = operands[0].whole(integer_of(bytes, true));
        let factors = sources
            .iter()
            .zip(narrow)
            .map(|(source, dtype)| source.whole(dtype));
        let total = name.starts_with("pdp").then_some(target);
        return Some(Arithmetic::new(
            Family::Integer,
            target,
            factors.chain(total).collect(),
        ));
    }
    let bytes = if starts_with_any(name, "pand por pxor") {
        4
    } else if starts_with_any(name, "padd psub pmul psl psr pmin pmax pavg phadd")
        && !is_any(name, "pslldq psrldq")
    {
        1 << "bwdq".find(name.chars().last()?)?
    } else {
        return None;
    };
    let read = |operand: &Untyped| operand.whole(integer_of(bytes, true));
    Some(Arithmetic {
        is_pairwise: name.starts_with("phadd"),
        ..Arithmetic::new(
            Family::Integer,
            read(&operands[0]),
            sources.iter().map(read).collect(),
        )
    })
}

/// `count` is the number of operands, immediates included.
fn general_integer(name: &str, operands: &[Untyped], count: usize) -> Option<Arithmetic> {
    if let ("movsx" | "movzx", [target, source]) = (name, operands) {
        let is_narrowing = matches!(source.storage, Storage::Register(..));
        let whole = Untyped {
            bytes: 4,
            ..*source
        }
        .as_integer();
        return is_narrowing
            .then(|| Arithmetic::new(Family::Integer, target.as_integer(), vec![whole]));
    }
    let is_known = is_any(
        name,
        "add sub and andn or xor not neg inc dec shl shr sar shlx shrx sarx",
    ) || (name == "imul" && count > 1);
    let sources = operands[usize::from(count == 3)..]
        .iter()
        .map(|source| source.as_integer());
    is_known.then(|| Arithmetic::new(Family::Integer, operands[0].as_integer(), sources.collect()))
}

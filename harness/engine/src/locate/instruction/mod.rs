//! What an instruction reads and writes, lane by lane. Nothing here knows what it computes: the
//! results are always observed.
//!
//! Moves, loads and shuffles need no model, since a value is followed by its bits. An instruction
//! that is not known is passed over, and its results look like constants.

mod aarch64;
mod armv7;
#[cfg(test)]
mod tests;
mod x86;

use capstone::Capstone;
use capstone::arch::{self, BuildsCapstone};
use driftcheck::DType;
use driftcheck::internals::targets::architecture;
use serde::{Deserialize, Serialize};

pub const LONGEST_INSTRUCTION: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    Aarch64,
    Armv7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    General(u8),
    /// On armv7 this is a `q` register.
    Vector(u8),
    Counter,
    /// Where a comparison of floats leaves its outcome.
    Flags,
    /// armv7's `cpsr`.
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// From this byte on.
    Register(Register, usize),
    Memory(Address),
}

/// A displacement, and general registers that are each multiplied by a scale.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Address {
    pub displacement: u64,
    pub terms: [Option<(u8, u64)>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub storage: Storage,
    pub dtype: DType,
    pub lanes: usize,
    /// Whether each lane of the result reads all of it.
    pub is_shared: bool,
}

/// The kind of thing that an instruction does, in terms that hold on every architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Sum,
    /// A product and a sum, rounded once.
    Fused,
    Product,
    Quotient,
    Root,
    Estimate,
    /// A step of Newton's method, or another helper of approximations.
    Refinement,
    Minimum,
    Maximum,
    /// From a float to a whole float.
    Round,
    ToInteger,
    ToFloat,
    /// A comparison that sets flags.
    Compare,
    /// A comparison that gives all ones or all zeros.
    Mask,
    /// Arithmetic on integers, or on the bits of floats.
    Integer,
}

impl Family {
    pub fn rounds(self) -> bool {
        matches!(self, Self::Round | Self::ToInteger)
    }
}

#[derive(Clone, Debug)]
pub struct Arithmetic {
    pub family: Family,
    pub target: Operand,
    pub sources: Vec<Operand>,
    /// Whether it combines neighbouring lanes, of one source after the other.
    pub is_pairwise: bool,
    /// Whether a condition may keep it from running.
    pub is_conditional: bool,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Arithmetic(Arithmetic),
    SystemCall,
    LoadExclusive,
    StoreExclusive,
    /// A conditional branch to this address.
    Branch(u64),
    Other,
}

pub struct Instruction {
    pub text: String,
    pub length: u64,
    pub effect: Effect,
}

/// How the first operand of a comparison stands to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Less,
    Equal,
    Greater,
    Unordered,
}

impl Relation {
    pub const ALL: [Self; 4] = [Self::Less, Self::Equal, Self::Greater, Self::Unordered];
}

impl InstructionSet {
    pub fn of_triple(triple: &str) -> Option<Self> {
        match architecture(triple) {
            "x86_64" => Some(Self::X86_64),
            "aarch64" => Some(Self::Aarch64),
            "armv7" => Some(Self::Armv7),
            _ => None,
        }
    }

    /// The flags that a comparison sets, and their values for each of [`Relation::ALL`].
    pub fn comparison_flags(self) -> (u64, [u64; 4]) {
        match self {
            Self::X86_64 => (0x45, [0x01, 0x40, 0x00, 0x45]),
            Self::Aarch64 | Self::Armv7 => (0xf << 28, [0x8, 0x6, 0x2, 0x3].map(|nzcv| nzcv << 28)),
        }
    }

    /// The register that holds a system call's number, and the numbers of `clone`, `clone3` and `futex`.
    pub fn thread_calls(self) -> (Register, [u64; 3]) {
        match self {
            Self::X86_64 => (Register::General(0), [56, 435, 202]),
            Self::Aarch64 => (Register::General(8), [220, 435, 98]),
            Self::Armv7 => (Register::General(7), [120, 435, 240]),
        }
    }

    /// What gdb calls the parts of `register`, lowest first.
    pub fn gdb_names(self, register: Register) -> Vec<String> {
        vec![match (self, register) {
            (Self::Armv7, Register::Vector(q)) => {
                return vec![format!("d{}", 2 * q), format!("d{}", 2 * q + 1)];
            }
            (Self::X86_64, Register::General(number)) => {
                x86::GENERAL[usize::from(number)][0].into()
            }
            (Self::X86_64, Register::Vector(number)) => format!("xmm{number}"),
            (Self::X86_64, Register::Counter) => "rip".into(),
            (Self::X86_64, _) => "eflags".into(),
            (Self::Aarch64, Register::General(number)) => format!("x{number}"),
            (Self::Aarch64, Register::Vector(number)) => format!("v{number}"),
            (Self::Armv7, Register::General(14)) => "lr".into(),
            (Self::Armv7, Register::General(number)) => format!("r{number}"),
            (Self::Armv7, Register::Flags) => "fpscr".into(),
            (_, Register::Counter) => "pc".into(),
            (_, Register::Flags | Register::Status) => "cpsr".into(),
        }]
    }

    /// `code` lies at `address`, and starts with the instruction.
    pub fn decode(self, code: &[u8], address: u64, is_thumb: bool) -> Instruction {
        // A handle remembers an `it` block, so each instruction gets a new one.
        let disassembler = match self {
            Self::X86_64 => Capstone::new()
                .x86()
                .mode(arch::x86::ArchMode::Mode64)
                .build(),
            Self::Aarch64 => Capstone::new()
                .arm64()
                .mode(arch::arm64::ArchMode::Arm)
                .build(),
            Self::Armv7 if is_thumb => Capstone::new()
                .arm()
                .mode(arch::arm::ArchMode::Thumb)
                .build(),
            Self::Armv7 => Capstone::new().arm().mode(arch::arm::ArchMode::Arm).build(),
        };
        let disassembler = disassembler.expect("these architectures are built in");
        let decoded = disassembler.disasm_count(code, address, 1);
        let Some(first) = decoded.as_ref().ok().and_then(|all| all.first()) else {
            return Instruction {
                text: "(unknown)".to_string(),
                length: 4,
                effect: Effect::Other,
            };
        };
        let (mnemonic, operands) = (
            first.mnemonic().unwrap_or_default(),
            first.op_str().unwrap_or_default(),
        );
        let length = first.len() as u64;
        Instruction {
            text: format!("{mnemonic} {operands}").trim_end().to_string(),
            length,
            effect: self.effect(mnemonic, operands, address + length),
        }
    }

    fn effect(self, mnemonic: &str, operands: &str, next_address: u64) -> Effect {
        let operands = Vec::from_iter(operands.split(',').map(str::trim));
        let arithmetic = match self {
            Self::X86_64 => x86::arithmetic(mnemonic, &operands, next_address),
            Self::Aarch64 => aarch64::arithmetic(mnemonic, &operands),
            Self::Armv7 => armv7::arithmetic(mnemonic, &operands),
        };
        let target = operands
            .last()
            .and_then(|last| hexadecimal(last.strip_prefix('#')?));
        match (arithmetic, target) {
            (Some(arithmetic), _) => Effect::Arithmetic(arithmetic),
            _ if matches!(mnemonic, "syscall" | "svc") => Effect::SystemCall,
            _ if starts_with_any(mnemonic, "ldxr ldaxr ldxp ldaxp ldrex ldaex") => {
                Effect::LoadExclusive
            }
            _ if starts_with_any(mnemonic, "stxr stlxr stxp stlxp strex stlex") => {
                Effect::StoreExclusive
            }
            (_, Some(target)) if starts_with_any(mnemonic, "b cb tb") => Effect::Branch(target),
            _ => Effect::Other,
        }
    }
}

impl Operand {
    fn new(storage: Storage, dtype: DType, lanes: usize) -> Self {
        Self {
            storage,
            dtype,
            lanes,
            is_shared: false,
        }
    }

    fn flags() -> Self {
        Self::new(Storage::Register(Register::Flags, 0), DType::U32, 1)
    }

    pub fn bytes(&self) -> usize {
        self.lanes * self.dtype.size()
    }
}

impl Arithmetic {
    fn new(family: Family, target: Operand, sources: Vec<Operand>) -> Self {
        Self {
            family,
            target,
            sources,
            is_pairwise: false,
            is_conditional: false,
        }
    }

    /// For each lane of the result, the elements of `sources` that it reads.
    pub fn by_lane<T: Copy>(&self, sources: &[Vec<T>], lanes: usize) -> Vec<Vec<T>> {
        if self.is_pairwise {
            // x86 pairs within each 16 bytes.
            let per_block = 16 / self.target.dtype.size();
            let mut joined = Vec::new();
            for block in 0..lanes.div_ceil(per_block) {
                for source in sources {
                    joined.extend(source.iter().skip(block * per_block).take(per_block));
                }
            }
            return joined.chunks(2).map(<[T]>::to_vec).collect();
        }
        let mut by_lane = vec![Vec::new(); lanes];
        for (operand, elements) in self.sources.iter().zip(sources) {
            let each = elements.len() / lanes.max(1);
            for (lane, read) in by_lane.iter_mut().enumerate() {
                if operand.is_shared || elements.len() == 1 {
                    read.extend(elements);
                } else {
                    read.extend(&elements[lane * each..][..each]);
                }
            }
        }
        by_lane
    }
}

/// `words` is a list with spaces between.
fn is_any(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

fn starts_with_any(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| name.starts_with(word))
}

/// The family of the first row that has a start of `name`.
fn family_in(table: &[(&str, Family)], name: &str) -> Option<Family> {
    table
        .iter()
        .find(|(starts, _)| starts_with_any(name, starts))
        .map(|&(_, family)| family)
}

/// Capstone writes numbers below ten with no prefix.
fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn integer_of(bytes: usize, is_signed: bool) -> DType {
    let pair = match bytes {
        1 => [DType::U8, DType::I8],
        2 => [DType::U16, DType::I16],
        4 => [DType::U32, DType::I32],
        _ => [DType::U64, DType::I64],
    };
    pair[usize::from(is_signed)]
}

fn float_of(bytes: usize) -> DType {
    match bytes {
        2 => DType::F16,
        4 => DType::F32,
        _ => DType::F64,
    }
}

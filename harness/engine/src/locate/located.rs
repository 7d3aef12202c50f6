//! What `locate` found. This is its JSON, and is stored for `report`.

use std::io;

use serde::{Deserialize, Serialize};

pub use super::instruction::Family;

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Located {
    pub case: String,
    pub op: String,
    pub sides: [NamedSide; 2],
    pub outputs: u64,
    /// How many outputs differ between the sides. A different decision counts as one.
    pub differing: u64,
    /// The part of the case that was watched, if the whole was too much.
    pub part: Option<WatchedPart>,
    /// Where the results part. All that are confirmed on one side are needed together.
    pub places: Vec<LocatedPlace>,
    /// The functions in which each side computes a differing output, if they do that by different steps.
    pub algorithms: Option<[Vec<String>; 2]>,
    /// Why a side could not be watched.
    pub unwatched: Vec<Unwatched>,
    /// The smallest changes after which the results were seen to agree.
    pub remedies: Vec<Remedy>,
    pub has_sought_remedies: bool,
    /// Why a side's build could not be changed.
    pub unchanged_builds: Vec<UnchangedBuild>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NamedSide {
    pub profile: String,
    pub kernel: String,
    /// The profile, with its CPU if that is emulated.
    pub label: String,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WatchedPart {
    /// The name and shape of each input.
    pub shapes: Vec<(String, Vec<usize>)>,
    pub outputs: u64,
    pub differing: u64,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LocatedPlace {
    pub profile: String,
    /// The position in `sides`.
    pub side: usize,
    /// The places of the two sides that stand for each other have the same number.
    pub parting: usize,
    pub role: Role,
    /// Whether changing what happens at the confirmed places of this side, and nothing else, made the outputs agree.
    pub confirmed: bool,
    /// What was changed here, if it is confirmed.
    pub experiment: Option<Experiment>,
    #[serde(flatten)]
    pub code: CodePlace,
    /// The user's line that called it, if it has no line of its own.
    pub called_from: Option<CodePlace>,
    /// One time that it ran: the last few instructions up to this one.
    pub steps: Vec<Executed>,
    /// How many more came before those, since the last values that both sides hold.
    pub earlier_steps: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CodePlace {
    /// The source file, from the suite's folder if it is near that. It is null without debug information.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The line that the compiler gives the instruction, if that has no such arithmetic. `line` is then null.
    pub near_line: Option<u32>,
    /// The text of that line, if the file is here.
    pub source: Option<String>,
    /// The program or library.
    pub binary: Option<String>,
    /// The nearest symbol before the instruction.
    pub symbol: Option<String>,
    /// Whether the instruction is inside that symbol. In a stripped library it may not be.
    pub is_in_symbol: bool,
    /// In bytes from the symbol. With no symbol, it is the address.
    pub offset: u64,
    /// As a disassembly of the binary shows it.
    pub address: u64,
    pub instruction: String,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Executed {
    pub instruction: String,
    pub line: Option<u32>,
    pub family: Family,
    pub operands: Vec<String>,
    pub result: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The difference arises here, or is suspected to.
    Origin,
    /// The difference makes this comparison go another way.
    Comparison,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Experiment {
    /// It was given the result of its counterpart on the other side.
    TookResult,
    /// Its line was made to pass its value on unchanged.
    LeftOut,
    /// Its comparison, minimum or maximum was made to go the other way.
    Reversed,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unwatched {
    pub side: usize,
    pub obstacle: Obstacle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", tag = "kind", content = "detail")]
pub enum Obstacle {
    /// Its instructions are not known.
    Architecture,
    /// This machine's own CPU cannot be watched.
    Host,
    /// It runs on another machine, or in a container.
    Elsewhere,
    /// The driver does not declare the feature `marks`.
    NoMarks,
    Threads,
    /// It had run this many instructions, and had not finished.
    TooLong(usize),
    /// The same call does not give the same outputs again.
    Unsteady,
    Failed(String),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Remedy {
    pub profile: String,
    pub kind: RemedyKind,
    /// Flags as the compiler takes them, `without` and a flag, or `NAME=value`.
    pub change: String,
    /// The one source file that needs it. It is null if the whole build does.
    pub file: Option<String>,
    /// Changes with the same number are needed together. Each number is a remedy by itself.
    pub alternative: usize,
    pub trials: OtherTrials,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RemedyKind {
    CompilerFlags,
    RustFlags,
    /// A variable of the running program, such as the CPU that qemu emulates.
    Variable,
}

/// What a remedy does to all the trials that both sides answer.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OtherTrials {
    pub compared: usize,
    pub differed_before: usize,
    pub differ: usize,
    /// Of those, how many agreed before.
    pub newly_differ: usize,
    /// How many gave their golden on a changed side, and no longer do.
    pub left_golden: usize,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnchangedBuild {
    pub profile: String,
    pub hindrance: Hindrance,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", tag = "kind", content = "detail")]
pub enum Hindrance {
    /// The driver has no `build`, or one that only installs packages.
    NothingCompiled,
    /// The build names its compiler by a whole path, or compiles nothing anew.
    CompilerOutOfReach,
    /// The project has more than this many bytes to copy.
    TooLarge(u64),
    /// A copy of the project builds a kernel that gives other outputs.
    CopyDiffers,
    Failed(String),
}

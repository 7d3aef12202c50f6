//! What a change around a call shows of a kernel. docs/findings.md describes each.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of finding. Those after `Threads` come from a kernel's answers alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    StrayWrite,
    InputChanged,
    OverRead,
    OldOutput,
    FpMode,
    Alignment,
    EarlierCall,
    Threads,
    Dependence,
    Place,
    Distortion,
    Range,
}

impl FindingKind {
    /// What a rule's `excuses` may list. A kernel declares how far it reads, and nothing excuses
    /// a stray write.
    pub const EXCUSABLE: [(&str, Self); 3] = [
        ("input_changed", Self::InputChanged),
        ("fp_mode", Self::FpMode),
        ("range", Self::Range),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModePart {
    Rounding,
    Flushing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    WritesOutside {
        tensor: String,
        side: Side,
    },
    ChangesInput {
        tensor: String,
    },
    ReadsOutside {
        tensor: String,
        side: Side,
        /// How many more bytes after its tensors it was seen to make do with.
        room: Option<usize>,
    },
    /// For a driver that cannot survive touching a guard page.
    CrashesAtTheEnd,
    UsesBytesOutside,
    /// `element` is the first that shows it, such as `y[3]`.
    UsesOldOutput {
        element: String,
    },
    LeavesUnwritten {
        element: String,
    },
    LeavesMode(ModePart),
    NeedsAlignment,
    MovesWithAddresses,
    MovesWhenRepeated,
    /// It gives another answer in a process of its own.
    MovesAfterOthers {
        /// A case that is enough to come before it.
        earlier: Option<String>,
    },
    MovesWithThreads(usize),
}

impl Symptom {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::WritesOutside { .. } => FindingKind::StrayWrite,
            Self::ChangesInput { .. } => FindingKind::InputChanged,
            Self::ReadsOutside { .. } | Self::CrashesAtTheEnd | Self::UsesBytesOutside => {
                FindingKind::OverRead
            }
            Self::UsesOldOutput { .. } | Self::LeavesUnwritten { .. } => FindingKind::OldOutput,
            Self::LeavesMode(_) => FindingKind::FpMode,
            Self::NeedsAlignment | Self::MovesWithAddresses => FindingKind::Alignment,
            Self::MovesWhenRepeated | Self::MovesAfterOthers { .. } => FindingKind::EarlierCall,
            Self::MovesWithThreads(_) => FindingKind::Threads,
        }
    }

    /// Whether it fails a trial, however right the outputs are.
    pub fn is_a_breach(&self) -> bool {
        matches!(
            self,
            Self::WritesOutside { .. }
                | Self::ChangesInput { .. }
                | Self::ReadsOutside { .. }
                | Self::LeavesMode(_)
                | Self::LeavesUnwritten { .. }
        )
    }

    pub fn is_a_crash(&self) -> bool {
        matches!(self, Self::CrashesAtTheEnd | Self::NeedsAlignment)
    }

    /// Whether a sound kernel may have it, by adding in another order.
    pub fn may_be_rounding(&self) -> bool {
        matches!(
            self,
            Self::MovesWithAddresses | Self::MovesWhenRepeated | Self::MovesWithThreads(_)
        )
    }

    /// Whether it accounts for differing outputs, so that no arithmetic is to blame for those.
    pub fn accounts_for_outputs(&self) -> bool {
        !self.is_a_breach() && !self.is_a_crash()
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Before => "before the start of",
            Self::After => "past the end of",
        })
    }
}

fn declaration(need: &str, bytes: usize) -> String {
    format!(
        "If it is meant to, declare that where it is offered: `dc_{need}(driver, {bytes})` in C, \
         `.{need}({bytes})` in Rust, or `{need}={bytes}` in Python."
    )
}

/// The widest vector, in bytes.
const VECTOR: usize = 64;

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::WritesOutside { tensor, side } => format!("It writes {side} {tensor}."),
            Self::ChangesInput { tensor } => format!("It writes to its input {tensor}."),
            Self::ReadsOutside {
                tensor,
                side,
                room: None,
            } => format!("It reads {side} {tensor}."),
            Self::ReadsOutside {
                tensor,
                side,
                room: Some(room),
            } => format!(
                "It reads {side} {tensor}, up to {room} bytes further than it declares. {}",
                declaration("over_read", *room)
            ),
            Self::CrashesAtTheEnd => format!(
                "It crashes when its inputs end at a guard page, so it reads past their end. {}",
                declaration("over_read", VECTOR)
            ),
            Self::UsesBytesOutside => "Its result depends on the bytes around its tensors.".into(),
            Self::LeavesUnwritten { element } => format!("It never writes {element}."),
            Self::UsesOldOutput { element } => {
                format!("{element} depends on what the output held before the call.")
            }
            Self::LeavesMode(ModePart::Rounding) => "It leaves the rounding mode changed.".into(),
            Self::LeavesMode(ModePart::Flushing) => "It leaves flush-to-zero changed.".into(),
            Self::NeedsAlignment => format!(
                "It fails unless its tensors are aligned to more than it declares. {}",
                declaration("alignment", VECTOR)
            ),
            Self::MovesWithAddresses => "Its result changes when its tensors' addresses do.".into(),
            Self::MovesWhenRepeated => {
                "The same call gives another result when it is repeated.".into()
            }
            Self::MovesAfterOthers { earlier } => format!(
                "It gives another result after {} than in a process of its own.",
                earlier.as_deref().unwrap_or("the earlier cases")
            ),
            Self::MovesWithThreads(count) => {
                format!("Its result changes with {count} threads in place of one.")
            }
        })
    }
}

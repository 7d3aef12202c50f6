//! Named departures from an op's definition. docs/behaviours.md says what each does to each op.

use std::fmt;

use crate::document::Node;
use crate::error::Result;
use crate::number::Rounding;

macro_rules! behaviours {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Behaviour { $($variant),* }

        impl Behaviour {
            pub const NAMED: &[(&str, Self)] = &[$(($name, Self::$variant)),*];
        }
    };
}

behaviours! {
    Truncate "truncate",
    Floor "floor",
    TiesEven "ties_even",
    TiesAway "ties_away",
    TiesUp "ties_up",
    Reciprocal "reciprocal",
    ReciprocalEstimate "reciprocal_estimate",
    Fused "fused",
    ZeroPointFirst "zero_point_first",
    Wrap "wrap",
    Int32Overflow "int32_overflow",
    Int32Wrap "int32_wrap",
    ZeroPointOverflow "zero_point_overflow",
    NanToZero "nan_to_zero",
    NanToHighest "nan_to_highest",
    FlushSubnormals "flush_subnormals",
    SingleRounding "single_rounding",
    DoubleRounding "double_rounding",
    Staged "staged",
    SaturatingPairs "saturating_pairs",
    UnsignedChar "unsigned_char",
    F32Accumulate "f32_accumulate",
    F16Accumulate "f16_accumulate",
}

use Behaviour::*;

const ROUNDINGS: [(Behaviour, Rounding); 5] = [
    (Truncate, Rounding::Truncate),
    (Floor, Rounding::Floor),
    (TiesEven, Rounding::TiesEven),
    (TiesAway, Rounding::TiesAway),
    (TiesUp, Rounding::TiesUp),
];

/// Each lists other ways to do one step, so a kernel has at most one of them.
const ALTERNATIVES: [&[Behaviour]; 6] = [
    &[Truncate, Floor, TiesEven, TiesAway, TiesUp],
    &[Reciprocal, ReciprocalEstimate],
    &[Int32Overflow, Int32Wrap, ZeroPointOverflow],
    &[NanToZero, NanToHighest],
    &[SingleRounding, DoubleRounding],
    &[F32Accumulate, F16Accumulate],
];

impl Behaviour {
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn excludes(self, other: Self) -> bool {
        self != other
            && ALTERNATIVES
                .iter()
                .any(|group| group.contains(&self) && group.contains(&other))
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Behaviours(u32);

impl Behaviours {
    pub const NONE: Self = Self(0);

    pub fn of(behaviours: impl IntoIterator<Item = Behaviour>) -> Self {
        Self::NONE.and(behaviours)
    }

    /// The roundings that differ from the op's own.
    pub fn roundings_but(own: Rounding) -> Self {
        Self::of(
            ROUNDINGS
                .into_iter()
                .filter(|&(_, rounding)| rounding != own)
                .map(|(behaviour, _)| behaviour),
        )
    }

    #[must_use]
    pub fn and(self, more: impl IntoIterator<Item = Behaviour>) -> Self {
        Self(
            more.into_iter()
                .fold(self.0, |bits, behaviour| bits | 1 << behaviour as u32),
        )
    }

    /// With every rounding, if there is any. An op's own rounding can matter beside a behaviour that has another.
    #[must_use]
    pub fn with_own_rounding(self) -> Self {
        if self.has(Floor) {
            self.and(ROUNDINGS.map(|(behaviour, _)| behaviour))
        } else {
            self
        }
    }

    /// Adds `behaviour` in place of any that it excludes.
    #[must_use]
    pub fn preferring(self, behaviour: Behaviour) -> Self {
        Self::of(self.iter().filter(|other| !other.excludes(behaviour))).and([behaviour])
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub fn has(self, behaviour: Behaviour) -> bool {
        self.0 & 1 << behaviour as u32 != 0
    }

    pub fn includes(self, other: Self) -> bool {
        self.union(other) == self
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Behaviour> {
        Behaviour::NAMED
            .iter()
            .map(|&(_, behaviour)| behaviour)
            .filter(move |&behaviour| self.has(behaviour))
    }

    pub fn names(self) -> Vec<&'static str> {
        self.iter().map(Behaviour::name).collect()
    }

    #[inline]
    pub fn rounding(self, own: Rounding) -> Rounding {
        ROUNDINGS
            .into_iter()
            .find(|&(behaviour, _)| self.has(behaviour))
            .map_or(own, |(_, rounding)| rounding)
    }

    pub fn read(node: Node<'_>) -> Result<Self> {
        let listed = node.list(|item| item.choice("behaviour", Behaviour::NAMED))?;
        for one in &listed {
            if let Some(other) = listed.iter().find(|other| one.excludes(**other)) {
                return Err(node.error(format!(
                    "`{}` and `{}` exclude each other",
                    one.name(),
                    other.name()
                )));
            }
        }
        Ok(Self::of(listed))
    }
}

/// As a rule spells it.
impl fmt::Display for Behaviours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.names())
    }
}

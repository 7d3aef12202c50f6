//! The loops that a kernel may be made of: one for everything, or a vector body and a scalar tail.

use driftcheck_core::behaviour::Split;

const LANES: [usize; 6] = [2, 4, 8, 16, 32, 64];

/// The ways to divide an output into a body and a tail.
pub fn splits() -> impl Iterator<Item = Split> {
    let with_lanes = |per_row| LANES.map(|lanes| Split { per_row, lanes });
    with_lanes(false).into_iter().chain(with_lanes(true))
}

/// The elements that one loop computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loop {
    Whole,
    /// These hold the position of a split in `splits`.
    Body(usize),
    Tail(usize),
}

impl Loop {
    pub const COUNT: usize = 1 + 4 * LANES.len();

    pub fn all() -> impl Iterator<Item = Self> {
        let halves = (0..splits().count()).flat_map(|split| [Self::Body(split), Self::Tail(split)]);
        [Self::Whole].into_iter().chain(halves)
    }

    /// A different number below `COUNT` for each loop.
    pub fn number(self) -> usize {
        match self {
            Self::Whole => 0,
            Self::Body(split) => 1 + 2 * split,
            Self::Tail(split) => 2 + 2 * split,
        }
    }
}

/// A set of loops. The search intersects these for every element of every set that it tries.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Loops(u32);

impl Loops {
    pub fn of(loops: impl IntoIterator<Item = Loop>) -> Self {
        Self(loops.into_iter().map(|one| 1 << one.number()).sum())
    }

    /// The loops that compute the element at `index` of an output of `shape`.
    pub fn computing(index: usize, shape: &[usize]) -> Self {
        let half = |(position, split): (usize, Split)| {
            if split.is_in_body(index, split.run_length(shape)) {
                Loop::Body(position)
            } else {
                Loop::Tail(position)
            }
        };
        Self::of(splits().enumerate().map(half).chain([Loop::Whole]))
    }

    pub fn iter(self) -> impl Iterator<Item = Loop> {
        Loop::all().filter(move |&one| self.contains(one))
    }

    pub fn contains(self, one: Loop) -> bool {
        self.overlaps(Self::of([one]))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

//! Where a kernel's tensors lie, and what lies around them. docs/findings.md says why.

/// What memory holds unless a surrounding says otherwise: far from zero as a float, and outside
/// every 4-bit type.
pub const USUAL_FILLER: u8 = 0x5a;
/// Bytes that make a NaN in every float type.
const NAN_FILLER: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// At the start of a page, just after a guard page.
    Start,
    /// Aligned to no more than the kernel declares.
    Shifted,
    /// As near to a guard page after it as the kernel's declarations allow, less this many bytes.
    End(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Surrounding {
    pub placement: Placement,
    /// The byte on both sides of each tensor.
    pub around: u8,
    /// The byte that the outputs start with.
    pub filler: u8,
    pub threads: usize,
}

impl Surrounding {
    pub const USUAL: Self = Self::filled(Placement::Start, USUAL_FILLER);
    pub const SHIFTED: Self = Self::filled(Placement::Shifted, NAN_FILLER);
    pub const AT_THE_END: Self = Self::filled(Placement::End(0), 0);

    const fn filled(placement: Placement, filler: u8) -> Self {
        Self {
            placement,
            around: filler,
            filler,
            threads: 1,
        }
    }

    /// Those in which a trial is run. `threads` are the profile's further thread counts.
    pub fn of_a_trial(threads: &[usize]) -> Vec<Self> {
        let mut all = vec![Self::USUAL, Self::SHIFTED, Self::AT_THE_END];
        all.extend(threads.iter().map(|&threads| Self {
            threads,
            ..Self::USUAL
        }));
        all
    }
}

/// What a kernel has declared that it needs of its tensors, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub alignment: usize,
    pub over_read: usize,
}

impl Needs {
    /// No more than a page of either can be declared.
    pub const MOST: usize = 4096;
}

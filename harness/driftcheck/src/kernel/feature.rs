//! What a driver can do beyond what every driver must. It declares each in its greeting, and nothing is guessed.

/// To add one, add it to [`Feature::ALL`] and to the table in docs/protocol.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// It honours a request's `filler` line.
    Filler,
    /// It calls a kernel in each surrounding that a request lists.
    Surroundings,
    /// In those, a tensor lies beside memory that cannot be touched unnoticed.
    GuardPages,
    /// It names the modules that it imports in `file` lines.
    Files,
    /// It keeps what it has read beyond one request, so the next can be sent before it has replied.
    Pipelining,
    /// It names its process, and marks the start and end of a kernel for a debugger.
    Marks,
    /// It declines a case that has something which the kernel never asks for.
    Extras,
    /// It takes many blocks of a sweep in one request.
    Blocks,
    /// It runs a piece of a sweep by itself.
    Sweeps,
}

impl Feature {
    pub const ALL: [Self; 9] = [
        Self::Filler,
        Self::Surroundings,
        Self::GuardPages,
        Self::Files,
        Self::Pipelining,
        Self::Marks,
        Self::Extras,
        Self::Blocks,
        Self::Sweeps,
    ];

    /// What follows `feature` in a greeting.
    pub fn name(self) -> &'static str {
        match self {
            Self::Filler => "filler",
            Self::Surroundings => "surroundings",
            Self::GuardPages => "guard_pages",
            Self::Files => "files",
            Self::Pipelining => "pipelining",
            Self::Marks => "marks",
            Self::Extras => "extras",
            Self::Blocks => "blocks",
            // A sweep's job is private, so both sides must have the same release and layout of it.
            Self::Sweeps => concat!("sweep ", env!("CARGO_PKG_VERSION"), " layout 2"),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|feature| feature.name() == name)
    }

    /// What cannot be checked of a driver that lacks it. `None` if every check can do without it.
    pub fn checks(self) -> Option<&'static str> {
        match self {
            Self::Filler => Some("that its kernels write every output"),
            Self::Surroundings => Some(
                "that its kernels keep to their tensors and give the same results in any surroundings",
            ),
            Self::GuardPages => Some("that its kernels read nothing outside their tensors"),
            Self::Files => Some("that the modules it imports stay unchanged"),
            Self::Pipelining | Self::Marks | Self::Extras | Self::Blocks | Self::Sweeps => None,
        }
    }
}

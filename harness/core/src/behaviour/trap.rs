//! The kinds of input that expose behaviours.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trap {
    Ties,
    NearTies,
    ExtremeValues,
    WorstCaseSums,
    LongSums,
    /// Any input of the right type and shape shows the behaviour.
    OrdinaryValues,
    /// Only a rare input shows it, so the audit does not ask for that on every path.
    RareValues,
}

impl Trap {
    /// The traps that a suite should set on each of a kernel's paths.
    pub const ON_EVERY_PATH: [Self; 5] = [
        Self::Ties,
        Self::NearTies,
        Self::ExtremeValues,
        Self::WorstCaseSums,
        Self::LongSums,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ties => "ties",
            Self::NearTies => "near_ties",
            Self::ExtremeValues => "extreme_values",
            Self::WorstCaseSums => "worst_case_sums",
            Self::LongSums => "long_sums",
            Self::OrdinaryValues => "ordinary_values",
            Self::RareValues => "rare_values",
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Ties => "an exact tie",
            Self::NearTies => "a result just short of a tie",
            Self::ExtremeValues => "a result beyond the output's range",
            Self::WorstCaseSums => "the largest products side by side",
            Self::LongSums => "a sum that overflows 16 bits",
            Self::OrdinaryValues => "ordinary values",
            Self::RareValues => "rare values",
        }
    }
}

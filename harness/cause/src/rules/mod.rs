//! The one chooser of rules. docs/proposing.md says what may be accepted.
//!
//! A kernel gets `behaves_as` for a cause that is confirmed and is no bug. Failing that, it gets a
//! limit if its errors are a sound kernel's, and the limit still rejects spoiled results.

mod chooser;
mod errors;
mod limiting;
mod spoiling;
mod sweep;
mod tightest;

use std::rc::Rc;

use driftcheck_core::behaviour::Behaviour;
use driftcheck_core::compare::Allowance;
use driftcheck_core::number::DType;

pub(crate) use self::chooser::choose;
pub use self::spoiling::Spoiler;
pub use self::sweep::{Swept, for_sweep};
pub use self::tightest::round_up;
use crate::conclusions::{Bug, Cause};
use crate::lab::{Experiment, Provenance, dtypes_of};
use crate::soundness::{Excess, Way};

#[derive(Clone, Default)]
pub struct Choices {
    /// In the order in which they go into a profile, where the last that matches wins.
    pub rules: Vec<Rule>,
    pub refusals: Vec<Refusal>,
}

/// How far a rule may reach beyond its own cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Every case of the op, including those that are added later.
    Op,
    /// Every case with the same types of output.
    Types,
    Cases,
}

#[derive(Clone)]
pub struct Rule {
    /// It allows nothing for a kernel that follows the definition.
    pub allows: Allowance,
    pub reach: Reach,
    pub dtypes: Vec<DType>,
    /// The ids of the given cases that it passes.
    pub cases: Vec<String>,
    pub grounds: Grounds,
    /// Whether new inputs or further runs need more of it than those cases do.
    pub has_headroom: bool,
}

impl Rule {
    pub fn allows_nothing(&self) -> bool {
        self.allows == Allowance::default()
    }
}

/// Why a rule allows what it does.
#[derive(Clone)]
pub enum Grounds {
    Cause(Cause),
    /// Its limits are the largest errors on the cases and on `inputs` new ordinary inputs.
    Measured {
        kind: ErrorKind,
        way: Way,
        inputs: usize,
        /// The behaviours that the errors are measured from, with the largest effect first.
        granted: Vec<Behaviour>,
    },
    /// The same input gives different answers, so the limit is wider than any that was seen.
    Varies,
    /// Its cases have hard inputs, and need more than ordinary ones.
    HardCases,
    /// In its cases, a partial sum can overflow.
    Overflow,
}

/// What the errors were compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A plain kernel that rounds as it adds.
    Sum,
    /// A plain kernel that rounds each step.
    Steps,
    /// The usual approximations.
    Function,
    /// A rounding or two.
    Rounding,
}

#[derive(Clone)]
pub struct Refusal {
    /// The ids of the given cases that differ, and that get no rule.
    pub cases: Vec<String>,
    pub dtypes: Vec<DType>,
    pub why: Objection,
}

impl Refusal {
    /// Gives no rule to any of the given `experiments` that differ.
    fn of(experiments: &[Rc<Experiment>], why: Objection) -> Self {
        let is_refused = |known: &&Rc<Experiment>| {
            known.provenance == Provenance::Given && known.observation().strictly().differs()
        };
        Self {
            cases: experiments
                .iter()
                .filter(is_refused)
                .map(|known| known.id.clone())
                .collect(),
            dtypes: dtypes_of(experiments),
            why,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    Bug(Bug),
    /// No plain sound kernel is this far off on an ordinary input.
    TooFar(Excess),
    /// The same for hard inputs, or they give a NaN or an infinity that no limit allows.
    HardInputs,
    /// The limit that it needs would pass results that are spoiled in this way.
    WouldPass(Spoiler),
    /// The kernel and the golden disagree on whether to refuse.
    Decision,
    /// The kernel failed on so many new inputs that a limit could not be tried.
    Untried,
}

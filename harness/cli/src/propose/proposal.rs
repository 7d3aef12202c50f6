//! What is proposed for one kernel and op on one profile.

use driftcheck::internals::error::Place;
use driftcheck::internals::suite::Profile;
use driftcheck::internals::trial::Trial;
use driftcheck_core::behaviour::{BehavesAs, Behaviour};
use driftcheck_core::compare::Allowance;

use crate::new_rule::RuleScope;

/// Each failed trial is either fixed by one of `rules`, or among `unfixed`.
pub struct Proposal<'a> {
    pub profile: &'a Profile,
    pub kernel: &'a str,
    pub op: &'a str,
    /// In the order in which they go into the profile.
    pub rules: Vec<ProposedRule<'a>>,
    pub unfixed: Vec<(&'a Trial<'a>, Obstacle)>,
}

pub struct ProposedRule<'a> {
    pub scope: RuleScope,
    pub allows: Allowance,
    pub grounds: Grounds,
    /// There is at least one.
    pub fixes: Vec<&'a Trial<'a>>,
    /// The earlier rules that this kernel and op would no longer need.
    pub displaces: Vec<Place>,
    /// A fault that the kernel could gain, and still pass under this rule.
    pub hides: Option<Behaviour>,
}

/// Why a rule allows what it does.
#[derive(Clone)]
pub enum Grounds {
    /// Its `behaves_as` reproduces every one of `outputs`.
    Cause {
        outputs: u64,
        /// How many new inputs it reproduced too, if the kernel was probed.
        confirmed_on: Option<usize>,
        /// Other causes that fit the cases as well.
        rivals: Vec<BehavesAs>,
    },
    /// Its limits are the largest errors that the cases show.
    Measured,
    /// The kernel declines the cases.
    Declined,
}

/// Why no rule is proposed for a failed trial.
#[derive(Clone, PartialEq)]
pub enum Obstacle {
    /// The cause is one that no kernel has on purpose.
    Bug(BehavesAs),
    /// The errors are too large for rounding, or involve a NaN or an infinity.
    TooFar,
    /// Most codes are off, and the kernel could gain this fault and still pass the limit that it
    /// needs.
    WouldHide(Behaviour),
    /// The rule that it needs would fail another trial, or the audit.
    Unsound,
    /// The kernel refuses what the golden accepts, or the other way round.
    Decision,
    DeclinesEverything,
    /// The trial's present rule asks for something other than the golden.
    OwnRule,
    /// It crashed, hung or gave an error, or its golden is missing or stale.
    NothingToJudge,
}

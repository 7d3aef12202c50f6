//! `propose --json`.

use driftcheck::internals::trial::Trial;
use driftcheck_cause::rules::{Grounds, Objection};
use serde::Serialize;

use crate::json_values::spelled;
use crate::propose::{Obstacle, Proposal, ProposedRule, Removal, case_ids};

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProposeJson<'a> {
    pub proposals: Vec<RuleJson<'a>>,
    pub removals: Vec<RemovalJson<'a>>,
    pub unfixed: Vec<UnfixedJson<'a>>,
    /// The files that `--write` changed.
    pub written: Vec<&'a str>,
    pub missing_ops: Vec<&'a String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SubjectJson<'a> {
    profile: &'a str,
    kernel: &'a str,
    op: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum RuleKind {
    Cause,
    Limit,
    Unsupported,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RuleJson<'a> {
    #[serde(flatten)]
    subject: SubjectJson<'a>,
    file: &'a str,
    kind: RuleKind,
    /// A `[[tolerance]]` table.
    rule: String,
    /// The ids of the cases that fail without it.
    fixes: Vec<&'a str>,
    /// A fault that the kernel could gain, and still pass.
    hides: Option<String>,
    /// The file and line of the outdated rule whose place it takes.
    replaces: Option<String>,
    displaces: Vec<String>,
}

/// An outdated rule that goes, with no other in its place.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RemovalJson<'a> {
    #[serde(flatten)]
    subject: SubjectJson<'a>,
    place: String,
    fixes: Vec<&'a str>,
}

/// Failed trials that get no rule, for one reason.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnfixedJson<'a> {
    #[serde(flatten)]
    subject: SubjectJson<'a>,
    cases: Vec<&'a str>,
    message: String,
    is_bug: bool,
}

fn subject<'a>(proposal: &Proposal<'a>) -> SubjectJson<'a> {
    SubjectJson {
        profile: &proposal.profile.name,
        kernel: proposal.kernel,
        op: proposal.op,
    }
}

impl<'a> RuleJson<'a> {
    pub fn new(proposal: &Proposal<'a>, rule: &ProposedRule<'a>, text: String) -> Self {
        Self {
            subject: subject(proposal),
            file: &proposal.profile.place.file,
            kind: match rule.chosen.as_ref().map(|chosen| &chosen.grounds) {
                Some(Grounds::Cause(_)) => RuleKind::Cause,
                Some(_) => RuleKind::Limit,
                None => RuleKind::Unsupported,
            },
            rule: text,
            fixes: case_ids(&rule.fixes),
            hides: rule.hides.map(|fault| fault.to_string()),
            replaces: rule.replaces.map(|old| old.place.to_string()),
            displaces: spelled(&rule.displaces),
        }
    }
}

impl<'a> RemovalJson<'a> {
    pub fn new(proposal: &Proposal<'a>, removal: &Removal<'a>) -> Self {
        Self {
            subject: subject(proposal),
            place: removal.rule.place.to_string(),
            fixes: case_ids(&removal.fixes),
        }
    }
}

impl<'a> UnfixedJson<'a> {
    pub fn new(
        proposal: &Proposal<'a>,
        obstacle: &Obstacle,
        trials: &[&'a Trial<'a>],
        message: String,
    ) -> Self {
        Self {
            subject: subject(proposal),
            cases: case_ids(trials),
            message,
            is_bug: matches!(obstacle, Obstacle::Refused(Objection::Bug(_))),
        }
    }
}

//! Running one trial, and judging its reply.

use driftcheck_core::compare::Allowance;
use driftcheck_core::symptom::Symptom;

use super::verdict::NO_LONGER_FAILS;
use super::{PeerReply, Precisions, Status, Verdict};
use crate::kernel::{Kernels, REFERENCE, Replies, Reply, examine};
use crate::suite::{Case, Profile, Rule};

pub struct Trial<'a> {
    pub profile: &'a Profile,
    pub case: &'a Case,
    pub kernel: String,
    /// The kernel's precision in bits, if a rule asked for it to be measured.
    pub precision: Option<u32>,
    /// The rule for each output.
    pub rules: Vec<Option<&'a Rule>>,
    /// Of its replies in several surroundings, the one that the verdict is about.
    pub reply: Reply,
    /// Those that differ from it.
    pub other_replies: Vec<Reply>,
    pub symptoms: Vec<Symptom>,
    /// What the kernels that its rules' `same_as` name gave.
    pub peers: Vec<PeerReply>,
    pub verdict: Verdict,
}

/// What each of `rules` allows. Where there is no rule, nothing is allowed.
pub fn allowances(rules: &[Option<&Rule>]) -> Vec<Allowance> {
    let given = rules.iter().map(|rule| rule.map(|rule| &rule.allows));
    given
        .map(|allows| allows.cloned().unwrap_or_default())
        .collect()
}

impl<'a> Trial<'a> {
    /// `elsewhere` runs the case on a profile and kernel that `same_as` names and `kernels` lacks,
    /// if it can.
    pub fn run(
        profile: &'a Profile,
        case: &'a Case,
        kernel: &str,
        kernels: &mut dyn Kernels,
        precisions: &Precisions,
        elsewhere: &mut dyn FnMut(&str, &str) -> Option<Reply>,
    ) -> Self {
        let precision = precisions.for_trial(profile, case, kernel, kernels);
        let replies = examine(kernels, case, kernel, &profile.threads);
        let mut peers = Vec::new();
        for peer in profile.peers_for(case, kernel, precision) {
            let (peer_profile, peer_kernel) = peer.of(&profile.name, kernel);
            let is_here =
                peer_profile == profile.name && kernels.offers().has(peer_kernel, &case.op);
            let reply = if is_here {
                Some(kernels.run_case(case, peer_kernel))
            } else {
                elsewhere(peer_profile, peer_kernel)
            };
            let peer = peer.clone();
            peers.extend(reply.map(|reply| PeerReply { peer, reply }));
        }
        let mut trial = Self::judge(profile, case, kernel, precision, replies, peers);
        if let Err(cause) = check_custom_reference(profile, case, kernels) {
            trial.verdict = Verdict::failed(cause);
        }
        trial
    }

    pub fn judge(
        profile: &'a Profile,
        case: &'a Case,
        kernel: &str,
        precision: Option<u32>,
        replies: impl Into<Replies>,
        peers: Vec<PeerReply>,
    ) -> Self {
        let rules = profile.rules_for(case, kernel, precision);
        let allows = allowances(&rules);
        let Replies {
            mut distinct,
            symptoms,
        } = replies.into();
        let (worst, mut verdict) = match case.golden() {
            Ok(golden) => Verdict::of_worst(case, golden, &distinct, &allows, &peers),
            Err(cause) => (0, Verdict::failed(cause.to_string())),
        };
        verdict.heed(&symptoms, &allows);
        if verdict.status == Status::KnownFailure
            && let Some(rule) = expired_known_failure(&rules, &verdict)
        {
            verdict.status = Status::Failed;
            verdict.note = Some(format!("{NO_LONGER_FAILS} at {}", rule.place));
        }
        Self {
            profile,
            case,
            kernel: kernel.to_string(),
            precision,
            rules,
            reply: distinct.remove(worst),
            other_replies: distinct,
            symptoms,
            peers,
            verdict,
        }
    }

    /// `reply`, and then the others.
    pub fn all_replies(&self) -> impl Iterator<Item = &Reply> {
        [&self.reply].into_iter().chain(&self.other_replies)
    }

    /// What it takes to judge the trial again.
    pub fn replies(&self) -> Replies {
        Replies {
            distinct: self.all_replies().cloned().collect(),
            symptoms: self.symptoms.clone(),
        }
    }

    /// The symptoms that no rule excuses.
    pub fn unexcused(&self) -> impl Iterator<Item = &Symptom> {
        self.symptoms
            .iter()
            .filter(|symptom| !self.allowed().any(|allows| allows.excuses(symptom)))
    }

    /// The case that has to come before this one for it to fail, if one does.
    pub fn earlier_case(&self) -> Option<&str> {
        self.symptoms.iter().find_map(|symptom| match symptom {
            Symptom::MovesAfterOthers { earlier } => earlier.as_deref(),
            _ => None,
        })
    }

    pub fn name(&self) -> String {
        format!("{}::{}", self.case.id, self.kernel)
    }

    /// What the rule of each output allows, for the outputs that have a rule.
    pub fn allowed(&self) -> impl Iterator<Item = &'a Allowance> {
        self.rules.iter().flatten().map(|rule| &rule.allows)
    }

    /// The rules that apply to any output, each once.
    pub fn distinct_rules(&self) -> Vec<&'a Rule> {
        let mut distinct: Vec<&Rule> = Vec::new();
        for &rule in self.rules.iter().flatten() {
            if !distinct.iter().any(|known| known.key() == rule.key()) {
                distinct.push(rule);
            }
        }
        distinct
    }
}

/// A known failure whose own outputs are all right. Another rule's wrong output must not keep it
/// alive.
fn expired_known_failure<'a>(rules: &[Option<&'a Rule>], verdict: &Verdict) -> Option<&'a Rule> {
    let outputs = rules.iter().zip(&verdict.checks);
    let judged = outputs.filter_map(|(&rule, check)| Some((rule?, check)));
    let still_fails = |known: &Rule| {
        let mut judged = judged.clone();
        judged.any(|(rule, check)| rule.key() == known.key() && check.mismatches())
    };
    let mut rules = judged.clone().map(|(rule, _)| rule);
    rules.find(|rule| rule.allows.known_failure && !still_fails(rule))
}

/// A golden that came from a user's reference must still be what that reference gives.
fn check_custom_reference(
    profile: &Profile,
    case: &Case,
    kernels: &mut dyn Kernels,
) -> Result<(), String> {
    if case.golden_from.is_some() || !kernels.offers().has(REFERENCE, &case.op) {
        return Ok(());
    }
    let Ok(golden) = case.golden() else {
        return Ok(());
    };
    let reply = kernels.run_case(case, REFERENCE);
    let answer = reply
        .into_answer()
        .map_err(|cause| format!("the reference gave no answer: {cause}"))?;
    if answer.equals(golden) {
        return Ok(());
    }
    let (here, source) = (&profile.name, &profile.reference_profile);
    if here == source {
        return Err(case.needs_blessing("the golden is not what the reference gives"));
    }
    Err(format!(
        "the golden is not what the reference gives on {here}, and goldens are taken on {source}\n\
         if this case passes on {source}, the reference of {} differs between targets, which blessing cannot mend\n\
         make it give the same bits everywhere, or give the case `golden_from`",
        case.op
    ))
}

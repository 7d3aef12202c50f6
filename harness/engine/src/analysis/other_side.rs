//! What a trial can be compared with, other than its golden.

use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::Suite;
use driftcheck::internals::trial::Trial;
use driftcheck_cause::{Conclusions, Effort, find};
use driftcheck_core::compare::Peer;

use super::groups::Group;
use crate::locate;
use crate::observing::{context, observe};
use crate::records::Run;

/// What the `same_as` of a rule that `trial` breaks names.
pub fn unmatched_peer<'a>(trial: &Trial<'a>) -> Option<&'a Peer> {
    let mut broken = trial.broken_outputs().into_iter();
    broken.find_map(|(output, _)| trial.rules[output]?.allows.same_as.as_ref())
}

/// A profile and a kernel that give another answer to the case of `trial`.
fn other_side<'a>(trial: &'a Trial<'a>, runs: &'a [Run<'a>]) -> Option<(&'a str, &'a str)> {
    let own = (trial.profile.name.as_str(), trial.kernel.as_str());
    let answer = trial.reply.answer()?;
    if let Some(peer) = unmatched_peer(trial) {
        return Some(peer.of(own.0, own.1));
    }
    let differs = |other: &&Trial<'_>| {
        other.case.id == trial.case.id
            && other
                .reply
                .answer()
                .is_some_and(|theirs| !theirs.equals(answer))
    };
    let recorded = runs.iter().flat_map(|run| &run.trials).filter(differs);
    // The same source on both sides gives the plainest place.
    let nearest = recorded.min_by_key(|other| {
        (
            other.kernel != own.1,
            !other.verdict.status.passes(),
            other.profile.name != own.0,
            other.verdict.mismatches(),
        )
    });
    let source = trial
        .case
        .golden_from
        .as_ref()
        .map(|from| (from.profile.as_str(), from.kernel.as_str()));
    source
        .filter(|&source| source != own)
        .or(nearest.map(|other| (other.profile.name.as_str(), other.kernel.as_str())))
}

/// The `locate` for `trial`, if something is known to give another answer.
pub fn locating<'a>(trial: &'a Trial<'a>, runs: &'a [Run<'a>]) -> Option<Invocation> {
    let own = (trial.profile.name.as_str(), trial.kernel.as_str());
    Some(locate::command(
        &trial.case.id,
        [other_side(trial, runs)?, own],
    ))
}

/// Why the answers that `peer` gave to the cases of `group` differ from the goldens.
pub fn peer_conclusions(suite: &Suite, group: &Group<'_>, peer: &Peer) -> Conclusions {
    let seen = group.trials.iter().filter_map(|trial| {
        let theirs = trial.peers.iter().find(|known| known.peer == *peer)?;
        let seen = observe(trial)?.with_symptoms(&[], &[]);
        Some(seen.answering(theirs.reply.answer()?))
    });
    let (profile, _) = peer.of(&group.run.profile.name, group.kernel);
    let profile = suite.profile(profile).unwrap_or(group.run.profile);
    find(&Vec::from_iter(seen), context(profile, Effort::Failures))
}

//! Trying hypotheses on two watched sides, until one makes their outputs agree.

use std::collections::{HashMap, HashSet};

use driftcheck_core::computation::Computation;
use itertools::{Itertools, izip};

use super::flow::{Flow, Operation, Spot};
use super::hypothesis::{Hypothesis, Patch, other_lines, without_twins};
use super::smallest::smallest;
use super::twins::Trace;
use super::watch::{Amend, Stops};
use super::watched::Watched;
use crate::progress::{Activity, Ongoing, Stage};

/// How many hypotheses of one kind are tried on one side. Each costs a call.
const MOST_HYPOTHESES: usize = 24;

/// Changes to one side after which its outputs were the other's. None of their places can be left out.
pub struct Mend<'a> {
    hypothesis: Hypothesis<'a>,
    pub patches: Vec<Patch>,
    /// The first comparison whose outcome they changed: as it was, and as it became.
    pub comparison: Option<[Operation; 2]>,
}

impl Mend<'_> {
    pub fn spots(&self) -> Vec<Spot> {
        spots(&self.patches)
    }
}

fn spots(patches: &[Patch]) -> Vec<Spot> {
    patches
        .iter()
        .map(|patch| patch.head().site.own_spot())
        .unique()
        .collect()
}

/// One side, which is made to follow the other.
pub struct Follower<'w, 'a> {
    pub name: &'w str,
    pub watched: &'w mut Watched,
    pub own: &'a Trace,
    pub leader: &'a Trace,
    pub case: &'a Computation,
    pub ongoing: &'w Ongoing,
    /// Where hypotheses have changed results so far.
    pub patched: Vec<Spot>,
}

/// The kinds of hypothesis, the plainest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boldness {
    StrictTwins,
    LooseTwins,
    /// One wrong pairing spoils all the right ones, so each spot is tried by itself.
    TwinsOnOneSpot,
    NoTwins,
    WholeLines,
}

/// What each side's search found. It stops at the plainest kind of hypothesis that holds for either.
pub fn search<'a>(sides: &mut [Follower<'_, 'a>; 2], boldest: Boldness) -> [Option<Mend<'a>>; 2] {
    use Boldness::{LooseTwins, NoTwins, StrictTwins, TwinsOnOneSpot, WholeLines};
    let kinds = [StrictTwins, LooseTwins, TwinsOnOneSpot, NoTwins, WholeLines];
    for kind in kinds.into_iter().filter(|&kind| kind <= boldest) {
        let mends = sides.each_mut().map(|side| {
            let (own, leader, case) = (side.own, side.leader, side.case);
            let hypotheses = side.hypotheses(kind).into_iter();
            let worth_a_call =
                hypotheses.filter(|hypothesis| would_patch(hypothesis, own, leader, case));
            worth_a_call
                .take(MOST_HYPOTHESES)
                .find_map(|hypothesis| side.test(hypothesis))
        });
        if mends.iter().any(Option::is_some) {
            return mends;
        }
    }
    [None, None]
}

/// Up to its first change, a call is the one that was traced.
fn would_patch(
    hypothesis: &Hypothesis<'_>,
    own: &Trace,
    leader: &Trace,
    case: &Computation,
) -> bool {
    let mut flow = Flow::of_inputs(&case.inputs);
    own.flow.operations.iter().any(|operation| {
        let patch = hypothesis.patch(own, leader, &flow, operation);
        flow.push(operation.clone());
        patch.is_some()
    })
}

impl<'a> Follower<'_, 'a> {
    /// The flow of a call, if that gave the leader's outputs.
    fn agreeing_call(&mut self, stops: &Stops, amend: Amend<'_>) -> Option<Flow> {
        let pass = self.watched.call(self.case, stops, amend).ok()?;
        pass.reply
            .answer()?
            .equals(&self.leader.answer)
            .then_some(pass.flow)
    }

    fn hypotheses(&self, kind: Boldness) -> Vec<Hypothesis<'a>> {
        match kind {
            Boldness::StrictTwins => vec![Hypothesis::Strict],
            Boldness::LooseTwins => vec![Hypothesis::Loose(None)],
            Boldness::TwinsOnOneSpot if self.patched.len() < 2 => Vec::new(),
            Boldness::TwinsOnOneSpot => self
                .patched
                .iter()
                .cloned()
                .map(Some)
                .map(Hypothesis::Loose)
                .collect(),
            Boldness::NoTwins => without_twins(self.own, self.leader),
            Boldness::WholeLines => other_lines(self.own, self.leader),
        }
    }

    /// Whether a mend that was found on a part of this case leaves alone the outputs that agree. On few outputs, a wrong one may hold by chance.
    pub fn bears(&mut self, mend: &Mend<'_>) -> bool {
        let (own, leader, spots) = (self.own, self.leader, mend.spots());
        let amend = &mut |flow: &Flow, operation: &Operation| {
            let is_blamed = spots.contains(&operation.site.own_spot());
            Some(
                is_blamed
                    .then(|| mend.hypothesis.patch(own, leader, flow, operation))??
                    .result,
            )
        };
        let pass = self.watched.call(
            self.case,
            &Stops::At(Flow::addresses(own.flow.sites())),
            amend,
        );
        let Some(mended) = pass.ok().and_then(|pass| pass.reply.into_answer().ok()) else {
            return false;
        };
        let mut tensors = izip!(
            own.answer.tensors(),
            mended.tensors(),
            leader.answer.tensors()
        );
        tensors.all(|(before, after, wanted)| {
            after
                .differences(wanted)
                .all(|index| before.differs_at(wanted, index))
        })
    }

    fn test(&mut self, hypothesis: Hypothesis<'a>) -> Option<Mend<'a>> {
        self.ongoing.turn_to(Activity::Locating {
            side: self.name,
            stage: Stage::Intervening,
        });
        let (own, leader) = (self.own, self.leader);
        let mut patches = Vec::new();
        let flow = self.agreeing_call(
            &Stops::At(Flow::addresses(own.flow.sites())),
            &mut |flow, operation| {
                patches.push(hypothesis.patch(own, leader, flow, operation)?);
                patches.last().map(|patch| patch.result)
            },
        );
        let spots_patched = patches.iter().map(|patch| patch.head().site.spot());
        self.patched = self
            .patched
            .drain(..)
            .chain(spots_patched)
            .unique()
            .collect();
        let flow = flow.filter(|_| !patches.is_empty())?;

        let at = |spots: &[Spot]| {
            let spots = HashSet::<&Spot>::from_iter(spots);
            Vec::from_iter(
                patches
                    .iter()
                    .filter(|patch| spots.contains(&patch.head().site.own_spot()))
                    .cloned(),
            )
        };
        let needed = smallest(spots(&patches), |spots| self.agrees_after(&at(spots)));
        Some(Mend {
            hypothesis,
            patches: at(&needed),
            comparison: changed_comparison(&own.flow, &flow),
        })
    }

    /// A patch is made only if its operation has the same arguments again. So no place can make up for one that is left out.
    fn agrees_after(&mut self, patches: &[Patch]) -> bool {
        let by_turn: HashMap<_, _> = patches
            .iter()
            .map(|patch| ((patch.head().site.id(), patch.head().turn), patch))
            .collect();
        // Every call is stopped at, so that an instruction in a library is counted for the right one.
        let mut stops = Flow::addresses(patches.iter().map(|patch| &patch.head().site));
        stops.extend(self.own.flow.sites().filter_map(|site| site.id().1));
        let amend = &mut |_: &Flow, operation: &Operation| {
            let patch = by_turn.get(&(operation.site.id(), operation.turn))?;
            let bits =
                |operation: &Operation| Vec::from_iter(operation.values().map(|value| value.bits));
            (bits(patch.head()) == bits(operation)).then_some(patch.result)
        };
        self.agreeing_call(&Stops::At(stops), amend).is_some()
    }
}

fn changed_comparison(untouched: &Flow, mended: &Flow) -> Option<[Operation; 2]> {
    let [before, after] = [untouched, mended].map(|flow| {
        flow.operations
            .iter()
            .filter(|operation| operation.compares())
    });
    let mut in_step = before
        .zip(after)
        .take_while(|(a, b)| (a.site.id(), a.turn) == (b.site.id(), b.turn));
    in_step
        .find(|(a, b)| a.result != b.result)
        .map(|(a, b)| [a.clone(), b.clone()])
}

//! Trying hypotheses on two watched sides, until one makes their outputs agree.

use std::collections::{HashMap, HashSet};

use driftcheck_core::computation::Computation;
use itertools::Itertools;

use super::flow::{Flow, Operation, Spot};
use super::hypothesis::{Hypothesis, Patch, without_twins};
use super::smallest::smallest;
use super::twins::Trace;
use super::watch::{Amend, Stops};
use super::watched::Watched;
use crate::progress::{Activity, Ongoing, Stage};

/// How many hypotheses of one kind are tried on one side. Each costs a call.
const MOST_HYPOTHESES: usize = 24;

/// Changes to one side after which its outputs were the other's. None of their places can be left out.
pub struct Mend {
    pub patches: Vec<Patch>,
    /// The first comparison whose outcome they changed: as it was, and as it became.
    pub comparison: Option<[Operation; 2]>,
}

impl Mend {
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
pub struct Follower<'a> {
    pub name: &'a str,
    pub watched: &'a mut Watched,
    pub own: &'a Trace,
    pub leader: &'a Trace,
    pub case: &'a Computation,
    pub ongoing: &'a Ongoing,
    /// Where hypotheses have changed results so far.
    pub patched: Vec<Spot>,
}

/// What each side's search found. It stops at the plainest kind of hypothesis that holds for either.
pub fn search(sides: &mut [Follower<'_>; 2], may_guess_blindly: bool) -> [Option<Mend>; 2] {
    let kinds: [&dyn Fn(&Follower<'_>) -> Vec<Hypothesis>; 4] = [
        &|_| vec![Hypothesis::Strict],
        &|_| vec![Hypothesis::Loose(None)],
        // One wrong pairing spoils all the right ones.
        &|side| {
            side.patched
                .iter()
                .filter(|_| side.patched.len() > 1)
                .map(|spot| Hypothesis::Loose(Some(spot.clone())))
                .collect()
        },
        &|side| {
            if may_guess_blindly {
                without_twins(side.own, side.leader)
            } else {
                Vec::new()
            }
        },
    ];
    for hypotheses_of in kinds {
        let mends = sides.each_mut().map(|side| {
            let mut hypotheses = hypotheses_of(side).into_iter().take(MOST_HYPOTHESES);
            hypotheses.find_map(|hypothesis| side.test(&hypothesis))
        });
        if mends.iter().any(Option::is_some) {
            return mends;
        }
    }
    [None, None]
}

impl Follower<'_> {
    /// The flow of a call, if that gave the leader's outputs.
    fn agreeing_call(&mut self, stops: &Stops, amend: Amend<'_>) -> Option<Flow> {
        let pass = self.watched.call(self.case, stops, amend).ok()?;
        pass.reply
            .answer()?
            .equals(&self.leader.answer)
            .then_some(pass.flow)
    }

    /// Whether a call would change anything. Up to its first change, it is the one that was traced.
    fn would_patch(&self, hypothesis: &Hypothesis) -> bool {
        let mut flow = Flow::of_inputs(&self.case.inputs);
        self.own.flow.operations.iter().any(|operation| {
            let patch = hypothesis.patch(self.own, self.leader, &flow, operation);
            flow.push(operation.clone());
            patch.is_some()
        })
    }

    fn test(&mut self, hypothesis: &Hypothesis) -> Option<Mend> {
        if !self.would_patch(hypothesis) {
            return None;
        }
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

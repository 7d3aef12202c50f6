//! Trying hypotheses on two watched sides, until one makes their outputs agree.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use driftcheck_core::computation::Computation;
use itertools::{Itertools, izip};

use super::flow::{Flow, Operation, Spot};
use super::hypothesis::{Hypothesis, Patch, other_lines, without_twins};
use super::instruction::Family;
use super::located::Experiment;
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

/// A case, and each side's untouched call on it.
pub struct Traced {
    pub case: Computation,
    pub traces: [Trace; 2],
}

impl Traced {
    /// The trace of `side`, and the other's.
    fn seen_from(&self, side: usize) -> (&Trace, &Trace) {
        (&self.traces[side], &self.traces[1 - side])
    }
}

/// One side, which is made to follow the other.
pub struct Follower<'w, 'a> {
    pub name: &'w str,
    pub watched: &'w mut Watched,
    pub side: usize,
    pub traced: &'a Traced,
    /// Further cases. On few outputs a wrong guess may hold by chance, and it would then spoil some of these.
    pub checks: &'a [Traced],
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
pub fn search(
    sides: &mut [Follower<'_, '_>; 2],
    wanted: RangeInclusive<Boldness>,
) -> [Option<Mend>; 2] {
    use Boldness::{LooseTwins, NoTwins, StrictTwins, TwinsOnOneSpot, WholeLines};
    let kinds = [StrictTwins, LooseTwins, TwinsOnOneSpot, NoTwins, WholeLines];
    for kind in kinds.into_iter().filter(|kind| wanted.contains(kind)) {
        let mends = sides.each_mut().map(|side| {
            let ((own, leader), case) = (side.traces(), &side.traced.case);
            let hypotheses = side.hypotheses(kind).into_iter();
            let worth_a_call =
                hypotheses.filter(|hypothesis| would_patch(hypothesis, own, leader, case));
            worth_a_call
                .take(MOST_HYPOTHESES)
                .find_map(|hypothesis| side.test(&hypothesis))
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
    fn traces(&self) -> (&'a Trace, &'a Trace) {
        self.traced.seen_from(self.side)
    }

    /// The flow of a call, if that gave the leader's outputs.
    fn agreeing_call(&mut self, stops: &Stops, amend: Amend<'_>) -> Option<Flow> {
        let pass = self.watched.call(&self.traced.case, stops, amend).ok()?;
        pass.reply
            .answer()?
            .equals(&self.traces().1.answer)
            .then_some(pass.flow)
    }

    fn hypotheses(&self, kind: Boldness) -> Vec<Hypothesis<'a>> {
        let (own, leader) = self.traces();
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
            Boldness::NoTwins => without_twins(own, leader),
            Boldness::WholeLines => other_lines(own, leader),
        }
    }

    /// Whether the outputs of `check` that agree still do, with `hypothesis` acted on at `spots`.
    fn spoils_nothing(
        &mut self,
        check: &Traced,
        hypothesis: &Hypothesis<'_>,
        spots: &[Spot],
    ) -> bool {
        let (own, leader) = check.seen_from(self.side);
        let hypothesis = hypothesis.about(own, leader);
        let amend = &mut |flow: &Flow, operation: &Operation| {
            let is_blamed = spots.contains(&operation.site.own_spot());
            Some(
                is_blamed
                    .then(|| hypothesis.patch(own, leader, flow, operation))??
                    .result,
            )
        };
        let pass = self.watched.call(
            &check.case,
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
        [&own.answer, &leader.answer]
            .iter()
            .any(|known| known.refusal() == mended.refusal())
            && tensors.all(|(before, after, wanted)| {
                after
                    .differences(wanted)
                    .all(|index| before.differs_at(wanted, index))
            })
    }

    fn test(&mut self, hypothesis: &Hypothesis<'_>) -> Option<Mend> {
        self.ongoing.turn_to(Activity::Locating {
            side: self.name,
            stage: Stage::Intervening,
        });
        let (own, leader) = self.traces();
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
        let flow = flow
            .filter(|flow| !patches.is_empty() && hands_on_common_values(flow, &patches, leader))?;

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
        let checks = self.checks;
        checks
            .iter()
            .all(|check| self.spoils_nothing(check, hypothesis, &needed))
            .then(|| Mend {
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
        stops.extend(self.traces().0.flow.sites().filter_map(|site| site.id().1));
        let amend = &mut |_: &Flow, operation: &Operation| {
            let patch = by_turn.get(&(operation.site.id(), operation.turn))?;
            let bits =
                |operation: &Operation| Vec::from_iter(operation.values().map(|value| value.bits));
            (bits(patch.head()) == bits(operation)).then_some(patch.result)
        };
        self.agreeing_call(&Stops::At(stops), amend).is_some()
    }
}

/// Whether the leader too goes on to compute with what each line that was left out has passed on. A value
/// that is merely too small to matter would also mend the outputs.
fn hands_on_common_values(mended: &Flow, patches: &[Patch], leader: &Trace) -> bool {
    let left_out = patches
        .iter()
        .filter(|patch| patch.experiment == Experiment::LeftOut);
    let turns: HashSet<_> = left_out
        .map(|patch| (patch.head().site.id(), patch.head().turn))
        .collect();
    let computes = |reader: &&Operation| !reader.chooses() && reader.family != Family::Integer;
    mended.operations.iter().filter(computes).all(|reader| {
        let is_left_out = |producer: &Operation| {
            turns.contains(&(producer.site.id(), producer.turn))
                && producer.site.spot() != reader.site.spot()
        };
        let arguments = reader.arguments.iter();
        let mut passed_on = arguments.filter(|argument| {
            argument
                .producer
                .is_some_and(|at| is_left_out(&mended.operations[at]))
        });
        passed_on.all(|argument| {
            leader
                .consumers_of(argument.value)
                .any(|theirs| computes(&theirs))
        })
    })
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

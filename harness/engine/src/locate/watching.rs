//! Choosing how much of a case to watch, and watching both sides on that.

use std::ops::RangeInclusive;

use driftcheck::internals::kernel::Feature;
use driftcheck_core::computation::Computation;

use super::located::{Located, Obstacle, Unwatched, WatchedPart};
use super::places::Places;
use super::search::{Boldness, Follower, Mend, Traced, search};
use super::sides::{Sides, differing, output_count, sibling};
use super::twins::Trace;
use super::watch::Stops;
use super::watched::Watched;
use crate::progress::{Activity, Ongoing, Stage};

/// A case with more elements than this is cut down first. More of them reach more of a kernel's paths.
const FIRST_ELEMENTS: u64 = 512;
/// While a case can still be cut, each call is kept to seconds. qemu takes some 5,000 steps in one.
const BRIEF: Stops = Stops::Everywhere {
    most_steps: 150_000,
    most_arithmetic: 2_000,
};
const LONGEST: Stops = Stops::Everywhere {
    most_steps: 500_000,
    most_arithmetic: 50_000,
};
/// How many times smaller to make a case that takes too long.
const CUT_BY: u64 = 8;
/// With fewer outputs, a guess is checked on up to this many further cases.
const ENOUGH_OUTPUTS: u64 = 24;
const MOST_CHECKS: u64 = 6;

struct Watching<'a, 's> {
    sides: &'a mut Sides<'s>,
    watched: [Watched; 2],
    names: &'a [String; 2],
    ongoing: &'a Ongoing,
}

/// Fills in the places of `located`, or says why a side cannot be watched.
pub fn find_places(sides: &mut Sides<'_>, located: &mut Located) {
    let names = &[0, 1].map(|side| located.side_name(side).to_string());
    let ongoing = &Ongoing::begin(Activity::Shrinking { profile: &names[0] });
    let case = sides.cut(sides.case, FIRST_ELEMENTS);
    let started = [0, 1].map(|side| {
        ongoing.turn_to(Activity::Locating {
            side: &names[side],
            stage: Stage::Watching,
        });
        let contender = sides.contenders[side];
        if !sides.driver(side).greeting.declares(Feature::Marks) {
            return Err(Obstacle::NoMarks);
        }
        Watched::start(
            sides.driver(side),
            &contender.profile.target,
            contender.kernel,
            &case,
        )
    });
    match started {
        [Ok(first), Ok(second)] => {
            let mut watching = Watching {
                sides,
                watched: [first, second],
                names,
                ongoing,
            };
            let unwatched = watching.find_places(case, located).err();
            located.unwatched.extend(unwatched);
        }
        started => {
            let obstacles = started.into_iter().zip(0..).filter_map(|(one, side)| {
                Some(Unwatched {
                    side,
                    obstacle: one.err()?,
                })
            });
            located.unwatched.extend(obstacles);
        }
    }
}

impl Watching<'_, '_> {
    fn trace(
        &mut self,
        side: usize,
        case: &Computation,
        stops: &Stops,
    ) -> Result<Trace, Unwatched> {
        self.ongoing.turn_to(Activity::Locating {
            side: &self.names[side],
            stage: Stage::Watching,
        });
        let unwatched = |obstacle| Unwatched { side, obstacle };
        let pass = self.watched[side]
            .call(case, stops, &mut |_, _| None)
            .map_err(unwatched)?;
        match (pass.reply.into_answer(), self.sides.answer(side, case)) {
            (Ok(watched), Some(plain)) if watched.equals(&plain) => {
                Ok(Trace::new(pass.flow, watched))
            }
            _ => Err(unwatched(Obstacle::Unsteady)),
        }
    }

    fn both_traces(&mut self, case: &Computation, stops: &Stops) -> Result<[Trace; 2], Unwatched> {
        Ok([self.trace(0, case, stops)?, self.trace(1, case, stops)?])
    }

    /// Traces `case`, or as much of it as takes little time.
    fn traces(&mut self, mut case: Computation) -> Result<Traced, Unwatched> {
        loop {
            let smaller = self.sides.cut(&case, case.element_count() / CUT_BY);
            let can_be_cut = smaller.element_count() < case.element_count();
            let stops = if can_be_cut { &BRIEF } else { &LONGEST };
            match self.both_traces(&case, stops) {
                Err(Unwatched {
                    obstacle: Obstacle::TooLong(_),
                    ..
                }) if can_be_cut => case = smaller,
                traces => {
                    return Ok(Traced {
                        case,
                        traces: traces?,
                    });
                }
            }
        }
    }

    fn search(
        &mut self,
        traced: &Traced,
        checks: &[Traced],
        wanted: RangeInclusive<Boldness>,
    ) -> [Option<Mend>; 2] {
        let [first, second] = &mut self.watched;
        let mut followers = [(0, first), (1, second)].map(|(side, watched): (usize, _)| Follower {
            name: &self.names[side],
            watched,
            side,
            traced,
            checks,
            ongoing: self.ongoing,
            patched: Vec::new(),
        });
        search(&mut followers, wanted)
    }

    /// Cases like `case`, if that has too few outputs to refute a wrong guess.
    fn checks_for(&mut self, case: &Computation) -> Vec<Traced> {
        let count = (ENOUGH_OUTPUTS / output_count(case).max(1))
            .saturating_sub(1)
            .min(MOST_CHECKS);
        let siblings = (1..=count).filter_map(|number| sibling(case, number));
        siblings
            .filter_map(|case| {
                Some(Traced {
                    traces: self.both_traces(&case, &BRIEF).ok()?,
                    case,
                })
            })
            .collect()
    }

    fn find_places(&mut self, case: Computation, located: &mut Located) -> Result<(), Unwatched> {
        use Boldness::{LooseTwins, StrictTwins, TwinsOnOneSpot, WholeLines};
        let is_found = |mends: &[Option<Mend>; 2]| mends.iter().any(Option::is_some);
        let whole = self.traces(case)?;
        let mut mends = self.search(&whole, &[], StrictTwins..=StrictTwins);
        if !is_found(&mends) {
            let checks = self.checks_for(&whole.case);
            // Almost any change can turn a decision.
            let is_decision = whole.traces[0].answer.refusal() != whole.traces[1].answer.refusal();
            mends = self.search(
                &whole,
                &checks,
                LooseTwins..=if is_decision {
                    TwinsOnOneSpot
                } else {
                    WholeLines
                },
            );
        }
        self.report(&whole, &mends, located);
        if is_found(&mends) {
            return Ok(());
        }
        // Some outputs may differ for a reason that can be found, though others do not.
        let smallest = self.sides.cut(&whole.case, 0);
        if smallest.element_count() < whole.case.element_count()
            && let Ok(part) = self.traces(smallest)
        {
            let mends = self.search(&part, &[whole], StrictTwins..=TwinsOnOneSpot);
            if is_found(&mends) {
                self.report(&part, &mends, located);
            }
        }
        Ok(())
    }

    /// With no mend, it reports suspects.
    fn report(
        &self,
        Traced { case, traces }: &Traced,
        mends: &[Option<Mend>; 2],
        located: &mut Located,
    ) {
        let mut places = Places {
            root: &self.sides.suite.root,
            sides: &located.sides,
            list: Vec::new(),
        };
        places.add_mends(mends);
        located.algorithms = if mends.iter().any(Option::is_some) {
            places.algorithms(mends)
        } else {
            places.add_suspects(traces.each_ref())
        };
        located.places = places.list;
        located.part =
            (case.element_count() < self.sides.case.element_count()).then(|| WatchedPart {
                shapes: case
                    .input_specs
                    .iter()
                    .map(|spec| (spec.name.clone(), spec.shape.clone()))
                    .collect(),
                outputs: output_count(case),
                differing: differing(traces.each_ref().map(|trace| &trace.answer)),
            });
    }
}

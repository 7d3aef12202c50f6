//! Finding a change to a build or a CPU after which two sides agree, and what else that changes.

pub mod compiler;
mod flags;
mod project;
mod rebuild;
mod variables;

use std::collections::HashMap;
use std::path::Path;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::suite::Suite;
use driftcheck::internals::trial::Roster;
use driftcheck_core::answer::Answer;
use itertools::Itertools;

use self::compiler::FlagChange;
use self::flags::FlagSearch;
use self::rebuild::{BuildChange, Rebuilder};
use self::variables::{Setting, settings};
use super::located::{Family, Located, OtherTrials, Remedy, RemedyKind, UnchangedBuild};
use super::places::name_from;
use super::sides::Sides;
use crate::drivers::Session;
use crate::progress::{Activity, Ongoing, Stage};

/// Fills in the remedies of `located`, which has its places.
pub(super) fn find_remedies(sides: &mut Sides<'_>, located: &mut Located) -> Result<()> {
    let first = &sides.contenders[0].profile.name;
    let ongoing = Ongoing::begin(Activity::Locating {
        side: first,
        stage: Stage::Rebuilding,
    });
    let is_one_profile = *first == sides.contenders[1].profile.name;
    let mut seeker = Seeker {
        sides,
        located,
        ongoing,
        is_one_profile,
        whole_suite: None,
    };
    seeker.try_flags()?;
    seeker.try_variables()
}

struct Seeker<'a, 's> {
    sides: &'a mut Sides<'s>,
    located: &'a mut Located,
    ongoing: Ongoing,
    is_one_profile: bool,
    /// Only the case's own file may have been read so far.
    whole_suite: Option<Suite>,
}

/// One part of a remedy: its side, its kind, its change and its file.
type RemedyPart = (usize, RemedyKind, String, Option<String>);

fn parts_of(side: usize, kind: RemedyKind, change: &FlagChange, root: &Path) -> Vec<RemedyPart> {
    let dropped = change.dropped.iter().map(|flag| format!("without {flag}"));
    let added = (!change.added.is_empty()).then(|| change.added.join(" "));
    let mut files = Vec::from_iter(
        change
            .sources
            .iter()
            .map(|path| Some(name_from(root, path))),
    );
    if files.is_empty() {
        files.push(None);
    }
    added
        .into_iter()
        .chain(dropped)
        .cartesian_product(files)
        .map(|(change, file)| (side, kind, change, file))
        .collect()
}

impl Seeker<'_, '_> {
    /// The side that fuses, if one does. Otherwise the second, which is more often the newer.
    fn likeliest_side(&self) -> usize {
        let fuses = |side| {
            let places = self
                .located
                .places
                .iter()
                .filter(|place| place.side == side);
            places
                .flat_map(|place| &place.steps)
                .any(|step| step.family == Family::Fused)
        };
        usize::from(fuses(1) || !fuses(0))
    }

    fn try_flags(&mut self) -> Result<()> {
        let mut builds = Vec::new();
        for side in 0..2 {
            let profile = &self.sides.contenders[side].profile.name;
            if side == 1
                && self.is_one_profile
                && self.sides.driver(0).program.place == self.sides.driver(1).program.place
            {
                break;
            }
            self.ongoing.turn_to(Activity::Locating {
                side: profile,
                stage: Stage::Rebuilding,
            });
            let unchanged = |hindrance| {
                self.located.unchanged_builds.push(UnchangedBuild {
                    profile: profile.clone(),
                    hindrance,
                })
            };
            builds.push(Rebuilder::of(self.sides, side).map_err(unchanged).ok());
        }
        let root = &self.sides.suite.root;
        let files = self
            .located
            .places
            .iter()
            .filter_map(|place| place.code.file.as_ref());
        let mut search = FlagSearch {
            sides: self.sides,
            builds,
            likeliest_side: self.likeliest_side(),
            suspected_files: files
                .flat_map(|file| root.join(file).canonicalize())
                .collect(),
            ongoing: &self.ongoing,
            tried: HashMap::new(),
        };
        let Some(changes) = search.find() else {
            return Ok(());
        };
        let (mut parts, mut rebuilt) = (Vec::new(), Vec::new());
        for (build, change) in changes.into_iter().enumerate() {
            let BuildChange { compiler, rust } = &change;
            parts.extend(parts_of(build, RemedyKind::CompilerFlags, compiler, root));
            parts.extend(parts_of(build, RemedyKind::RustFlags, rust, root));
            let rebuilder = search.builds[build]
                .as_ref()
                .filter(|_| change != BuildChange::default());
            rebuilt.push(
                rebuilder
                    .map(|rebuilder| rebuilder.build(&change))
                    .transpose()
                    .map_err(|_| {
                        Error::new("a build that had worked failed when it was run again")
                    })?,
            );
        }
        let sessions = rebuilt
            .iter_mut()
            .map(|rebuilt| Some(&mut rebuilt.as_mut()?.session));
        self.add(parts, sessions.collect())
    }

    fn try_variables(&mut self) -> Result<()> {
        let likeliest = self.likeliest_side();
        for side in [likeliest, 1 - likeliest]
            .into_iter()
            .take(if self.is_one_profile { 1 } else { 2 })
        {
            let (profile, case) = (self.sides.contenders[side].profile, self.sides.case);
            self.ongoing.turn_to(Activity::Locating {
                side: &profile.name,
                stage: Stage::ChangingCpu,
            });
            for setting in settings(self.sides, side) {
                let changed = [0, 1]
                    .into_iter()
                    .filter(|&other| other == side || self.is_one_profile);
                let programs = changed.map(|side| self.sides.driver(side).program.clone());
                let mut programs = programs
                    .unique_by(|program| program.place.clone())
                    .collect_vec();
                programs
                    .iter_mut()
                    .for_each(|program| setting.apply(program));
                let Ok(mut session) = Session::start(profile, programs.iter()) else {
                    continue;
                };
                let answers = [0, 1].map(|other| match other == side || self.is_one_profile {
                    true => session
                        .run_case(case, self.sides.contenders[other].kernel)
                        .into_answer()
                        .ok(),
                    false => Some(self.sides.answers[other].clone()),
                });
                if are_same(&answers[0], &answers[1]) {
                    let Setting { name, value } = setting;
                    let change =
                        value.map_or(format!("without {name}"), |value| format!("{name}={value}"));
                    let mut sessions = vec![Some(&mut session)];
                    if !self.is_one_profile {
                        sessions.insert(1 - side, None);
                    }
                    return self.add(vec![(side, RemedyKind::Variable, change, None)], sessions);
                }
            }
        }
        Ok(())
    }

    /// `changed` has each side's new session, if it has one, or else one for both.
    fn add(&mut self, parts: Vec<RemedyPart>, changed: Vec<Option<&mut Session>>) -> Result<()> {
        let trials = self.other_trials(changed)?;
        let alternative = self
            .located
            .remedies
            .last()
            .map_or(0, |last| last.alternative + 1);
        for (side, kind, change, file) in parts {
            let profile = self.sides.contenders[side].profile.name.clone();
            self.located.remedies.push(Remedy {
                profile,
                kind,
                change,
                file,
                alternative,
                trials,
            });
        }
        Ok(())
    }

    fn other_trials(&mut self, mut changed: Vec<Option<&mut Session>>) -> Result<OtherTrials> {
        let suite = match &mut self.whole_suite {
            Some(suite) => suite,
            empty => empty.insert(Suite::load(&self.sides.suite.root)?),
        };
        let [first, second] = self.sides.contenders;
        self.ongoing.turn_to(Activity::Running {
            profile: &first.profile.name,
        });
        let offers = self.sides.driver(0).greeting.offers.clone();
        let mut trials = OtherTrials::default();
        for (case, kernel) in (Roster {
            profile: first.profile,
            offers: &offers,
        })
        .trials(&suite.cases)
        {
            let kernels = if first.kernel == second.kernel {
                [kernel; 2]
            } else {
                [first.kernel, second.kernel]
            };
            let is_shared = self
                .sides
                .driver(1)
                .greeting
                .offers
                .has(kernels[1], &case.op)
                && case.is_for(kernels[1]);
            if kernel != kernels[0] || !is_shared || second.profile.binding_skip(case).is_some() {
                continue;
            }
            let before = [0, 1].map(|side| {
                self.sides.sessions[side]
                    .run_case(case, kernels[side])
                    .into_answer()
                    .ok()
            });
            if before.iter().any(Option::is_none) {
                continue;
            }
            let after = [0, 1].map(|side| {
                let at = side.min(changed.len() - 1);
                let session = changed[at].as_mut();
                session.map_or(before[side].clone(), |session| {
                    session.run_case(case, kernels[side]).into_answer().ok()
                })
            });
            let (agreed, agree) = (
                are_same(&before[0], &before[1]),
                are_same(&after[0], &after[1]),
            );
            let golden = case.golden().ok().cloned();
            trials.compared += 1;
            trials.differed_before += usize::from(!agreed);
            trials.differ += usize::from(!agree);
            trials.newly_differ += usize::from(agreed && !agree);
            trials.left_golden +=
                usize::from((0..2).any(|side| {
                    are_same(&before[side], &golden) && !are_same(&after[side], &golden)
                }));
        }
        Ok(trials)
    }
}

fn are_same(first: &Option<Answer>, second: &Option<Answer>) -> bool {
    matches!((first, second), (Some(first), Some(second)) if first.equals(second))
}

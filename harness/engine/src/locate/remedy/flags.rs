//! The smallest change of flags, in the fewest source files, after which two sides agree.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use driftcheck::internals::kernel::Kernels;
use driftcheck_core::answer::Answer;
use itertools::Itertools;

use super::compiler::FlagChange;
use super::rebuild::{BuildChange, Rebuilder};
use crate::locate::sides::Sides;
use crate::locate::smallest::smallest;
use crate::progress::{Activity, Ongoing, Stage};

const NO_CONTRACTION: &str = "-ffp-contract=off";
/// What most often makes two builds agree.
const USUAL_FLAGS: [&str; 5] = [
    NO_CONTRACTION,
    "-fno-fast-math",
    "-fsigned-char",
    "-fwrapv",
    "-fno-tree-vectorize",
];
/// Flags that `-fno-fast-math` does not undo, each with one that does.
const UNDOING: [(&str, &str); 2] = [
    ("-Ofast", "-O3"),
    (
        "-funsafe-math-optimizations",
        "-fno-unsafe-math-optimizations",
    ),
];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Edit {
    build: usize,
    flag: String,
    is_dropped: bool,
    is_for_rust: bool,
}

impl Edit {
    fn add(build: usize, flag: &str) -> Self {
        Self {
            build,
            flag: flag.to_string(),
            is_dropped: false,
            is_for_rust: false,
        }
    }
}

/// The flag that undoes `flag`, if compilers have one.
fn negation(flag: &str) -> Option<String> {
    if let Some(definition) = flag.strip_prefix("-D") {
        return Some(format!("-U{}", definition.split('=').next()?));
    }
    let (start, name) = flag
        .split_at_checked(2)
        .filter(|(start, name)| matches!(*start, "-f" | "-m") && !name.contains('='))?;
    Some(
        name.strip_prefix("no-")
            .map_or(format!("{start}no-{name}"), |name| format!("{start}{name}")),
    )
}

pub struct FlagSearch<'a, 's> {
    pub sides: &'a Sides<'s>,
    /// Each side's, or only the first if they share one. `None` for one that cannot be changed.
    pub builds: Vec<Option<Rebuilder>>,
    /// The side to change if either would do, and the files of the places.
    pub likeliest_side: usize,
    pub suspected_files: Vec<PathBuf>,
    pub ongoing: &'a Ongoing,
    /// Each side's answer after a change to a build.
    pub tried: HashMap<(usize, BuildChange), [Option<Answer>; 2]>,
}

impl FlagSearch<'_, '_> {
    fn build_of(&self, side: usize) -> usize {
        side.min(self.builds.len() - 1)
    }

    fn answer(&mut self, side: usize, changes: &[BuildChange]) -> Option<Answer> {
        let build = self.build_of(side);
        if changes[build] == BuildChange::default() {
            return Some(self.sides.answers[side].clone());
        }
        let (rebuilder, contenders) = (self.builds[build].as_ref()?, self.sides.contenders);
        let answers = self
            .tried
            .entry((build, changes[build].clone()))
            .or_insert_with(|| {
                self.ongoing.turn_to(Activity::Locating {
                    side: &contenders[side].profile.name,
                    stage: Stage::Rebuilding,
                });
                let mut rebuilt = rebuilder.build(&changes[build]).ok();
                contenders.map(|contender| {
                    rebuilt
                        .as_mut()?
                        .session
                        .run_case(self.sides.case, contender.kernel)
                        .into_answer()
                        .ok()
                })
            });
        answers[side].clone()
    }

    fn agree(&mut self, changes: &[BuildChange]) -> bool {
        self.answer(0, changes).is_some_and(|first| {
            self.answer(1, changes)
                .is_some_and(|second| first.equals(&second))
        })
    }

    fn changes(&self, edits: &[Edit]) -> Vec<BuildChange> {
        let mut changes = vec![BuildChange::default(); self.builds.len()];
        // clang's `-fno-fast-math` turns contraction on again, so that flag goes last.
        for edit in edits
            .iter()
            .sorted_by_key(|edit| edit.flag == NO_CONTRACTION)
        {
            let change = &mut changes[edit.build];
            let FlagChange { added, dropped, .. } = if edit.is_for_rust {
                &mut change.rust
            } else {
                &mut change.compiler
            };
            if edit.is_dropped { dropped } else { added }.push(edit.flag.clone());
        }
        changes
    }

    /// The builds that can be changed, the likeliest first.
    fn changeable(&self) -> Vec<(usize, &Rebuilder)> {
        let builds = [self.likeliest_side, 1 - self.likeliest_side].map(|side| self.build_of(side));
        builds
            .into_iter()
            .unique()
            .filter_map(|build| Some((build, self.builds[build].as_ref()?)))
            .collect()
    }

    fn usual_edits(&self) -> Vec<Edit> {
        let mut edits = Vec::new();
        let with_sources = Vec::from_iter(
            self.changeable()
                .into_iter()
                .filter(|(_, rebuilder)| !rebuilder.sources.is_empty()),
        );
        for flag in USUAL_FLAGS {
            edits.extend(
                with_sources
                    .iter()
                    .map(|&(build, _)| Edit::add(build, flag)),
            );
        }
        for (build, rebuilder) in with_sources {
            let present = UNDOING
                .iter()
                .filter(|(flag, _)| rebuilder.flags.contains(*flag));
            edits.extend(present.map(|(_, undoing)| Edit::add(build, undoing)));
        }
        edits
    }

    /// What makes one build's flags the other's. Flags that can be added come before those to drop.
    fn edits_towards_other(&self, build: usize) -> Vec<Edit> {
        let (Some(Some(ours)), Some(Some(theirs))) =
            (self.builds.get(build), self.builds.get(1 - build))
        else {
            return Vec::new();
        };
        let [first, second] = self
            .sides
            .contenders
            .map(|contender| &contender.profile.target);
        let can_cross = |flag: &&String| {
            first == second || !(flag.starts_with("-m") || flag.starts_with("-Ctarget"))
        };
        let own = Vec::from_iter(ours.flags.difference(&theirs.flags));
        let lacking = theirs
            .flags
            .difference(&ours.flags)
            .filter(can_cross)
            .cloned();
        let added = own.iter().filter_map(|flag| negation(flag)).chain(lacking);
        let mut edits = Vec::from_iter(added.map(|flag| Edit::add(build, &flag)));
        edits.extend(own.iter().map(|flag| Edit {
            is_dropped: true,
            ..Edit::add(build, flag)
        }));

        let [ours, theirs] = [ours, theirs]
            .map(|rebuilder| BTreeSet::from_iter(rebuilder.rust_flags.iter().cloned()));
        for flag in ours
            .symmetric_difference(&theirs)
            .filter(|flag| ours.contains(*flag) || can_cross(flag))
        {
            edits.push(Edit {
                is_dropped: ours.contains(flag),
                is_for_rust: true,
                ..Edit::add(build, flag)
            });
        }
        edits
    }

    /// A change for each build.
    pub fn find(&mut self) -> Option<Vec<BuildChange>> {
        let mut towards_other = Vec::from_iter(
            self.changeable()
                .into_iter()
                .map(|(build, _)| self.edits_towards_other(build)),
        );
        // Undoing what one side has added is likelier to be wanted than adding it to the other.
        towards_other.sort_by_key(|edits| {
            std::cmp::Reverse(edits.iter().filter(|edit| edit.is_dropped).count())
        });
        let mut candidates = [self.usual_edits()].into_iter().chain(towards_other);
        let edits =
            candidates.find_map(|edits| fewest(edits, |edits| self.agree(&self.changes(edits))))?;

        let mut changes = self.changes(&edits);
        for build in 0..changes.len() {
            let Some(rebuilder) = self.builds[build]
                .as_ref()
                .filter(|_| changes[build].compiler != FlagChange::default())
            else {
                continue;
            };
            let sources = rebuilder
                .sources
                .iter()
                .cloned()
                .sorted_by_key(|source| !self.suspected_files.contains(source));
            let count = sources.len();
            let needed = fewest(sources.collect(), |sources| {
                let mut narrower = changes.clone();
                narrower[build].compiler.sources = sources.to_vec();
                self.agree(&narrower)
            });
            changes[build].compiler.sources = needed
                .filter(|needed| needed.len() == 1 || needed.len() < count)
                .unwrap_or_default();
        }
        Some(changes)
    }
}

/// `None` if not even all of `items` work. Each try costs a build, and the first item is the likeliest.
fn fewest<T: Clone>(items: Vec<T>, mut works: impl FnMut(&[T]) -> bool) -> Option<Vec<T>> {
    let first = items.get(..1)?;
    if works(first) {
        return Some(first.to_vec());
    }
    works(&items).then(|| smallest(items, works))
}

#[test]
fn a_flag_is_undone_as_compilers_spell_that() {
    let negations = [
        "-DFUSE=1",
        "-ffast-math",
        "-fno-math-errno",
        "-mfma",
        "-march=native",
        "-O3",
    ]
    .map(negation);
    let expected = [
        Some("-UFUSE"),
        Some("-fno-fast-math"),
        Some("-fmath-errno"),
        Some("-mno-fma"),
        None,
        None,
    ];
    assert_eq!(negations.each_ref().map(Option::as_deref), expected);
}

//! Building one side again with other flags, and leaving the user's files alone.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::Error;
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::suite::Profile;
use itertools::Itertools;
use tempfile::TempDir;

use super::compiler::{Compiled, FlagChange, StandIns};
use super::project::{Project, possible_projects};
use crate::drivers::toolchain::{CCompiler, variable};
use crate::drivers::{Launch, Session};
use crate::locate::located::Hindrance;
use crate::locate::sides::Sides;
use crate::records;

/// A build that starts with one of these installs packages, which no flag of ours reaches.
const INSTALLERS: [&str; 4] = ["python", "pip", "npm", "node"];

/// A change to one build. Its sources are the user's own, and not their copies.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct BuildChange {
    pub compiler: FlagChange,
    pub rust: FlagChange,
}

pub struct Rebuilt {
    pub session: Session,
    compiled: Vec<Compiled>,
    _folders: (Option<TempDir>, StandIns),
}

/// One side's build, which has been seen to give that side's outputs when nothing is changed.
pub struct Rebuilder {
    /// It has only the program with the kernel.
    profile: Profile,
    root: PathBuf,
    launch: Launch,
    /// Cargo needs no copy, since it can build in another folder.
    project: Option<Project>,
    pub flags: BTreeSet<String>,
    pub rust_flags: Vec<String>,
    pub sources: Vec<PathBuf>,
}

impl From<io::Error> for Hindrance {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Error> for Hindrance {
    fn from(error: Error) -> Self {
        Self::Failed(
            error
                .problems
                .iter()
                .map(|problem| &problem.cause)
                .join("\n"),
        )
    }
}

/// Each flag as one word.
fn rust_flags(profile: &Profile) -> Vec<String> {
    let flags = variable(&profile.env, "RUSTFLAGS")
        .unwrap_or_default()
        .split_whitespace()
        .join(" ");
    flags
        .replace("-C ", "-C")
        .replace("--cfg ", "--cfg=")
        .split_whitespace()
        .map(String::from)
        .collect()
}

impl Rebuilder {
    pub fn of(sides: &Sides<'_>, side: usize) -> Result<Self, Hindrance> {
        let mut profile = sides.contenders[side].profile.clone();
        profile
            .drivers
            .retain(|driver| driver.place == sides.driver(side).program.place);
        let root = &sides.suite.root;
        let mut rebuilder = Self {
            rust_flags: Vec::new(),
            root: root.clone(),
            launch: sides.launch,
            project: None,
            flags: BTreeSet::new(),
            sources: Vec::new(),
            profile,
        };
        let Some(driver) = rebuilder.profile.drivers.first() else {
            rebuilder.rust_flags = rust_flags(&rebuilder.profile);
            return rebuilder.check(sides, side).map(|()| rebuilder);
        };
        let program = driver
            .build
            .as_ref()
            .and_then(|build| build[0].rsplit('/').next());
        if program.is_none_or(|name| {
            INSTALLERS
                .iter()
                .any(|installer| name.starts_with(installer))
        }) {
            return Err(Hindrance::NothingCompiled);
        }
        rebuilder.profile.cargo = None;
        let mut first_hindrance = None;
        for folder in possible_projects(root) {
            let project = Project::list(folder, &records::folder(sides.suite));
            match project.and_then(|project| {
                rebuilder.project = Some(project);
                rebuilder.check(sides, side)
            }) {
                Ok(()) if rebuilder.sources.is_empty() => {
                    return Err(Hindrance::CompilerOutOfReach);
                }
                Ok(()) => return Ok(rebuilder),
                Err(hindrance) => first_hindrance = first_hindrance.or(Some(hindrance)),
            }
        }
        Err(first_hindrance.expect("the suite's own folder was tried"))
    }

    /// Builds with no change, and learns the flags and the sources.
    fn check(&mut self, sides: &Sides<'_>, side: usize) -> Result<(), Hindrance> {
        let mut rebuilt = self.build(&BuildChange::default())?;
        let reply = rebuilt
            .session
            .run_case(sides.case, sides.contenders[side].kernel);
        if !reply
            .answer()
            .is_some_and(|answer| answer.equals(&sides.answers[side]))
        {
            return Err(Hindrance::CopyDiffers);
        }
        self.flags = rebuilt
            .compiled
            .iter()
            .flat_map(|compiled| compiled.flags.clone())
            .collect();
        self.sources = rebuilt
            .compiled
            .into_iter()
            .flat_map(|compiled| compiled.sources)
            .unique()
            .collect();
        Ok(())
    }

    pub fn build(&self, change: &BuildChange) -> Result<Rebuilt, Hindrance> {
        let (mut root, mut scratch) = (self.root.clone(), None);
        let mut copy = self.launch.scratch_cargo_folder(&self.root, &self.profile);
        let mut original = copy.clone();
        if let Some(project) = &self.project {
            let folder = scratch.insert(tempfile::tempdir()?).path().canonicalize()?;
            (original, copy) = (
                project.folder.clone(),
                folder.join(project.folder.file_name().unwrap_or_default()),
            );
            project.copy_to(&copy)?;
            root = moved(&root, &original, &copy);
        } else {
            std::fs::create_dir_all(&copy)?;
        }
        let mut flags = change.compiler.clone();
        flags
            .sources
            .iter_mut()
            .for_each(|source| *source = moved(source, &original, &copy));
        let mut profile = self.profile.clone();
        for driver in &mut profile.drivers {
            profile.env.append(&mut driver.env);
        }
        let path = variable(&profile.env, "PATH").unwrap_or_default();
        let stand_ins = StandIns::new(flags, &copy.canonicalize()?, &path)?;
        self.lead_to(&stand_ins, &path, &mut profile)?;
        if change.rust != FlagChange::default() {
            let kept = self
                .rust_flags
                .iter()
                .filter(|flag| !change.rust.dropped.contains(flag));
            profile.env.insert(
                "RUSTFLAGS".to_string(),
                kept.chain(&change.rust.added).join(" "),
            );
        }
        let session = self
            .launch
            .build_in(&root, &profile, Some(&copy), &|_| {})?
            .start()?;

        // A build system also compiles programs of its own, to test the compiler.
        let mut compiled = stand_ins.compiled();
        for Compiled { sources, .. } in &mut compiled {
            let is_cmakes_own = |source: &Path| {
                source
                    .iter()
                    .any(|part| part == "CMakeFiles" || part == "Modules")
            };
            let is_made = |source: &Path| source.starts_with(&copy) && self.project.is_none();
            sources.retain(|source| !is_cmakes_own(source) && !is_made(source));
            sources
                .iter_mut()
                .for_each(|source| *source = moved(source, &copy, &original));
            sources.retain(|source| source.exists());
        }
        compiled.retain(|compiled| !compiled.sources.is_empty());
        Ok(Rebuilt {
            session,
            compiled,
            _folders: (scratch, stand_ins),
        })
    }

    /// Sets the variables through which a build finds the stand-ins.
    fn lead_to(&self, stand_ins: &StandIns, path: &str, profile: &mut Profile) -> io::Result<()> {
        let mut compilers = Vec::from_iter(
            ["CC", "CXX"].map(|name| (name.to_string(), variable(&profile.env, name))),
        );
        compilers.retain(|(_, command)| {
            command
                .as_ref()
                .is_some_and(|command| command.starts_with('/'))
        });
        if self.project.is_none() {
            // The stand-ins are in a new folder each time, which makes the `cc` crate compile again.
            compilers.push((
                format!("CC_{}", profile.target),
                Some(CCompiler::of_cargo(profile).command),
            ));
        }
        for (name, command) in compilers {
            let command = command.unwrap_or_default();
            let (program, flags) = command.split_once(' ').unwrap_or((&command, ""));
            profile.env.insert(
                name,
                format!("{} {flags}", stand_ins.add(program)?)
                    .trim_end()
                    .to_string(),
            );
        }
        profile.env.insert(
            "PATH".to_string(),
            format!("{}:{path}", stand_ins.folder().display()),
        );
        // A cache in front of the stand-ins would not see the change.
        profile
            .env
            .insert("CCACHE_DISABLE".to_string(), "1".to_string());
        Ok(())
    }
}

/// `path` in the folder `to`, if it is in the folder `from`.
fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from)
        .map_or(path.to_owned(), |name| to.join(name))
}

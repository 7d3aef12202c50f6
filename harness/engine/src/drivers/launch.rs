//! Building a profile's test binary and drivers, so that no stale binary is ever run.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use driftcheck::internals::emulation::Start;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{DriverSpec, Profile};
use driftcheck::internals::targets::{TRIPLE, architecture};

use super::build::{Reach, run_build};
use super::cargo::{CargoBuild, builds_folder};
use super::program::Program;
use super::toolchain::{CCompiler, CompilerFacts};
use super::used_files::possible_paths;
use super::{Session, environment, sources};
use crate::hosts::{Container, Host};
use crate::progress::{Activity, Ongoing};

/// How Rust kernels are built.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    /// Those for other targets are built and run through `cross`.
    pub cross: bool,
    pub release: bool,
}

/// A profile whose programs are ready to start.
pub struct Built<'a> {
    profile: &'a Profile,
    programs: Vec<Program>,
    /// The C compiler that this machine built them with, if it used one.
    compiler: Option<CompilerFacts>,
    /// The profile as this machine runs it.
    fitted: Profile,
    through_cross: bool,
}

impl Launch {
    #[must_use]
    pub(crate) fn for_release(&self) -> Self {
        Self {
            release: true,
            ..*self
        }
    }

    /// The flags with which a command builds in the same way.
    pub fn to_args(&self) -> Vec<String> {
        let mut args = Vec::new();
        if self.cross {
            args.push("--cross".to_string());
        }
        if self.release {
            args.push("--release".to_string());
        }
        args
    }

    pub fn build<'a>(&self, root: &Path, profile: &'a Profile) -> Result<Built<'a>> {
        let name = &profile.name;
        let ongoing = Ongoing::begin(Activity::Building { profile: name });
        let reach = |percent| {
            ongoing.turn_to(Activity::Compiling {
                profile: name,
                percent,
            })
        };
        self.build_in(root, profile, None, &reach)
    }

    /// A target folder in which the profile can be built in other ways, and no run will use the result.
    pub(crate) fn scratch_cargo_folder(&self, root: &Path, profile: &Profile) -> PathBuf {
        builds_folder(root, profile).join(format!("{}.scratch", folder_name(profile)))
    }

    /// `cargo_folder` takes the place of the target folder that the profile would get.
    pub(crate) fn build_in<'a>(
        &self,
        root: &Path,
        profile: &'a Profile,
        cargo_folder: Option<&Path>,
        reach: Reach<'_>,
    ) -> Result<Built<'a>> {
        if profile.cargo.is_none() && profile.drivers.is_empty() {
            return Err(profile.place.error(
                "this profile has neither `cargo` nor a `[[driver]]`, so it has no kernels",
            ));
        }
        let through_cross = self.cross && profile.cargo.is_some() && profile.target != TRIPLE;
        let host = Host::this();
        let (fitted, container) = if through_cross {
            (profile.clone(), None)
        } else {
            (host.fit(profile), Container::prepare(root, profile, &host)?)
        };
        let compiler = if through_cross || container.is_some() {
            None
        } else {
            CCompiler::of_profile(&fitted).and_then(|compiler| compiler.probe(root))
        };

        let mut programs = Vec::new();
        if let Some(test) = &profile.cargo {
            let cargo = CargoBuild {
                root,
                profile: &fitted,
                test,
                compiler: compiler.as_ref(),
                container: container.as_ref(),
                through_cross,
                release: self.release,
            };
            programs.push(cargo.run(cargo_folder)?);
        }
        for driver in &fitted.drivers {
            let program = Program {
                container: container.clone(),
                ..driver_program(root, &fitted, driver)
            };
            programs.push(build_driver(
                program,
                build_command(&fitted, driver),
                reach,
            )?);
        }
        Ok(Built {
            profile,
            programs,
            compiler,
            fitted,
            through_cross,
        })
    }
}

/// The runner that a program for `target` needs on this machine.
pub fn runner_here(start: &Start<'_>) -> Vec<String> {
    if start.is_native_on(TRIPLE) {
        return Vec::new();
    }
    match start.usual_emulator() {
        // Another CPU of this architecture. A sysroot's loader would crash on this machine's own libc.
        Some(emulator) if architecture(start.target) == architecture(TRIPLE) => {
            vec![emulator.program.clone()]
        }
        _ => start.runner.to_vec(),
    }
}

/// Fits a program that its profile describes to this machine.
pub(super) fn on_this_machine(mut program: Program, target: &str) -> Program {
    let start = program.start_on(target);
    let runner = runner_here(&start);
    // A Rust binary reports this variable as its CPU, so it must agree with the runner's `-cpu`.
    if let Some(cpu) = start.emulated_cpu(TRIPLE).map(String::from) {
        program.env.insert("QEMU_CPU".to_string(), cpu);
    }
    program.runner = runner;
    program
}

impl Program {
    pub fn start_on<'a>(&'a self, target: &'a str) -> Start<'a> {
        Start {
            target,
            runner: &self.runner,
            command: &self.command,
            env: &self.env,
        }
    }
}

/// The profile's name as one folder name that make and shells take as it is. Any other byte is
/// written as `+` and its code, so that two names never give the same folder.
pub(super) fn folder_name(profile: &Profile) -> String {
    let mut name = String::new();
    for byte in profile.name.bytes() {
        if byte.is_ascii_alphanumeric() || b"_-.".contains(&byte) {
            name.push(char::from(byte));
        } else {
            write!(name, "+{byte:02X}").expect("writing to memory cannot fail");
        }
    }
    name
}

/// Replaces each `{profile}` in a command. `${profile}` belongs to a shell, and stays.
fn expand(words: &[String], profile: &Profile) -> Vec<String> {
    const SHELL_VARIABLE: &str = "${profile}";
    let name = folder_name(profile);
    let expand_word = |word: &String| {
        let pieces = word.split(SHELL_VARIABLE);
        Vec::from_iter(pieces.map(|piece| piece.replace("{profile}", &name))).join(SHELL_VARIABLE)
    };
    words.iter().map(expand_word).collect()
}

/// A driver as its profile describes it, before it is built.
pub fn driver_program(root: &Path, profile: &Profile, driver: &DriverSpec) -> Program {
    let mut env = profile.env.clone();
    env.extend(driver.env.clone());
    // Python's cached bytecode misses an edit that keeps a file's size within the same second.
    env.entry("PYTHONDONTWRITEBYTECODE".to_string())
        .or_insert("1".to_string());
    let program = Program {
        place: driver.place.clone(),
        container: None,
        runner: expand(driver.runner.as_ref().unwrap_or(&profile.runner), profile),
        command: expand(&driver.command, profile),
        env,
        folder: root.to_owned(),
        timeout: driver.timeout,
        sources: Vec::new(),
    };
    on_this_machine(program, &profile.target)
}

/// The command that builds a driver, if it has one.
pub fn build_command(profile: &Profile, driver: &DriverSpec) -> Option<Vec<String>> {
    Some(expand(driver.build.as_ref()?, profile))
}

fn build_driver(
    mut program: Program,
    build: Option<Vec<String>>,
    reach: Reach<'_>,
) -> Result<Program> {
    if let Some(command) = build {
        program.sources = possible_paths(&command).map(PathBuf::from).collect();
        run_build(
            &Program {
                runner: Vec::new(),
                command,
                ..program.clone()
            },
            reach,
        )?;
        for word in &program.command {
            program
                .sources
                .extend(sources::listed_beside(&program.folder.join(word)));
        }
    }
    Ok(program)
}

impl Built<'_> {
    pub fn start(&self) -> Result<Session> {
        Session::start(self.profile, self.programs.iter())
    }

    /// What a record says of where its numbers came from.
    pub fn environment(&self, session: &Session) -> BTreeMap<String, String> {
        environment::describe(
            &self.fitted,
            session,
            self.compiler.as_ref(),
            self.through_cross,
        )
    }
}

//! Building a profile's test binary and drivers, so that no stale binary is ever run.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use driftcheck::internals::build_facts::TRIPLE;
use driftcheck::internals::error::Result;
use driftcheck::internals::shell;
use driftcheck::internals::suite::{CargoTest, DriverSpec, Profile};

use super::children::Group;
use super::driver::Program;
use super::{Session, toolchain};
use crate::records::file_safe;
use crate::terminal;

const BUILD_LINES_SHOWN: usize = 40;

#[derive(clap::Args, Clone, Default)]
pub struct Launch {
    /// Build and run Rust kernels for other targets through `cross`
    #[arg(long)]
    cross: bool,
    /// Build Rust kernels for release
    #[arg(long)]
    release: bool,
}

/// A profile whose programs are ready to start.
pub struct Built<'a> {
    profile: &'a Profile,
    programs: Vec<Program>,
    in_container: bool,
}

/// Runs a build to its end, and returns what it printed.
fn run_build(build: &Program) -> Result<String> {
    let fail = |cause: std::io::Error| build.place.error(build.cannot_start(&cause));
    let (mut output, into_output) = std::io::pipe().map_err(fail)?;
    let mut command = build.to_command();
    command
        .stdin(Stdio::null())
        .stdout(into_output.try_clone().map_err(fail)?)
        .stderr(into_output);
    let mut group = Group::spawn(&mut command).map_err(fail)?;
    // It holds our end of the pipe open.
    drop(command);
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes).map_err(fail)?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    if group.leader.wait().map_err(fail)?.success() {
        return Ok(text);
    }
    let lines: Vec<&str> = text
        .lines()
        .filter(|line| !line.starts_with("{\"reason\""))
        .collect();
    let end = lines[lines.len().saturating_sub(BUILD_LINES_SHOWN)..].join("\n| ");
    let command = shell::command(&build.command);
    Err(build.place.error(format!(
        "the build `{command}` failed; `driftcheck doctor` checks the toolchain\n| {end}"
    )))
}

impl Launch {
    #[must_use]
    pub fn for_release(&self) -> Self {
        Self {
            release: true,
            ..self.clone()
        }
    }

    pub fn to_args(&self) -> Vec<String> {
        [("--cross", self.cross), ("--release", self.release)]
            .iter()
            .filter(|(_, set)| *set)
            .map(|(flag, _)| flag.to_string())
            .collect()
    }

    pub fn build<'a>(&self, root: &Path, profile: &'a Profile) -> Result<Built<'a>> {
        if profile.cargo.is_none() && profile.drivers.is_empty() {
            return Err(profile.place.error(
                "this profile has neither `cargo` nor a `[[driver]]`, so it has no kernels",
            ));
        }
        let _spinner = terminal::progress(format!("building {}", profile.name), None);
        let in_container = self.cross && profile.cargo.is_some() && profile.target != TRIPLE;
        let rust = profile
            .cargo
            .iter()
            .map(|cargo| self.build_test(root, profile, cargo, in_container));
        let programs = rust
            .chain(
                profile
                    .drivers
                    .iter()
                    .map(|driver| build_driver(root, profile, driver)),
            )
            .collect::<Result<_>>()?;
        Ok(Built {
            profile,
            programs,
            in_container,
        })
    }

    fn build_test(
        &self,
        root: &Path,
        profile: &Profile,
        cargo: &CargoTest,
        in_container: bool,
    ) -> Result<Program> {
        let mut env = profile.env.clone();
        // Sharing a folder would rebuild everything at each change of profile.
        if ["CFLAGS", "RUSTFLAGS"]
            .iter()
            .any(|flags| env.contains_key(*flags))
        {
            let shared = std::env::var_os("CARGO_TARGET_DIR")
                .map_or_else(|| root.join("target"), PathBuf::from);
            let own = shared
                .join("driftcheck-build")
                .join(file_safe(&profile.name));
            env.entry("CARGO_TARGET_DIR".to_string())
                .or_insert(own.display().to_string());
        }
        let mut words = vec![
            if in_container { "cross" } else { "cargo" },
            "test",
            "--test",
            &cargo.test,
        ];
        words.extend(cargo.package.iter().flat_map(|package| ["-p", package]));
        // Without `--target`, a host build shares its files with plain `cargo test`.
        words.extend(
            (profile.target != TRIPLE)
                .then_some(["--target", &profile.target])
                .into_iter()
                .flatten(),
        );
        words.extend(self.release.then_some("--release"));
        let with = |more: &[&str]| {
            [&words[..], more]
                .concat()
                .into_iter()
                .map(String::from)
                .collect()
        };

        let command = with(&["--no-run", "--message-format=json-render-diagnostics"]);
        let mut program = Program {
            place: profile.place.clone(),
            runner: Vec::new(),
            command,
            env,
            folder: root.to_owned(),
            timeout: cargo.timeout,
        };
        let messages = run_build(&program)?;
        program
            .env
            .insert("DRIFTCHECK_SERVE".to_string(), "1".to_string());
        if in_container {
            // cross keeps stdin open only for a terminal, and forwards only the variables that Cross.toml lists.
            let forwarded = profile
                .env
                .keys()
                .map(String::as_str)
                .chain(["DRIFTCHECK_SERVE"])
                .flat_map(|name| ["-e", name]);
            let options = std::env::var("CROSS_CONTAINER_OPTS").unwrap_or_default()
                + " -i "
                + &shell::command(forwarded);
            program
                .env
                .insert("CROSS_CONTAINER_OPTS".to_string(), options);
            return Ok(Program {
                command: with(&[]),
                timeout: cargo.timeout.max(Duration::from_secs(60)),
                ..program
            });
        }
        let binary = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
            .find_map(|message| {
                message["executable"]
                    .as_str()
                    .filter(|_| {
                        message["target"]["name"] == cargo.test
                            && message["target"]["kind"][0] == "test"
                    })
                    .map(String::from)
            });
        let binary = binary.ok_or_else(|| {
            profile
                .place
                .error(format!("cargo built no test binary `{}`", cargo.test))
        })?;
        Ok(Program {
            runner: profile.runner.clone(),
            command: vec![binary],
            ..program
        })
    }
}

fn build_driver(root: &Path, profile: &Profile, driver: &DriverSpec) -> Result<Program> {
    let program = Program {
        place: driver.place.clone(),
        runner: driver.runner.as_ref().unwrap_or(&profile.runner).clone(),
        command: driver.command.clone(),
        env: profile
            .env
            .clone()
            .into_iter()
            .chain(driver.env.clone())
            .collect(),
        folder: root.to_owned(),
        timeout: driver.timeout,
    };
    if let Some(build) = &driver.build {
        run_build(&Program {
            runner: Vec::new(),
            command: build.clone(),
            ..program.clone()
        })?;
    }
    Ok(program)
}

impl Built<'_> {
    pub fn start(&self) -> Result<Session> {
        Session::start(self.profile, self.programs.iter())
    }

    /// What a record says of where its numbers came from.
    pub fn environment(&self, session: &Session) -> BTreeMap<String, String> {
        let mut environment = toolchain::describe(self.profile, self.in_container);
        for driver in &session.drivers {
            let is_rust = driver.greeting.facts.contains_key("triple");
            let name = driver
                .greeting
                .offers
                .pairs()
                .next()
                .filter(|_| !is_rust)
                .map_or("rust", |(kernel, _)| kernel);
            let facts = driver
                .greeting
                .facts
                .iter()
                .filter(|(_, text)| !text.is_empty());
            environment.extend(facts.map(|(key, text)| (format!("{name}.{key}"), text.clone())));
        }
        environment
    }
}

//! The GitHub workflow that `init --ci` writes for the user's own repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driftcheck::internals::document::{Node, Source};
use driftcheck::internals::error::Result;
use driftcheck::internals::shell;
use driftcheck::internals::suite::Profile;
use driftcheck::internals::targets;
use driftcheck_engine::drivers::Launch;
use driftcheck_engine::hosts::{Host, Unmet, is_python, needs_avx512, packages};
use driftcheck_engine::repository;
use itertools::Itertools;

use super::origin::{Origin, VERSION};
use super::paths::{join, relative, resolve, shown};
use super::templates::{File, fill};

const LONGEST_NAME: usize = 100;
/// What starts each line of a step's script, or of its `env`.
const NEW_LINE_IN_A_STEP: &str = "\n          ";

pub struct Workflow<'a> {
    /// The suite's resolved folder.
    suite: &'a Path,
    repository: PathBuf,
    origin: Option<&'a Origin>,
}

impl<'a> Workflow<'a> {
    pub fn new(suite: &'a Path, origin: Option<&'a Origin>) -> Result<Self> {
        let here = resolve(Path::new("."))?;
        let repository = match repository::around(suite) {
            Some(repository) => repository,
            None if suite.starts_with(&here) => &here,
            None => suite,
        };
        Ok(Self {
            suite,
            repository: repository.to_owned(),
            origin,
        })
    }

    /// A suite in a subfolder is named for it, so that a repository can have several.
    fn name(&self) -> String {
        let folder = relative(&self.repository, self.suite);
        let words = folder.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = words.filter(|word| !word.is_empty());
        let mut name = ["driftcheck"].into_iter().chain(words).join("-");
        name.truncate(LONGEST_NAME);
        name
    }

    /// From the suite's root.
    pub fn path(&self) -> String {
        let file = format!(".github/workflows/{}.yml", self.name());
        relative(self.suite, &self.repository.join(file))
    }

    pub fn file(&self, profiles: &[Profile]) -> File {
        let machine = Machine::for_profiles(profiles);
        let runnable = machine.runnable(profiles);
        let named = runnable.iter().filter(|_| runnable.len() < profiles.len());
        let chosen = shell::command(named.map(|profile| format!("--profile={}", profile.name)));
        let set_up = self.set_up(&runnable, &machine).join(NEW_LINE_IN_A_STEP);
        let (install_env, source) = self.installation();
        let values = [
            ("name", self.name()),
            (
                "suite",
                yaml_string(&relative(&self.repository, self.suite)),
            ),
            ("machine", machine.label.to_string()),
            ("profiles", yaml_string(&chosen)),
            ("set_up", set_up),
            ("install_env", step_env(&install_env)),
            ("source", source),
        ];
        let text = fill(include_str!("../../../templates/workflow.yml"), &values);
        File::new(self.path(), text)
    }

    /// The commands that install what the profiles need, beyond what the container has.
    fn set_up(&self, profiles: &[&Profile], machine: &Machine) -> Vec<String> {
        let packages = profiles
            .iter()
            .flat_map(|profile| packages(profile, &machine.host));
        let packages = BTreeSet::from_iter(packages);
        let mut commands = vec![
            "apt-get update".to_string(),
            format!(
                "apt-get install -y --no-install-recommends {}",
                packages.iter().join(" ")
            ),
        ];

        let with_cargo = profiles.iter().filter(|profile| profile.cargo.is_some());
        let known = with_cargo.filter_map(|profile| targets::find(&profile.target));
        let triples = known.map(|target| &target.triple).unique().join(" ");
        if !triples.is_empty() {
            commands.push(format!(r#"(cd "./$SUITE" && rustup target add {triples})"#));
        }

        let mut drivers = profiles.iter().flat_map(|profile| &profile.drivers);
        if drivers.any(|driver| is_python(&driver.command)) {
            let wheels = if self.suite.join("requirements.txt").is_file() {
                r#"-r "./$SUITE/requirements.txt""#
            } else {
                "numpy"
            };
            commands.extend([
                r#"python3 -m venv "$HOME/venv""#.to_string(),
                format!(r#""$HOME/venv/bin/pip" install {wheels}"#),
                r#"echo "$HOME/venv/bin" >>"$GITHUB_PATH""#.to_string(),
            ]);
        }
        commands
    }

    /// The variables and the arguments that tell `cargo install` where driftcheck is. The user's
    /// text goes only into variables, where no shell reads it.
    fn installation(&self) -> (Vec<String>, String) {
        match self.origin {
            Some(Origin::Registry) => (Vec::new(), format!("--version {VERSION}")),
            Some(Origin::Git { url, commit }) => {
                let mut env = vec![format!("DRIFTCHECK_GIT: {}", yaml_string(url))];
                let mut arguments = r#"--git "$DRIFTCHECK_GIT""#.to_string();
                if let Some(commit) = commit {
                    env.push(format!("DRIFTCHECK_COMMIT: {}", yaml_string(commit)));
                    arguments += r#" --rev "$DRIFTCHECK_COMMIT""#;
                }
                (env, arguments)
            }
            None => (
                vec!["DRIFTCHECK_GIT: ${{ vars.DRIFTCHECK_GIT }}".to_string()],
                r#"--git "${DRIFTCHECK_GIT:?set this repository variable to the git URL of driftcheck}""#
                    .to_string(),
            ),
        }
    }

    /// What the user has to do before the workflow can pass.
    pub fn advice(&self, profiles: &[Profile]) -> Vec<String> {
        let mut lines = Vec::new();
        let machine = Machine::for_profiles(profiles);
        for profile in profiles {
            lines.extend(machine.obstacle(profile).map(|obstacle| {
                let Profile { name, target, .. } = profile;
                format!("The workflow leaves out {name} ({target}), which {obstacle}.")
            }));
        }
        if !self.repository.join(".git").exists() {
            lines.push(
                "This is not a git repository. GitHub looks for .github/ only in the root of one."
                    .to_string(),
            );
        }
        if self.origin.is_none() {
            lines.push(
                "The workflow needs to know where to get driftcheck. On GitHub, set the \
                 repository variable DRIFTCHECK_GIT to the URL of its git repository."
                    .to_string(),
            );
        }
        if self.has_library_outside_repository() {
            let unknown = "{ git = \"URL\" }".to_string();
            lines.push(format!(
                "{} finds the library in a folder that CI will not have. Change that line to \
                 `driftcheck = {}`.",
                shown(&self.suite.join("Cargo.toml")),
                self.origin.map_or(unknown, Origin::dependency),
            ));
        }
        lines
    }

    fn has_library_outside_repository(&self) -> bool {
        let library_path = |manifest: Node<'_>| {
            let library = manifest
                .require("dev-dependencies")?
                .require("driftcheck")?;
            library.require("path")?.string()
        };
        let manifest = Source::read(&self.suite.join("Cargo.toml"), "Cargo.toml");
        let Ok(path) = manifest.and_then(|source| source.parse(library_path)) else {
            return false;
        };
        // CI checks the repository out somewhere else, so no absolute path holds there.
        Path::new(&path).is_absolute() || !join(self.suite, path).starts_with(&self.repository)
    }
}

/// One of GitHub's runners.
struct Machine {
    label: &'static str,
    host: Host,
}

impl Machine {
    /// The one that can run most of the profiles. qemu is truer to Arm than to x86, so x86 wins a tie.
    fn for_profiles(profiles: &[Profile]) -> Self {
        let machine = |label, triple| Self {
            label,
            host: Host::of(triple),
        };
        let x86 = machine("ubuntu-24.04", "x86_64-unknown-linux-gnu");
        let arm = machine("ubuntu-24.04-arm", "aarch64-unknown-linux-gnu");
        if arm.runnable(profiles).len() > x86.runnable(profiles).len() {
            arm
        } else {
            x86
        }
    }

    fn obstacle(&self, profile: &Profile) -> Option<Unmet> {
        // Only some of GitHub's machines have AVX-512.
        if needs_avx512(profile) {
            return Some(Unmet::NeedsAvx512);
        }
        self.host.obstacle(profile, Launch::default())
    }

    fn runnable<'a>(&self, profiles: &'a [Profile]) -> Vec<&'a Profile> {
        profiles
            .iter()
            .filter(|profile| self.obstacle(profile).is_none())
            .collect()
    }
}

/// A step's `env` with these lines, or nothing if there are none.
fn step_env(lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let lines = lines.join(NEW_LINE_IN_A_STEP);
    format!("\n        env:{NEW_LINE_IN_A_STEP}{lines}")
}

/// A quoted YAML string, in which GitHub finds no expression but one that gives the same text.
fn yaml_string(text: &str) -> String {
    let mut quoted = String::new();
    for character in text.replace("${{", "${{ '${{' }}").chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            ' '..='~' => quoted.push(character),
            _ if character.is_alphanumeric() => quoted.push(character),
            _ => quoted += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    format!("\"{quoted}\"")
}

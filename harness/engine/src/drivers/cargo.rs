//! Building a profile's Rust test binary, with cargo or with cross.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck::internals::shell;
use driftcheck::internals::suite::{CargoTest, Profile};
use driftcheck::internals::targets::TRIPLE;
use driftcheck_core::digest::Digest;
use serde_json::Value;

use super::build::run_build;
use super::launch::{folder_name, on_this_machine};
use super::program::Program;
use super::sources;
use super::toolchain::{CompilerFacts, first_line, variable};
use crate::hosts::Container;

/// cross has to start a container and cargo before the test binary can answer.
const CONTAINER_TIMEOUT: Duration = Duration::from_secs(60);
/// A driver computes no reference, so optimising the library once more for each profile would cost
/// far more than it saves. The kernels keep their own settings.
const UNOPTIMISED_LIBRARY: [&str; 2] = [
    "--config=profile.test.package.driftcheck.opt-level=0",
    "--config=profile.test.package.driftcheck-core.opt-level=0",
];

pub struct CargoBuild<'a> {
    pub root: &'a Path,
    pub profile: &'a Profile,
    pub test: &'a CargoTest,
    pub compiler: Option<&'a CompilerFacts>,
    pub container: Option<&'a Container>,
    pub through_cross: bool,
    pub release: bool,
}

/// Where the target folders of single profiles are kept.
pub fn builds_folder(root: &Path, profile: &Profile) -> PathBuf {
    let chosen = variable(&profile.env, "CARGO_TARGET_DIR");
    root.join(chosen.as_deref().unwrap_or("target"))
        .join("driftcheck-build")
}

impl CargoBuild<'_> {
    /// Builds the test binary, and returns how to start it as a driver.
    pub fn run(&self, folder: Option<&Path>) -> Result<Program> {
        let folder = match folder {
            Some(folder) => Some(folder.to_owned()),
            None => self.own_folder()?,
        };
        let mut program = Program {
            place: self.profile.place.clone(),
            container: self.container.cloned(),
            runner: Vec::new(),
            command: self.test_command(),
            env: self.env(folder),
            folder: self.root.to_owned(),
            timeout: self.test.timeout,
            sources: Vec::new(),
        };
        let mut build = program.clone();
        let build_only = ["--no-run", "--message-format=json-render-diagnostics"];
        build.command.extend(build_only.map(String::from));
        let messages = run_build(&build, &|_| {})?;
        program.sources = sources::of_cargo_build(&messages);

        program
            .env
            .insert("DRIFTCHECK_SERVE".to_string(), "1".to_string());
        if self.through_cross {
            program.timeout = program.timeout.max(CONTAINER_TIMEOUT);
            return Ok(program);
        }
        program.runner = self.profile.runner.clone();
        program.command = vec![self.find_binary(&messages)?];
        Ok(on_this_machine(program, &self.profile.target))
    }

    fn test_command(&self) -> Vec<String> {
        let tool = if self.through_cross { "cross" } else { "cargo" };
        let mut words = vec![tool, "test", "--test", &self.test.test];
        if let Some(package) = &self.test.package {
            words.extend(["-p", package]);
        }
        // Without `--target`, a host build shares its files with plain `cargo test`.
        if self.profile.target != TRIPLE {
            words.extend(["--target", &self.profile.target]);
        }
        if self.release {
            words.push("--release");
        } else {
            words.extend(UNOPTIMISED_LIBRARY);
        }
        words.into_iter().map(String::from).collect()
    }

    fn find_binary(&self, messages: &str) -> Result<String> {
        let name = &self.test.test;
        for line in messages.lines() {
            let message: Value = serde_json::from_str(line).unwrap_or_default();
            let target = &message["target"];
            if target["name"] == *name
                && target["kind"][0] == "test"
                && let Some(path) = message["executable"].as_str()
            {
                return Ok(path.to_string());
            }
        }
        let cause = format!("cargo built no test binary `{name}`");
        Err(self.profile.place.error(cause))
    }

    fn env(&self, own_folder: Option<PathBuf>) -> BTreeMap<String, String> {
        let mut env = self.profile.env.clone();
        if let Some(folder) = own_folder {
            let folder = folder.display().to_string();
            // Cargo can be set up to keep test binaries outside its target folder.
            if !self.through_cross {
                env.insert("CARGO_BUILD_BUILD_DIR".to_string(), folder.clone());
            }
            env.insert("CARGO_TARGET_DIR".to_string(), folder);
        }
        if self.through_cross {
            self.set_up_cross(&mut env);
        }
        env
    }

    /// A target folder for this profile alone, unless it builds just as plain `cargo test` does.
    ///
    /// Cargo notices only the variables that a build script declares, and never a new C compiler.
    /// So the folder is named for those, and a change to any of them starts a new one.
    fn own_folder(&self) -> Result<Option<PathBuf>> {
        let builds = builds_folder(self.root, self.profile);
        let mut settings = self.profile.env.clone();
        settings.retain(|name, _| name != "CARGO_TARGET_DIR" && !name.starts_with("QEMU_"));
        if settings.is_empty() && self.container.is_none() && self.has_first_compiler(&builds)? {
            return Ok(None);
        }
        let image = self.container.map_or("", |container| &container.image);
        let identity = self.compiler.map_or(image, |compiler| &compiler.identity);
        let mut digest = Digest::default().with(identity);
        for (name, value) in settings {
            digest = digest.with(name).with(value);
        }
        let name = format!("{}-{}", folder_name(self.profile), digest.finish());
        Ok(Some(builds.join(name)))
    }

    /// Whether the C compiler is the one that the shared target folder was first built with.
    fn has_first_compiler(&self, builds: &Path) -> Result<bool> {
        let Some(compiler) = self.compiler else {
            return Ok(true);
        };
        let stamp = builds.join(format!(
            "{}.compiler",
            self.profile.target.replace('/', "_")
        ));
        if stamp.exists() {
            let first = std::fs::read_to_string(&stamp).map_err(io_error(&stamp))?;
            return Ok(first == compiler.identity);
        }
        std::fs::create_dir_all(builds).map_err(io_error(builds))?;
        std::fs::write(&stamp, &compiler.identity).map_err(io_error(&stamp))?;
        Ok(true)
    }

    fn set_up_cross(&self, env: &mut BTreeMap<String, String>) {
        // cross keeps stdin open only for a terminal, and forwards only the variables that
        // Cross.toml lists. These options do both, for the build as well as for the run.
        let mut options = vec!["-i", "-e", "DRIFTCHECK_SERVE"];
        for name in self.profile.env.keys() {
            // The container has a target folder of its own, and cross reads its settings outside.
            if name != "CARGO_TARGET_DIR" && !name.starts_with("CROSS_") {
                options.extend(["-e", name]);
            }
        }
        // The image has its own runner, so the profile's `-cpu` has to travel as a variable.
        if let Some(cpu) = self.profile.start().requested_cpu() {
            env.insert("QEMU_CPU".to_string(), cpu.to_string());
            options.extend(["-e", "QEMU_CPU"]);
        }
        let given = variable(env, "CROSS_CONTAINER_OPTS").unwrap_or_default();
        let options = format!("{given} {}", shell::command(options));
        env.insert("CROSS_CONTAINER_OPTS".to_string(), options);

        if variable(env, "CROSS_CONFIG").is_none()
            && let Some(config) = self.overlooked_cross_config()
        {
            env.insert("CROSS_CONFIG".to_string(), config.display().to_string());
        }
    }

    /// The suite's Cross.toml, if cross would find none: it looks only in the workspace's root.
    fn overlooked_cross_config(&self) -> Option<PathBuf> {
        let own = self.root.join("Cross.toml");
        let locate = ["locate-project", "--workspace", "--message-format=plain"];
        let manifest = first_line(Command::new("cargo").args(locate).current_dir(self.root))?;
        let is_found = Path::new(&manifest).with_file_name("Cross.toml").is_file();
        (own.is_file() && !is_found).then_some(own)
    }
}

//! A Debian container in which a Linux profile is built and run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::Profile;
use driftcheck_core::digest::Digest;
use itertools::Itertools;

use super::{Host, is_python, packages};
use crate::drivers::Program;
use crate::drivers::build::run_build;
use crate::drivers::toolchain::Env;
use crate::repository;

/// Where the container's own files are kept in the suite.
const FOLDER: &str = "target/driftcheck-container";

#[derive(Clone)]
pub struct Container {
    pub engine: String,
    pub image: String,
    /// It has the same path inside as outside, so that every path of a build holds on both sides.
    mounted: PathBuf,
    home: PathBuf,
}

/// The text of the image's Dockerfile.
fn recipe(profile: &Profile, host: &Host) -> String {
    let mut names = packages(profile, host);
    names.extend(["ca-certificates", "gcc", "libc6-dev"].map(String::from));
    if profile
        .drivers
        .iter()
        .any(|driver| is_python(&driver.command))
    {
        names.insert("python3-numpy".to_string());
    }
    let (base, rust) = match profile.cargo {
        Some(_) => (
            "rust:1-bookworm",
            format!("RUN rustup target add {}\n", profile.target),
        ),
        None => ("debian:bookworm", String::new()),
    };
    let names = names.iter().join(" ");
    format!(
        "FROM {base}\nRUN apt-get update && apt-get install -y --no-install-recommends {names}\n{rust}"
    )
}

impl Container {
    /// Builds the image that the profile needs, if it runs in a container. The engine keeps it for later runs.
    pub fn prepare(root: &Path, profile: &Profile, host: &Host) -> Result<Option<Self>> {
        let Some(engine) = host.container_engine(profile) else {
            return Ok(None);
        };
        let recipe = recipe(profile, host);
        let name = Digest::default().with(&recipe).finish();
        let (context, home) = (
            root.join(FOLDER).join(&name),
            root.join(FOLDER).join("home"),
        );
        for folder in [&context, &home] {
            std::fs::create_dir_all(folder).map_err(io_error(folder))?;
        }
        std::fs::write(context.join("Dockerfile"), recipe).map_err(io_error(&context))?;
        let image = format!("driftcheck-tools:{name}");
        let build = Program {
            place: profile.place.clone(),
            container: None,
            runner: Vec::new(),
            command: [engine, "build", "--tag", &image, "."]
                .map(String::from)
                .into(),
            env: Env::new(),
            folder: context,
            timeout: Duration::ZERO,
            sources: Vec::new(),
        };
        run_build(&build, &|_| {})?;
        // Kernels often lie beside the suite, and not in it.
        let project = repository::around(root).unwrap_or(root);
        Ok(Some(Self {
            engine: engine.to_string(),
            image,
            mounted: project.to_owned(),
            home,
        }))
    }

    /// The arguments of the engine that come before a program's own words.
    pub(crate) fn arguments(&self, folder: &Path, env: &Env) -> Vec<String> {
        let [mounted, home, folder] = [&self.mounted, &self.home, folder].map(Path::display);
        let mut arguments = Vec::from(["run", "--rm", "--interactive", "--init"].map(String::from));
        // What a build writes must belong to the user. Podman's root is that user already.
        if !self.engine.ends_with("podman") {
            let (user, group) = (rustix::process::getuid(), rustix::process::getgid());
            arguments.push(format!("--user={}:{}", user.as_raw(), group.as_raw()));
        }
        arguments.extend([
            format!("--volume={mounted}:{mounted}"),
            format!("--workdir={folder}"),
            format!("--env=HOME={home}"),
            format!("--env=CARGO_HOME={home}/cargo"),
        ]);
        arguments.extend(
            env.iter()
                .map(|(name, value)| format!("--env={name}={value}")),
        );
        arguments.push(self.image.clone());
        arguments
    }
}

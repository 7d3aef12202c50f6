//! The profiles that a kind of machine can never run. A missing tool is no such obstacle.

use std::fmt;
use std::path::Path;

use driftcheck::internals::suite::{DriverSpec, Profile};
use driftcheck::internals::targets::{architecture, contradicts, is_mac};

use super::{CONTAINER_VARIABLE, HOST_PYTHON, Host, builds_with, is_linux, is_python};
use crate::drivers::launch::driver_program;
use crate::drivers::{Driver, Launch};

/// What the profile `x86_64-avx512` is compiled with. qemu has no AVX-512.
const AVX512_FLAG: &str = "-march=skylake-avx512";

#[derive(Debug, PartialEq)]
pub enum Unmet {
    NeedsMac,
    NeedsLinux,
    NeedsAvx512,
    /// Its driver runs on the machine's own Python or Node, and so needs this architecture.
    NeedsInterpreter(String),
}

impl fmt::Display for Unmet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeedsMac => write!(out, "needs a Mac of its architecture"),
            Self::NeedsLinux => write!(
                out,
                "needs Linux, which {CONTAINER_VARIABLE}=docker gives it"
            ),
            Self::NeedsAvx512 => write!(out, "needs a CPU with AVX-512"),
            Self::NeedsInterpreter(architecture) => {
                write!(
                    out,
                    "runs the machine's own interpreter, and so needs a machine with {architecture}"
                )
            }
        }
    }
}

pub fn needs_avx512(profile: &Profile) -> bool {
    profile
        .env
        .values()
        .any(|value| value.contains(AVX512_FLAG))
}

fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bw");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The first driver that the machine's own Python or Node runs.
fn interpreted_driver(profile: &Profile) -> Option<&DriverSpec> {
    profile.drivers.iter().find(|driver| {
        let is_script = is_python(&driver.command) || driver.command[0] == "node";
        let runner = driver.runner.as_ref().unwrap_or(&profile.runner);
        runner.is_empty() && (is_script || builds_with(driver, HOST_PYTHON))
    })
}

impl Host {
    /// Judges by the profile alone.
    pub fn obstacle(&self, profile: &Profile, launch: Launch) -> Option<Unmet> {
        if !profile.runs_locally() {
            return None;
        }
        let is_foreign = !self.has_architecture_of(profile);
        let has_container = self.container_engine(profile).is_some()
            || (launch.cross && profile.drivers.is_empty());
        Some(match &profile.target {
            target if is_mac(target) && *target != self.triple => Unmet::NeedsMac,
            target if !is_linux(target) => return None,
            _ if is_mac(&self.triple) && !has_container => Unmet::NeedsLinux,
            _ if needs_avx512(profile) && (is_foreign || !has_avx512()) => Unmet::NeedsAvx512,
            target if is_foreign && interpreted_driver(profile).is_some() => {
                Unmet::NeedsInterpreter(architecture(target).to_string())
            }
            _ => return None,
        })
    }

    /// A script may only be a bridge to a board, so it is asked where its kernels run.
    pub fn confirmed_obstacle(
        &self,
        root: &Path,
        profile: &Profile,
        launch: Launch,
    ) -> Option<Unmet> {
        let obstacle = self.obstacle(profile, launch)?;
        let script = interpreted_driver(profile).filter(|driver| !builds_with(driver, HOST_PYTHON));
        if let (Unmet::NeedsInterpreter(_), Some(script)) = (&obstacle, script)
            && self.container_engine(profile).is_none()
        {
            let driver = Driver::start(&driver_program(root, profile, script)).ok()?;
            let reported = driver.greeting.target.as_deref()?;
            return contradicts(reported, &profile.target).then_some(obstacle);
        }
        Some(obstacle)
    }
}

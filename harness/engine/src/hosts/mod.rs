//! What a kind of machine makes of a profile that may have been written on another kind.
//!
//! A profile itself is never changed, so that its records mean the same on every machine.

mod container;
mod obstacles;
mod packages;

use driftcheck::internals::suite::{DriverSpec, Profile};
use driftcheck::internals::targets::{self, TRIPLE, Target, architecture, is_mac};

pub use self::container::Container;
pub use self::obstacles::{Unmet, needs_avx512};
pub use self::packages::{is_python, packages};
use crate::drivers::toolchain::{find_program, is_make};

/// The script that fetches a Python for an emulated machine.
pub const ARM_PYTHON: &str = "arm_python.py";
/// The script that installs wheels for this machine.
pub const HOST_PYTHON: &str = "host_python.py";
/// The script that builds llama.cpp's driver.
pub const LLAMA_BUILD: &str = "llama_build.py";

/// Names the program, such as docker or podman, in whose containers Linux profiles are to run.
pub const CONTAINER_VARIABLE: &str = "DRIFTCHECK_CONTAINER";

pub struct Host {
    pub triple: String,
    container_engine: Option<String>,
}

fn is_linux(triple: &str) -> bool {
    triple.contains("-linux-")
}

/// Whether the driver's `build` runs this script.
fn builds_with(driver: &DriverSpec, script: &str) -> bool {
    let mut words = driver.build.iter().flatten();
    words.any(|word| word.ends_with(script))
}

impl Host {
    pub fn this() -> Self {
        let engine = std::env::var(CONTAINER_VARIABLE).ok();
        Self {
            triple: TRIPLE.to_string(),
            container_engine: engine.filter(|engine| !engine.is_empty()),
        }
    }

    pub fn of(triple: &str) -> Self {
        Self {
            triple: triple.to_string(),
            container_engine: None,
        }
    }

    /// What `init` calls the profile that runs on it natively.
    pub fn native_name(&self) -> &str {
        if is_mac(&self.triple) {
            "macos"
        } else {
            architecture(&self.triple)
        }
    }

    fn has_architecture_of(&self, profile: &Profile) -> bool {
        architecture(&profile.target) == architecture(&self.triple)
    }

    /// The program that starts the profile's container, if it runs in one. A board's runner stays outside.
    pub fn container_engine(&self, profile: &Profile) -> Option<&str> {
        let is_inside = is_linux(&profile.target) && profile.runs_locally();
        self.container_engine.as_deref().filter(|_| is_inside)
    }

    /// The profile with the compiler and the emulator that it needs here.
    pub fn fit(&self, profile: &Profile) -> Profile {
        let mut fitted = profile.clone();
        let Some(target) = targets::find(&profile.target) else {
            return fitted;
        };
        if !self.has_architecture_of(profile) {
            stand_in(&mut fitted, target);
        } else if self.container_engine(profile).is_none() {
            use_own_compiler(&mut fitted, target);
        }
        fitted
    }

    /// Whether x86 is emulated for the profile here.
    pub(crate) fn emulates_x86(&self, profile: &Profile) -> bool {
        architecture(&profile.target) == "x86_64"
            && self.fit(profile).emulated_cpu(&self.triple).is_some()
    }
}

/// Gives a profile that was written for its own machine the target's cross compiler and emulator.
fn stand_in(profile: &mut Profile, target: &Target) {
    let Some(emulator) = &target.emulator else {
        return;
    };
    // With QEMU_CPU and no runner, the system is meant to start qemu.
    let is_native = profile.runner.is_empty() && !profile.env.contains_key("QEMU_CPU");
    if !is_native || !profile.drivers.iter().all(runs_what_it_compiles) {
        return;
    }
    profile.runner = emulator.runner().map(String::from).into();
    let mut settings = vec![("QEMU_CPU".to_string(), &emulator.cpu)];
    if profile.cargo.is_some() {
        let triple = target.triple.to_uppercase().replace('-', "_");
        settings.push((format!("CARGO_TARGET_{triple}_LINKER"), &target.compiler));
    }
    for (name, value) in settings {
        profile.env.entry(name).or_insert(value.clone());
    }
    // Cargo's build scripts would take a plain CC for the host's compiler too.
    if !profile.env.contains_key("CC") {
        for driver in &mut profile.drivers {
            let compiler = driver.env.entry("CC".to_string());
            compiler.or_insert(target.compiler.clone());
        }
    }
}

/// Whether its command is the file that its build is asked for, by a build that reads `CC`.
fn runs_what_it_compiles(driver: &DriverSpec) -> bool {
    let Some(build) = &driver.build else {
        return false;
    };
    let reads_cc = is_make(&build[0]) || builds_with(driver, LLAMA_BUILD);
    driver.runner.is_none() && reads_cc && build.contains(&driver.command[0])
}

/// Only Debian gives a machine's own compiler the name that its cross compiler has elsewhere.
fn use_own_compiler(profile: &mut Profile, target: &Target) {
    let flags = profile
        .env
        .get("CC")
        .and_then(|command| command.strip_prefix(&target.compiler));
    let Some(flags) = flags.filter(|flags| flags.is_empty() || flags.starts_with(' ')) else {
        return;
    };
    if find_program(".".as_ref(), &profile.env, &target.compiler).is_none() {
        let command = format!("cc{flags}");
        profile.env.insert("CC".to_string(), command);
    }
}

#[cfg(test)]
mod tests;

//! The Debian packages that a profile needs, for a workflow or a container's image.

use std::collections::BTreeSet;

use driftcheck::internals::suite::Profile;
use driftcheck::internals::targets;

use super::{ARM_PYTHON, Host, LLAMA_BUILD, builds_with};

/// Whether a command runs the Python that is on `PATH`.
pub fn is_python(command: &[String]) -> bool {
    let program = command.first();
    program.is_some_and(|program| program.starts_with("python"))
}

/// What it needs on `host`, beyond the host's own C compiler.
pub fn packages(profile: &Profile, host: &Host) -> BTreeSet<String> {
    let mut packages = vec!["make"];
    let target = targets::find(&profile.target);
    let foreign = target.filter(|_| !host.has_architecture_of(profile));
    for driver in &profile.drivers {
        if is_python(&driver.command) || driver.build.as_deref().is_some_and(is_python) {
            packages.extend(["python3-pip", "python3-venv"]);
        }
        if driver.command[0] == "node" {
            packages.push("nodejs");
        }
    }
    let mut drivers = profile.drivers.iter();
    let only_fetches_python =
        profile.cargo.is_none() && drivers.all(|driver| builds_with(driver, ARM_PYTHON));
    let is_board = target.is_some_and(|target| target.is_board);
    if only_fetches_python || (profile.start().names_qemu() && !is_board) {
        packages.push("qemu-user");
    }
    if let Some(target) = foreign.filter(|_| !only_fetches_python) {
        packages.extend(target.packages.iter().map(String::as_str));
    }
    let mut names = BTreeSet::from_iter(packages.iter().map(|name| name.to_string()));
    if profile
        .drivers
        .iter()
        .any(|driver| builds_with(driver, LLAMA_BUILD))
    {
        let compilers = packages.iter().filter_map(|name| name.strip_prefix("gcc-"));
        names.extend(compilers.map(|triple| format!("g++-{triple}")));
        names.extend(["cmake", "g++"].map(String::from));
    }
    names
}

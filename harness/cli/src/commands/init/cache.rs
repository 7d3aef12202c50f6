//! The suites in the user's cache, one for each runtime, with which `trace` works in any folder.

use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::{Lock, io_error};
use driftcheck::internals::targets::{TARGETS, TRIPLE, architecture};
use driftcheck_engine::hosts::Host;
use driftcheck_engine::trace::format::Format;

use super::cases;
use super::profiles::{Profiles, obstacle};
use super::templates::{self, Language};

/// What the host is compared with. A Cortex-A53 lacks the instructions that drift most.
pub fn usual_other() -> &'static str {
    match architecture(TRIPLE) {
        "x86_64" => "aarch64-a76",
        _ => "x86_64",
    }
}

/// Writes what is missing or not this version's, and returns the suite's folder.
pub fn suite(format: Format) -> Result<PathBuf> {
    let cache = dirs::cache_dir().ok_or_else(|| {
        Error::new(format!("there is no folder for a cache; set XDG_CACHE_HOME, or start a suite with `driftcheck init --lang {}`", format.language()))
    })?;
    let root = cache.join(format!(
        "driftcheck/{}-{}",
        format.language(),
        env!("CARGO_PKG_VERSION")
    ));
    let language = Language::tracing(format);
    let possible = TARGETS
        .iter()
        .filter(|target| obstacle(language, TRIPLE, target).is_none());
    let mut names = Vec::from_iter(possible.map(|target| target.name.clone()));
    names.push(Host::this().native_name().to_string());
    let profiles = Profiles::choose(language, TRIPLE, &names)?;

    let mut files = profiles.files();
    files.extend(profiles.helpers());
    files.extend(language.driver_files());
    files.extend(templates::example(language, &[]));
    let is_outdated = |file: &templates::File| {
        !std::fs::read(root.join(&file.path)).is_ok_and(|old| old == file.text.as_bytes())
    };
    files.retain(is_outdated);
    for file in &files {
        let path = root.join(&file.path);
        Lock::folder(path.parent().unwrap_or(&root))?.write(&path, &file.text)?;
    }
    if files.iter().any(|file| file.case_stem().is_some()) {
        cases::bless(&root, &files)?;
    }
    root.canonicalize().map_err(io_error(&root))
}

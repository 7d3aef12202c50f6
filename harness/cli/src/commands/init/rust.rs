//! The Cargo package of a new Rust suite, on its own or inside the user's workspace.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::toml_string;

use super::origin::{Origin, VERSION, library_from};
use super::paths::{relative, shown};
use super::rust_targets::{cargo_config, cross_config};
use super::templates::{File, fill};
use super::workspace::Workspace;

const USUAL_NAME: &str = "my-kernels";

/// How the suite's manifest finds the driftcheck library.
pub struct Library {
    dependency: String,
    /// An unpacked library names its core crate only by version, so cargo has to be told that it is beside it.
    core: Option<String>,
}

impl Library {
    /// The `chosen` folder, or else `origin`, or else the source that this command was built from.
    pub fn find(chosen: Option<&Path>, origin: Option<&Origin>) -> Result<Self> {
        match (chosen, origin) {
            (Some(folder), _) if !is_crate(folder) => Err(Place::file(folder.display()).error(
                "`--library` must be the driftcheck library's folder, \
                 with Cargo.toml and src/lib.rs in it",
            )),
            (Some(folder), _) => Ok(Self::at(&folder.canonicalize().map_err(io_error(folder))?)),
            (None, Some(origin)) => Ok(Self::from(origin)),
            (None, None) => Ok(Self::beside(Path::new(env!("CARGO_MANIFEST_DIR")))),
        }
    }

    /// In a checkout or among unpacked packages. If that source is gone, it is the published version.
    fn beside(command_source: &Path) -> Self {
        let names = ["driftcheck".to_string(), format!("driftcheck-{VERSION}")];
        let folders = names.map(|name| command_source.with_file_name(name));
        match folders.iter().find(|folder| is_crate(folder)) {
            Some(folder) => Self::at(folder),
            None => Self::from(&Origin::Registry),
        }
    }

    fn at(folder: &Path) -> Self {
        let core = folder.with_file_name(format!("driftcheck-core-{VERSION}"));
        Self {
            dependency: library_from(&path_key(folder)),
            core: is_crate(&core).then(|| format!("{{ {} }}", path_key(&core))),
        }
    }

    fn patch(&self) -> Option<String> {
        let core = self.core.as_ref()?;
        Some(format!("[patch.crates-io]\ndriftcheck-core = {core}"))
    }
}

impl From<&Origin> for Library {
    fn from(origin: &Origin) -> Self {
        Self {
            dependency: origin.dependency(),
            core: None,
        }
    }
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file() && folder.join("src/lib.rs").is_file()
}

fn path_key(folder: &Path) -> String {
    let path = toml_string(&folder.display().to_string());
    format!("path = {path}")
}

pub struct Package<'a> {
    /// The suite's resolved folder.
    pub root: &'a Path,
    pub library: Library,
    pub workspace: Option<&'a Workspace>,
}

impl Package<'_> {
    /// The workspace, if the suite is one of its members.
    fn owner(&self) -> Option<&Workspace> {
        self.workspace
            .filter(|workspace| workspace.has_suite_as_member())
    }

    pub fn files(&self) -> Result<Vec<File>> {
        let name = self.name()?;
        let test = include_str!("../../../templates/rust/conformance.rs");
        let test = test.replace(&USUAL_NAME.replace('-', "_"), &name.replace('-', "_"));
        let settings = self
            .workspace
            .map(|workspace| workspace.target_settings(self.root));
        Ok(vec![
            File::new("Cargo.toml", self.manifest(name)),
            File::new("src/lib.rs", include_str!("../../../templates/rust/lib.rs")),
            File::new("tests/conformance.rs", test),
            File::new(".gitignore", "target/\n"),
            cargo_config(&settings.transpose()?.unwrap_or_default()),
            self.cross_config(),
        ])
    }

    /// Cargo refuses two packages of one name.
    fn name(&self) -> Result<String> {
        let taken = self.workspace.map(Workspace::package_names);
        let taken = taken.transpose()?.unwrap_or_default();
        let mut name = USUAL_NAME.to_string();
        let mut number = 1;
        while taken.contains(&name) {
            number += 1;
            name = format!("{USUAL_NAME}-{number}");
        }
        Ok(name)
    }

    fn manifest(&self, name: String) -> String {
        let values = [("name", name), ("library", self.library.dependency.clone())];
        let mut text = fill(
            include_str!("../../../templates/rust/manifest.toml"),
            &values,
        );
        if self.owner().is_none() {
            text += include_str!("../../../templates/rust/own-workspace.toml");
            text.extend(self.library.patch().map(|patch| format!("\n{patch}\n")));
        }
        text
    }

    /// The file that cross reads, if the suite is a member. cross reads no member's own.
    fn owners_cross_config(&self) -> Option<PathBuf> {
        Some(self.owner()?.root.join("Cross.toml"))
    }

    fn cross_config(&self) -> File {
        match (self.owners_cross_config(), self.workspace) {
            (Some(path), _) if path.exists() => File::new("Cross.toml", cross_config(None)),
            (Some(path), _) => File::new(relative(self.root, &path), cross_config(None)),
            (None, around) => {
                let mounted = around.map(|workspace| relative(self.root, &workspace.root));
                File::new("Cross.toml", cross_config(mounted.as_deref()))
            }
        }
    }

    /// How the package stands to the workspace, and what is left for the user to do. Ask before any file is written.
    pub fn advice(&self) -> Vec<String> {
        let Some(workspace) = self.workspace else {
            return Vec::new();
        };
        let manifest = shown(&workspace.root.join("Cargo.toml"));
        if !workspace.has_suite_as_member() {
            let member = toml_string(&workspace.member_name(self.root));
            return vec![format!(
                "The suite is a Cargo workspace of its own, because `members` in {manifest} does \
                 not take in {member}.\nIt can still depend on your crates by path. The end of {} \
                 says how to make it a member.",
                shown(&self.root.join("Cargo.toml")),
            )];
        }
        let mut lines = vec![format!(
            "The suite is a member of the workspace in {manifest}."
        )];
        if let Some(theirs) = self.owners_cross_config().filter(|path| path.exists()) {
            lines.push(format!(
                "cross reads only {}, so merge {} into it.",
                shown(&theirs),
                shown(&self.root.join("Cross.toml")),
            ));
        }
        if let Some(patch) = self.library.patch() {
            lines.push(format!(
                "If cargo cannot find driftcheck-core, add this to {manifest}:\n{patch}"
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dependency_is_a_version_once_the_source_is_gone() {
        let empty = tempfile::tempdir().unwrap();
        let library = Library::beside(&empty.path().join("cli"));
        assert!(
            library
                .dependency
                .contains(&format!("version = \"={VERSION}\""))
        );
    }
}

//! The Cargo package of a new Rust suite, on its own or inside the user's workspace.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::toml_string;

use super::library::Library;
use super::paths::{relative, shown};
use super::rust_targets::{cargo_files, cross_config};
use super::templates::{File, fill};
use super::workspace::Workspace;

const USUAL_NAME: &str = "my-kernels";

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
        let mut files = vec![
            File::new("Cargo.toml", self.manifest(name)),
            File::new("src/lib.rs", include_str!("../../../templates/rust/lib.rs")),
            File::new("tests/conformance.rs", test),
            File::new(".gitignore", "target/\n"),
            self.cross_config(),
        ];
        files.extend(cargo_files(&settings.transpose()?.unwrap_or_default()));
        Ok(files)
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
        lines.push(format!(
            "Cargo reads {} only from that folder, so `cargo test --target` does not link from the \
             workspace's root until you move .cargo/ there.",
            shown(&self.root.join(".cargo/config.toml")),
        ));
        lines
    }
}

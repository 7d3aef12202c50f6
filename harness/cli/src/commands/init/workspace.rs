//! The Cargo workspace around a new suite. `init` fits in with it, and changes none of its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driftcheck::internals::document::{Node, Source};
use driftcheck::internals::error::{Place, Result};
use glob::{MatchOptions, Pattern};

use super::library::COPY_FOLDER;
use super::paths::{join, relative, shown};

pub struct Workspace {
    pub root: PathBuf,
    /// Where `members` takes in the suite's folder, if it does.
    pub listing: Option<Place>,
    /// The globs of `members`, made absolute.
    members: Vec<Pattern>,
}

/// Reads a TOML file of the user's, if there is one.
fn read<T>(path: &Path, read: impl FnOnce(Node<'_>) -> Result<Option<T>>) -> Result<Option<T>> {
    if !path.is_file() {
        return Ok(None);
    }
    Source::read(path, shown(path))?.parse(read)
}

impl Workspace {
    /// The nearest workspace above the resolved folder `suite`.
    pub fn around(suite: &Path) -> Result<Option<Self>> {
        for root in suite.ancestors().skip(1) {
            let found = read(&root.join("Cargo.toml"), |manifest| {
                manifest.optional("workspace", |table| Self::new(root, table, suite))
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Whether `folder` is the root of a workspace that lists its members.
    pub fn is_at(folder: &Path) -> bool {
        let table = read(&folder.join("Cargo.toml"), |manifest| {
            manifest
                .require("workspace")?
                .optional("members", |_| Ok(()))
        });
        matches!(table, Ok(Some(())))
    }

    fn new(root: &Path, table: Node<'_>, suite: &Path) -> Result<Self> {
        let entries = |key| {
            let entry = |node: Node<'_>| Ok((node.string()?, node.place()));
            let list = table.optional(key, |node| node.list(entry));
            list.map(Option::unwrap_or_default)
        };
        let (members, excluded) = (entries("members")?, entries("exclude")?);
        let holds_suite = |(folder, _): &(String, Place)| suite.starts_with(join(root, folder));
        // As in cargo, `exclude` overrides a glob, but not a member that is named in full.
        let is_excluded = excluded.iter().any(holds_suite) && !members.iter().any(holds_suite);

        let mut workspace = Self {
            root: root.to_owned(),
            listing: None,
            members: Vec::new(),
        };
        let literal_root = PathBuf::from(Pattern::escape(&root.to_string_lossy()));
        let within_one_folder = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        for (member, place) in members {
            let pattern = Pattern::new(&join(&literal_root, &member).to_string_lossy())
                .map_err(|error| place.error(format!("`{member}` is not a glob: {}", error.msg)))?;
            if !is_excluded && pattern.matches_path_with(suite, within_one_folder) {
                workspace.listing = Some(place);
            }
            workspace.members.push(pattern);
        }
        Ok(workspace)
    }

    pub fn has_suite_as_member(&self) -> bool {
        self.listing.is_some()
    }

    fn member_folders(&self) -> impl Iterator<Item = PathBuf> {
        let patterns = self.members.iter();
        let globs = patterns.flat_map(|pattern| glob::glob(pattern.as_str()));
        globs.flatten().flatten()
    }

    /// Another member's copy of the library, if the suite is a member too. Cargo would refuse a second one.
    pub fn library_copy(&self) -> Option<PathBuf> {
        let mut copies = self
            .member_folders()
            .map(|folder| folder.join(COPY_FOLDER).join("driftcheck"));
        copies.find(|copy| self.has_suite_as_member() && copy.is_dir())
    }

    /// The names of the workspace's packages, which the suite's package must not repeat.
    pub fn package_names(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for folder in self.member_folders().chain([self.root.clone()]) {
            names.extend(read(&folder.join("Cargo.toml"), |manifest| {
                manifest.optional("package", |package| package.require("name")?.string())
            })?);
        }
        Ok(names)
    }

    /// The triples for which the workspace's cargo settings already choose a linker or a runner, each with that key.
    pub fn target_settings(&self, suite: &Path) -> Result<BTreeSet<(String, String)>> {
        let above = suite.ancestors().skip(1);
        let mut settings = BTreeSet::new();
        for folder in above.take_while(|folder| folder.starts_with(&self.root)) {
            for file in [".cargo/config.toml", ".cargo/config"] {
                read(&folder.join(file), |config| {
                    config.optional("target", |targets| {
                        for target in targets.entries()? {
                            for setting in target.entries()? {
                                settings.insert((target.key().into(), setting.key().into()));
                            }
                        }
                        Ok(())
                    })
                })?;
            }
        }
        Ok(settings)
    }

    /// The suite's folder as `members` would name it.
    pub fn member_name(&self, suite: &Path) -> String {
        relative(&self.root, suite)
    }
}

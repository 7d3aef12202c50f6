//! The example kernel of a new suite, with what builds it.

use std::path::Path;

use driftcheck::internals::error::Result;

use super::origin::Origin;
use super::paths::shown;
use super::rust::{Library, Package};
use super::templates::{File, Language};
use super::workspace::Workspace;

pub struct Kernel {
    pub files: Vec<File>,
    pub advice: Vec<String>,
}

impl Kernel {
    pub fn new(
        language: Language,
        root: &Path,
        library: Option<&Path>,
        origin: Option<&Origin>,
    ) -> Result<Self> {
        if language == Language::Rust {
            return Self::in_rust(root, Library::find(library, origin)?);
        }
        // A manifest that cannot be read is no concern of a suite that does not use cargo.
        if let Ok(Some(workspace)) = Workspace::around(root)
            && let Some(listing) = workspace.listing
        {
            return Err(listing.error(format!(
                "this makes {} a member, and cargo would fail on a suite that is not a Rust \
                 package; choose another folder, or add this one to `exclude`",
                shown(root)
            )));
        }
        Ok(Self {
            files: language.driver_files(),
            advice: Vec::new(),
        })
    }

    fn in_rust(root: &Path, library: Library) -> Result<Self> {
        let workspace = Workspace::around(root)?;
        let package = Package {
            root,
            library,
            workspace: workspace.as_ref(),
        };
        Ok(Self {
            files: package.files()?,
            advice: package.advice(),
        })
    }
}

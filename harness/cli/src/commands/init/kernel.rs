//! The example kernel of a new suite, with what builds it.

use std::path::Path;

use driftcheck::internals::error::Result;

use super::library::Library;
use super::origin::Origin;
use super::paths::shown;
use super::rust::Package;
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
            return Self::in_rust(root, library, origin);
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

    fn in_rust(root: &Path, library: Option<&Path>, origin: Option<&Origin>) -> Result<Self> {
        let workspace = Workspace::around(root)?;
        let shared = workspace.as_ref().and_then(Workspace::library_copy);
        let package = Package {
            root,
            library: Library::find(root, library.or(shared.as_deref()), origin)?,
            workspace: workspace.as_ref(),
        };
        let (mut files, advice) = (package.files()?, package.advice());
        files.extend(package.library.copy);
        Ok(Self { files, advice })
    }
}

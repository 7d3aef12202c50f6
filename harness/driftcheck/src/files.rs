//! Changing a file so that a kill, a full disk or a second writer leaves it either old or new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Place, Result};

/// Exclusive use of a folder among driftcheck processes. The system frees it when its holder dies.
pub struct Lock {
    folder: PathBuf,
    _held: File,
}

impl Lock {
    pub fn folder(folder: &Path) -> Result<Self> {
        let held = fs::create_dir_all(folder).and_then(|()| File::open(folder));
        let held = held
            .and_then(|held| held.lock().map(|()| held))
            .map_err(io_error(folder))?;
        let lock = Self {
            folder: folder.to_owned(),
            _held: held,
        };
        // Only a killed writer leaves one.
        let _ = fs::remove_file(lock.draft());
        Ok(lock)
    }

    fn draft(&self) -> PathBuf {
        self.folder.join(".driftcheck-draft")
    }

    /// Replaces `path`, which lies somewhere under the locked folder.
    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        let draft = self.draft();
        let written = (|| {
            let mut file = File::create(&draft)?;
            file.write_all(content.as_ref())?;
            file.sync_data()?;
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            fs::rename(&draft, path)
        })();
        written
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .map_err(io_error(path))
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        fs::remove_file(path).map_err(io_error(path))
    }
}

pub fn io_error(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
    move |cause| Place::file(path.display()).error(cause)
}

/// The `.toml` files under `folder`, as sorted `/`-separated paths without the extension.
pub fn toml_stems(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    // Editors leave hidden files beside the real ones.
    let visible =
        |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut stems = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .into_iter()
        .filter_entry(visible)
    {
        let entry = entry.map_err(Error::new)?;
        let relative = entry
            .path()
            .strip_prefix(folder)
            .unwrap_or(entry.path())
            .to_string_lossy();
        stems.extend(
            relative
                .strip_suffix(".toml")
                .filter(|_| entry.file_type().is_file())
                .map(String::from),
        );
    }
    stems.sort();
    Ok(stems)
}

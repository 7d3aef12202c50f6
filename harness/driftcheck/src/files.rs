//! Changing a file so that a kill, a full disk or a second writer leaves it either old or new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Place, Result};

const DRAFT: &str = ".driftcheck-draft";
/// Linux gives up on a chain of symbolic links at this length too.
const LONGEST_CHAIN: usize = 40;

/// Exclusive use of a folder among driftcheck processes. The system frees it when its holder dies.
pub struct Lock {
    /// With every symbolic link resolved.
    folder: PathBuf,
    _held: File,
}

impl Lock {
    /// Creates the folder if need be, and waits until no other process holds it.
    pub fn folder(folder: &Path) -> Result<Self> {
        let lock = Self::acquire(folder).map_err(io_error(folder))?;
        // A draft is still there only if its writer was killed.
        let _ = fs::remove_file(lock.folder.join(DRAFT));
        Ok(lock)
    }

    fn acquire(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let held = File::open(folder)?;
        held.lock()?;
        Ok(Self {
            folder: folder.canonicalize()?,
            _held: held,
        })
    }

    /// Replaces the file at `path`, which lies under the locked folder. If that is a symbolic link,
    /// the link stays and the file that it leads to is replaced.
    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.replace(path, content.as_ref()).map_err(io_error(path))
    }

    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let target = follow_links(path)?;
        let parent = target.parent().unwrap_or(&self.folder);
        fs::create_dir_all(parent)?;
        // A rename cannot cross file systems, so a file that lies elsewhere has its draft beside
        // it.
        let draft = if parent.canonicalize()?.starts_with(&self.folder) {
            self.folder.join(DRAFT)
        } else {
            parent.join(format!("{DRAFT}-{}", std::process::id()))
        };
        let written = write_then_rename(&draft, &target, content);
        if written.is_err() {
            let _ = fs::remove_file(&draft);
        }
        written
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        fs::remove_file(path).map_err(io_error(path))
    }
}

/// Where `path` leads, whether or not a file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..LONGEST_CHAIN {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(path.read_link()?);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn write_then_rename(draft: &Path, target: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create(draft)?;
    if let Ok(old) = target.metadata() {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(draft, target)
}

pub fn io_error(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
    move |cause| Place::file(path.display()).error(cause)
}

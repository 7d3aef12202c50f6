//! A scratch copy of the user's project, in which a build can be changed freely.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::locate::located::Hindrance;
use crate::repository;

const MOST_BYTES: u64 = 256 << 20;
/// Outside a git checkout, how far above the suite the project may start.
const MOST_LEVELS_UP: usize = 2;
/// A folder with one of these was made by CMake, Cargo, Python or Meson, and holds its own whole path.
const MARKS_OF_MADE_FOLDERS: [&str; 4] = [
    "CMakeCache.txt",
    "CACHEDIR.TAG",
    "pyvenv.cfg",
    "meson-private",
];

/// The folders that may hold all that the suite's build needs, the smallest first.
pub fn possible_projects(root: &Path) -> Vec<&Path> {
    let checkout = repository::levels_above(root);
    let is_shared = |folder: &Path| {
        folder.parent().is_none()
            || folder == std::env::temp_dir()
            || std::env::home_dir().is_some_and(|home| folder == home)
    };
    let above = root
        .ancestors()
        .skip(1)
        .take(checkout.unwrap_or(MOST_LEVELS_UP));
    [root]
        .into_iter()
        .chain(above.take_while(|folder| !is_shared(folder)))
        .collect()
}

pub struct Project {
    pub folder: PathBuf,
    /// From `folder`, each after the folder that it is in.
    entries: Vec<(PathBuf, fs::Metadata)>,
}

impl Project {
    /// `records` is left out.
    pub fn list(folder: &Path, records: &Path) -> Result<Self, Hindrance> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_made = || {
                MARKS_OF_MADE_FOLDERS
                    .iter()
                    .any(|mark| entry.path().join(mark).exists())
            };
            let is_kept_out = entry.path() == records
                || entry.file_name() == ".git"
                || entry.file_name() == "node_modules";
            !(is_kept_out || entry.file_type().is_dir() && is_made())
        };
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in walkdir::WalkDir::new(folder)
            .min_depth(1)
            .into_iter()
            .filter_entry(is_wanted)
            .flatten()
        {
            let (Ok(name), Ok(metadata)) = (entry.path().strip_prefix(folder), entry.metadata())
            else {
                continue;
            };
            bytes += metadata.len();
            if bytes > MOST_BYTES {
                return Err(Hindrance::TooLarge(MOST_BYTES));
            }
            entries.push((name.to_owned(), metadata));
        }
        Ok(Self {
            folder: folder.to_owned(),
            entries,
        })
    }

    /// Compiled files are made to look old, so that a build makes again those that it can.
    pub fn copy_to(&self, copy: &Path) -> io::Result<()> {
        fs::create_dir_all(copy)?;
        for (name, metadata) in &self.entries {
            let (from, to) = (self.folder.join(name), copy.join(name));
            if metadata.is_dir() {
                fs::create_dir(to)?;
            } else if metadata.is_symlink() {
                let target = from.canonicalize().unwrap_or_default();
                let inside = target
                    .strip_prefix(&self.folder)
                    .map(|name| copy.join(name));
                if target.exists() {
                    std::os::unix::fs::symlink(inside.unwrap_or(target), to)?;
                }
            } else if metadata.is_file() {
                fs::copy(&from, &to)?;
                let (mut file, mut start) = (File::open(to)?, [0; 4]);
                let is_compiled =
                    file.read_exact(&mut start).is_ok() && matches!(&start, b"\x7fELF" | b"!<ar");
                file.set_modified(if is_compiled {
                    UNIX_EPOCH + std::time::Duration::from_secs(1)
                } else {
                    metadata.modified()?
                })?;
            }
        }
        Ok(())
    }
}

//! Finding the TOML files in a suite's folder, and the files that look like them but would not be
//! read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Place, Result};
use crate::mistakes::refuse;

/// Endings that editors, merge tools and people put after `.toml` on a file that is not meant to be
/// read.
const SET_ASIDE: [&str; 12] = [
    "~",
    "#",
    ".bak",
    ".backup",
    ".disabled",
    ".in",
    ".off",
    ".old",
    ".orig",
    ".rej",
    ".swp",
    ".tmp",
];
/// How much of a file with no telling name is searched for a suite's tables.
const SNIFFED_BYTES: u64 = 1 << 16;

/// A folder's files. A stem is a `/`-separated path under the folder, without `.toml`.
#[derive(Default)]
pub struct Listing {
    /// The files to read, sorted.
    pub stems: Vec<String>,
    /// Files such as `a.toml.bak` that have no `a.toml` beside them: the stem, and the file's own
    /// path.
    pub set_aside: Vec<(String, Place)>,
    /// Files that were probably meant to be read, and cannot be.
    misnamed: Vec<Error>,
}

impl Listing {
    /// Lists `folder`, which is named from the suite's `root`. A folder that is not there has no
    /// files.
    pub fn of(root: &Path, folder: &Path) -> Result<Self> {
        let path = root.join(folder);
        let mut listing = Self::default();
        if !path.exists() {
            if path.is_symlink() {
                return Err(dangling_link(folder));
            }
            return Ok(listing);
        }
        let walk = WalkDir::new(&path).min_depth(1).follow_links(true);
        for entry in walk.into_iter().filter_entry(is_visible) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => {
                    let name = entry.path().strip_prefix(&path).unwrap_or(entry.path());
                    listing.add(&entry, folder, &name.to_string_lossy());
                }
                Err(error) => match error.path() {
                    Some(link) if link.is_symlink() && !link.exists() => {
                        let name = link.strip_prefix(&path).unwrap_or(link);
                        if !name.file_name().is_some_and(is_hidden) {
                            listing.misnamed.push(dangling_link(&folder.join(name)));
                        }
                    }
                    _ => return Err(Error::new(error)),
                },
            }
        }
        listing.stems.sort();
        let stems = &listing.stems;
        listing
            .set_aside
            .retain(|(stem, _)| stems.binary_search(stem).is_err());
        Ok(listing)
    }

    /// The stems to read. A misnamed file is an error, and one that is set aside gets a note on
    /// stderr.
    pub(crate) fn into_checked_stems(self) -> Result<Vec<String>> {
        refuse(self.misnamed)?;
        for (_, place) in &self.set_aside {
            eprintln!("note: {place} is not read, as its name does not end in `.toml`");
        }
        Ok(self.stems)
    }

    fn add(&mut self, entry: &DirEntry, folder: &Path, name: &str) {
        let place = || Place::file(folder.join(name).display());
        if let Some(stem) = name.strip_suffix(".toml") {
            if entry.file_type().is_file() {
                self.stems.push(stem.to_string());
            } else {
                self.misnamed
                    .push(place().error("this is not a regular file, so it is not read"));
            }
        } else if let Some(stem) = set_aside_stem(name) {
            self.set_aside.push((stem.to_string(), place()));
        } else if is_misspelt_toml(entry.path()) || holds_tables(entry) {
            self.misnamed.push(place().error(
                "this file is not read, as its name does not end in `.toml`; \
                 rename it, or start its name with a dot to set it aside",
            ));
        }
    }
}

/// Editors leave hidden files beside the real ones.
fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn is_visible(entry: &DirEntry) -> bool {
    !is_hidden(entry.file_name())
}

pub(super) fn dangling_link(link: &Path) -> Error {
    Place::file(link.display()).error("this symbolic link leads nowhere; mend it or remove it")
}

fn set_aside_stem(name: &str) -> Option<&str> {
    let (stem, ending) = name.rsplit_once(".toml")?;
    SET_ASIDE.contains(&ending).then_some(stem)
}

/// Whether the name is like `a.TOML`, `a.tml` or `a.toml.txt`.
pub(super) fn is_misspelt_toml(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(".toml") || name.ends_with(".npy") || set_aside_stem(&name).is_some() {
        return false;
    }
    let name = name.to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, end)| end);
    name.contains(".toml") || strsim::osa_distance(extension, "toml") <= 1
}

/// Whether a file with no extension, or with `.txt`, has a line that only a case file or a profile
/// would have.
fn holds_tables(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or("txt".as_ref());
    let name = entry.file_name().to_string_lossy().to_lowercase();
    if !entry.file_type().is_file() || extension != "txt" || name.starts_with("readme") {
        return false;
    }
    let mut start = Vec::new();
    if let Ok(file) = File::open(entry.path()) {
        let _ = file.take(SNIFFED_BYTES).read_to_end(&mut start);
    }
    let openings = ["[[case]]", "[[driver]]", "[[tolerance]]", "target = "];
    String::from_utf8_lossy(&start).lines().any(|line| {
        let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
        openings.iter().any(|opening| line.starts_with(opening))
    })
}

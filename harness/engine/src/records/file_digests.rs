//! Noticing that a file has changed since a record, a sweep or a trace was made from it.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::origin::{Origin, Scope, portable_name};

/// The files that a result was made from, each as it was when first seen.
///
/// `Session::files` gives those of a profile's drivers, and [`Self::add`] takes any others.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct FileDigests {
    origin: Option<Origin>,
    /// By the path from the suite's root, or the whole path of a file outside the project.
    files: BTreeMap<String, Seen>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Seen {
    digest: String,
    /// A file that still has this [`stamp`] need not be read again.
    stamp: String,
    scope: Scope,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    WithOrigin {
        origin: Option<Origin>,
        files: BTreeMap<String, Seen>,
    },
    /// Earlier releases stored only a digest for each name.
    Bare(BTreeMap<String, String>),
}

impl From<Stored> for FileDigests {
    fn from(stored: Stored) -> Self {
        let seen = |digest| Seen {
            digest,
            stamp: String::new(),
            scope: Scope::Project,
        };
        match stored {
            Stored::WithOrigin { origin, files } => Self { origin, files },
            Stored::Bare(digests) => Self {
                origin: None,
                files: (digests
                    .into_iter()
                    .map(|(name, digest)| (name, seen(digest))))
                .collect(),
            },
        }
    }
}

/// Any write moves a file's ctime, and no tool can set that back.
fn stamp(file: &Metadata) -> String {
    let (seconds, nanoseconds) = (file.ctime(), file.ctime_nsec());
    format!("{}:{}:{seconds}.{nanoseconds}", file.ino(), file.len())
}

/// Reads each version of a file once, however many drivers and records share it.
fn digest_of(path: &Path, file: &Metadata) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<(PathBuf, String), String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let version = (path.to_owned(), stamp(file));
    if let Some(digest) = known.get(&version) {
        return Some(digest.clone());
    }
    let digest = Digest::default().with_stream(file.len(), File::open(path).ok()?);
    let digest = digest.ok()?.finish();
    known.insert(version, digest.clone());
    Some(digest)
}

/// `None` for anything but a regular file. Those that the kernel makes up differ on every read.
fn regular_file(path: &Path) -> Option<Metadata> {
    let is_made_up = path.starts_with("/proc") || path.starts_with("/sys");
    let file = path.metadata().ok()?;
    (file.is_file() && !is_made_up).then_some(file)
}

impl Seen {
    /// `None` if the file is gone.
    fn is_same_as(&self, path: &Path) -> Option<bool> {
        let file = regular_file(path)?;
        Some(stamp(&file) == self.stamp || digest_of(path, &file).as_ref() == Some(&self.digest))
    }
}

impl FileDigests {
    pub fn named_by(words: impl IntoIterator<Item = impl AsRef<Path>>, root: &Path) -> Self {
        let mut digests = Self::default();
        digests.add(words, root);
        digests
    }

    /// Adds those of `paths` that are files, and are new. A relative one starts from `root`.
    pub fn add(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, root: &Path) {
        self.origin.get_or_insert_with(|| Origin::here(root));
        let name_of = portable_name(root);
        for path in paths {
            let name = name_of(path.as_ref());
            let key = name.to_string_lossy().into_owned();
            let path = root.join(&name);
            if !self.files.contains_key(&key)
                && let Some(file) = regular_file(&path)
                && let Some(digest) = digest_of(&path, &file)
            {
                let seen = Seen {
                    digest,
                    stamp: stamp(&file),
                    scope: Scope::of(&name, root),
                };
                self.files.insert(key, seen);
            }
        }
    }

    /// Adds the files of `other` that are new, less those that mean nothing where these were seen.
    pub fn merge(&mut self, other: &Self) {
        if self.origin.is_none() {
            self.origin.clone_from(&other.origin);
        }
        let shared = Origin::shared_scope(self.origin.as_ref(), other.origin.as_ref());
        for (name, seen) in &other.files {
            if seen.scope <= shared && !self.files.contains_key(name) {
                self.files.insert(name.clone(), seen.clone());
            }
        }
    }

    /// Forgets the files that are gone already, which were only temporary.
    pub fn drop_vanished(&mut self, root: &Path) {
        self.files.retain(|name, _| root.join(name).exists());
    }

    /// The files that are no longer the same. Of a result that was made elsewhere, only the project's own files count,
    /// and only those that are present.
    pub fn changed(&self, root: &Path) -> impl Iterator<Item = &str> {
        let shared = Origin::shared_scope(self.origin.as_ref(), Some(&Origin::here(root)));
        let changed = self.files.iter().filter(move |(name, seen)| {
            // Removing what was built or installed says nothing against the result.
            let may_be_gone = shared == Scope::Project || seen.scope != Scope::Project;
            seen.scope <= shared && !seen.is_same_as(&root.join(name)).unwrap_or(may_be_gone)
        });
        changed.map(|(name, _)| name.as_str())
    }

    pub fn first_changed(&self, root: &Path) -> Option<&str> {
        self.changed(root).next()
    }

    /// Whether `name` was built, and is still as it was seen.
    pub fn has_current_build(&self, name: &str, root: &Path) -> bool {
        self.files.get(name).is_some_and(|seen| {
            seen.scope != Scope::Project && seen.is_same_as(&root.join(name)) == Some(true)
        })
    }

    /// A file that keeps drivers which have just started, with the files `now`, from carrying on this result. Every
    /// file counts, wherever the result was begun.
    pub fn first_obstacle<'a>(&'a self, now: &'a Self, root: &Path) -> Option<&'a str> {
        let mut files = self.files.iter();
        let changed = files.find(|(name, seen)| seen.is_same_as(&root.join(name)) != Some(true));
        let is_new = |name: &&String| !self.files.contains_key(*name);
        let obstacle = changed.map(|(name, _)| name);
        obstacle
            .or(now.files.keys().find(is_new))
            .map(String::as_str)
    }

    /// A file that was not the same for two parts of one result. Two machines may each have a system of their own.
    pub fn first_difference(&self, other: &Self) -> Option<&str> {
        let shared = Origin::shared_scope(self.origin.as_ref(), other.origin.as_ref());
        let differing = self.files.iter().find(|(name, seen)| {
            let theirs = other.files.get(*name);
            seen.scope <= shared.max(Scope::Checkout)
                && theirs.is_some_and(|theirs| theirs.digest != seen.digest)
        });
        differing.map(|(name, _)| name.as_str())
    }
}

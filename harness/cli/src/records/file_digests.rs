//! Noticing that a file has changed since a stored result was made from it.

use std::collections::BTreeMap;
use std::path::Path;

use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

/// The digest of each file that a command names, by the word that names it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileDigests(BTreeMap<String, String>);

fn digest_of_file(root: &Path, word: &str) -> Option<String> {
    let path = Some(root.join(word)).filter(|path| path.is_file())?;
    Some(Digest::default().with(std::fs::read(path).ok()?).finish())
}

impl FileDigests {
    pub fn named_by<'a>(words: impl Iterator<Item = &'a String>, root: &Path) -> Self {
        let digests = words.filter_map(|word| Some((word.clone(), digest_of_file(root, word)?)));
        Self(digests.collect())
    }

    /// A file that is no longer the same. One that is absent does not count, since the result may
    /// have come from another machine.
    pub fn first_changed(&self, root: &Path) -> Option<&str> {
        let mut files = self.0.iter();
        let changed =
            files.find(|(word, was)| digest_of_file(root, word).is_some_and(|now| now != **was));
        changed.map(|(word, _)| word.as_str())
    }
}

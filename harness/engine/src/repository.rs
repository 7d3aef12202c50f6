//! The git repository that holds a suite.

use std::path::Path;

/// The nearest folder at or above `folder` that is the root of one.
pub fn around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// How many folders above `folder` that root is.
pub(crate) fn levels_above(folder: &Path) -> Option<usize> {
    around(folder).map(|root| folder.ancestors().count() - root.ancestors().count())
}

//! Writing new files, and never over one of the user's.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::mistakes::refuse;

use super::paths::{join, shown};
use super::templates::{File, Language};
use super::workspace::Workspace;

pub fn paths_with_goldens(files: &[File]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for file in files {
        paths.insert(file.path.clone());
        if let Some(stem) = file.case_stem() {
            paths.insert(format!("golden/{stem}.toml"));
        }
    }
    paths
}

/// What is in the way of a new file: anything at its path, even a link that leads nowhere, or a
/// file where one of its folders has to be.
fn obstacle(path: &Path) -> Option<PathBuf> {
    let nearest = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())?;
    let is_in_the_way = nearest == path || !nearest.is_dir();
    is_in_the_way.then(|| nearest.to_owned())
}

/// `new_suite` is the language, if a whole suite is being started.
pub fn refuse_to_overwrite(
    root: &Path,
    paths: &BTreeSet<String>,
    new_suite: Option<Language>,
) -> Result<()> {
    let obstacles: BTreeSet<PathBuf> = paths
        .iter()
        .filter_map(|path| obstacle(&join(root, path)))
        .collect();
    if obstacles.is_empty() {
        return Ok(());
    }
    let mut summary = "`init` overwrites nothing, so it wrote nothing".to_string();
    if new_suite.is_some() {
        summary += "; `--root DIR` starts the suite in a folder of its own";
    }
    if new_suite == Some(Language::Rust) && Workspace::is_at(root) {
        summary += ". To make it a member of this workspace, first add DIR to `members`";
    }
    let places = obstacles.iter().map(|path| Place::file(shown(path)));
    let errors = places.map(|place| place.error("this is already there"));
    refuse(errors.chain([Error::new(summary)]))
}

pub fn write(root: &Path, file: &File) -> Result<()> {
    let path = join(root, &file.path);
    std::fs::create_dir_all(path.parent().unwrap_or(root)).map_err(io_error(&path))?;
    let mode = if file.text.starts_with("#!/") {
        0o777
    } else {
        0o666
    };
    let mut options = std::fs::File::options();
    let created = options.write(true).create_new(true).mode(mode).open(&path);
    let written = created.and_then(|mut created_file| created_file.write_all(file.text.as_bytes()));
    written.map_err(io_error(&path))
}

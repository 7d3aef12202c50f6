//! Paths of files that do not exist yet.

use std::path::{Component, Path, PathBuf};

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;

/// The absolute path of a folder, with no `..` and no link in it, whether or not it exists.
pub fn resolve(folder: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(folder).map_err(io_error(folder))?;
    let mut resolved = PathBuf::new();
    for part in absolute.components() {
        resolved = join(&resolved, part);
        if let Ok(real) = resolved.canonicalize() {
            resolved = real;
        }
    }
    Ok(resolved)
}

/// Joins `path` to a resolved folder, and takes each `..` off at once, since the folder may not exist.
pub fn join(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in path.as_ref().components() {
        if part == Component::ParentDir {
            joined.pop();
        } else if part != Component::CurDir {
            joined.push(part);
        }
    }
    joined
}

/// The way from one resolved folder to another path, such as `../Cross.toml`, or `.` if they are the same.
pub fn relative(from: &Path, to: &Path) -> String {
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    if way.as_os_str().is_empty() {
        return ".".to_string();
    }
    way.display().to_string()
}

/// A resolved path as the user would type it here.
pub fn shown(path: &Path) -> String {
    match resolve(Path::new(".")) {
        Ok(here) => relative(&here, path),
        Err(_) => path.display().to_string(),
    }
}

//! How a new Rust suite gets the driftcheck library, on any machine that has the suite.

use std::path::Path;

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::toml_string;
use include_dir::{Dir, include_dir};
use itertools::Itertools;

use super::origin::{Origin, library_from};
use super::paths::relative;
use super::templates::File;

/// Where a suite keeps its copy of the library.
pub const COPY_FOLDER: &str = "driftcheck-library";

/// The library's two crates. `cargo package` would leave out a folder with a Cargo.toml.
static SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/library");
const MANIFEST: &str = "manifest.toml";

pub struct Library {
    /// Its entry in the suite's manifest.
    pub dependency: String,
    pub copy: Vec<File>,
}

impl Library {
    /// The `chosen` folder, or else `origin`, or else where the command was installed from, or else a copy.
    pub fn find(root: &Path, chosen: Option<&Path>, origin: Option<&Origin>) -> Result<Self> {
        let at = |path: &str| library_from(&format!("path = {}", toml_string(path)));
        let origin = origin.cloned().or_else(Origin::of_installation);
        let mut copy = Vec::new();
        let dependency = match (chosen, origin) {
            (Some(folder), _) if !is_crate(folder) => {
                return Err(Place::file(folder.display()).error(
                    "`--library` must be the driftcheck library's folder, \
                     with Cargo.toml and src/lib.rs in it",
                ));
            }
            (Some(folder), _) => at(&relative(
                root,
                &folder.canonicalize().map_err(io_error(folder))?,
            )),
            (None, Some(origin)) => origin.dependency(),
            (None, None) => {
                add_files(&SOURCE, &mut copy);
                at(&format!("{COPY_FOLDER}/driftcheck"))
            }
        };
        Ok(Self { dependency, copy })
    }
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file() && folder.join("src/lib.rs").is_file()
}

fn add_files(folder: &Dir<'_>, files: &mut Vec<File>) {
    for file in folder.files() {
        let text = file.contents_utf8().expect("the library is text");
        let path = format!("{COPY_FOLDER}/{}", file.path().display());
        files.push(match path.strip_suffix(MANIFEST) {
            Some(folder) => File::new(format!("{folder}Cargo.toml"), manifest_of_copy(text)),
            None => File::new(path, text),
        });
    }
    folder.dirs().for_each(|inner| add_files(inner, files));
}

/// Cargo makes the copy a member of the user's workspace, where its own tests are not wanted.
fn manifest_of_copy(original: &str) -> String {
    let is_kept = |table: &&str| {
        let mut unwanted = ["[dev-dependencies]", "[[bench]]", "[lib]"].iter();
        !unwanted.any(|heading| table.starts_with(heading))
    };
    let kept = original
        .trim_end()
        .split("\n\n")
        .filter(is_kept)
        .join("\n\n");
    let text = kept.replace("\"../../README.md\"", "false");
    text + "\n\n[lib]\ntest = false\ndoctest = false\nbench = false\n"
}

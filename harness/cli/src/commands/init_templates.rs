//! The files that `init` writes. `assets/` links to those that the repository has already, so that
//! `cargo package` takes them along.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::toml_string;
use driftcheck_core::ops::OPS;
use include_dir::{Dir, include_dir};

use super::init_targets;

/// The one op that the templates' kernels offer.
pub const OFFERED: &str = "quantize";

const ONNX_DRIVER: &str = "onnxruntime_driver.py";
const VERSION: &str = env!("CARGO_PKG_VERSION");

static CASES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/cases");

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
    Python,
    /// No kernel of your own: onnxruntime, for `driftcheck trace`
    Onnx,
}

impl Language {
    /// The language of the suite at `root`, if it has the file that `init` wrote for its kernel.
    pub fn of_suite(root: &Path) -> Option<Self> {
        let signs = [
            ("Cargo.toml", Self::Rust),
            ("driver.c", Self::C),
            ("driver.py", Self::Python),
            (ONNX_DRIVER, Self::Onnx),
        ];
        let found = signs.iter().find(|(file, _)| root.join(file).is_file());
        found.map(|&(_, language)| language)
    }

    /// Whether its driver is written in Python.
    pub fn runs_python(self) -> bool {
        matches!(self, Self::Python | Self::Onnx)
    }
}

pub struct File {
    /// The path from the suite's root.
    pub path: String,
    pub text: String,
}

impl File {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            text: text.into(),
        }
    }

    /// The path under `cases/` without its extension, if this is a case file.
    pub fn case_stem(&self) -> Option<&str> {
        self.path.strip_prefix("cases/")?.strip_suffix(".toml")
    }
}

/// The text of `cases/<op>.toml`, for each op.
pub fn built_in_cases() -> BTreeMap<&'static str, &'static str> {
    let cases_of = |op: &str| CASES.get_file(format!("{op}.toml"))?.contents_utf8();
    OPS.iter()
        .filter_map(|op| Some((op.name, cases_of(op.name)?)))
        .collect()
}

/// A whole suite, but for its goldens and profiles. `unoffered` are ops that get cases and have no kernel yet.
pub fn suite(language: Language, library: Option<&Path>, unoffered: &[&str]) -> Result<Vec<File>> {
    let mut files = match language {
        Language::Rust => rust_files(library)?,
        Language::C => c_files(),
        Language::Python => python_files(),
        Language::Onnx => onnx_files(),
    };
    let (example, common) = if language == Language::Onnx {
        (
            include_str!("../../templates/onnx/example.toml"),
            include_str!("../../templates/onnx/common.toml"),
        )
    } else {
        (
            include_str!("../../templates/example.toml"),
            include_str!("../../templates/common.toml"),
        )
    };
    files.push(File::new("cases/example.toml", example));
    files.push(common_table(common, unoffered));
    Ok(files)
}

fn rust_files(library: Option<&Path>) -> Result<Vec<File>> {
    let library = library_folder(library, Path::new(env!("CARGO_MANIFEST_DIR")))?;
    Ok(vec![
        File::new("Cargo.toml", manifest(library.as_deref())),
        File::new("src/lib.rs", include_str!("../../templates/rust/lib.rs")),
        File::new(
            "tests/conformance.rs",
            include_str!("../../templates/rust/conformance.rs"),
        ),
        File::new(".gitignore", "target/\n"),
        init_targets::cargo_config(),
        init_targets::cross_config(),
    ])
}

fn c_files() -> Vec<File> {
    vec![
        File::new("driver.c", include_str!("../../templates/c/driver.c")),
        File::new("driftcheck.h", include_str!("../../assets/driftcheck.h")),
        File::new("Makefile", include_str!("../../templates/c/Makefile")),
        File::new(".gitignore", "target/\n"),
    ]
}

fn python_files() -> Vec<File> {
    let mut files = python_package();
    files.push(File::new(
        "driver.py",
        include_str!("../../templates/python/driver.py"),
    ));
    files
}

fn onnx_files() -> Vec<File> {
    let mut files = python_package();
    files.extend([
        File::new(
            ONNX_DRIVER,
            include_str!("../../assets/onnx_driver/onnxruntime_driver.py"),
        ),
        File::new(
            "onnxruntime_models.py",
            include_str!("../../assets/onnx_driver/onnxruntime_models.py"),
        ),
        File::new(
            "nibbles.py",
            include_str!("../../assets/onnx_driver/nibbles.py"),
        ),
    ]);
    files
}

/// What every driver in Python needs.
fn python_package() -> Vec<File> {
    vec![
        File::new(
            "driftcheck/__init__.py",
            include_str!("../../assets/python/__init__.py"),
        ),
        File::new(
            "driftcheck/_call.py",
            include_str!("../../assets/python/_call.py"),
        ),
        File::new(
            "driftcheck/_driver.py",
            include_str!("../../assets/python/_driver.py"),
        ),
        File::new(
            "driftcheck/_wire.py",
            include_str!("../../assets/python/_wire.py"),
        ),
        File::new(".gitignore", "target/\n__pycache__/\n"),
    ]
}

fn common_table(template: &str, unoffered: &[&str]) -> File {
    let mut text = template.to_string();
    if !unoffered.is_empty() {
        text += "\n[[skip]]\nop = [\n";
        for op in unoffered {
            text += &format!("    \"{op}\",\n");
        }
        text += "]\n";
        text += "reason = \"No kernel offers these yet. Move each to `require` when one does.\"\n";
    }
    File::new("arch-configs/common.toml", text)
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file() && folder.join("src/lib.rs").is_file()
}

/// The folder of the library's source: the chosen one, or else the one beside the command's own
/// source, in a checkout or among unpacked packages. `None` if that source is gone.
fn library_folder(chosen: Option<&Path>, command_source: &Path) -> Result<Option<PathBuf>> {
    let Some(folder) = chosen else {
        let names = ["driftcheck".to_string(), format!("driftcheck-{VERSION}")];
        let beside = names.map(|name| command_source.with_file_name(name));
        return Ok(beside.into_iter().find(|folder| is_crate(folder)));
    };
    if !is_crate(folder) {
        return Err(Place::file(folder.display()).error(
            "`--library` must be the driftcheck library's folder, \
             with Cargo.toml and src/lib.rs in it",
        ));
    }
    Ok(Some(folder.canonicalize().map_err(io_error(folder))?))
}

fn path_dependency(folder: &Path) -> String {
    let path = toml_string(&folder.display().to_string());
    format!("{{ path = {path} }}")
}

/// The suite's Cargo.toml. Without a folder for the library, it names the published version.
fn manifest(library: Option<&Path>) -> String {
    let template = include_str!("../../templates/rust/manifest.toml");
    let Some(library) = library else {
        return template.replace("{library}", &format!("\"={VERSION}\""));
    };
    let mut text = template.replace("{library}", &path_dependency(library));
    // An unpacked library names its core crate only by version, so cargo would not look beside it.
    let core = library.with_file_name(format!("driftcheck-core-{VERSION}"));
    if is_crate(&core) {
        text += &format!(
            "\n[patch.crates-io]\ndriftcheck-core = {}\n",
            path_dependency(&core)
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_has_built_in_cases() {
        let cases = built_in_cases();
        for op in OPS.iter() {
            assert!(
                cases.contains_key(op.name),
                "cases/{}.toml is missing",
                op.name
            );
        }
    }

    #[test]
    fn the_dependency_is_a_version_once_the_source_is_gone() {
        let empty = tempfile::tempdir().unwrap();
        let library = library_folder(None, &empty.path().join("cli")).unwrap();
        let text = manifest(library.as_deref());
        assert!(
            text.contains(&format!("driftcheck = \"={VERSION}\"")),
            "{text}"
        );
    }
}

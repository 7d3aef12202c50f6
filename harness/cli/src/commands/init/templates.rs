//! The files that `init` writes. `assets/` links to those that the repository has already, so that
//! `cargo package` takes them along.

use std::path::Path;

/// The one op that the templates' kernels offer.
pub const OFFERED: &str = "quantize";

const ONNX_DRIVER: &str = "onnxruntime_driver.py";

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

/// Puts each value in place of its `%key%`. No value is searched for further keys.
pub fn fill(template: &str, values: &[(&str, String)]) -> String {
    let mut text = String::new();
    for (position, piece) in template.split('%').enumerate() {
        if position % 2 == 0 {
            text += piece;
        } else {
            let value = values.iter().find(|(key, _)| *key == piece);
            text += &value.expect("every key of a template has a value").1;
        }
    }
    text
}

/// The example case and the common rules. `unoffered` are ops that get cases and have no kernel yet.
pub fn example(language: Language, unoffered: &[&str]) -> [File; 2] {
    let (example, common) = if language == Language::Onnx {
        (
            include_str!("../../../templates/onnx/example.toml"),
            include_str!("../../../templates/onnx/common.toml"),
        )
    } else {
        (
            include_str!("../../../templates/example.toml"),
            include_str!("../../../templates/common.toml"),
        )
    };
    [
        File::new("cases/example.toml", example),
        common_table(common, unoffered),
    ]
}

pub fn c_files() -> Vec<File> {
    vec![
        File::new("driver.c", include_str!("../../../templates/c/driver.c")),
        File::new("driftcheck.h", include_str!("../../../assets/driftcheck.h")),
        File::new("Makefile", include_str!("../../../templates/c/Makefile")),
        File::new(".gitignore", "target/\n"),
    ]
}

pub fn python_files() -> Vec<File> {
    let mut files = python_package();
    files.push(File::new(
        "driver.py",
        include_str!("../../../templates/python/driver.py"),
    ));
    files
}

pub fn onnx_files() -> Vec<File> {
    let mut files = python_package();
    files.extend([
        File::new(
            ONNX_DRIVER,
            include_str!("../../../assets/onnx_driver/onnxruntime_driver.py"),
        ),
        File::new(
            "onnxruntime_layers.py",
            include_str!("../../../assets/onnx_driver/onnxruntime_layers.py"),
        ),
        File::new(
            "onnxruntime_nodes.py",
            include_str!("../../../assets/onnx_driver/onnxruntime_nodes.py"),
        ),
        File::new(
            "onnxruntime_models.py",
            include_str!("../../../assets/onnx_driver/onnxruntime_models.py"),
        ),
        File::new(
            "onnxruntime_options.py",
            include_str!("../../../assets/onnx_driver/onnxruntime_options.py"),
        ),
        File::new(
            "onnxruntime_exact.py",
            include_str!("../../../assets/onnx_driver/onnxruntime_exact.py"),
        ),
        File::new(
            "nibbles.py",
            include_str!("../../../assets/onnx_driver/nibbles.py"),
        ),
    ]);
    files
}

/// What every driver in Python needs.
fn python_package() -> Vec<File> {
    vec![
        File::new(
            "driftcheck/__init__.py",
            include_str!("../../../assets/python/__init__.py"),
        ),
        File::new(
            "driftcheck/_call.py",
            include_str!("../../../assets/python/_call.py"),
        ),
        File::new(
            "driftcheck/_driver.py",
            include_str!("../../../assets/python/_driver.py"),
        ),
        File::new(
            "driftcheck/_files.py",
            include_str!("../../../assets/python/_files.py"),
        ),
        File::new(
            "driftcheck/_marks.py",
            include_str!("../../../assets/python/_marks.py"),
        ),
        File::new(
            "driftcheck/_surroundings.py",
            include_str!("../../../assets/python/_surroundings.py"),
        ),
        File::new(
            "driftcheck/_wire.py",
            include_str!("../../../assets/python/_wire.py"),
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

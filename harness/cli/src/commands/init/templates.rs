//! The files that `init` writes. `assets/` links to those that the repository has already, so that
//! `cargo package` takes them along.

use std::path::Path;

use driftcheck_engine::hosts::LLAMA_BUILD;
use driftcheck_engine::trace::format::Format;

/// The one op that the templates' kernels offer.
pub const OFFERED: &str = "quantize";

/// The files of one folder under `assets/`, as they are to lie under the prefix.
macro_rules! assets {
    ($folder:literal, $prefix:literal, [$($name:literal),* $(,)?]) => {
        vec![$(File::new(concat!($prefix, $name), include_str!(concat!("../../../assets/", $folder, $name)))),*]
    };
}

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../../templates/", $path))
    };
}
pub(super) use {assets, template};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
    Python,
    /// No kernel of your own: onnxruntime, to trace .onnx models
    Onnx,
    /// LiteRT, to trace .tflite models
    #[value(alias = "tflite")]
    Litert,
    /// llama.cpp, to trace .gguf models
    #[value(alias = "gguf", alias = "llama.cpp")]
    Llama,
}

impl Language {
    /// The language of the suite at `root`, if it has the file that `init` wrote for its kernel.
    pub fn of_suite(root: &Path) -> Option<Self> {
        let signs = [
            ("Cargo.toml", Self::Rust),
            ("driver.c", Self::C),
            ("driver.py", Self::Python),
            ("onnxruntime_driver.py", Self::Onnx),
            ("litert_driver.py", Self::Litert),
            (LLAMA_BUILD, Self::Llama),
        ];
        let found = signs.iter().find(|(file, _)| root.join(file).is_file());
        found.map(|&(_, language)| language)
    }

    pub fn tracing(format: Format) -> Self {
        match format {
            Format::Onnx => Self::Onnx,
            Format::Tflite => Self::Litert,
            Format::Gguf => Self::Llama,
        }
    }

    /// The models that its suites trace.
    pub fn format(self) -> Option<Format> {
        Format::ALL
            .into_iter()
            .find(|&format| Self::tracing(format) == self)
    }

    /// Whether its driver is written in Python.
    pub fn runs_python(self) -> bool {
        matches!(self, Self::Python | Self::Onnx | Self::Litert)
    }

    /// Its driver, with what builds that. A Rust suite has a package instead.
    pub fn driver_files(self) -> Vec<File> {
        let mut files = match self {
            Self::Rust => return Vec::new(),
            Self::C => vec![
                File::new("driver.c", template!("c/driver.c")),
                File::new("driftcheck.h", include_str!("../../../assets/driftcheck.h")),
                File::new("Makefile", template!("c/Makefile")),
            ],
            Self::Python => vec![File::new("driver.py", template!("python/driver.py"))],
            Self::Onnx => assets!(
                "runtimes/",
                "",
                [
                    "onnxruntime_driver.py",
                    "onnxruntime_layers.py",
                    "onnxruntime_nodes.py",
                    "onnxruntime_models.py",
                    "onnxruntime_options.py",
                    "onnxruntime_exact.py"
                ]
            ),
            Self::Litert => assets!(
                "runtimes/",
                "",
                [
                    "litert_driver.py",
                    "litert_models.py",
                    "litert_pieces.py",
                    "litert_options.py",
                    "litert_exact.py",
                    "tflite_layers.py",
                    "tflite_model.py"
                ]
            ),
            Self::Llama => assets!(
                "runtimes/",
                "",
                [
                    "llama_build.py",
                    "llama/CMakeLists.txt",
                    "llama/source.txt",
                    "llama/driftcheck.h",
                    "llama/refusal.h",
                    "llama/driver.cpp",
                    "llama/session.h",
                    "llama/session.cpp",
                    "llama/graph.h",
                    "llama/graph.cpp",
                    "llama/exact.h",
                    "llama/exact.cpp",
                    "llama/kernels.h",
                    "llama/kernels.cpp"
                ]
            ),
        };
        if matches!(self, Self::Onnx | Self::Litert) {
            files.extend(assets!("runtimes/", "", ["model_calls.py", "nibbles.py"]));
        }
        if self.runs_python() {
            files.extend(assets!(
                "python/",
                "driftcheck/",
                [
                    "__init__.py",
                    "_call.py",
                    "_driver.py",
                    "_files.py",
                    "_marks.py",
                    "_surroundings.py",
                    "_wire.py"
                ]
            ));
        }
        let ignored = if self == Self::C {
            "target/\n"
        } else {
            "target/\n__pycache__/\n"
        };
        files.push(File::new(".gitignore", ignored));
        files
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
    let (example, op) = match language {
        Language::Onnx => (template!("runtimes/onnx-example.toml"), OFFERED),
        Language::Litert => (template!("runtimes/litert-example.toml"), OFFERED),
        Language::Llama => (template!("runtimes/llama-example.toml"), "block_quantize"),
        _ => (template!("example.toml"), OFFERED),
    };
    let common = match language.format() {
        Some(format) => fill(
            template!("runtimes/common.toml"),
            &[("kernel", format.kernel().into()), ("op", op.into())],
        ),
        None => template!("common.toml").to_string(),
    };
    [
        File::new("cases/example.toml", example),
        common_table(&common, unoffered),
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

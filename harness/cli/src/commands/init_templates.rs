//! The files that `init` writes. `assets/` links to those that the repository has already.

use std::path::{Path, PathBuf};

use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::params::Value;

/// The one op that the templates' kernels offer.
pub const OFFERED: &str = "quantize";

/// A path from the suite's root, and the text for it.
pub type File = (String, String);

macro_rules! embed {
    ($($path:literal <- $source:literal,)*) => {
        [$(($path.to_string(), include_str!(concat!("../../", $source)).to_string())),*].into()
    };
}

macro_rules! by_op {
    ($($op:ident)*) => {
        &[$((stringify!($op), include_str!(concat!("../../assets/cases/", stringify!($op), ".toml")))),*]
    };
}

pub const BUILT_IN_CASES: &[(&str, &str)] = by_op! {
    abs add cast choose_qparams conv2d dequantize divide dot dynamic_quantize fake_quant fully_connected multiply_add
    multiply_by_quantized_multiplier qlinear_matmul quantize quantize_multiplier reciprocal reduce_mean requantize
    safe_cast validate_bias
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
    Python,
}

struct Emulated {
    target: &'static str,
    /// Debian's name for the target, in its compiler and its libraries' folder.
    triplet: &'static str,
    qemu: &'static str,
    cpu: &'static str,
}

const EMULATED: [Emulated; 2] = [
    Emulated {
        target: "aarch64-unknown-linux-gnu",
        triplet: "aarch64-linux-gnu",
        qemu: "qemu-aarch64",
        cpu: "cortex-a53",
    },
    Emulated {
        target: "armv7-unknown-linux-gnueabihf",
        triplet: "arm-linux-gnueabihf",
        qemu: "qemu-arm",
        cpu: "cortex-a15",
    },
];

fn profile(language: Language, emulated: Option<&Emulated>) -> File {
    let target = emulated.map_or(TRIPLE, |emulated| emulated.target);
    let name = architecture(target);
    let mut text = format!("extends = \"common\"\ntarget = \"{target}\"\ndefault = true\n");
    if let Some(Emulated {
        triplet, qemu, cpu, ..
    }) = emulated
    {
        text += &format!(
            "runner = [\"{qemu}\", \"-L\", \"/usr/{triplet}\"]\nenv = {{ QEMU_CPU = \"{cpu}\" }}\n"
        );
    }
    text += &match language {
        Language::Rust => "cargo = { test = \"conformance\" }\n".to_string(),
        Language::C => {
            let compiler = emulated.map_or("cc".to_string(), |emulated| {
                format!("{}-gcc", emulated.triplet)
            });
            let driver = format!("target/{name}/driver");
            format!(
                "\n[[driver]]\nbuild = [\"make\", \"CC={compiler}\", \"{driver}\"]\ncommand = [\"{driver}\"]\n"
            )
        }
        Language::Python => "\n[[driver]]\ncommand = [\"python3\", \"driver.py\"]\n".to_string(),
    };
    (format!("arch-configs/{name}.toml"), text)
}

/// `unoffered` are ops that get cases and have no kernel yet.
fn common_table(unoffered: &[&str]) -> File {
    let mut text = include_str!("../../templates/common.toml").to_string();
    if !unoffered.is_empty() {
        let ops: String = unoffered
            .iter()
            .map(|op| format!("    \"{op}\",\n"))
            .collect();
        text += &format!("\n[[skip]]\nop = [\n{ops}]\n");
        text += "reason = \"No kernel offers these yet. Move each to `require` when one does.\"\n";
    }
    ("arch-configs/common.toml".to_string(), text)
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file() && folder.join("src/lib.rs").is_file()
}

/// The library beside the command's own source: in a checkout, or among unpacked packages.
fn library_beside(command: &Path) -> Option<PathBuf> {
    let names = [
        "driftcheck",
        concat!("driftcheck-", env!("CARGO_PKG_VERSION")),
    ];
    names
        .into_iter()
        .map(|name| command.with_file_name(name))
        .find(|folder| is_crate(folder))
}

/// How a manifest names the library.
fn dependency(chosen: Option<&Path>, command_source: &Path) -> Result<String> {
    let folder = match chosen {
        Some(folder) if is_crate(folder) => Some(folder.canonicalize().map_err(io_error(folder))?),
        Some(folder) => {
            return Err(Place::file(folder.display())
                .error("`--library` must be the driftcheck library's folder, with Cargo.toml and src/lib.rs in it"));
        }
        None => library_beside(command_source),
    };
    Ok(match folder {
        Some(folder) => format!(
            "{{ path = {} }}",
            Value::Text(folder.display().to_string()).to_toml()
        ),
        None => format!("\"={}\"", env!("CARGO_PKG_VERSION")),
    })
}

/// A whole suite, but for its goldens.
pub fn suite(language: Language, library: Option<&Path>, unoffered: &[&str]) -> Result<Vec<File>> {
    let mut files: Vec<File> = match language {
        Language::Rust => embed! {
            "src/lib.rs" <- "templates/rust/lib.rs",
            "tests/conformance.rs" <- "templates/rust/conformance.rs",
            ".cargo/config.toml" <- "assets/cargo-config.toml",
            "Cross.toml" <- "assets/Cross.toml",
        },
        Language::C => embed! {
            "driver.c" <- "templates/c/driver.c",
            "driftcheck.h" <- "assets/driftcheck.h",
            "Makefile" <- "templates/c/Makefile",
        },
        Language::Python => embed! {
            "driver.py" <- "templates/python/driver.py",
            "driftcheck/__init__.py" <- "assets/python/__init__.py",
            "driftcheck/_call.py" <- "assets/python/_call.py",
            "driftcheck/_driver.py" <- "assets/python/_driver.py",
            "driftcheck/_wire.py" <- "assets/python/_wire.py",
        },
    };
    if language == Language::Rust {
        let library = dependency(library, Path::new(env!("CARGO_MANIFEST_DIR")))?;
        let manifest =
            include_str!("../../templates/rust/manifest.toml").replace("{library}", &library);
        files.push(("Cargo.toml".to_string(), manifest));
    }
    let ignored = if language == Language::Python {
        "target/\n__pycache__/\n"
    } else {
        "target/\n"
    };
    files.extend([
        (".gitignore".to_string(), ignored.to_string()),
        (
            "cases/example.toml".to_string(),
            include_str!("../../templates/example.toml").to_string(),
        ),
        common_table(unoffered),
        profile(language, None),
    ]);
    if language != Language::Python {
        let foreign = EMULATED
            .iter()
            .filter(|emulated| architecture(emulated.target) != architecture(TRIPLE));
        files.extend(foreign.map(|emulated| profile(language, Some(emulated))));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_has_built_in_cases() {
        let with_cases: Vec<&str> = BUILT_IN_CASES.iter().map(|&(op, _)| op).collect();
        assert_eq!(
            with_cases,
            driftcheck::internals::ops::OPS.map(|op| op.name)
        );
    }

    #[test]
    fn the_dependency_is_a_version_once_the_source_is_gone() {
        let empty = tempfile::tempdir().unwrap();
        let named = dependency(None, &empty.path().join("cli")).unwrap();
        assert_eq!(named, concat!("\"=", env!("CARGO_PKG_VERSION"), "\""));
    }
}

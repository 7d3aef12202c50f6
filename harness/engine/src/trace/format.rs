//! The kinds of model that can be traced, each with its runtime.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;

use super::litert::TfliteModel;
use super::llama::GgufModel;
use super::model::Model;
use super::onnx::OnnxModel;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Onnx,
    Tflite,
    Gguf,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Onnx, Self::Tflite, Self::Gguf];

    /// By the file's mark, since a download may have lost its name. ONNX has no mark.
    pub fn of(path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
        read.map_err(io_error(path))?;
        let is_named = |name: &str| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        Ok(match start[..] {
            [b'G', b'G', b'U', b'F', ..] => Self::Gguf,
            [_, _, _, _, b'T', b'F', b'L', b'3'] => Self::Tflite,
            _ if is_named("gguf") => Self::Gguf,
            _ if is_named("tflite") => Self::Tflite,
            _ if is_named("onnx") => Self::Onnx,
            // A file of another kind is refused before any runtime is set up for it.
            _ => OnnxModel::read(path).map(|_| Self::Onnx)?,
        })
    }

    /// `has_another_form` says that it is compared with another form of itself.
    pub(super) fn read(self, path: &Path, has_another_form: bool) -> Result<Box<dyn Model>> {
        Ok(match self {
            Self::Onnx => Box::new(OnnxModel::read(path)?),
            Self::Tflite => Box::new(TfliteModel::read(path, has_another_form)?),
            Self::Gguf => Box::new(GgufModel::read(path)?),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Onnx => "ONNX",
            Self::Tflite => "TFLite",
            Self::Gguf => "GGUF",
        }
    }

    pub fn runtime(self) -> &'static str {
        match self {
            Self::Onnx => "onnxruntime",
            Self::Tflite => "LiteRT",
            Self::Gguf => "llama.cpp",
        }
    }

    /// The kernel under which the runtime's driver offers its ops.
    pub fn kernel(self) -> &'static str {
        match self {
            Self::Onnx => "onnxruntime",
            Self::Tflite => "litert",
            Self::Gguf => "llama",
        }
    }

    /// What `init --lang` calls a suite for the runtime.
    pub fn language(self) -> &'static str {
        match self {
            Self::Onnx => "onnx",
            other => other.kernel(),
        }
    }
}

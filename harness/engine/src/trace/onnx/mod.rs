//! ONNX models, on onnxruntime.

mod driver;
mod file;
mod graph;
mod names;
mod pieces;
mod runtime;
mod settings;
mod values;
mod walk;
mod weights;

pub use self::file::OnnxModel;

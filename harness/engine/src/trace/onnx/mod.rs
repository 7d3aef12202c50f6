//! ONNX models, on onnxruntime.

mod file;
mod graph;
mod names;
mod pieces;
mod replay;
mod settings;
mod values;
mod walk;
mod weights;

pub use self::file::OnnxModel;

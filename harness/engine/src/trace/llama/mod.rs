//! GGUF models, on llama.cpp. The file has no graph, so the driver copies the one that llama.cpp builds.

mod file;
mod graph;
mod replay;

pub use self::file::GgufModel;

//! TFLite models, on LiteRT. Its driver cuts the pieces, since only that has the whole schema.

mod file;
mod graph;
mod operations;
mod replay;

pub use self::file::TfliteModel;

//! The parts of onnx.proto that node tests use, under its field numbers.

use std::path::Path;

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck_core::max_size::TOML_BYTES;
use prost::Message;

#[derive(Message)]
pub struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Message)]
pub struct Node {
    /// An empty name stands for an optional input that is left out.
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, tag = "3")]
    pub integer: i64,
}

#[derive(Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    /// The bits of every type narrower than 32 too. Two 4-bit elements share an entry.
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", tag = "9")]
    pub raw_data: Vec<u8>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

/// `None` if the file is larger than the case made from it could be.
pub fn read<T: Message + Default>(path: &Path) -> Result<Option<T>> {
    if path.metadata().map_err(io_error(path))?.len() > TOML_BYTES {
        return Ok(None);
    }
    let decoded = T::decode(std::fs::read(path).map_err(io_error(path))?.as_slice());
    decoded.map(Some).map_err(|cause| {
        Place::file(path.display()).error(format!("this is truncated or not ONNX: {cause}"))
    })
}

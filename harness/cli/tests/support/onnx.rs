//! Tiny ONNX node tests, encoded field by field so that they share no declaration with the importer.

use prost::encoding::{bytes, float, int32, int64};

use super::Folder;

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT8: i32 = 3;
pub const FLOAT16: i32 = 10;
pub const DOUBLE: i32 = 11;
pub const FLOAT8E4M3FN: i32 = 17;
pub const INT4: i32 = 22;
pub const FLOAT4E2M1: i32 = 23;

pub fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(tag, &content.as_ref().to_vec(), &mut encoded);
    encoded
}

fn header(data_type: i32, dims: &[i64]) -> Vec<u8> {
    let mut encoded = Vec::new();
    int64::encode_repeated(1, dims, &mut encoded);
    int32::encode(2, &data_type, &mut encoded);
    encoded
}

pub fn raw(data_type: i32, dims: &[i64], data: &[u8]) -> Vec<u8> {
    [header(data_type, dims), field(9, data)].concat()
}

pub fn floats(dims: &[i64], data: &[f32]) -> Vec<u8> {
    let mut encoded = header(FLOAT, dims);
    float::encode_packed(4, data, &mut encoded);
    encoded
}

pub fn ints(data_type: i32, dims: &[i64], data: &[i32]) -> Vec<u8> {
    let mut encoded = header(data_type, dims);
    int32::encode_packed(5, data, &mut encoded);
    encoded
}

#[derive(Clone, Default)]
pub struct NodeTest {
    pub op: &'static str,
    pub domain: &'static str,
    pub attributes: Vec<(&'static str, i64)>,
    pub inputs: Vec<Vec<u8>>,
    /// How many of the last inputs are initializers.
    pub constants: usize,
    pub outputs: Vec<Vec<u8>>,
    pub further_nodes: usize,
}

impl NodeTest {
    pub fn new(op: &'static str, inputs: &[Vec<u8>], outputs: &[Vec<u8>]) -> Self {
        Self {
            op,
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            ..Self::default()
        }
    }

    pub fn with(mut self, attribute: &'static str, value: i64) -> Self {
        self.attributes.push((attribute, value));
        self
    }

    /// Writes it as `tests/<name>`.
    pub fn write(&self, folder: &Folder, name: &str) {
        let mut node = [field(4, self.op), field(7, self.domain)].concat();
        let mut graph = Vec::new();
        for (attribute, value) in &self.attributes {
            let mut encoded = field(1, attribute);
            int64::encode(3, value, &mut encoded);
            node.extend(field(5, encoded));
        }
        for (kind, tensors, in_node, in_graph) in [
            ("input", &self.inputs, 1, 11),
            ("output", &self.outputs, 2, 12),
        ] {
            for (number, tensor) in tensors.iter().enumerate() {
                let value = format!("{kind}_{number}");
                node.extend(field(in_node, &value));
                graph.extend(field(in_graph, field(1, &value)));
                if kind == "input" && number + self.constants >= tensors.len() {
                    graph.extend(field(5, [tensor.clone(), field(8, &value)].concat()));
                } else {
                    folder.write(&format!("tests/{name}/test_data_set_0/{value}.pb"), tensor);
                }
            }
        }
        graph.extend(field(1, node).repeat(1 + self.further_nodes));
        folder.write(&format!("tests/{name}/model.onnx"), field(7, graph));
    }
}

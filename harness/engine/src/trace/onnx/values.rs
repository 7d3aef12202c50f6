//! Which of onnxruntime's operators give quantized codes or labels, and which only pass values on.

use crate::onnx::proto::Node;
use crate::trace::graph::Gives;

/// Each element of the first output is one of the first input's, or a constant.
const PASSING_ON: [&str; 25] = [
    "Cast",
    "CastLike",
    "Clip",
    "Compress",
    "DepthToSpace",
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "GatherND",
    "Identity",
    "MaxPool",
    "NhwcMaxPool",
    "Pad",
    "ReduceMax",
    "ReduceMin",
    "Relu",
    "Reshape",
    "Resize",
    "Slice",
    "SpaceToDepth",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
];
const QUANTIZING: [&str; 5] = [
    "ConvInteger",
    "DynamicQuantizeLinear",
    "MatMulInteger",
    "QGemm",
    "QuantizeLinear",
];

/// For the node's first outputs.
pub fn given_by(node: &Node, constants: &[String]) -> Vec<Gives> {
    let values_of = |inputs: std::ops::Range<usize>| {
        Gives::ValuesOf(
            inputs
                .filter_map(|position| node.input(position).cloned())
                .collect(),
        )
    };
    let reads_a_table = node.input(0).is_some_and(|data| constants.contains(data));
    match node.op_type.as_str() {
        // An entry of a stored table is the index under another name.
        "Gather" | "GatherElements" | "GatherND" if reads_a_table => vec![values_of(1..2)],
        "Shape" | "Size" => vec![Gives::Shape],
        "Hardmax" => vec![Gives::Labels],
        "Concat" => vec![values_of(0..node.inputs.len())],
        "Where" => vec![values_of(1..3)],
        "Split" => node.outputs.iter().map(|_| values_of(0..1)).collect(),
        "OneHot" | "TopK" => vec![values_of(0..1)],
        op if PASSING_ON.contains(&op) => vec![values_of(0..1)],
        op if QUANTIZING.contains(&op) || op.starts_with("QLinear") => {
            node.outputs.iter().map(|_| Gives::Codes).collect()
        }
        _ => Vec::new(),
    }
}

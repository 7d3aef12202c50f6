//! onnxruntime's optimised graph, in the terms that tracing works with.

use std::collections::HashMap;

use driftcheck_core::digest::Digest;
use itertools::Itertools;
use prost::Message;

use super::names::{Names, UserGraph, converts_precision};
use super::pieces::Optimised;
use super::{values, walk};
use crate::onnx::operations;
use crate::onnx::proto;
use crate::trace::graph::{Graph, Node};
use crate::trace::restate::can_restate;

/// `fed` are the inputs that the run is given.
pub fn of(optimised: &Optimised, user_graph: &UserGraph, fed: &[&str]) -> Graph {
    let names = Names::of(&optimised.nodes, user_graph);
    let is_constant = |name: &String| optimised.is_stored(name) && !fed.contains(&name.as_str());
    let node = |node: &proto::Node| {
        let read = walk::reads(node).into_iter().cloned();
        let (constants, inputs): (Vec<_>, _) = read.partition(is_constant);
        let outputs = node.outputs.iter().filter(|name| !name.is_empty());
        let (name, covers) = names.name_and_covers(node);
        Node {
            name,
            runtime_name: node.name.clone(),
            op: node.op_type.clone(),
            kind: kind(node),
            family: family(node),
            gives: values::given_by(node, &constants),
            only_converts: converts_precision(node),
            derived: Vec::new(),
            covers,
            signature: signature(node, &constants),
            inputs,
            constants,
            outputs: outputs.cloned().collect(),
            operation: operations::of(node, optimised.opset()).filter(can_restate),
        }
    };
    let mut nodes = optimised.nodes.iter().map(node).collect_vec();
    name_added_nodes(&mut nodes);
    Graph::new(nodes, names.into_identities())
}

/// The runtime adds nodes as it inlines a function or changes a layout. Each is put down to the
/// user's node that it works for, which is the first that its result reaches.
fn name_added_nodes(nodes: &mut [Node]) {
    let mut served: HashMap<String, String> = HashMap::new();
    for node in nodes.iter_mut().rev() {
        let reached = node.outputs.iter().find_map(|output| served.get(output));
        let users_node = if node.covers.is_empty() {
            reached.cloned()
        } else {
            Some(node.name.clone())
        };
        let Some(users_node) = users_node else {
            continue;
        };
        if node.covers.is_empty() {
            node.name = format!("{users_node} ({})", node.name);
            node.covers.push(users_node.clone());
        }
        served.extend(
            node.inputs
                .iter()
                .map(|input| (input.clone(), users_node.clone())),
        );
    }
}

fn kind(node: &proto::Node) -> String {
    let op = &node.op_type;
    if node.domain == "com.microsoft.nchwc" && !op.starts_with("Reorder") {
        format!("{op} (NCHWc)")
    } else if node.integer("channels_last") == Some(1) {
        format!("{op} (NHWC)")
    } else {
        op.clone()
    }
}

fn family(node: &proto::Node) -> String {
    let op = node.op_type.trim_start_matches("Nhwc");
    match op.trim_start_matches("Fused") {
        "Gemm" => "MatMul".to_string(),
        op => op.to_string(),
    }
}

fn signature(node: &proto::Node, constants: &[String]) -> String {
    let unconnected = proto::Node {
        name: String::new(),
        inputs: constants.to_vec(),
        outputs: Vec::new(),
        ..node.clone()
    };
    Digest::default().with(unconnected.encode_to_vec()).finish()
}

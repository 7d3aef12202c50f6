//! Cutting some nodes out of the optimised graph, as a model of their own.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use prost::Message;

use super::walk::{self, Visited};
use crate::onnx::proto::{self, Model, Node, Tensor, ValueInfo};

/// From this version on, an initializer is a constant unless it is also listed as an input.
const LEAST_IR_VERSION: i64 = 4;

/// The model as the runtime saved it, once it had optimised it.
#[derive(Default)]
pub struct Optimised {
    /// Everything but the graph.
    frame: Model,
    pub nodes: Vec<Node>,
    pub initializers: HashMap<String, Tensor>,
    sparse: Vec<proto::SparseTensor>,
    /// The initializers that an input may replace. The runtime does not prepare these ahead of a
    /// run.
    replaceable: HashSet<String>,
}

/// A model whose outputs are in the order in which they were asked for.
pub struct Cut {
    pub model: Model,
    pub outputs: Vec<String>,
}

/// A tensor of any shape.
pub fn declaration(name: &str, data_type: i32) -> ValueInfo {
    let tensor = Some(proto::TensorType {
        data_type,
        shape: None,
    });
    ValueInfo {
        name: name.to_string(),
        encoded_type: proto::Type { tensor }.encode_to_vec(),
    }
}

impl Optimised {
    pub fn new(mut frame: Model) -> Self {
        // The runtime saves these in no fixed order, and we compare nodes and saved cases.
        frame.opsets.sort_by(|a, b| a.domain.cmp(&b.domain));
        walk::model(&mut frame, &mut |part| {
            if let Visited::Node(node) = part {
                node.attributes.sort_by(|a, b| a.name.cmp(&b.name));
            }
        });
        let graph = frame.graph.take().unwrap_or_default();
        let mut replaceable = HashSet::new();
        if frame.ir_version >= LEAST_IR_VERSION {
            replaceable.extend(graph.inputs.into_iter().map(|input| input.name));
        }
        frame.ir_version = frame.ir_version.max(LEAST_IR_VERSION);
        let by_name = graph
            .initializers
            .into_iter()
            .map(|initializer| (initializer.name.clone(), initializer));
        Self {
            frame,
            nodes: graph.nodes,
            initializers: by_name.collect(),
            replaceable,
            sparse: graph.sparse_initializers,
        }
    }

    /// The version of the standard operators.
    pub fn opset(&self) -> i64 {
        let mut opsets = self.frame.opsets.iter();
        let standard = opsets.find(|opset| matches!(opset.domain.as_str(), "" | "ai.onnx"));
        standard.map_or(0, |opset| opset.version)
    }

    pub fn is_stored(&self, name: &str) -> bool {
        self.initializers.contains_key(name)
            || self.sparse.iter().any(|sparse| is_named(sparse, name))
    }

    /// The nodes at `positions`. They read `inputs` in place of whatever else has those names.
    pub fn cut(&self, positions: &[usize], mut inputs: Vec<ValueInfo>, outputs: &[String]) -> Cut {
        let fed: HashSet<String> = inputs.iter().map(|input| input.name.clone()).collect();
        let as_computed = |name: &String| {
            if fed.contains(name) {
                format!("{name}/driftcheck-computed")
            } else {
                name.clone()
            }
        };
        let node = |&position: &usize| Node {
            outputs: self.nodes[position]
                .outputs
                .iter()
                .map(as_computed)
                .collect(),
            ..self.nodes[position].clone()
        };
        let nodes = positions.iter().map(node).collect_vec();
        let read = nodes.iter().flat_map(walk::reads).unique();
        let unfed = read.filter(|name| !fed.contains(*name)).collect_vec();

        let stored = unfed.iter().filter_map(|name| self.initializers.get(*name));
        let initializers = stored.cloned().collect_vec();
        let replaceable = initializers
            .iter()
            .filter(|initializer| self.replaceable.contains(&initializer.name));
        inputs.extend(
            replaceable.map(|initializer| declaration(&initializer.name, initializer.data_type)),
        );
        let is_read =
            |sparse: &&proto::SparseTensor| unfed.iter().any(|name| is_named(sparse, name));
        let sparse_initializers = self.sparse.iter().filter(is_read).cloned().collect();

        let outputs = outputs.iter().map(as_computed).collect_vec();
        // The runtime works out an output's type.
        let untyped = |name: &String| ValueInfo {
            name: name.clone(),
            encoded_type: Vec::new(),
        };
        let graph = proto::Graph {
            name: "piece".to_string(),
            outputs: outputs.iter().map(untyped).collect(),
            nodes,
            initializers,
            sparse_initializers,
            inputs,
            value_infos: Vec::new(),
        };
        let model = Model {
            graph: Some(graph),
            ..self.frame.clone()
        };
        Cut { model, outputs }
    }
}

fn is_named(sparse: &proto::SparseTensor, name: &str) -> bool {
    sparse
        .values
        .as_ref()
        .is_some_and(|values| values.name == name)
}

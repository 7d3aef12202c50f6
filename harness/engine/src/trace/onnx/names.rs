//! Finding the user's nodes and tensors again, behind the names that the optimiser made up.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::walk;
use crate::onnx::proto;
use crate::trace::graph::Identity;

/// What the optimiser appends to the name of a node or a tensor that it replaces. Longer ones come
/// first.
const SUFFIXES: [&str; 5] = [
    "/MatMulAddFusion",
    "/duplicated",
    "_bn_nchwc",
    "_mul_nchwc",
    "_nchwc",
];
/// It appends this and a number to a name that is taken.
const TOKEN: &str = "_token_";

/// Where it has no kernel for f16, it holds a tensor in f32 under this and the tensor's name. The
/// casts that it adds are called so too.
const WIDENED: &str = "InsertedPrecisionFreeCast_";

pub fn converts_precision(node: &proto::Node) -> bool {
    node.op_type == "Cast" && node.name.starts_with(WIDENED)
}

struct UserNode {
    name: String,
    op: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    /// Whether it depends on an input of the model. The optimiser computes the others ahead.
    varies: bool,
}

/// The graph as the user wrote it.
#[derive(Default)]
pub struct UserGraph {
    nodes: Vec<UserNode>,
    inputs: HashSet<String>,
    /// These three give positions in `nodes`.
    by_name: HashMap<String, usize>,
    producers: HashMap<String, usize>,
    readers: HashMap<String, Vec<usize>>,
}

/// A node need not have a name, and then goes by that of its first output.
pub fn name_of(node: &proto::Node) -> &str {
    let mut names = std::iter::once(&node.name).chain(&node.outputs);
    names
        .find(|candidate| !candidate.is_empty())
        .unwrap_or(&node.op_type)
}

/// `name`, and then what is left of it as each of the optimiser's suffixes comes off.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        let token = name.rsplit_once(TOKEN);
        let numbered = token.filter(|(_, number)| number.parse::<u32>().is_ok());
        let suffixed = || SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
        numbered.map(|(stem, _)| stem).or_else(suffixed)
    })
}

impl UserGraph {
    pub fn of(graph: &proto::Graph) -> Self {
        let stored: HashSet<&String> = walk::initializer_names(graph).collect();
        let inputs = graph.inputs.iter().map(|input| &input.name);
        let mut varying: HashSet<&String> = inputs
            .clone()
            .filter(|input| !stored.contains(input))
            .collect();
        let mut user = Self {
            inputs: inputs.cloned().collect(),
            ..Self::default()
        };
        for (position, node) in graph.nodes.iter().enumerate() {
            let read = walk::reads(node);
            let varies = read.iter().any(|name| varying.contains(name));
            if varies {
                varying.extend(&node.outputs);
            }
            for &name in &read {
                user.readers.entry(name.clone()).or_default().push(position);
            }
            for name in node.outputs.iter().filter(|name| !name.is_empty()) {
                user.producers.insert(name.clone(), position);
            }
            if !node.name.is_empty() {
                user.by_name.insert(node.name.clone(), position);
            }
            user.nodes.push(UserNode {
                name: name_of(node).to_string(),
                op: node.op_type.clone(),
                inputs: read.into_iter().cloned().collect(),
                outputs: node.outputs.clone(),
                varies,
            });
        }
        user
    }

    fn has_tensor(&self, name: &str) -> bool {
        self.producers.contains_key(name) || self.inputs.contains(name)
    }

    fn producer(&self, tensor: &str) -> Option<&UserNode> {
        Some(&self.nodes[*self.producers.get(tensor)?])
    }

    /// The user's node that the optimiser named `node` after, directly or by way of its output.
    fn namesake(&self, node: &proto::Node) -> Option<&UserNode> {
        let by_name = || stems(&node.name).find_map(|stem| self.by_name.get(stem));
        let by_output = || stems(&node.name).find_map(|stem| self.producers.get(stem));
        let position = if node.name.contains("_nchwc") {
            by_output()
        } else {
            by_name()
        };
        Some(&self.nodes[*position?])
    }

    /// The output of the one node that reads `tensor`, if that is one of `ops`.
    fn after<'a>(&'a self, tensor: &str, ops: &[&str]) -> Option<&'a String> {
        let &[reader] = self.readers.get(tensor)?.as_slice() else {
            return None;
        };
        let reader = &self.nodes[reader];
        let output = reader.outputs.first();
        output.filter(|_| ops.contains(&reader.op.as_str()))
    }
}

/// The user's names for what is in one optimised graph.
pub struct Names<'a> {
    user: &'a UserGraph,
    identities: HashMap<String, Identity>,
    /// The user's tensors that the optimised graph holds in some form.
    held: HashSet<String>,
}

impl<'a> Names<'a> {
    pub fn of(nodes: &[proto::Node], user: &'a UserGraph) -> Self {
        let mut names = Self {
            user,
            identities: HashMap::new(),
            held: HashSet::new(),
        };
        for tensor in user
            .inputs
            .iter()
            .chain(nodes.iter().flat_map(|node| &node.outputs))
        {
            if user.has_tensor(tensor) {
                let identity = Identity {
                    name: tensor.clone(),
                    is_deduced: false,
                };
                names.identities.insert(tensor.clone(), identity);
            } else if let Some(own) = tensor
                .strip_prefix(WIDENED)
                .filter(|own| user.has_tensor(own))
            {
                names.deduce(tensor, Some(own.to_string()));
            }
        }
        // What a tensor is moved into is surer than what its node's name suggests, so that goes
        // first.
        for node in nodes.iter().rev() {
            if let Some((input, output)) = names.moved_by(node) {
                names.deduce(input, names.user_name(output).cloned());
            }
        }
        for node in nodes {
            match (names.moved_by(node), node.outputs.first()) {
                (Some((input, output)), _) => names.deduce(output, names.user_name(input).cloned()),
                (None, Some(output)) => names.deduce(output, names.result_of(node).cloned()),
                (None, None) => {}
            }
        }
        names.held = names
            .identities
            .values()
            .map(|identity| identity.name.clone())
            .collect();
        names
    }

    pub fn into_identities(self) -> HashMap<String, Identity> {
        self.identities
    }

    fn user_name(&self, tensor: &str) -> Option<&String> {
        Some(&self.identities.get(tensor)?.name)
    }

    fn deduce(&mut self, tensor: &str, name: Option<String>) {
        if let Some(name) = name {
            self.identities
                .entry(tensor.to_string())
                .or_insert(Identity {
                    name,
                    is_deduced: true,
                });
        }
    }

    /// The input and output of a node that the optimiser added to change a layout or a type.
    fn moved_by<'n>(&self, node: &'n proto::Node) -> Option<(&'n String, &'n String)> {
        let (input, output) = (node.inputs.first()?, node.outputs.first()?);
        let users_own = self
            .user
            .producer(output)
            .is_some_and(|producer| producer.op == "Transpose");
        let only_moves = match node.op_type.as_str() {
            "ReorderInput" | "ReorderOutput" => true,
            "Transpose" => !self.user.by_name.contains_key(&node.name),
            _ => false,
        };
        (converts_precision(node) || (only_moves && !users_own)).then_some((input, output))
    }

    /// The user's tensor that a renamed node computes, with the nodes that were fused into it.
    fn result_of(&self, node: &proto::Node) -> Option<&'a String> {
        let user = self.user;
        let namesake = user.namesake(node)?;
        let mut result = namesake.outputs.first()?;
        // The fourth input of a float convolution is a tensor that it adds.
        let adds = matches!(node.op_type.as_str(), "Conv" | "FusedConv") && node.input(3).is_some();
        if adds && !matches!(namesake.op.as_str(), "Add" | "Sum") {
            result = user.after(result, &["Add", "Sum"])?;
        }
        if let Some(activation) = node.text("activation")
            && user.producer(result)?.op != activation
        {
            result = user.after(result, &[activation])?;
        }
        if self.works_on_codes(node, namesake) {
            result = user.after(result, &["Relu", "Clip"]).unwrap_or(result);
            result = user.after(result, &["QuantizeLinear"])?;
        }
        Some(result)
    }

    /// Whether `node` reads the codes that its float `namesake` had dequantized for it.
    fn works_on_codes(&self, node: &proto::Node, namesake: &UserNode) -> bool {
        let source = namesake
            .inputs
            .first()
            .and_then(|input| self.user.producer(input));
        let source = source.filter(|producer| producer.op == "DequantizeLinear");
        let codes = source.and_then(|node| node.inputs.first());
        let read = node.inputs.first().and_then(|input| self.user_name(input));
        codes.is_some() && (codes == read || node.op_type.starts_with("QLinear"))
    }

    /// The user's nodes whose work `node` does, in their order.
    fn covered(&self, node: &proto::Node) -> Vec<&'a UserNode> {
        if self.moved_by(node).is_some() {
            return Vec::new();
        }
        let mut covered = BTreeSet::new();
        let mut pending = Vec::from_iter(
            node.outputs
                .iter()
                .filter_map(|output| self.user_name(output)),
        );
        while let Some(tensor) = pending.pop() {
            if let Some(&producer) = self.user.producers.get(tensor)
                && covered.insert(producer)
            {
                let is_inside = |input: &&String| {
                    !self.held.contains(*input)
                        && self
                            .user
                            .producer(input)
                            .is_some_and(|producer| producer.varies)
                };
                pending.extend(self.user.nodes[producer].inputs.iter().filter(is_inside));
            }
        }
        covered
            .iter()
            .map(|&position| &self.user.nodes[position])
            .collect()
    }

    /// The name that the user would know `node` by, and those of the nodes whose work it does.
    pub fn name_and_covers(&self, node: &proto::Node) -> (String, Vec<String>) {
        let mut covered = self.covered(node);
        let namesake = self.user.namesake(node);
        if covered.is_empty() {
            covered.extend(namesake);
        }
        // A fused node is known by the product in it, if it has one.
        let is_product = |op: &str| {
            ["MatMul", "Conv", "Gemm"]
                .iter()
                .any(|product_op| op.contains(product_op))
        };
        let product = covered
            .iter()
            .rfind(|user_node| is_product(&user_node.op) && is_product(&node.op_type));
        let same_op = namesake.filter(|user_node| user_node.op == node.op_type);
        let chosen = same_op.or(product.copied()).or(namesake);
        let name = chosen.or(covered.last().copied());
        let name = name.map_or(name_of(node), |user_node| &user_node.name);
        let covers = covered
            .iter()
            .map(|user_node| user_node.name.clone())
            .collect();
        (name.to_string(), covers)
    }
}

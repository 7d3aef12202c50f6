//! The graph that a runtime really runs, after its optimisations.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use crate::operation::Operation;

#[derive(Clone)]
pub struct Node {
    /// The name of the user's node that this one stands for, if there is one.
    pub name: String,
    pub runtime_name: String,
    pub op: String,
    /// The op, with the variant of it that the runtime chose, such as "Conv (NCHWc)".
    pub kind: String,
    /// The same for all the variants of an op, and for the op with others fused onto it.
    pub family: String,
    /// The user's nodes whose work this one does.
    pub covers: Vec<String>,
    /// The tensors that it reads, other than constants. A control-flow node reads what its branches
    /// read.
    pub inputs: Vec<String>,
    pub constants: Vec<String>,
    pub outputs: Vec<String>,
    /// What its first outputs hold. Any further ones are `Other`.
    pub gives: Vec<Gives>,
    /// Two nodes have the same one if they do the same to their inputs.
    pub signature: String,
    /// What it computes, if that is one of our ops or is made of them.
    pub operation: Option<Operation>,
    /// Operands of the `operation` that are no tensors of the graph.
    pub derived: Vec<(String, Derived)>,
    /// Whether the runtime added it, to give a kernel the float type that it takes.
    pub only_converts: bool,
}

#[derive(Clone)]
pub enum Derived {
    /// Such as scales, where a format keeps those beside a tensor.
    Values(Tensor),
    /// An operand, with its axes in this order.
    Permuted(String, [usize; 4]),
}

impl Node {
    /// Of several nodes that are judged as one, the greatest by this is where the work is.
    pub fn importance(&self) -> impl Ord + use<> {
        let does_arithmetic = !matches!(
            self.operation,
            None | Some(Operation::Cast { .. } | Operation::Quantize { .. })
        );
        let passes_on = matches!(self.gives.first(), Some(Gives::ValuesOf(_)));
        (
            does_arithmetic,
            !passes_on,
            self.constants.len() + self.inputs.len(),
        )
    }
}

#[derive(Clone)]
pub enum Gives {
    /// Integers that stand for real numbers.
    Codes,
    /// Labels, though their type is a float.
    Labels,
    /// The values of these tensors, only moved, picked or converted.
    ValuesOf(Vec<String>),
    /// A tensor's lengths.
    Shape,
    Other,
}

/// Which tensor of the user's model a tensor of the graph holds.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    /// The runtime renamed the tensor, so `name` is inferred, and the elements may be in another
    /// layout.
    pub is_deduced: bool,
}

pub struct Graph {
    /// Each node comes after those that it reads from.
    pub nodes: Vec<Node>,
    pub identities: HashMap<String, Identity>,
    producers: HashMap<String, usize>,
}

/// The nodes that compute some tensors from tensors that are already known.
pub struct Cone {
    /// Positions in the graph, in its order.
    pub nodes: Vec<usize>,
    /// The known tensors that they read.
    pub inputs: Vec<String>,
}

impl Graph {
    pub fn new(nodes: Vec<Node>, identities: HashMap<String, Identity>) -> Self {
        let mut producers = HashMap::new();
        for (position, node) in nodes.iter().enumerate() {
            producers.extend(node.outputs.iter().map(|name| (name.clone(), position)));
        }
        Self {
            nodes,
            identities,
            producers,
        }
    }

    pub fn producer(&self, tensor: &str) -> Option<&Node> {
        Some(&self.nodes[*self.producers.get(tensor)?])
    }

    /// The tensors that depend on nothing but the shapes of others.
    pub fn shape_tensors(&self) -> HashSet<&String> {
        let mut found = HashSet::new();
        for node in &self.nodes {
            let follows =
                !node.inputs.is_empty() && node.inputs.iter().all(|name| found.contains(name));
            if follows || matches!(node.gives.first(), Some(Gives::Shape)) {
                found.extend(&node.outputs);
            }
        }
        found
    }

    /// What it takes to compute `outputs` afresh, from the tensors that `is_known` accepts.
    pub fn cone(&self, outputs: &[String], is_known: impl Fn(&str) -> bool) -> Cone {
        let mut nodes = BTreeSet::new();
        let mut seen = HashSet::new();
        let mut pending: Vec<&String> = outputs.iter().collect();
        while let Some(tensor) = pending.pop() {
            if let Some(&producer) = self.producers.get(tensor)
                && nodes.insert(producer)
            {
                let inputs = self.nodes[producer].inputs.iter();
                pending.extend(inputs.filter(|input| !is_known(input) && seen.insert(*input)));
            }
        }
        let read = nodes.iter().flat_map(|&node| &self.nodes[node].inputs);
        let inputs = read.filter(|input| is_known(input)).unique().cloned();
        Cone {
            inputs: inputs.collect(),
            nodes: nodes.into_iter().collect(),
        }
    }
}

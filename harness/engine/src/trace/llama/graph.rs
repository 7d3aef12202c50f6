//! The graph that llama.cpp's driver lists, in the terms that tracing works with.

use std::collections::{BTreeMap, HashMap};

use driftcheck_core::digest::Digest;
use driftcheck_core::params::Params;
use itertools::Itertools;
use serde::Deserialize;

use super::file::{OUTPUT, Weights};
use crate::operation::Operation;
use crate::trace::graph::{Gives, Graph, Identity, Node};
use crate::trace::replay::Numbers;

/// ggml's operators that do no arithmetic, beyond converting.
const ONLY_MOVING: [&str; 8] = [
    "CONCAT", "CONT", "CPY", "DUP", "GET_ROWS", "PAD", "REPEAT", "SET_ROWS",
];
/// Those that are a function of ours.
const FUNCTIONS: [(&str, &str); 6] = [
    ("EXP", "exp"),
    ("GELU_ERF", "gelu"),
    ("LOG", "log"),
    ("SIGMOID", "sigmoid"),
    ("SILU", "silu"),
    ("TANH", "tanh"),
];

/// How a node sees a value, or some weights. ggml lists the innermost axis first.
#[derive(Debug, Deserialize)]
pub struct View {
    #[serde(rename = "type")]
    pub type_name: String,
    pub lengths: [usize; 4],
    /// In bytes, as the offset is.
    pub strides: [usize; 4],
    pub offset: usize,
    pub value: Option<usize>,
    pub weights: Option<String>,
}

#[derive(Deserialize)]
pub struct Listed {
    name: String,
    pub op: String,
    /// The op, or the function that it applies.
    variant: String,
    pub params: Vec<i32>,
    result: View,
    #[serde(default)]
    pub sources: BTreeMap<usize, View>,
    /// For a node that writes into a tensor: that tensor's value until then.
    pub overwritten: Option<usize>,
}

/// A graph while it is built.
pub struct Naming<'a> {
    pub weights: &'a Weights,
    /// The model's file.
    pub file: &'a str,
    pub numbers: Numbers,
    /// By the numbers of the values.
    pub names: HashMap<usize, String>,
}

impl Naming<'_> {
    pub fn graph(&mut self, listed: &[Listed]) -> Graph {
        let (mut nodes, mut identities) = (Vec::new(), HashMap::new());
        let mut computed = HashMap::new();
        // Such as "-12", from the last name that had one.
        let mut layer = "";
        for (position, own) in listed.iter().enumerate() {
            // ggml numbers a node that has no name, and names a copy or a view after its source.
            let is_named = own.overwritten.is_none()
                && !own.name.starts_with("node_")
                && !own.name.contains(' ');
            if let Some(at) = own.name.rfind('-').filter(|_| is_named) {
                layer = &own.name[at..];
            }
            let name = match own.name.as_str() {
                "result_output" if own.overwritten.is_none() => OUTPUT.to_string(),
                name if is_named => name.to_string(),
                _ => format!("{}{layer}", own.variant.to_lowercase()),
            };
            let value = own.result.value.unwrap_or_default();
            let name = self.numbers.add_tensor(&name, value);
            self.numbers.nodes.push(position);
            // A cache may be laid out in several ways, and a name of ours may stand for another node elsewhere.
            if own.overwritten.is_none() {
                identities.insert(
                    name.clone(),
                    Identity {
                        name: name.clone(),
                        is_deduced: !is_named,
                    },
                );
            }
            nodes.push(self.node(own, &name, &computed));
            self.names.insert(value, name);
            computed.insert(value, own);
        }
        Graph::new(nodes, identities)
    }

    /// `computed` has the node behind each value that is no constant.
    fn node(&mut self, own: &Listed, name: &str, computed: &HashMap<usize, &Listed>) -> Node {
        let (mut inputs, mut constants) = (Vec::new(), Vec::new());
        for value in own
            .sources
            .values()
            .filter_map(|source| source.value)
            .chain(own.overwritten)
            .unique()
        {
            // A constant goes by its first reader, which is the same in another graph of the model.
            let first_read = || {
                self.numbers
                    .add_tensor(&format!("an input of {name}"), value)
            };
            let read = self.names.entry(value).or_insert_with(first_read).clone();
            if computed.contains_key(&value) {
                &mut inputs
            } else {
                &mut constants
            }
            .push(read);
        }
        let seen = |view: &View| {
            format!(
                "{:?}",
                (
                    &view.type_name,
                    view.lengths,
                    view.strides,
                    view.offset,
                    view.weights.as_ref().map(|name| (self.file, name))
                )
            )
        };
        let views = own
            .sources
            .values()
            .chain([&own.result])
            .map(seen)
            .join(" ");
        Node {
            name: name.to_string(),
            runtime_name: own.name.clone(),
            op: own.variant.clone(),
            kind: own.variant.clone(),
            family: own.variant.clone(),
            covers: vec![name.to_string()],
            outputs: vec![name.to_string()],
            gives: vec![match own.result.type_name.as_str() {
                name if name.starts_with(['q', 'b']) => Gives::Codes,
                _ if ONLY_MOVING.contains(&own.op.as_str()) => Gives::ValuesOf(inputs.clone()),
                _ => Gives::Other,
            }],
            signature: Digest::default()
                .with(format!("{} {:?} {views}", own.op, own.params))
                .finish(),
            operation: self.operation(own, computed),
            derived: Vec::new(),
            only_converts: false,
            inputs,
            constants,
        }
    }

    fn operation(&self, own: &Listed, computed: &HashMap<usize, &Listed>) -> Option<Operation> {
        // The name of a source that views all of a value of f32, with the elements in their order.
        let whole = |slot: usize| {
            let view = own
                .sources
                .get(&slot)
                .filter(|view| view.type_name == "f32" && own.overwritten.is_none())?;
            let maker = computed
                .get(&view.value?)
                .filter(|maker| maker.overwritten.is_none())?;
            let mut bytes = size_of::<f32>();
            for (length, stride) in view.lengths.into_iter().zip(view.strides) {
                (length == 1 || stride == bytes).then(|| bytes *= length)?;
            }
            (bytes == maker.result.lengths[3] * maker.result.strides[3]).then(|| {
                (
                    self.names[&view.value.unwrap_or_default()].clone(),
                    &maker.result,
                )
            })
        };
        if own.op == "MUL_MAT" {
            let view = own.sources.get(&0)?;
            let weights = self.weights.get(view.weights.as_ref()?)?;
            let is_all = view.lengths == [weights.depth, weights.rows, 1, 1];
            return is_all.then_some(Operation::StoredProduct {
                x: whole(1)?.0,
                weights: weights.clone(),
            });
        }
        let (_, op) = FUNCTIONS.iter().find(|(known, _)| *known == own.variant)?;
        let (x, _) = whole(0).filter(|(_, value)| value.lengths == own.result.lengths)?;
        Some(Operation::Elementwise {
            op,
            params: Params::new(),
            inputs: vec![x],
        })
    }
}

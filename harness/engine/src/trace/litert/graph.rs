//! A TFLite graph, in the terms that tracing works with.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck_core::digest::Digest;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::operations::Restating;
use crate::tflite::model::{Graph, Hindrance, Operator, elements, signature_names, stored_bytes};
use crate::tflite::{dequantized, layers, unpacked_weights};
use crate::trace::graph::{Gives, Node};
use crate::trace::replay::Numbers;

/// Weights, as they lie in the file.
struct Constant {
    stored: Spec,
    start: u64,
    /// What the operators read, if that is the weights dequantized.
    plain: Option<Spec>,
}

pub struct Described {
    pub path: PathBuf,
    /// Whether each tensor of codes is seen as the floats that it stands for.
    pub in_reals: bool,
    /// For each tensor of the file.
    pub names: Vec<String>,
    pub numbers: Numbers,
    /// The operators that only unpack weights count as part of those that read them.
    pub nodes: Vec<Node>,
    constants: HashMap<String, Constant>,
}

impl Described {
    pub fn of(
        graph: &Graph<'_>,
        bytes: &[u8],
        path: &Path,
        in_reals: bool,
    ) -> Result<Self, Hindrance> {
        let mut described = Self {
            path: path.to_owned(),
            in_reals,
            names: Vec::new(),
            numbers: Numbers::default(),
            nodes: Vec::new(),
            constants: HashMap::new(),
        };
        described.name_tensors(graph, signature_names(bytes)?)?;
        described.find_constants(graph, bytes);
        let mut variables: HashSet<usize> = graph.inputs.iter().copied().collect();
        let mut is_stored =
            Vec::from_iter(graph.tensors.iter().map(|tensor| !tensor.data.is_empty()));
        for (number, operator) in graph.operators.iter().enumerate() {
            let unpacks = matches!(operator.name.as_str(), "DEQUANTIZE" | "DENSIFY");
            match (&operator.inputs[..], &operator.outputs[..]) {
                (_, []) => {}
                (&[Some(packed)], &[plain]) if unpacks && is_stored[packed] => {
                    is_stored[plain] = true
                }
                _ => {
                    described
                        .nodes
                        .push(described.node(graph, operator, &variables));
                    described.numbers.nodes.push(number);
                    variables.extend(&operator.outputs);
                }
            }
        }
        Ok(described)
    }

    /// Inputs and outputs are named first and weights last, since only the first of a name keeps it.
    fn name_tensors(
        &mut self,
        graph: &Graph<'_>,
        signature: HashMap<usize, String>,
    ) -> Result<(), Hindrance> {
        self.names.resize(graph.tensors.len(), String::new());
        let is_outer = |at: &usize| graph.inputs.contains(at) || graph.outputs.contains(at);
        for at in (0..graph.tensors.len())
            .sorted_by_cached_key(|&at| (!is_outer(&at), !graph.tensors[at].data.is_empty()))
        {
            let own = graph.tensors[at].name()?;
            let name = match signature.get(&at) {
                Some(name) => name,
                None if is_outer(&at) => &own,
                // TensorFlow's converter joins the names of all the nodes that it fused.
                None => own.split(';').next().unwrap_or_default(),
            };
            let numbered = format!("tensor {at}");
            self.names[at] = self
                .numbers
                .add_tensor(if name.is_empty() { &numbered } else { name }, at);
        }
        Ok(())
    }

    fn find_constants(&mut self, graph: &Graph<'_>, bytes: &[u8]) {
        let unpacked = unpacked_weights(graph);
        let constant = |at: usize| {
            let packed = graph.tensors[unpacked.get(&at).copied().unwrap_or(at)];
            let stored = packed
                .spec("stored")
                .or_else(|_| packed.unquantized("stored"))
                .ok()?;
            let plain = unpacked
                .get(&at)
                .map(|_| graph.tensors[at].unquantized("plain"))
                .transpose()
                .ok()?;
            let is_whole = !packed.data.is_empty()
                && packed.data.len() >= stored_bytes(&stored)
                && plain
                    .as_ref()
                    .is_none_or(|plain| plain.shape == stored.shape);
            is_whole.then(|| Constant {
                start: (packed.data.as_ptr().addr() - bytes.as_ptr().addr()) as u64,
                stored,
                plain,
            })
        };
        let named = self.names.iter().enumerate();
        self.constants = named
            .filter_map(|(at, name)| Some((name.clone(), constant(at)?)))
            .collect();
    }

    /// `variables` are the model's inputs, and what earlier nodes compute.
    fn node(&self, graph: &Graph<'_>, operator: &Operator<'_>, variables: &HashSet<usize>) -> Node {
        let named = |at: &usize| self.names[*at].clone();
        let read = operator.inputs.iter().flatten();
        let inputs = read
            .clone()
            .filter(|at| variables.contains(at))
            .unique()
            .map(named)
            .collect_vec();
        let constants = read
            .clone()
            .unique()
            .map(named)
            .filter(|name| self.constants.contains_key(name))
            .collect_vec();
        let spec = |at: &usize| graph.tensors[*at].spec("").ok();
        let is_coded = |at: &usize| spec(at).is_some_and(|spec| spec.quantization.is_some());
        let gives = |at: &usize| match operator.name.as_str() {
            _ if is_coded(at) && !self.in_reals => Gives::Codes,
            "SHAPE" | "RANK" => Gives::Shape,
            name if name == "CAST" || layers::only_moves(graph, operator) => {
                Gives::ValuesOf(inputs.clone())
            }
            _ => Gives::Other,
        };
        let mut tensors = read.chain(&operator.outputs);
        let specs = tensors.clone().map(spec).collect_vec();
        let hides_codes = self.in_reals && tensors.any(is_coded);
        let mut restating = Restating::new(graph, operator, &self.names);
        let name = named(&operator.outputs[0]);
        Node {
            runtime_name: format!("tensor {}", operator.outputs[0]),
            op: operator.name.clone(),
            kind: operator.name.clone(),
            family: operator.name.clone(),
            covers: vec![name.clone()],
            name,
            outputs: operator.outputs.iter().map(named).collect(),
            gives: operator.outputs.iter().map(gives).collect(),
            signature: Digest::default()
                .with(format!("{} {specs:?} {constants:?}", operator.name))
                .finish(),
            operation: restating.operation().filter(|_| !hides_codes),
            derived: restating.derived,
            only_converts: false,
            inputs,
            constants,
        }
    }

    /// `None` if it is none that we can read.
    pub fn constant(&self, name: &str) -> Result<Option<Tensor>> {
        let Some(Constant {
            stored,
            start,
            plain,
        }) = self.constants.get(name)
        else {
            return Ok(None);
        };
        let mut data = vec![0; stored_bytes(stored)];
        let read = File::open(&self.path).and_then(|file| file.read_exact_at(&mut data, *start));
        read.map_err(io_error(&self.path))?;
        Ok(elements(stored, &data).map(|codes| match plain {
            Some(plain) => dequantized(&codes, stored, plain),
            None => codes,
        }))
    }
}

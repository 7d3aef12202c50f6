//! Running nodes of llama.cpp's graph, which its driver has copied, on the weights that it has loaded.

use std::collections::HashMap;
use std::sync::Arc;

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::stored_type;
use driftcheck_core::params::Value;
use driftcheck_core::tensor::{Tensor, coordinates, element_count};
use itertools::Itertools;

use super::file::Weights;
use super::graph::{Listed, Naming, View};
use crate::operation::whole::param;
use crate::trace::driver::{CallParams, ModelDriver, Run, Way};
use crate::trace::graph::Graph;
use crate::trace::replay::{Cut, Numbers, Replay, SavedPiece, saved_draft};
use crate::trace::runtime::{Named, Piece};
use crate::trace::store::Slot;

pub struct LlamaReplay {
    weights: Arc<Weights>,
    /// The model's file, as the user names it.
    model: String,
    listed: Vec<Listed>,
    numbers: Numbers,
    /// By the numbers of the values.
    names: HashMap<usize, String>,
}

/// What `view` sees of a `value`, in rows. A type that cannot cross is the bytes of those.
fn viewed(view: &View, value: &Tensor) -> Option<Tensor> {
    let (dtype, blocks) = stored_type(&view.type_name).ok()?;
    let (step, units) = blocks.map_or((dtype.size(), view.lengths[0]), |format| {
        (format.bytes, view.lengths[0] / format.values)
    });
    let rank = view
        .lengths
        .iter()
        .rposition(|&length| length > 1)
        .map_or(1, |axis| axis + 1);
    let mut shape = Vec::from_iter(view.lengths[1..rank].iter().rev().copied());
    let rows: usize = shape.iter().product();
    shape.push(units * step / dtype.size());
    element_count(&shape).ok()?;
    let mut bytes = Vec::new();
    for row in 0..rows {
        let position = coordinates(row, &shape[..shape.len() - 1])
            .into_iter()
            .rev();
        let start = view.offset
            + position
                .zip(&view.strides[1..])
                .map(|(at, stride)| at * stride)
                .sum::<usize>();
        for unit in 0..units {
            bytes.extend(
                value
                    .bytes()
                    .get(start + unit * view.strides[0]..)?
                    .get(..step)?,
            );
        }
    }
    Tensor::from_bytes(dtype, &shape, &bytes)
}

impl LlamaReplay {
    pub fn new(weights: Arc<Weights>, model: String) -> Self {
        Self {
            weights,
            model,
            listed: Vec::new(),
            numbers: Numbers::default(),
            names: HashMap::new(),
        }
    }

    /// The node that a case can hold, with its sources by their slots. The weights come last.
    fn only_node(&self, nodes: &[usize]) -> Option<(&Listed, Vec<(&usize, &View)>)> {
        let node = &self.listed[*nodes.iter().exactly_one().ok()?];
        let sources = node
            .sources
            .iter()
            .sorted_by_key(|(_, view)| view.weights.is_some());
        node.overwritten
            .is_none()
            .then(|| (node, sources.collect()))
    }

    /// `None` if it is over the limit for a tensor, or of a type that we lack.
    fn all_weights(&self, name: &str) -> Option<Tensor> {
        let stored = self.weights.get(name)?;
        element_count(&[stored.rows, stored.row_length()]).ok()?;
        stored.read(&Vec::from_iter(0..stored.rows))
    }
}

impl Replay for LlamaReplay {
    fn graph(&mut self, driver: &mut ModelDriver, file: &str, inputs: &Named) -> Result<Graph> {
        let json = driver.saved("model.optimise", file, CallParams::new(), inputs.clone())?;
        self.listed = serde_json::from_slice(&json)
            .map_err(|cause| driver.error(format!("the graph is damaged: {cause}")))?;
        let mut naming = Naming {
            weights: &self.weights,
            file: &self.model,
            numbers: Numbers::default(),
            names: HashMap::new(),
        };
        let graph = naming.graph(&self.listed);
        (self.numbers, self.names) = (naming.numbers, naming.names);
        Ok(graph)
    }

    fn address(&self, tensor: &str) -> String {
        self.numbers.address(tensor)
    }

    fn cut(&self, _: &mut ModelDriver, piece: &Piece<'_>, _: &[(String, Slot)]) -> Result<Cut> {
        Ok(self.numbers.cut(piece.nodes, piece.outputs))
    }

    fn constant(&self, driver: &mut ModelDriver, file: &str, name: &str) -> Result<Option<Tensor>> {
        if !self.numbers.tensors.contains_key(name) {
            return Ok(None);
        }
        let Cut {
            params, outputs, ..
        } = self.numbers.cut(&[], &[name.to_string()]);
        let ran = driver.run(Run {
            file,
            way: Way::AsItIs,
            inputs: Named::new(),
            kept: Vec::new(),
            outputs: &outputs,
            params,
        })?;
        Ok(driver.fetch(ran)?.unwrap_or_default().pop().flatten())
    }

    fn as_cases(
        &self,
        driver: &mut ModelDriver,
        file: &str,
        piece: Piece<'_>,
    ) -> Result<SavedPiece> {
        let Some((node, sources)) = self.only_node(piece.nodes) else {
            return Ok(SavedPiece::default());
        };
        let mut tensors = Vec::new();
        for (_, view) in &sources {
            let value = match (&view.weights, view.value.map(|value| &self.names[&value])) {
                (Some(name), _) => self.all_weights(name),
                (_, Some(name)) => match piece.inputs.iter().find(|(own, _)| own == name) {
                    Some((_, given)) => Some(given.clone()),
                    None => self.constant(driver, file, name)?,
                },
                _ => None,
            };
            match value.and_then(|value| viewed(view, &value)) {
                Some(tensor) => tensors.push(tensor),
                None => return Ok(SavedPiece::default()),
            }
        }
        let weights = sources
            .iter()
            .filter(|(_, view)| view.weights.is_some())
            .count();
        let set = node
            .params
            .iter()
            .rposition(|&param| param != 0)
            .unwrap_or(0);
        let params = vec![
            param("operator", node.op.as_str()),
            param(
                "op_params",
                Value::list(node.params.iter().take(set + 1).copied()),
            ),
            param(
                "sources",
                Value::list(sources.iter().map(|&(&slot, _)| slot as i64)),
            ),
            param(
                "types",
                Value::list(sources.iter().map(|(_, view)| view.type_name.as_str())),
            ),
            param("weights", weights as i64),
        ];
        Ok(SavedPiece {
            drafts: vec![saved_draft("custom.ggml_node", params, tensors)],
            variables: (node.op == "MUL_MAT").then(|| sources.len() - weights),
        })
    }

    fn narrow_inputs(&self, nodes: &[usize]) -> Vec<usize> {
        let Some((node, sources)) = self.only_node(nodes) else {
            return Vec::new();
        };
        // These are the keys and the values.
        let slots: &[usize] = match node.op.as_str() {
            "FLASH_ATTN_EXT" => &[1, 2],
            "MUL_MAT" => &[0],
            _ => &[],
        };
        let is_narrow = |(slot, view): &(&usize, &View)| {
            slots.contains(slot) && view.type_name == DType::F16.name()
        };
        sources.iter().positions(is_narrow).collect()
    }
}

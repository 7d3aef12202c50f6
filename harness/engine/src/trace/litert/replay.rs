//! Running nodes of a TFLite model, which its driver cuts out by their numbers.

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::params::Value;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::graph::Described;
use crate::operation::whole::param;
use crate::trace::driver::{CallParams, ModelDriver, names};
use crate::trace::graph::{Graph, Identity};
use crate::trace::replay::{Cut, Replay, SavedPiece, saved_draft};
use crate::trace::runtime::{Named, Piece};
use crate::trace::store::Slot;

pub struct LitertReplay(pub Arc<Described>);

impl Replay for LitertReplay {
    fn graph(&mut self, driver: &mut ModelDriver, file: &str, _: &Named) -> Result<Graph> {
        let listed = driver.saved("model.optimise", file, CallParams::new(), Named::new())?;
        let damaged = |cause| {
            driver.error(format!(
                "the list of what XNNPACK computes is damaged: {cause}"
            ))
        };
        let delegated: HashSet<usize> = serde_json::from_slice(&listed).map_err(damaged)?;
        let mut nodes = self.0.nodes.clone();
        for node in &mut nodes {
            if delegated.contains(&self.0.numbers.tensors[&node.outputs[0]]) {
                node.kind += " (XNNPACK)";
            }
        }
        let tensors = nodes.iter().flat_map(|node| &node.outputs);
        let identity = |name: &String| Identity {
            name: name.clone(),
            is_deduced: false,
        };
        let identities = tensors.map(|name| (name.clone(), identity(name))).collect();
        Ok(Graph::new(nodes, identities))
    }

    fn address(&self, tensor: &str) -> String {
        self.0.numbers.address(tensor)
    }

    fn params(&self) -> CallParams {
        vec![("reals", self.0.in_reals.into())]
    }

    fn cut(&self, _: &mut ModelDriver, piece: &Piece<'_>, _: &[(String, Slot)]) -> Result<Cut> {
        Ok(self.0.numbers.cut(piece.nodes, piece.outputs))
    }

    fn constant(&self, _: &mut ModelDriver, _: &str, name: &str) -> Result<Option<Tensor>> {
        self.0.constant(name)
    }

    fn as_cases(
        &self,
        driver: &mut ModelDriver,
        file: &str,
        mut piece: Piece<'_>,
    ) -> Result<SavedPiece> {
        // The weights become inputs of the case, where they can be read and cut down.
        let variables = piece.inputs.len();
        for name in piece
            .nodes
            .iter()
            .flat_map(|&node| &self.0.nodes[node].constants)
            .unique()
        {
            // A case does not pack codes of four bits as TFLite does.
            let value = self
                .0
                .constant(name)?
                .filter(|value| value.dtype() != DType::I4);
            piece
                .inputs
                .extend(value.map(|value| (name.clone(), value)));
        }
        let Cut {
            mut params,
            outputs,
            ..
        } = self.0.numbers.cut(piece.nodes, piece.outputs);
        let inputs = piece
            .inputs
            .iter()
            .map(|(name, _)| self.address(name))
            .collect_vec();
        params.extend([("inputs", names(&inputs)), ("outputs", names(&outputs))]);
        let model = driver.saved("model.cut", file, params, Named::new())?;
        let params = vec![
            param("model", Value::Text(BASE64_STANDARD.encode(model))),
            param("weights", (inputs.len() - variables) as i64),
        ];
        let tensors = piece.inputs.into_iter().map(|(_, tensor)| tensor);
        Ok(SavedPiece {
            drafts: vec![saved_draft("custom.tflite_graph", params, tensors)],
            variables: Some(variables),
        })
    }
}

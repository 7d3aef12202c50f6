//! Running nodes of onnxruntime's optimised graph, each piece as a model of its own.

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::params::Value;
use driftcheck_core::tensor::{Tensor, element_count};
use itertools::Itertools;
use prost::Message;

use super::graph;
use super::names::UserGraph;
use super::pieces::{self, Optimised, declaration};
use super::walk::{self, Visited};
use super::weights::Stretch;
use crate::onnx::{proto, tensors};
use crate::operation::whole::param;
use crate::trace::driver::{ModelDriver, Output, names, travels_as};
use crate::trace::graph::Graph;
use crate::trace::model::{ElementType, Model};
use crate::trace::replay::{Cut, Replay, SavedPiece, saved_draft};
use crate::trace::runtime::{Named, Piece};
use crate::trace::store::Slot;

const PIECE_FILE: &str = "driftcheck.piece.onnx";

pub struct OnnxReplay {
    user_graph: Arc<UserGraph>,
    optimised: Optimised,
    /// The tensors that we hold as bytes, and that the runtime knows as booleans.
    booleans: HashSet<String>,
}

impl OnnxReplay {
    pub fn new(model: &dyn Model, user_graph: Arc<UserGraph>) -> Self {
        let inputs = model.inputs().iter();
        let booleans = inputs.filter(|input| input.element == ElementType::Boolean);
        Self {
            user_graph,
            optimised: Optimised::default(),
            booleans: booleans.map(|input| input.name.clone()).collect(),
        }
    }

    fn model_of(&self, piece: &Piece<'_>, kept: &[(String, Slot)]) -> pieces::Cut {
        let declared = |(name, dtype): (&String, DType)| {
            if self.booleans.contains(name) {
                declaration(name, tensors::BOOL)
            } else {
                declaration(name, tensors::type_number(dtype))
            }
        };
        let given = piece
            .inputs
            .iter()
            .map(|(name, tensor)| (name, tensor.dtype()));
        let inputs = given.chain(kept.iter().map(|(name, slot)| (name, slot.dtype)));
        self.optimised
            .cut(piece.nodes, inputs.map(declared).collect(), piece.outputs)
    }
}

/// Fetches the bytes of a tensor of the optimised graph, if the runtime saved them apart.
fn bring_inside(driver: &mut ModelDriver, tensor: &mut proto::Tensor) -> Result<()> {
    if tensor.is_external {
        let stretch = Stretch::of(tensor).map_err(|cause| driver.error(cause))?;
        let length = stretch.length.unwrap_or(0);
        tensor.raw_data = driver
            .read(stretch.location, stretch.offset, length)?
            .into();
        tensor.external_data.clear();
        tensor.is_external = false;
    }
    Ok(())
}

impl Replay for OnnxReplay {
    fn graph(&mut self, driver: &mut ModelDriver, file: &str, inputs: &Named) -> Result<Graph> {
        let bytes = driver.saved("model.optimise", file, Vec::new(), Named::new())?;
        let model = proto::Model::decode(bytes.as_slice());
        let damaged = |cause| driver.error(format!("the optimised graph is damaged: {cause}"));
        self.optimised = Optimised::new(model.map_err(damaged)?);
        let stored = self.optimised.initializers.values();
        let booleans = stored.filter(|initializer| initializer.data_type == tensors::BOOL);
        self.booleans
            .extend(booleans.map(|initializer| initializer.name.clone()));
        let fed = inputs.iter().map(|(name, _)| name.as_str()).collect_vec();
        Ok(graph::of(&self.optimised, &self.user_graph, &fed))
    }

    fn cut(
        &self,
        driver: &mut ModelDriver,
        piece: &Piece<'_>,
        kept: &[(String, Slot)],
    ) -> Result<Cut> {
        let pieces::Cut { model, outputs } = self.model_of(piece, kept);
        driver.write(PIECE_FILE, model.encode_to_vec().as_slice())?;
        Ok(Cut {
            file: Some(PIECE_FILE),
            params: Vec::new(),
            outputs,
        })
    }

    fn note(&mut self, names: &[String], outputs: &[Output]) {
        let booleans = names
            .iter()
            .zip(outputs)
            .filter(|(_, output)| output.is_boolean);
        self.booleans.extend(booleans.map(|(name, _)| name.clone()));
    }

    fn constant(&self, driver: &mut ModelDriver, _: &str, name: &str) -> Result<Option<Tensor>> {
        let Some(mut stored) = self.optimised.initializers.get(name).cloned() else {
            return Ok(None);
        };
        let shape = tensors::shape(&stored).ok();
        let shape = shape.filter(|shape| element_count(shape).is_ok());
        let Some((dtype, shape)) = travels_as(stored.data_type).zip(shape) else {
            return Ok(None);
        };
        bring_inside(driver, &mut stored)?;
        let damaged = |cause| driver.error(format!("the constant `{name}` {cause}"));
        Ok(Some(
            tensors::elements(&stored, dtype, &shape).map_err(damaged)?,
        ))
    }

    fn as_cases(
        &self,
        driver: &mut ModelDriver,
        file: &str,
        mut piece: Piece<'_>,
    ) -> Result<SavedPiece> {
        // The constants become inputs of the case, where they can be read and cut down.
        let variables = piece.inputs.len();
        let graph = self.model_of(&piece, &[]).model.graph.unwrap_or_default();
        for stored in graph.initializers {
            let value = self.constant(driver, file, &stored.name)?;
            piece.inputs.extend(value.map(|value| (stored.name, value)));
        }
        let mut model = self.model_of(&piece, &[]).model;
        let mut fetched = Ok(());
        walk::model(&mut model, &mut |part| {
            if let Visited::Tensor(tensor) = part
                && fetched.is_ok()
            {
                fetched = bring_inside(driver, tensor);
            }
        });
        fetched?;

        let constants = (variables..piece.inputs.len()).map(|position| format!("in{position}"));
        let params = [
            param("constants", names(&constants.collect_vec())),
            param(
                "model",
                Value::Text(BASE64_STANDARD.encode(model.encode_to_vec())),
            ),
        ];
        // The second way lets the other profile put its own variant of the op in the node's place.
        let drafts = [false, true].map(|optimise| {
            let params = [&params[..], &[param("optimise", optimise)]].concat();
            saved_draft(
                "custom.onnx_graph",
                params,
                piece.inputs.iter().map(|(_, tensor)| tensor.clone()),
            )
        });
        Ok(SavedPiece {
            drafts: drafts.into(),
            variables: Some(variables),
        })
    }
}

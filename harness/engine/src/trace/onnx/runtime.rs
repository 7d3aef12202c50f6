//! onnxruntime, as a runtime to trace.

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Kernels;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::params::Value;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};
use prost::Message;

use super::driver::{Answered, KERNEL, ModelDriver, Output, Run, Way, travels_as};
use super::graph;
use super::names::UserGraph;
use super::pieces::{Cut, Optimised, declaration};
use super::walk::{self, Part};
use super::weights::Stretch;
use crate::onnx::{proto, tensors};
use crate::records::FileDigests;
use crate::trace::graph::Graph;
use crate::trace::model::{ElementType, Model};
use crate::trace::remedies::Setting;
use crate::trace::runtime::{Named, Piece, Ran, Runtime, SavedPiece};
use crate::trace::store::{Slot, Store};

/// These share the driver's folder with the model's weights, whose names are the user's.
pub const MODEL_FILE: &str = "driftcheck.model.onnx";
const OPTIMISED_FILE: &str = "driftcheck.optimised.onnx";
const EDITED_FILE: &str = "driftcheck.edited.onnx";
const PIECE_FILE: &str = "driftcheck.piece.onnx";

pub struct OnnxRuntime {
    driver: ModelDriver,
    /// What an untraced run runs.
    file: &'static str,
    user_graph: Arc<UserGraph>,
    outputs: Vec<String>,
    optimised: Optimised,
    /// The tensors that we hold as bytes, and that the runtime knows as booleans.
    booleans: HashSet<String>,
}

impl OnnxRuntime {
    pub fn new(driver: ModelDriver, model: &dyn Model, user_graph: Arc<UserGraph>) -> Self {
        let inputs = model.inputs().iter();
        let booleans = inputs.filter(|input| input.element == ElementType::Boolean);
        Self {
            driver,
            file: MODEL_FILE,
            user_graph,
            outputs: model.outputs(),
            optimised: Optimised::default(),
            booleans: booleans.map(|input| input.name.clone()).collect(),
        }
    }

    fn cut(&self, piece: &Piece<'_>, kept: &[(String, Slot)]) -> Cut {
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

    fn run_cut(
        &mut self,
        piece: Piece<'_>,
        kept: Vec<(String, Slot)>,
        way: Way,
        memory_limit: Option<u64>,
    ) -> Result<Answered<Vec<Output>>> {
        let cut = self.cut(&piece, &kept);
        let encoded = cut.model.encode_to_vec();
        self.driver.write(PIECE_FILE, encoded.as_slice())?;
        let ran = self.driver.run(Run {
            file: PIECE_FILE,
            way,
            inputs: piece.inputs,
            kept,
            outputs: &cut.outputs,
            memory_limit,
        })?;
        for (name, output) in piece.outputs.iter().zip(ran.iter().flatten()) {
            if output.is_boolean {
                self.booleans.insert(name.clone());
            }
        }
        Ok(ran)
    }

    fn fetch(&mut self, ran: Answered<Vec<Output>>) -> Result<Ran> {
        match ran {
            Ok(outputs) => self.driver.fetch(outputs).map(Ok),
            Err(why) => Ok(Err(why)),
        }
    }

    /// Fetches the bytes of a tensor of the optimised graph, if the runtime saved them apart.
    fn bring_inside(&mut self, tensor: &mut proto::Tensor) -> Result<()> {
        if tensor.is_external {
            let stretch = Stretch::of(tensor).map_err(|cause| self.driver.error(cause))?;
            let length = stretch.length.unwrap_or(0);
            let bytes = self.driver.read(stretch.location, stretch.offset, length)?;
            tensor.raw_data = bytes.into();
            tensor.external_data.clear();
            tensor.is_external = false;
        }
        Ok(())
    }
}

impl Runtime for OnnxRuntime {
    fn kernel(&self) -> &'static str {
        KERNEL
    }

    fn kernels(&mut self) -> &mut dyn Kernels {
        &mut self.driver.session
    }

    fn version(&self) -> String {
        self.driver.version()
    }

    fn run_untraced(&mut self, inputs: Named) -> Result<Ran> {
        let ran = self.driver.run(Run {
            file: self.file,
            way: Way::Optimised,
            inputs,
            kept: Vec::new(),
            outputs: &self.outputs,
            memory_limit: None,
        })?;
        self.fetch(ran)
    }

    fn is_native(&self) -> bool {
        let mut drivers = self.driver.session.drivers.iter();
        drivers.all(|driver| {
            driver.program.runner.is_empty() && !driver.program.start_on("").names_qemu()
        })
    }

    fn time_again(&mut self) -> Result<f64> {
        self.driver.time_again()
    }

    fn configure(&mut self, setting: Option<&Setting>, edited: Option<Vec<u8>>) -> Result<()> {
        self.driver.configure(match setting {
            Some(Setting::Option { key, value }) => Some((key, value)),
            _ => None,
        })?;
        self.file = if edited.is_some() {
            EDITED_FILE
        } else {
            MODEL_FILE
        };
        edited.map_or(Ok(()), |bytes| {
            self.driver.write(EDITED_FILE, bytes.as_slice())
        })
    }

    fn optimised_graph(&mut self, fed: &[&str]) -> Result<Graph> {
        let bytes = self.driver.optimise(MODEL_FILE, OPTIMISED_FILE)?;
        let model = proto::Model::decode(bytes.as_slice());
        let damaged = |cause| {
            self.driver
                .error(format!("the optimised graph is damaged: {cause}"))
        };
        self.optimised = Optimised::new(model.map_err(damaged)?);
        let stored = self.optimised.initializers.values();
        let booleans = stored.filter(|initializer| initializer.data_type == tensors::BOOL);
        self.booleans
            .extend(booleans.map(|initializer| initializer.name.clone()));
        Ok(graph::of(&self.optimised, &self.user_graph, fed))
    }

    fn run_piece(&mut self, piece: Piece<'_>) -> Result<Ran> {
        let ran = self.run_cut(piece, Vec::new(), Way::AsItIs, None)?;
        self.fetch(ran)
    }

    fn run_kept(
        &mut self,
        mut piece: Piece<'_>,
        mut kept: Vec<(String, Slot)>,
        into: &mut Store,
        memory_limit: Option<u64>,
    ) -> Result<Answered<()>> {
        let (names, shares_files) = (piece.outputs, self.driver.shares_files(into.folder())?);
        // An empty tensor cannot be mapped.
        for (name, slot) in kept.extract_if(.., |(_, slot)| !shares_files || slot.bytes() == 0) {
            piece.inputs.push((name, slot.read()?));
        }
        match self.run_cut(piece, kept, Way::AsItIs, memory_limit)? {
            Ok(outputs) if shares_files => self.driver.keep(&outputs, names, into).map(Ok),
            Ok(outputs) => into.put_all(names, self.driver.fetch(outputs)?).map(Ok),
            Err(why) => Ok(Err(why)),
        }
    }

    fn evaluate(&mut self, piece: Piece<'_>) -> Result<Ran> {
        let ran = self.run_cut(piece, Vec::new(), Way::InF64, None)?;
        self.fetch(ran)
    }

    fn constant(&mut self, name: &str) -> Result<Option<Tensor>> {
        let Some(mut stored) = self.optimised.initializers.get(name).cloned() else {
            return Ok(None);
        };
        let shape = tensors::shape(&stored).ok();
        let shape = shape.filter(|shape| element_count(shape).is_ok());
        let Some((dtype, shape)) = travels_as(stored.data_type).zip(shape) else {
            return Ok(None);
        };
        self.bring_inside(&mut stored)?;
        let damaged = |cause| self.driver.error(format!("the constant `{name}` {cause}"));
        Ok(Some(
            tensors::elements(&stored, dtype, &shape).map_err(damaged)?,
        ))
    }

    fn as_cases(&mut self, mut piece: Piece<'_>) -> Result<SavedPiece> {
        // The constants become inputs of the case, where they can be read and cut down.
        let variables = piece.inputs.len();
        let graph = self.cut(&piece, &[]).model.graph.unwrap_or_default();
        for stored in graph.initializers {
            let value = self.constant(&stored.name)?;
            piece.inputs.extend(value.map(|value| (stored.name, value)));
        }
        let mut model = self.cut(&piece, &[]).model;
        let mut fetched = Ok(());
        walk::model(&mut model, &mut |part| {
            if let Part::Tensor(tensor) = part
                && fetched.is_ok()
            {
                fetched = self.bring_inside(tensor);
            }
        });
        fetched?;

        let input = |(position, (_, tensor)): (usize, (String, Tensor))| {
            Input::given(
                &Spec::new(&format!("in{position}"), tensor.dtype(), &[]),
                tensor,
            )
        };
        let inputs: Vec<Input> = piece.inputs.into_iter().enumerate().map(input).collect();
        let constants = inputs[variables..]
            .iter()
            .map(|input| input.spec.name.as_str());
        let constants = Value::list(constants);
        let model = BASE64_STANDARD.encode(model.encode_to_vec());
        // The second way lets the other profile put its own variant of the op in the node's place.
        let drafts = [false, true].map(|optimise| Draft {
            op: "custom.onnx_graph".to_string(),
            // They are in the order in which a case file is read, so that both have one digest.
            params: vec![
                ("constants".to_string(), constants.clone()),
                ("model".to_string(), Value::Text(model.clone())),
                ("optimise".to_string(), optimise.into()),
            ],
            inputs: inputs.clone(),
            outputs: Vec::new(),
        });
        Ok(SavedPiece {
            drafts: drafts.into(),
            variables,
            output: "out0".to_string(),
        })
    }

    fn finish(mut self: Box<Self>) -> Result<FileDigests> {
        let files = self.driver.session.files();
        self.driver.session.finish()?;
        Ok(files)
    }
}

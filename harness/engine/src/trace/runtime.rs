//! A runtime that has been given a model, under one profile.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Kernels;
use driftcheck_core::tensor::Tensor;

use super::driver::{Answered, CallParams, ModelDriver, Output, Run, Way};
use super::graph::Graph;
use super::model::Model;
use super::remedies::Setting;
use super::replay::{Replay, SavedPiece};
use super::store::{Slot, Store};
use crate::records::FileDigests;

/// It shares the driver's folder with the model's weights, whose names are the user's.
const EDITED_FILE: &str = "driftcheck.edited";

/// Tensors by name. Booleans are held as `u8`.
pub type Named = Vec<(String, Tensor)>;

/// The values of a run, or the runtime's reason for refusing it. A value is `None` if it cannot
/// leave the runtime: it is no tensor, is of a type that we do not transfer, or is over our limits.
pub type Ran = std::result::Result<Vec<Option<Tensor>>, String>;

/// Some nodes of the optimised graph, to be run by themselves and as they are.
pub struct Piece<'a> {
    /// Positions in the graph, in its order.
    pub nodes: &'a [usize],
    /// A node reads one of these in place of a constant or another node's output of the same name.
    pub inputs: Named,
    /// The tensors to return, as their nodes compute them.
    pub outputs: &'a [String],
}

/// An `Err` from a method means that the driver can no longer be trusted.
pub struct Runtime {
    driver: ModelDriver,
    replay: Box<dyn Replay>,
    /// The model, in the driver's folder.
    file: String,
    is_edited: bool,
    outputs: Vec<String>,
}

impl Runtime {
    pub fn new(mut driver: ModelDriver, model: &dyn Model) -> Result<Self> {
        if !driver.options.is_empty() {
            driver.configure(&Default::default())?;
        }
        let (file, replay) = model.load(&mut driver)?;
        Ok(Self {
            outputs: model
                .outputs()
                .iter()
                .map(|name| replay.address(name))
                .collect(),
            driver,
            replay,
            file,
            is_edited: false,
        })
    }

    /// The name of the kernel under which its driver offers ordinary ops.
    pub fn kernel(&self) -> &'static str {
        self.driver.format.kernel()
    }

    pub fn kernels(&mut self) -> &mut dyn Kernels {
        &mut self.driver.session
    }

    /// Such as "onnxruntime 1.32.0".
    pub fn version(&self) -> String {
        self.driver.version()
    }

    /// Whether its times mean anything. They do not behind a runner, which may be an emulator.
    pub fn is_native(&self) -> bool {
        let mut drivers = self.driver.session.drivers.iter();
        drivers.all(|driver| {
            driver.program.runner.is_empty() && !driver.program.start_on("").names_qemu()
        })
    }

    fn addressed<T>(&self, tensors: Vec<(String, T)>) -> Vec<(String, T)> {
        let addressed = |(name, value): (String, T)| (self.replay.address(&name), value);
        tensors.into_iter().map(addressed).collect()
    }

    /// Runs the model as an application would, and returns all its outputs.
    pub fn run_untraced(&mut self, inputs: Named) -> Result<Ran> {
        let ran = self.driver.run(Run {
            file: if self.is_edited {
                EDITED_FILE
            } else {
                &self.file
            },
            way: Way::Optimised,
            inputs: self.addressed(inputs),
            kept: Vec::new(),
            outputs: &self.outputs,
            params: self.replay.params(),
        })?;
        self.driver.fetch(ran)
    }

    /// Repeats the last untraced run, and returns the seconds that it took, without any loading.
    pub fn time_again(&mut self) -> Result<f64> {
        self.driver.time_again()
    }

    /// From here on, runs have the usual options, and `setting` on top. Untraced ones are of the
    /// `edited` model, if there is one.
    pub fn configure(&mut self, setting: Option<&Setting>, edited: Option<Vec<u8>>) -> Result<()> {
        self.driver
            .configure(&setting.map(Setting::options).unwrap_or_default())?;
        self.is_edited = edited.is_some();
        edited.map_or(Ok(()), |bytes| {
            self.driver.write(EDITED_FILE, bytes.as_slice())
        })
    }

    /// The inner error is the runtime's reason for refusing.
    pub fn tokenize(&mut self, text: &str) -> Result<Answered<Tensor>> {
        let ran = self.driver.tokenize(&self.file, text)?;
        Ok(ran.and_then(|mut tokens| {
            tokens
                .pop()
                .flatten()
                .ok_or("it has too many tokens".to_string())
        }))
    }

    /// A token's bytes, and whether it ends a text. `None` if the model has no tokenizer.
    pub fn spell(&mut self, token: i64) -> Result<Option<(Vec<u8>, bool)>> {
        self.driver.spell(&self.file, token)
    }

    /// What really runs on these inputs. The methods below speak of it, so it is asked for before them.
    pub fn optimised_graph(&mut self, inputs: &Named) -> Result<Graph> {
        self.replay.graph(&mut self.driver, &self.file, inputs)
    }

    fn run_cut(
        &mut self,
        piece: Piece<'_>,
        kept: Vec<(String, Slot)>,
        way: Way,
        params: CallParams,
    ) -> Result<Answered<Vec<Output>>> {
        let cut = self.replay.cut(&mut self.driver, &piece, &kept)?;
        let ran = self.driver.run(Run {
            file: cut.file.unwrap_or(&self.file),
            way,
            inputs: self.addressed(piece.inputs),
            kept: self.addressed(kept),
            outputs: &cut.outputs,
            params: [params, cut.params, self.replay.params()].concat(),
        })?;
        self.replay
            .note(piece.outputs, ran.as_deref().unwrap_or_default());
        Ok(ran)
    }

    pub fn run_piece(&mut self, piece: Piece<'_>) -> Result<Ran> {
        let ran = self.run_cut(piece, Vec::new(), Way::AsItIs, CallParams::new())?;
        self.driver.fetch(ran)
    }

    /// The same for tensors that may be large. The piece also reads `kept`, and its outputs go `into`
    /// a store. With a `memory_limit`, the run is refused if it needs more bytes. The limit is the
    /// same in every call.
    pub fn run_kept(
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
        let limit = memory_limit.map(|limit| ("memory_limit", (limit as i64).into()));
        match self.run_cut(piece, kept, Way::AsItIs, Vec::from_iter(limit))? {
            Ok(outputs) if shares_files => self.driver.keep(&outputs, names, into).map(Ok),
            ran => match self.driver.fetch(ran)? {
                Ok(values) => into.put_all(names, values).map(Ok),
                Err(why) => Ok(Err(why)),
            },
        }
    }

    /// What the piece's operators give when every float is an f64. No kernel of the runtime's
    /// takes part.
    pub fn evaluate(&mut self, piece: Piece<'_>) -> Result<Ran> {
        let ran = self.run_cut(piece, Vec::new(), Way::InF64, CallParams::new())?;
        self.driver.fetch(ran)
    }

    /// `None` if the constant cannot leave the runtime.
    pub fn constant(&mut self, name: &str) -> Result<Option<Tensor>> {
        self.replay.constant(&mut self.driver, &self.file, name)
    }

    /// The piece has one output.
    pub fn as_cases(&mut self, piece: Piece<'_>) -> Result<SavedPiece> {
        self.replay.as_cases(&mut self.driver, &self.file, piece)
    }

    /// The inputs of the nodes' case that are 16-bit floats, and that the runtime takes in f32 too.
    pub fn narrow_inputs(&self, nodes: &[usize]) -> Vec<usize> {
        self.replay.narrow_inputs(nodes)
    }

    /// Ends the driver. No result may be trusted until this has passed. Returns the files that
    /// the driver used.
    pub fn finish(mut self) -> Result<FileDigests> {
        let files = self.driver.session.files();
        self.driver.session.finish()?;
        Ok(files)
    }
}

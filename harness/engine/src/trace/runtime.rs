//! The one seam between tracing and the runtime that is traced.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Kernels;
use driftcheck_core::draft::Draft;
use driftcheck_core::tensor::Tensor;

use super::graph::Graph;
use super::remedies::Setting;
use super::store::{Slot, Store};
use crate::records::FileDigests;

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

/// The ways in which a case could run a piece.
pub struct SavedPiece {
    /// Drafts of a custom op, whose output is not declared yet.
    pub drafts: Vec<Draft>,
    /// How many of a draft's first inputs are the piece's. The others are constants.
    pub variables: usize,
    /// What the op calls its output.
    pub output: String,
}

/// A runtime that has been given a model, under one profile.
///
/// An `Err` means that its driver can no longer be trusted.
pub trait Runtime: Send {
    /// The name of the kernel under which its driver offers ordinary ops.
    fn kernel(&self) -> &'static str;

    fn kernels(&mut self) -> &mut dyn Kernels;

    /// Such as "onnxruntime 1.32.0".
    fn version(&self) -> String;

    /// Runs the model as an application would, and returns all its outputs.
    fn run_untraced(&mut self, inputs: Named) -> Result<Ran>;

    /// Whether its times mean anything. They do not behind a runner, which may be an emulator.
    fn is_native(&self) -> bool;

    /// Repeats the last untraced run, and returns the seconds that it took, without any loading.
    fn time_again(&mut self) -> Result<f64>;

    /// From here on, runs have the profile's options, and `setting` on top. Untraced ones are of
    /// the `edited` model, if there is one.
    fn configure(&mut self, setting: Option<&Setting>, edited: Option<Vec<u8>>) -> Result<()>;

    /// The methods below speak of this graph, so it is asked for before them. `fed` names the
    /// inputs that are given, since a model may have values of its own for others.
    fn optimised_graph(&mut self, fed: &[&str]) -> Result<Graph>;

    fn run_piece(&mut self, piece: Piece<'_>) -> Result<Ran>;

    /// The same for tensors that may be large. The piece also reads `kept`, and its outputs go `into`
    /// a store. With a `memory_limit`, the run is refused if it needs more bytes. The limit is the
    /// same in every call.
    fn run_kept(
        &mut self,
        piece: Piece<'_>,
        kept: Vec<(String, Slot)>,
        into: &mut Store,
        memory_limit: Option<u64>,
    ) -> Result<std::result::Result<(), String>>;

    /// What the piece's operators give when every float is an f64. No kernel of the runtime's
    /// takes part.
    fn evaluate(&mut self, piece: Piece<'_>) -> Result<Ran>;

    /// `None` if the constant cannot leave the runtime.
    fn constant(&mut self, name: &str) -> Result<Option<Tensor>>;

    /// The piece has one output.
    fn as_cases(&mut self, piece: Piece<'_>) -> Result<SavedPiece>;

    /// Ends the driver. No result may be trusted until this has passed. Returns the files that
    /// the driver used.
    fn finish(self: Box<Self>) -> Result<FileDigests>;
}

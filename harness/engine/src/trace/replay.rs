//! What differs between runtimes: the graph that each runs, and how some nodes are run by themselves.

use std::collections::HashMap;

use driftcheck::internals::error::Result;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::params::{Params, Value};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::driver::{CallParams, ModelDriver, Output};
use super::graph::Graph;
use super::runtime::{Named, Piece};
use super::store::Slot;

/// The output of a saved piece.
pub const SAVED_OUTPUT: &str = "out0";

/// How the driver is asked for a piece.
pub struct Cut {
    /// `None` for the model's own.
    pub file: Option<&'static str>,
    pub params: CallParams,
    /// What the driver calls the piece's outputs.
    pub outputs: Vec<String>,
}

/// The ways in which a case could run a piece.
#[derive(Default)]
pub struct SavedPiece {
    /// Drafts of a custom op, whose output is not declared yet.
    pub drafts: Vec<Draft>,
    /// How many of a draft's first inputs are not constants. `None` if the runtime does not check
    /// shapes, so that the inputs must not be cut down.
    pub variables: Option<usize>,
}

/// An `Err` means that the driver can no longer be trusted.
pub trait Replay: Send {
    /// The methods below speak of this graph, so it is asked for before them.
    fn graph(&mut self, driver: &mut ModelDriver, file: &str, inputs: &Named) -> Result<Graph>;

    /// What the driver calls a tensor.
    fn address(&self, tensor: &str) -> String {
        tensor.to_string()
    }

    /// What every run says, beside the usual.
    fn params(&self) -> CallParams {
        CallParams::new()
    }

    /// The piece also reads `kept`.
    fn cut(
        &self,
        driver: &mut ModelDriver,
        piece: &Piece<'_>,
        kept: &[(String, Slot)],
    ) -> Result<Cut>;

    /// Is shown what a piece gave.
    fn note(&mut self, _names: &[String], _outputs: &[Output]) {}

    /// `None` if the constant cannot leave the runtime.
    fn constant(&self, driver: &mut ModelDriver, file: &str, name: &str) -> Result<Option<Tensor>>;

    /// The piece has one output.
    fn as_cases(
        &self,
        driver: &mut ModelDriver,
        file: &str,
        piece: Piece<'_>,
    ) -> Result<SavedPiece>;

    /// The inputs of the nodes' case that are 16-bit floats, and that the runtime takes in f32 too.
    fn narrow_inputs(&self, _nodes: &[usize]) -> Vec<usize> {
        Vec::new()
    }
}

/// For a driver that cuts its own pieces, and knows tensors and nodes by their numbers.
#[derive(Clone, Default)]
pub struct Numbers {
    pub tensors: HashMap<String, usize>,
    /// For each node of our graph.
    pub nodes: Vec<usize>,
}

impl Numbers {
    /// A name that has no number stays as it is.
    pub fn address(&self, tensor: &str) -> String {
        self.tensors
            .get(tensor)
            .map_or(tensor.to_string(), usize::to_string)
    }

    pub fn cut(&self, nodes: &[usize], outputs: &[String]) -> Cut {
        let nodes = nodes.iter().map(|&node| self.nodes[node] as i64);
        Cut {
            file: None,
            params: vec![("nodes", Value::list(nodes))],
            outputs: outputs.iter().map(|name| self.address(name)).collect(),
        }
    }

    /// Numbers a tensor under `name`, or under the first of `name (2)` and so on that is free.
    pub fn add_tensor(&mut self, name: &str, number: usize) -> String {
        let mut unique = name.to_string();
        for repeat in 2.. {
            if !self.tensors.contains_key(&unique) {
                break;
            }
            // Many tensors may have one name, and counting up to each would take long.
            unique = format!(
                "{name} ({})",
                if repeat < 10 { repeat } else { number + repeat }
            );
        }
        self.tensors.insert(unique.clone(), number);
        unique
    }
}

/// A case of a custom op, whose inputs are called `in0`, `in1` and so on.
pub fn saved_draft(
    op: &str,
    mut params: Params,
    tensors: impl IntoIterator<Item = Tensor>,
) -> Draft {
    let input = |(position, tensor): (usize, Tensor)| {
        Input::given(
            &Spec::new(&format!("in{position}"), tensor.dtype(), &[]),
            tensor,
        )
    };
    // That is the order in which a case file is read, so that both have one digest.
    params.sort_by(|a, b| a.0.cmp(&b.0));
    Draft {
        op: op.to_string(),
        params,
        inputs: tensors.into_iter().enumerate().map(input).collect(),
        outputs: Vec::new(),
    }
}

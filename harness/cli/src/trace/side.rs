//! One profile's run of the model, with every tensor that it computed.

use std::path::Path;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::Profile;
use driftcheck_core::tensor::Tensor;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::distance::Distance;
use super::findings::Unfaithful;
use super::graph::Graph;
use super::model::Model;
use super::runtime::{Named, Piece, Ran, Runtime};
use super::store::Store;

/// How many nodes the first piece has. Later ones grow or shrink with the sizes of the tensors.
const FIRST_PIECE: usize = 64;

pub struct Side<'a> {
    pub profile: &'a Profile,
    pub runtime: Box<dyn Runtime>,
    pub graph: Graph,
    /// The model's inputs, and the outputs of every node, but for those that cannot leave the
    /// runtime.
    pub tensors: Store,
    /// The model's outputs in a run that was not traced.
    pub untraced: Vec<Option<Tensor>>,
}

/// What both profiles are given.
pub struct Job<'a> {
    pub model: &'a dyn Model,
    pub inputs: &'a Named,
    /// Where tensors are kept meanwhile.
    pub scratch: &'a Path,
}

impl Job<'_> {
    /// How much memory a piece may take. A plain run holds the weights, and a runtime beside them.
    pub fn memory_limit(&self) -> u64 {
        const LEAST: u64 = 32 << 20;
        self.model.bytes().max(LEAST)
    }

    fn run_untraced(&self, runtime: &mut dyn Runtime, profile: &Profile) -> Result<Ran> {
        let ran = runtime.run_untraced(self.inputs.clone())?;
        Ok(ran.map_err(|why| format!("on {}, the model does not run: {why}", profile.name)))
    }
}

impl<'a> Side<'a> {
    pub fn record(
        job: &Job<'_>,
        profile: &'a Profile,
        mut runtime: Box<dyn Runtime>,
        progress: &ProgressBar,
    ) -> Result<Self> {
        progress.set_message(format!("{}: running the model untraced", profile.name));
        let untraced = job.run_untraced(runtime.as_mut(), profile)?;
        let untraced = untraced.map_err(|cause| job.model.place().error(cause))?;
        progress.set_message(format!("{}: fetching the optimised graph", profile.name));
        let fed = job.inputs.iter().map(|(name, _)| name.as_str());
        let mut side = Self {
            profile,
            graph: runtime.optimised_graph(&fed.collect_vec())?,
            runtime,
            tensors: Store::new(job.scratch)?,
            untraced,
        };
        for (name, tensor) in job.inputs {
            side.tensors.put(name, tensor)?;
        }
        side.run_in_pieces(job.memory_limit(), progress)?;
        Ok(side)
    }

    /// Sizes are unknown until a node has run, so a piece that turns out too large is halved.
    fn run_in_pieces(&mut self, memory_limit: u64, progress: &ProgressBar) -> Result<()> {
        let (name, count) = (&self.profile.name, self.graph.nodes.len());
        let (mut start, mut length) = (0, FIRST_PIECE);
        while start < count {
            progress.set_message(format!("{name}: tracing node {} of {count}", start + 1));
            length = length.min(count - start);
            let nodes = &self.graph.nodes[start..start + length];
            let outputs = nodes.iter().flat_map(|node| node.outputs.clone());
            let outputs = outputs.collect_vec();
            let cone = self.graph.cone(&outputs, |tensor| self.tensors.has(tensor));
            let piece = Piece {
                nodes: &cone.nodes,
                inputs: self.named(&cone.inputs)?,
                outputs: &outputs,
            };
            let limit = (length > 1).then_some(memory_limit);
            let values = match self.runtime.run_piece(piece, limit)? {
                Ok(values) => values,
                Err(_) if length > 1 => {
                    length /= 2;
                    continue;
                }
                Err(why) => {
                    let node = &nodes[0].name;
                    return Err(Error::new(format!(
                        "on {name}, the node `{node}` does not run apart from its model: {why}"
                    )));
                }
            };
            for (name, value) in outputs.iter().zip(values) {
                value.map_or(Ok(()), |tensor| self.tensors.put(name, &tensor))?;
            }
            start += length;
            let bytes: u64 = outputs.iter().map(|name| self.tensors.bytes(name)).sum();
            if bytes < memory_limit / 4 {
                length *= 2;
            }
        }
        Ok(())
    }

    pub fn named(&self, names: &[String]) -> Result<Named> {
        let named = |name: &String| Ok((name.clone(), self.tensors.get(name)?));
        names.iter().map(named).collect()
    }

    /// Checks that tracing left the model's outputs as they are in an untraced run.
    pub fn verify(&mut self, job: &Job<'_>) -> Result<Option<Unfaithful>> {
        let mut changed = Vec::new();
        for (name, untraced) in job.model.outputs().into_iter().zip(&self.untraced) {
            if let Some(untraced) = untraced
                && self.tensors.has(&name)
            {
                let distance = Distance::between(untraced, &self.tensors.get(&name)?);
                changed.push((name, distance));
            }
        }
        let worst = changed.into_iter().max_by_key(|(_, it)| it.rank());
        let Some((output, distance)) = worst.filter(|(_, it)| it.differs()) else {
            return Ok(None);
        };
        let again = job.run_untraced(self.runtime.as_mut(), self.profile)?;
        let again = again.map_err(|cause| job.model.place().error(cause))?;
        let mut pairs = self.untraced.iter().flatten().zip(again.iter().flatten());
        Ok(Some(Unfaithful {
            profile: self.profile.name.clone(),
            output,
            distance,
            model_repeats_itself: pairs.all(|(before, now)| before.equals(now)),
        }))
    }
}

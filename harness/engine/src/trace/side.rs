//! One profile's run of the model, with every tensor that it computed.

use std::path::Path;

use driftcheck::internals::error::{Error, Result};
use itertools::Itertools;

use super::contest::Runner;
use super::distance::Distance;
use super::findings::Unfaithful;
use super::graph::Graph;
use super::runtime::{Named, Piece};
use super::store::Store;
use crate::progress::{Activity, Ongoing, Pass};

/// How many nodes the first piece has. Later ones grow or shrink with the sizes of the tensors.
const FIRST_PIECE: usize = 64;

pub struct Side<'a> {
    pub runner: Runner<'a>,
    pub graph: Graph,
    /// The model's inputs, and the outputs of every node, but for those that cannot leave the
    /// runtime.
    pub tensors: Store,
    /// The model's outputs in a run that was not traced.
    pub untraced: Store,
}

/// What a side is given.
pub struct Job<'a> {
    pub inputs: &'a Named,
    /// Where tensors are kept meanwhile.
    pub scratch: &'a Path,
}

impl<'a> Side<'a> {
    pub fn record(
        job: &Job<'_>,
        mut runner: Runner<'a>,
        untraced: Store,
        progress: &Ongoing,
    ) -> Result<Self> {
        progress.turn_to(Activity::Tracing {
            profile: &runner.name,
            pass: Pass::FetchingGraph,
        });
        let mut side = Self {
            graph: runner.runtime.optimised_graph(job.inputs)?,
            runner,
            tensors: Store::new(job.scratch)?,
            untraced,
        };
        for (name, tensor) in job.inputs {
            side.tensors.put(name, tensor)?;
        }
        side.run_in_pieces(progress)?;
        Ok(side)
    }

    /// How much memory a piece may take. A plain run holds the weights, and a runtime beside them.
    pub fn memory_limit(&self) -> u64 {
        const LEAST: u64 = 32 << 20;
        self.runner.model.bytes().max(LEAST)
    }

    /// Sizes are unknown until a node has run, so a piece that turns out too large is halved.
    fn run_in_pieces(&mut self, progress: &Ongoing) -> Result<()> {
        let memory_limit = self.memory_limit();
        let (name, count) = (&self.runner.name, self.graph.nodes.len());
        let (mut start, mut length) = (0, FIRST_PIECE);
        while start < count {
            let pass = Pass::InPieces {
                node: start + 1,
                of: count,
            };
            progress.turn_to(Activity::Tracing {
                profile: name,
                pass,
            });
            length = length.min(count - start);
            let nodes = &self.graph.nodes[start..start + length];
            let outputs = nodes.iter().flat_map(|node| node.outputs.clone());
            let outputs = outputs.collect_vec();
            let cone = self.graph.cone(&outputs, |tensor| self.tensors.has(tensor));
            let piece = Piece {
                nodes: &cone.nodes,
                inputs: Named::new(),
                outputs: &outputs,
            };
            let kept = cone
                .inputs
                .iter()
                .map(|name| (name.clone(), self.tensors.slot(name).clone()));
            let limit = (length > 1).then_some(memory_limit);
            match self
                .runner
                .runtime
                .run_kept(piece, kept.collect(), &mut self.tensors, limit)?
            {
                Ok(()) => {}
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
        let outputs = self.runner.model.outputs();
        let Some((output, distance)) = largest_change(&outputs, &self.untraced, &self.tensors)?
        else {
            return Ok(None);
        };
        let again = Store::holding(job.scratch, &self.runner.run(job.inputs, None)?)?;
        Ok(Some(Unfaithful {
            profile: self.runner.name.clone(),
            output,
            distance,
            model_repeats_itself: largest_change(&outputs, &self.untraced, &again)?.is_none(),
        }))
    }
}

/// Of the tensors with these `names` that both stores have, the one that differs most, if any does.
fn largest_change(
    names: &[String],
    before: &Store,
    after: &Store,
) -> Result<Option<(String, Distance)>> {
    let mut changes = Vec::new();
    for name in names {
        if before.has(name) && after.has(name) {
            changes.push((
                name.clone(),
                Distance::between_kept(before.slot(name), after.slot(name))?,
            ));
        }
    }
    let largest = changes
        .into_iter()
        .max_by_key(|(_, distance)| distance.rank());
    Ok(largest.filter(|(_, distance)| distance.differs()))
}

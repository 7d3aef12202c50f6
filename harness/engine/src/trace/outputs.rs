//! The model's outputs on the two profiles, and which of them are indices or labels.

use std::collections::{HashMap, HashSet};

use driftcheck::internals::error::Result;
use itertools::Itertools;

use super::distance::{Distance, root_mean_square};
use super::findings::TracedOutput;
use super::graph::Gives;
use super::pairing::FIRST;
use super::steps::Comparison;

/// What an output of the model holds, whatever the sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Numbers,
    Labels,
    /// Floats, into some of which labels were copied.
    Both,
}

/// An integer is taken for an index or a label, unless it is known to be a quantized code.
#[derive(Default)]
struct Meanings<'a> {
    codes: HashSet<&'a String>,
    /// For a tensor of labels, or of floats into which labels were copied: how many of those changed.
    changed_labels: HashMap<&'a String, u64>,
    /// It lacks the model's inputs and constants.
    holds: HashMap<&'a String, Holds>,
}

impl Comparison<'_> {
    fn meanings(&self) -> Meanings<'_> {
        let (side, mut meanings) = (&self.sides[FIRST], Meanings::default());
        for node in &side.graph.nodes {
            for (position, tensor) in node.outputs.iter().enumerate() {
                let is_integer = side
                    .tensors
                    .dtype(tensor)
                    .is_some_and(|dtype| !dtype.is_float());
                let differing = self.real_distance([tensor]).differing;
                let gives = node.gives.get(position).unwrap_or(&Gives::Other);
                let changed = match gives {
                    Gives::Codes => {
                        meanings.codes.insert(tensor);
                        0
                    }
                    Gives::ValuesOf(sources) if !is_integer => {
                        let changed = sources
                            .iter()
                            .filter_map(|source| meanings.changed_labels.get(source));
                        changed.sum::<u64>().min(differing)
                    }
                    Gives::ValuesOf(sources)
                        if sources.iter().all(|source| meanings.codes.contains(source)) =>
                    {
                        meanings.codes.insert(tensor);
                        0
                    }
                    Gives::Other if !is_integer => 0,
                    _ => differing,
                };
                meanings.changed_labels.insert(tensor, changed);
                let holds = match gives {
                    _ if meanings.codes.contains(tensor) => Holds::Numbers,
                    Gives::ValuesOf(sources) if !is_integer => {
                        let holds = |source| {
                            meanings
                                .holds
                                .get(source)
                                .copied()
                                .unwrap_or(Holds::Numbers)
                        };
                        sources
                            .iter()
                            .map(holds)
                            .all_equal_value()
                            .unwrap_or(Holds::Both)
                    }
                    Gives::Other if !is_integer => Holds::Numbers,
                    _ => Holds::Labels,
                };
                meanings.holds.insert(tensor, holds);
            }
        }
        meanings
    }

    pub fn what_outputs_hold(&self, names: &[String]) -> Vec<Holds> {
        let holds = self.meanings().holds;
        names
            .iter()
            .map(|name| holds.get(name).copied().unwrap_or(Holds::Numbers))
            .collect()
    }

    /// `names` are those of the model's outputs.
    pub fn traced_outputs(&self, names: Vec<String>) -> Result<Vec<TracedOutput>> {
        let meanings = self.meanings();
        let traced = |name: String| {
            let values = self.untraced_outputs(&name)?;
            let mut output = TracedOutput {
                name,
                ..TracedOutput::default()
            };
            let Some([first, second]) = &values else {
                return Ok(output);
            };
            output.shapes = [first, second].map(|value| value.shape().to_vec());
            let distance = Distance::between(first, second);
            output.difference = Some(distance);
            output.root_mean_square = root_mean_square(first);
            output.is_integer = !first.dtype().is_float();
            output.changed_labels = if output.is_integer && !meanings.codes.contains(&output.name) {
                distance.differing
            } else {
                meanings
                    .changed_labels
                    .get(&output.name)
                    .map_or(0, |&changed| changed.min(distance.differing))
            };
            if !distance.shapes_differ {
                let pairs = first.values().zip(second.values());
                output.not_finite = pairs
                    .filter(|(a, b)| !a.is_finite() && !b.is_finite())
                    .count() as u64;
                output.other_nans =
                    first.bit_differences(second).count() as u64 - distance.differing;
            }
            Ok(output)
        };
        names.into_iter().map(traced).collect()
    }
}

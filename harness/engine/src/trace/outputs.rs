//! The model's outputs on the two profiles, and which of them are indices or labels.

use std::collections::{HashMap, HashSet};

use driftcheck::internals::error::Result;

use super::distance::{Distance, root_mean_square};
use super::findings::TracedOutput;
use super::graph::Gives;
use super::pairing::FIRST;
use super::steps::Comparison;

/// An integer is taken for an index or a label, unless it is known to be a quantized code.
#[derive(Default)]
struct Meanings<'a> {
    codes: HashSet<&'a String>,
    /// For a tensor of labels, or of floats into which labels were copied: how many of those changed.
    changed_labels: HashMap<&'a String, u64>,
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
                let changed = match node.gives.get(position).unwrap_or(&Gives::Other) {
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
            }
        }
        meanings
    }

    /// `names` are those of the model's outputs.
    pub fn traced_outputs(&self, names: Vec<String>) -> Result<Vec<TracedOutput>> {
        let meanings = self.meanings();
        let traced = |name: String| {
            let [first, second] = self.sides.each_ref().map(|side| side.untraced.find(&name));
            let values = [first?, second?];
            let shapes = values.each_ref().map(|value| {
                value
                    .as_ref()
                    .map_or(Vec::new(), |value| value.shape().to_vec())
            });
            let mut output = TracedOutput {
                name,
                shapes,
                ..TracedOutput::default()
            };
            let [Some(first), Some(second)] = &values else {
                return Ok(output);
            };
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

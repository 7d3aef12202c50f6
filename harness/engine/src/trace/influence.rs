//! How far the model's outputs move when only some origins differ.
//!
//! The first side runs again, and what the second gave for those origins is put into its run.

use std::collections::{HashMap, HashSet};

use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::distance::root_mean_square;
use super::pairing::FIRST;
use super::runtime::Piece;
use super::steps::Comparison;
use super::store::Store;

/// Each measurement is a run of the model from the first of its origins on. With no more origins
/// than this, each gets one.
const FEW_ORIGINS: usize = 12;
/// Otherwise groups are halved down to single nodes. No further one is begun after this many runs.
const MOST_RUNS_FOR_NODES: usize = 14;

#[derive(Default)]
pub struct Influences {
    /// How far the two sides' results really are apart.
    real_gap: Option<f64>,
    /// By the steps that differed, in rising order.
    measured: HashMap<Vec<usize>, Option<f64>>,
}

impl Influences {
    pub fn of_step(&self, step: usize) -> Option<f64> {
        *self.measured.get(&[step][..])?
    }
}

/// The mean square of the difference, over that of `first`. A value that is finite on one side
/// alone counts as wholly different, and so does another shape.
fn squared_gap(first: &Tensor, second: &Tensor) -> f64 {
    if !first.is_like(second) {
        return 1.0;
    }
    let size = Some(root_mean_square(first)).filter(|&size| size > 0.0);
    let square = |index| match (first.value(index) - second.value(index)) / size.unwrap_or(1.0) {
        gap if gap.is_finite() => gap * gap,
        _ => 1.0,
    };
    first.differences(second).map(square).sum::<f64>() / first.len().max(1) as f64
}

/// Adds to `value` what sets `second` apart from `first`. Where origins before this one left an
/// element as it was, the result is the second's very value.
fn shift(value: &mut Tensor, [first, second]: [Tensor; 2]) {
    if !first.is_like(&second) || value.equals(&first) {
        *value = second;
    } else if value.is_like(&first) {
        let dtype = value.dtype();
        let (lowest, highest) = dtype.finite_range();
        for index in first.differences(&second) {
            let shifted = value.value(index) + (second.value(index) - first.value(index));
            let bits = if value.differs_at(&first, index) && shifted.is_finite() {
                dtype.encode(shifted.clamp(lowest, highest))
            } else {
                second.bits(index)
            };
            value.set_bits(index, bits);
        }
    }
}

impl Comparison<'_> {
    /// The influence of these origins together. `None` if the results do not differ, or the runtime
    /// refuses to go on from the changed values.
    pub fn influence(&mut self, steps: &[usize]) -> Result<Option<f64>> {
        let steps = steps.iter().copied().sorted().collect_vec();
        if let Some(&known) = self.influences.measured.get(&steps) {
            return Ok(known);
        }
        let real_gap = self.real_gap()?;
        let changed = if real_gap > 0.0 {
            self.run_with(&steps)?
        } else {
            None
        };
        let mut influence = None;
        if let Some(changed) = changed {
            let mut squares = 0.0;
            for name in self.results.iter().filter(|name| changed.has(name)) {
                squares += squared_gap(&self.sides[FIRST].tensors.get(name)?, &changed.get(name)?);
            }
            influence = Some(squares.sqrt() / real_gap).filter(|share| share.is_finite());
        }
        self.influences.measured.insert(steps, influence);
        Ok(influence)
    }

    /// Measures the single origins that matter most. `kinds` have their steps, and their influence.
    pub fn single_out(&mut self, mut groups: Vec<(Vec<usize>, f64)>) -> Result<()> {
        let mut origins = groups.iter().flat_map(|(steps, _)| steps);
        if origins.clone().count() <= FEW_ORIGINS {
            return origins.try_for_each(|&step| self.influence(&[step]).map(drop));
        }
        let limit = self.influences.measured.len() + MOST_RUNS_FOR_NODES;
        while self.influences.measured.len() < limit
            && let Some(top) = groups.iter().position_max_by(|a, b| a.1.total_cmp(&b.1))
        {
            let (mut steps, _) = groups.swap_remove(top);
            steps.sort_unstable();
            while steps.len() > 1 {
                let later = steps.split_off(steps.len() / 2);
                let mut measured = |half: Vec<usize>| -> Result<_> {
                    let influence = self.influence(&half)?.unwrap_or(0.0);
                    Ok((half, influence))
                };
                let mut halves = [measured(steps)?, measured(later)?];
                halves.sort_by(|a, b| b.1.total_cmp(&a.1));
                let [(greater, _), lesser] = halves;
                groups.push(lesser);
                steps = greater;
            }
        }
        Ok(())
    }

    fn real_gap(&mut self) -> Result<f64> {
        if let Some(gap) = self.influences.real_gap {
            return Ok(gap);
        }
        let mut squares = 0.0;
        for name in &self.results {
            if let Some([first, second]) = self.untraced_outputs(name)? {
                squares += squared_gap(&first, &second);
            }
        }
        Ok(*self.influences.real_gap.insert(squares.sqrt()))
    }

    /// Runs the first side's graph in pieces that end at each of `steps`. Returns the tensors that
    /// changed and are read past the end of their piece, or are the model's results.
    fn run_with(&mut self, steps: &[usize]) -> Result<Option<Store>> {
        let nodes = self.sides[FIRST].graph.nodes.iter().enumerate();
        let reads =
            nodes.flat_map(|(at, node)| node.inputs.iter().map(move |name| (name.clone(), at)));
        let mut last_read: HashMap<String, usize> = reads.collect();
        last_read.extend(self.results.iter().map(|name| (name.clone(), usize::MAX)));

        let (mut changed, mut affected) = (Store::new(&self.scratch)?, HashSet::new());
        let mut start = 0;
        for step in steps
            .iter()
            .map(|&step| Some(&self.steps[step]))
            .chain([None])
        {
            let side = &mut self.sides[FIRST];
            let last = step.and_then(|step| step.cones[FIRST].nodes.last());
            let end = last.map_or(side.graph.nodes.len(), |last| last + 1);
            let shifted = step.map_or(&[][..], |step| &step.outputs[FIRST]);
            let mut wanted = Vec::new();
            for node in &side.graph.nodes[start..end] {
                if node.inputs.iter().any(|name| affected.contains(name)) {
                    affected.extend(node.outputs.iter().cloned());
                    let is_needed = |name: &&String| {
                        last_read.get(*name).is_some_and(|&at| at >= end) && side.tensors.has(name)
                    };
                    wanted.extend(node.outputs.iter().filter(is_needed).cloned());
                }
            }
            start = end;
            if !wanted.is_empty() {
                let store_of = |name: &str| {
                    if affected.contains(name) {
                        &changed
                    } else {
                        &side.tensors
                    }
                };
                let cone = side.graph.cone(&wanted, |name| store_of(name).has(name));
                let kept = cone
                    .inputs
                    .iter()
                    .map(|name| (name.clone(), store_of(name).slot(name).clone()));
                let piece = Piece {
                    nodes: &cone.nodes,
                    inputs: Vec::new(),
                    outputs: &wanted,
                };
                if side
                    .runner
                    .runtime
                    .run_kept(piece, kept.collect(), &mut changed, None)?
                    .is_err()
                {
                    return Ok(None);
                }
            }
            for (output, name) in shifted.iter().enumerate() {
                let step = step.expect("only a step has outputs to shift");
                let pair = self.outputs_on_shared_inputs(step, output, FIRST)?;
                let mut value = changed.find(name)?.unwrap_or_else(|| pair[FIRST].clone());
                shift(&mut value, pair);
                changed.put(name, &value)?;
                affected.insert(name.clone());
            }
        }
        Ok(Some(changed))
    }
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    #[test]
    fn a_later_origin_adds_its_difference_to_what_earlier_ones_did() {
        let codes = |values: [f64; 3]| Tensor::from_values(DType::U8, &[3], |at| values[at]);
        let mut value = codes([11.0, 20.0, 255.0]);
        shift(
            &mut value,
            [codes([10.0, 20.0, 250.0]), codes([12.0, 19.0, 251.0])],
        );
        assert!(value.equals(&codes([13.0, 19.0, 255.0])));
    }
}

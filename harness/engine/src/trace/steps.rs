//! The two runs side by side, cut into the smallest steps that can be compared.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::contest::Contrast;
use super::distance::Distance;
use super::findings::Role;
use super::graph::{Cone, Node};
use super::influence::Influences;
use super::pairing::{FIRST, Pairing, SECOND};
use super::runtime::{Named, Piece};
use super::side::Side;
use super::store::Store;
use super::surveying::Surveying;
use crate::progress::{Activity, Ongoing, Pass};

/// A step is an amplifier if its outputs differ at least this many times as much as its inputs.
const LEAST_GAIN: f64 = 10.0;

/// The work between tensors that both profiles have. Where the graphs are the same, it is one node.
pub struct Step {
    /// On each profile. The second has no nodes if the first only copies a tensor into another
    /// layout.
    pub cones: [Cone; 2],
    /// The node of the first graph that the step goes by. No two steps have the same one.
    pub lead: usize,
    /// What the second profile is compared by, in the same order on each profile.
    pub outputs: [Vec<String>; 2],
    /// These two are from the real runs.
    pub input_distance: Distance,
    pub output_distance: Distance,
    /// How far the outputs differ when both profiles have the first's inputs, and which output
    /// differs most.
    pub own_distance: Distance,
    pub worst_output: usize,
    /// How far the second profile's outputs on its own inputs are from those on the first's. This is
    /// what becomes of the inputs' difference, without the step's own.
    pub carried_distance: Distance,
    /// Why the second profile could not run the step on the first's inputs.
    pub replay_failure: Option<String>,
}

impl Step {
    pub fn roles(&self) -> Vec<Role> {
        let mut roles = Vec::new();
        if self.own_distance.differs() {
            roles.push(Role::Origin);
        } else if self.output_distance.differs() && self.replay_failure.is_none() {
            roles.push(Role::Carrier);
        }
        let (before, after) = (self.input_distance.relative, self.carried_distance.relative);
        if self.input_distance.differs() && after > before && after >= LEAST_GAIN * before {
            roles.push(Role::Amplifier);
        }
        roles
    }
}

pub struct Comparison<'a> {
    pub sides: [Side<'a>; 2],
    pub contrast: Contrast,
    /// The model's outputs, but for a cache.
    pub results: Vec<String>,
    pub scratch: PathBuf,
    pub pairing: Pairing,
    pub influences: Influences,
    /// In the order of the first profile's graph.
    pub steps: Vec<Step>,
    /// The second profile's outputs on the first's inputs, for the steps that had to be run again.
    replayed: Store,
    /// Those of them that came out as the first profile's did. They are not kept a second time.
    agreeing: HashSet<String>,
    /// In the real runs, by the first profile's names.
    distances: HashMap<String, Distance>,
}

impl<'a> Comparison<'a> {
    pub fn of(
        sides: [Side<'a>; 2],
        surveying: &Surveying<'_>,
        inputs: &Named,
        progress: &Ongoing,
    ) -> Result<Self> {
        progress.turn_to(Activity::ComparingTraces);
        let mut comparison = Self {
            pairing: Pairing::of(&sides, inputs, surveying.contrast.is_batch())?,
            contrast: surveying.contrast,
            results: surveying.results(),
            scratch: surveying.scratch.to_owned(),
            influences: Influences::default(),
            sides,
            steps: Vec::new(),
            replayed: Store::new(surveying.scratch)?,
            agreeing: HashSet::new(),
            distances: HashMap::new(),
        };
        comparison.measure_real_runs()?;
        let nodes = comparison.sides[FIRST].graph.nodes.iter();
        comparison.steps = nodes.filter_map(|node| comparison.step_to(node)).collect();
        comparison.choose_leads();
        comparison.replay(comparison.sides[SECOND].memory_limit() / 2, progress)?;
        comparison.measure_own_distances()?;
        Ok(comparison)
    }

    pub fn nodes(&self, step: &Step, own: usize) -> Vec<&Node> {
        let (graph, nodes) = (&self.sides[own].graph, &step.cones[own].nodes);
        nodes.iter().map(|&node| &graph.nodes[node]).collect()
    }

    /// One output of the model in the untraced runs. `None` if it cannot leave the runtime.
    pub fn untraced_outputs(&self, name: &str) -> Result<Option<[Tensor; 2]>> {
        let [first, second] = self.sides.each_ref().map(|side| side.untraced.find(name));
        Ok(first?
            .zip(second?)
            .map(|(first, second)| self.contrast.comparable(first, second)))
    }

    /// The first profile's values of `tensors`, which are named and laid out as on the profile
    /// `own`.
    pub fn shared_inputs(&self, own: usize, tensors: &[String]) -> Result<Named> {
        if own == FIRST {
            return self.sides[FIRST].named(tensors);
        }
        let value = |name| self.pairing.others_value(&self.sides, SECOND, name);
        let named = tensors.iter().map(|name| Ok((name.clone(), value(name)?)));
        named.collect()
    }

    /// What each profile gives for one output of a step, on the first's inputs. Both are laid out
    /// as on `own`.
    pub fn outputs_on_shared_inputs(
        &self,
        step: &Step,
        output: usize,
        own: usize,
    ) -> Result<[Tensor; 2]> {
        let [first, second] = step.outputs.each_ref().map(|names| &names[output]);
        let of_first = self.sides[FIRST].tensors.get(first)?;
        let of_second = if self.agreeing.contains(second) {
            self.pairing.others_value(&self.sides, SECOND, second)?
        } else if self.replayed.has(second) {
            self.replayed.get(second)?
        } else {
            self.sides[SECOND].tensors.get(second)?
        };
        let convert = |name, value| self.pairing.convert(&self.sides, own, name, value);
        Ok(match own {
            FIRST => [of_first, convert(first, of_second)?],
            _ => [convert(second, of_first)?, of_second],
        })
    }

    fn measure_real_runs(&mut self) -> Result<()> {
        let first = &self.sides[FIRST];
        for tensor in first.graph.nodes.iter().flat_map(|node| &node.outputs) {
            if self.pairing.link(FIRST, tensor).is_none() {
                continue;
            }
            let distance = match self.pairing.others_slot(&self.sides, FIRST, tensor) {
                Some(theirs) => Distance::between_kept(first.tensors.slot(tensor), theirs)?,
                None => {
                    let theirs = self.pairing.others_value(&self.sides, FIRST, tensor)?;
                    let ours = self.pairing.as_second_holds(
                        &self.sides,
                        tensor,
                        first.tensors.get(tensor)?,
                    );
                    Distance::between(&ours, &theirs)
                }
            };
            self.distances.insert(tensor.clone(), distance);
        }
        Ok(())
    }

    /// The largest real distance among some of the first profile's tensors. The model's inputs have
    /// none.
    pub fn real_distance<'n>(&self, tensors: impl IntoIterator<Item = &'n String>) -> Distance {
        let distances = tensors
            .into_iter()
            .filter_map(|tensor| self.distances.get(tensor));
        Distance::largest_of(distances.copied())
    }

    fn cone(&self, own: usize, outputs: &[String]) -> Cone {
        let is_paired = |tensor: &str| self.pairing.link(own, tensor).is_some();
        self.sides[own].graph.cone(outputs, is_paired)
    }

    /// The step that ends in `node` of the first graph. `None` if the second graph has none of its
    /// outputs.
    fn step_to(&self, node: &Node) -> Option<Step> {
        let is_paired = |tensor: &&String| self.distances.contains_key(*tensor);
        let paired = node.outputs.iter().filter(is_paired).cloned().collect_vec();
        if paired.is_empty() {
            return None;
        }
        let with_counterpart =
            |output: &String| Some((output.clone(), self.pairing.mutual(output)?.clone()));
        let (first, second): (Vec<_>, Vec<_>) = paired.iter().filter_map(with_counterpart).unzip();
        let cones = [self.cone(FIRST, &paired), self.cone(SECOND, &second)];
        let links = cones[SECOND].inputs.iter();
        let links = links.filter_map(|input| self.pairing.link(SECOND, input));
        let inputs = cones[FIRST]
            .inputs
            .iter()
            .chain(links.map(|link| &link.tensor));
        Some(Step {
            lead: 0,
            input_distance: self.real_distance(inputs),
            output_distance: self.real_distance(&paired),
            cones,
            outputs: [first, second],
            own_distance: Distance::default(),
            worst_output: 0,
            carried_distance: Distance::default(),
            replay_failure: None,
        })
    }

    /// A step's last node is in no earlier step, so one is always free.
    fn choose_leads(&mut self) {
        let nodes = &self.sides[FIRST].graph.nodes;
        let mut taken = HashSet::new();
        for step in &mut self.steps {
            let free = step.cones[FIRST]
                .nodes
                .iter()
                .filter(|node| !taken.contains(*node));
            let lead = free.max_by_key(|&&node| nodes[node].importance());
            step.lead = *lead.expect("a step ends in a node");
            taken.insert(step.lead);
        }
    }

    /// Runs the second profile's steps on the first's inputs, as many at a time as fit in
    /// `most_bytes`. A step whose inputs were the same in the real runs has had that run already.
    fn replay(&mut self, most_bytes: u64, progress: &Ongoing) -> Result<()> {
        let is_due =
            |step: &Step| step.input_distance.differs() && !step.outputs[SECOND].is_empty();
        let due = self.steps.iter().positions(is_due).collect_vec();
        let (mut start, mut bytes) = (0, 0);
        for end in 1..=due.len() {
            bytes += self.replay_bytes(&self.steps[due[end - 1]]);
            let next = due
                .get(end)
                .map(|&position| self.replay_bytes(&self.steps[position]));
            if next.is_some_and(|next| bytes + next <= most_bytes) {
                continue;
            }
            let name = &self.sides[SECOND].runner.name;
            let (step, count) = (start + 1, due.len());
            let pass = Pass::Replaying {
                node: step,
                of: count,
            };
            progress.turn_to(Activity::Tracing {
                profile: name,
                pass,
            });
            self.replay_together(&due[start..end])?;
            (start, bytes) = (end, 0);
        }
        Ok(())
    }

    fn replay_bytes(&self, step: &Step) -> u64 {
        let outputs = self
            .nodes(step, SECOND)
            .into_iter()
            .flat_map(|node| &node.outputs);
        let tensors = outputs.chain(&step.cones[SECOND].inputs);
        tensors
            .map(|tensor| self.sides[SECOND].tensors.bytes(tensor))
            .sum()
    }

    /// Every edge between the steps is cut, so one run serves them all.
    fn replay_together(&mut self, steps: &[usize]) -> Result<()> {
        let outputs = steps
            .iter()
            .map(|&position| self.steps[position].outputs[SECOND].clone());
        let outputs = outputs.concat();
        let cone = self.cone(SECOND, &outputs);
        let (mut kept, mut converted) = (Vec::new(), Vec::new());
        for name in cone.inputs {
            match self.pairing.others_slot(&self.sides, SECOND, &name) {
                Some(slot) => kept.push((name, slot.clone())),
                None => converted.push(name),
            }
        }
        let piece = Piece {
            nodes: &cone.nodes,
            inputs: self.shared_inputs(SECOND, &converted)?,
            outputs: &outputs,
        };
        let mut values = Store::new(&self.scratch)?;
        let mut ran = self.sides[SECOND]
            .runner
            .runtime
            .run_kept(piece, kept, &mut values, None)?;
        if !outputs.iter().all(|name| values.has(name)) {
            ran = ran.and(Err(
                "its outputs are over the limit for a tensor".to_string()
            ));
        }
        match (ran, steps) {
            (Ok(()), _) => {
                for name in &outputs {
                    let agrees = match self.pairing.others_slot(&self.sides, SECOND, name) {
                        Some(first) => !Distance::between_kept(first, values.slot(name))?.differs(),
                        None => values.get(name)?.equals(&self.pairing.others_value(
                            &self.sides,
                            SECOND,
                            name,
                        )?),
                    };
                    if agrees {
                        self.agreeing.insert(name.clone());
                    } else {
                        self.replayed.put(name, &values.get(name)?)?;
                    }
                }
            }
            (Err(why), &[step]) => self.steps[step].replay_failure = Some(why),
            (Err(_), _) => {
                let (earlier, later) = steps.split_at(steps.len() / 2);
                self.replay_together(earlier)?;
                self.replay_together(later)?;
            }
        }
        Ok(())
    }

    fn measure_own_distances(&mut self) -> Result<()> {
        for position in 0..self.steps.len() {
            let step = &self.steps[position];
            let is_the_same = !step.input_distance.differs() && !step.output_distance.differs();
            if is_the_same || step.replay_failure.is_some() {
                continue;
            }
            if step.outputs[SECOND]
                .iter()
                .all(|output| self.agreeing.contains(output))
            {
                self.steps[position].carried_distance = step.output_distance;
                continue;
            }
            let (mut own, mut carried) = (Vec::new(), Vec::new());
            for (output, name) in step.outputs[FIRST].iter().enumerate() {
                let [first, second] = self.outputs_on_shared_inputs(step, output, FIRST)?;
                let first = self.pairing.as_second_holds(&self.sides, name, first);
                own.push(Distance::between(&first, &second));
                drop(first);
                if step.input_distance.differs() {
                    let real = self.pairing.others_value(&self.sides, FIRST, name)?;
                    carried.push(Distance::between(&second, &real));
                }
            }
            let step = &mut self.steps[position];
            step.carried_distance = Distance::largest_of(carried);
            if let Some(worst) = own.iter().position_max_by_key(|distance| distance.rank()) {
                (step.own_distance, step.worst_output) = (own[worst], worst);
            }
        }
        Ok(())
    }
}

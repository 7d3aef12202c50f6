//! From two compared runs to findings: each node's roles, the kinds of origin and amplifier, and
//! their causes.

use std::cmp::Reverse;
use std::collections::HashSet;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::in_parallel;
use itertools::Itertools;

use super::cause::{judge, shows_a_difference};
use super::crossings;
use super::distance::{Distance, root_mean_square};
use super::findings::{GraphDifference, Kind, Role, TracedNode, TracedOutput};
use super::graph::Node;
use super::pairing::{FIRST, SECOND};
use super::restate::{Purpose, Restated};
use super::steps::{Comparison, Step};

/// The search for a cause takes up to a second, so only the largest kinds of each role get one.
const MOST_KINDS_EXAMINED: usize = 8;

/// The steps of one kind. The largest comes first.
pub struct Group {
    ops: [Vec<String>; 2],
    pub steps: Vec<usize>,
}

fn distinct_kinds(nodes: Vec<&Node>) -> Vec<String> {
    nodes.iter().map(|it| it.kind.clone()).unique().collect()
}

impl Comparison<'_> {
    fn ops(&self, step: &Step) -> [Vec<String>; 2] {
        [FIRST, SECOND].map(|own| distinct_kinds(self.nodes(step, own)))
    }

    /// A step goes by the name of the node in it that has constants, since that is where the work
    /// is.
    pub fn name_of(&self, step: &Step) -> &str {
        let nodes = self.nodes(step, FIRST).into_iter();
        let weightiest = nodes.max_by_key(|node| node.constants.len() + node.inputs.len());
        &weightiest.expect("a step ends in a node").name
    }

    /// The steps that have `role`, by kind. An origin is as large as its own difference, and an
    /// amplifier as its gain. The largest kind comes first.
    pub fn groups(&self, role: Role) -> Vec<Group> {
        let size = |&step: &usize| {
            let step = &self.steps[step];
            let size = match role {
                Role::Origin => step.own_distance.largest,
                _ => step.output_distance.gain_over(&step.input_distance),
            };
            // The bits of floats that are not negative are in the order of their values.
            Reverse(size.to_bits())
        };
        let steps = self.steps.iter().positions(|it| it.roles().contains(&role));
        let by_ops = steps
            .sorted_by_key(size)
            .into_group_map_by(|&step| self.ops(&self.steps[step]));
        let groups = by_ops.into_iter().map(|(ops, steps)| Group { ops, steps });
        groups
            .sorted_by_key(|it| (size(&it.steps[0]), it.steps[0]))
            .collect()
    }

    /// The kinds of origin, and the kinds of amplifier.
    pub fn kinds(&mut self) -> Result<[Vec<Kind>; 2]> {
        let mut kinds = [Vec::new(), Vec::new()];
        // Each has the place in `kinds` that it is about.
        let mut samples: Vec<(usize, usize, Restated)> = Vec::new();
        for (list, role) in [Role::Origin, Role::Amplifier].into_iter().enumerate() {
            for (position, group) in self.groups(role).into_iter().enumerate() {
                let worst = group.steps[0];
                let mut kind = self.unexamined_kind(group);
                if position < MOST_KINDS_EXAMINED {
                    let restated = self.examine(worst, role, &mut kind)?;
                    samples.extend(restated.into_iter().map(|it| (list, position, it)));
                }
                kinds[list].push(kind);
            }
        }
        let profiles = self.sides.each_ref().map(|side| side.profile);
        let parts = in_parallel(&samples, |(_, _, restated)| judge(restated, profiles));
        for ((list, position, restated), part) in samples.iter().zip(parts) {
            let kind = &mut kinds[*list][*position];
            let is_origin = kind.own_difference.differs();
            let part = part.filter(|part| !is_origin || shows_a_difference(restated, part));
            kind.parts.extend(part);
        }
        Ok(kinds)
    }

    fn unexamined_kind(&self, Group { ops, steps }: Group) -> Kind {
        let name = |&step: &usize| self.name_of(&self.steps[step]).to_string();
        let worst = &self.steps[steps[0]];
        Kind {
            ops,
            nodes: steps.iter().map(name).collect(),
            input_difference: worst.input_distance,
            difference: worst.output_distance,
            own_difference: worst.own_distance,
            differing_constants: Vec::new(),
            is_made_of_our_ops: self.subject(steps[0]).is_some(),
            is_examined: false,
            parts: Vec::new(),
            crossings: None,
        }
    }

    /// Adds what is quickly seen to `kind`, and returns the samples that are to be judged.
    fn examine(&mut self, step: usize, role: Role, kind: &mut Kind) -> Result<Vec<Restated>> {
        kind.is_examined = true;
        if kind.own_difference.differs() {
            kind.differing_constants = self.differing_constants(step)?;
        }
        let Some(subject) = self.subject(step) else {
            return Ok(Vec::new());
        };
        if role == Role::Amplifier {
            kind.crossings = crossings::find(self, &subject)?;
        }
        // With other constants, the two profiles are not working on the same case.
        if kind.differing_constants.is_empty() {
            self.restate(&subject, Purpose::Judging)
        } else {
            Ok(Vec::new())
        }
    }

    pub fn traced_nodes(&self) -> Vec<TracedNode> {
        let untraced = |node: &Node| TracedNode {
            name: node.name.clone(),
            op: node.op.clone(),
            roles: Vec::new(),
            runtime_name: node.runtime_name.clone(),
            covers: node.covers.clone(),
            judged_with: Vec::new(),
            difference: None,
            own_difference: None,
            replay_failure: None,
        };
        let graph = &self.sides[FIRST].graph;
        let mut nodes = graph.nodes.iter().map(untraced).collect_vec();
        for step in &self.steps {
            let members = &step.cones[FIRST].nodes;
            let last = *members.last().expect("a step ends in a node");
            for &member in members {
                let node = &mut nodes[member];
                node.roles = node.roles.drain(..).merge(step.roles()).dedup().collect();
                // Naming only the step's last node, and there all the others, keeps a long step's
                // list short.
                let others = members
                    .iter()
                    .filter(|&&it| (it == last) != (member == last));
                let names = others.map(|&other| graph.nodes[other].name.clone());
                node.judged_with.extend(names);
            }
            let node = &mut nodes[last];
            node.difference = Some(step.output_distance);
            node.own_difference = step.replay_failure.is_none().then_some(step.own_distance);
            node.replay_failure.clone_from(&step.replay_failure);
        }
        nodes
    }

    /// The commonest difference comes first.
    pub fn graph_differences(&self) -> Vec<GraphDifference> {
        let mut places = Vec::new();
        let mut is_in_a_step = [HashSet::<usize>::new(), HashSet::new()];
        for step in &self.steps {
            let ops = self.ops(step);
            if ops[FIRST] != ops[SECOND] {
                places.push((ops, self.name_of(step).to_string()));
            }
            for (seen, cone) in is_in_a_step.iter_mut().zip(&step.cones) {
                seen.extend(&cone.nodes);
            }
        }
        let left_over = [FIRST, SECOND].map(|own| {
            let nodes = self.sides[own].graph.nodes.iter().enumerate();
            let left_over = nodes.filter(|(node, _)| !is_in_a_step[own].contains(node));
            left_over.map(|(_, node)| node).collect_vec()
        });
        let signatures = left_over.each_ref().map(|nodes| {
            let signatures = nodes.iter().map(|node| (&node.signature, &node.name));
            signatures.collect::<HashSet<_>>()
        });
        for (own, nodes) in left_over.iter().enumerate() {
            for node in nodes {
                let key = (&node.signature, &node.name);
                if !signatures.iter().all(|it| it.contains(&key)) {
                    let mut ops = [Vec::new(), Vec::new()];
                    ops[own].push(node.kind.clone());
                    places.push((ops, node.name.clone()));
                }
            }
        }
        let by_ops = places.into_iter().into_group_map().into_iter();
        let differences = by_ops.map(|(ops, at)| GraphDifference { ops, at });
        differences
            .sorted_by_key(|it| (Reverse(it.at.len()), it.ops.clone()))
            .collect()
    }

    /// `names` are those of the model's outputs.
    pub fn traced_outputs(&self, names: Vec<String>) -> Result<Vec<TracedOutput>> {
        let output = |name: String| {
            let [first, second] = self.sides.each_ref().map(|side| side.untraced.find(&name));
            let values = [first?, second?];
            let values = values.each_ref().map(Option::as_ref);
            let both = values[FIRST].zip(values[SECOND]);
            Ok(TracedOutput {
                name,
                difference: both.map(|(first, second)| Distance::between(first, second)),
                shapes: values.map(|it| it.map_or(Vec::new(), |it| it.shape().to_vec())),
                root_mean_square: values[FIRST].map_or(0.0, root_mean_square),
            })
        };
        names.into_iter().map(output).collect()
    }
}

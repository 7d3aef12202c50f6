//! From two compared runs to findings: each node's roles, and where the graphs differ.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::findings::{GraphDifference, TracedNode};
use super::graph::Node;
use super::pairing::{FIRST, SECOND};
use super::steps::{Comparison, Step};

fn distinct_kinds(nodes: Vec<&Node>) -> Vec<String> {
    nodes
        .iter()
        .map(|node| node.kind.clone())
        .unique()
        .collect()
}

impl Comparison<'_> {
    /// The step's nodes, without the casts that the runtime put around them.
    pub fn working_nodes(&self, step: &Step, own: usize) -> Vec<&Node> {
        let mut nodes = self.nodes(step, own);
        if !nodes.iter().all(|node| node.only_converts) {
            nodes.retain(|node| !node.only_converts);
        }
        nodes
    }

    pub fn ops(&self, step: &Step) -> [Vec<String>; 2] {
        [FIRST, SECOND].map(|own| distinct_kinds(self.working_nodes(step, own)))
    }

    /// The user's nodes whose work these steps do.
    pub fn covered<'s>(&self, steps: impl Iterator<Item = &'s usize>) -> Vec<String> {
        let nodes = steps.flat_map(|&step| self.nodes(&self.steps[step], FIRST));
        nodes
            .flat_map(|node| node.covers.clone())
            .unique()
            .collect()
    }

    pub fn name_of(&self, step: &Step) -> &str {
        &self.sides[FIRST].graph.nodes[step.lead].name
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
            influence: None,
        };
        let graph = &self.sides[FIRST].graph;
        let mut nodes = graph.nodes.iter().map(untraced).collect_vec();
        for (position, step) in self.steps.iter().enumerate() {
            // Naming only the step's lead, and there all the others, keeps a long step's list short.
            for &member in step.cones[FIRST]
                .nodes
                .iter()
                .filter(|&&node| node != step.lead)
            {
                nodes[member]
                    .judged_with
                    .push(graph.nodes[step.lead].name.clone());
                nodes[step.lead]
                    .judged_with
                    .push(graph.nodes[member].name.clone());
            }
            let node = &mut nodes[step.lead];
            node.roles = step.roles();
            node.influence = self.influences.of_step(position);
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
                if !signatures.iter().all(|known| known.contains(&key)) {
                    let mut ops = [Vec::new(), Vec::new()];
                    ops[own].push(node.kind.clone());
                    places.push((ops, node.name.clone()));
                }
            }
        }
        let by_ops = places.into_iter().into_group_map().into_iter();
        let differences = by_ops.map(|(ops, at)| GraphDifference { ops, at });
        differences
            .sorted_by_key(|difference| (Reverse(difference.at.len()), difference.ops.clone()))
            .collect()
    }
}

//! Reaching every part of a model, however deep in branches, loops and functions it lies.

use std::collections::HashSet;

use itertools::Itertools;

use crate::onnx::proto::{Attribute, Graph, Model, Node, SparseTensor, Tensor};

pub enum Visited<'a> {
    Node(&'a mut Node),
    Tensor(&'a mut Tensor),
}

pub fn model(model: &mut Model, visit: &mut impl FnMut(Visited<'_>)) {
    if let Some(main) = &mut model.graph {
        graph(main, visit);
    }
    for function in &mut model.functions {
        nodes(&mut function.nodes, visit);
        attributes(&mut function.attribute_defaults, visit);
    }
}

fn graph(graph: &mut Graph, visit: &mut impl FnMut(Visited<'_>)) {
    let sparse = graph.sparse_initializers.iter_mut().flat_map(dense_parts);
    for tensor in graph.initializers.iter_mut().chain(sparse) {
        visit(Visited::Tensor(tensor));
    }
    nodes(&mut graph.nodes, visit);
}

pub fn nodes(nodes: &mut [Node], visit: &mut impl FnMut(Visited<'_>)) {
    for node in nodes {
        visit(Visited::Node(node));
        attributes(&mut node.attributes, visit);
    }
}

fn attributes(attributes: &mut [Attribute], visit: &mut impl FnMut(Visited<'_>)) {
    for attribute in attributes {
        let dense = attribute.tensor.iter_mut().chain(&mut attribute.tensors);
        let sparse = attribute
            .sparse_tensor
            .iter_mut()
            .chain(&mut attribute.sparse_tensors);
        for tensor in dense.chain(sparse.flat_map(dense_parts)) {
            visit(Visited::Tensor(tensor));
        }
        for inner in attribute.graph.iter_mut().chain(&mut attribute.graphs) {
            graph(inner, visit);
        }
    }
}

fn dense_parts(sparse: &mut SparseTensor) -> impl Iterator<Item = &mut Tensor> {
    sparse.values.iter_mut().chain(&mut sparse.indices)
}

pub fn initializer_names(graph: &Graph) -> impl Iterator<Item = &String> {
    let sparse = graph
        .sparse_initializers
        .iter()
        .flat_map(|sparse| &sparse.values);
    graph
        .initializers
        .iter()
        .chain(sparse)
        .map(|initializer| &initializer.name)
}

/// The values that `node` reads. Its branches and bodies read those of the graph around them by
/// name.
pub fn reads(node: &Node) -> Vec<&String> {
    let mut read = node.inputs.iter().collect_vec();
    let attributes = node.attributes.iter();
    for inner in attributes.flat_map(|attribute| attribute.graph.iter().chain(&attribute.graphs)) {
        let mut own: HashSet<&String> = initializer_names(inner).collect();
        own.extend(inner.inputs.iter().map(|input| &input.name));
        own.extend(inner.nodes.iter().flat_map(|node| &node.outputs));
        let returned = inner.outputs.iter().map(|output| &output.name);
        let used = inner.nodes.iter().flat_map(reads).chain(returned);
        read.extend(used.filter(|name| !own.contains(name)));
    }
    let named = read.into_iter().filter(|name| !name.is_empty());
    named.unique().collect()
}

//! What can be changed in onnxruntime, or in an ONNX model, to make two machines agree.

use std::collections::{HashMap, HashSet};

use driftcheck::DType;
use itertools::Itertools;

use super::names::name_of;
use crate::onnx::proto::{Attribute, Graph, Node};
use crate::onnx::tensors;
use crate::trace::remedies::{Setting, Suspects};

pub const INTEGER_ATTRIBUTE: i32 = 2;

/// Each option, its value, and parts of the names of the operators that it bears on.
const OPTIONS: [(&str, &str, &[&str]); 8] = [
    ("mlas.disable_kleidiai", "1", &["MatMul", "Gemm", "Conv"]),
    (
        "session.x64quantprecision",
        "1",
        &["Integer", "QLinear", "QGemm", "QuantizeMatMul"],
    ),
    ("session.qdqisint8allowed", "1", &["QuantizeLinear"]),
    ("session.disable_quant_qdq", "1", &["DequantizeLinear"]),
    (
        "session.qdq_matmulnbits_accuracy_level",
        "1",
        &["DequantizeLinear"],
    ),
    (
        "session.disable_prepacking",
        "1",
        &["MatMul", "Gemm", "Conv"],
    ),
    ("graph_optimization_level", "extended", &["Conv", "Pool"]),
    ("graph_optimization_level", "basic", &[""]),
];

/// They take floats, and give something else.
const NOT_FLOATS: [&str; 16] = [
    "ArgMax",
    "ArgMin",
    "DynamicQuantizeLinear",
    "Equal",
    "Greater",
    "GreaterOrEqual",
    "IsInf",
    "IsNaN",
    "Less",
    "LessOrEqual",
    "Multinomial",
    "NonMaxSuppression",
    "NonZero",
    "QuantizeLinear",
    "Shape",
    "Size",
];

pub fn to_try(graph: &Graph, suspects: &Suspects) -> Vec<Setting> {
    let has = |part: &&str| graph.nodes.iter().any(|node| node.op_type.contains(part));
    let options = OPTIONS.iter().filter(|(_, _, ops)| ops.iter().any(has));
    let mut settings = Vec::from_iter(options.map(|&(key, value, _)| Setting::of(&[(key, value)])));
    let quantizes =
        |node: &Node| node.op_type == "MatMulNBits" && node.integer("accuracy_level") > Some(1);
    settings.extend(
        graph
            .nodes
            .iter()
            .any(quantizes)
            .then(|| Setting::Attribute {
                op: "MatMulNBits".to_string(),
                name: "accuracy_level".to_string(),
                value: 1,
            }),
    );
    let among = |names: &[String], holds: &dyn Fn(&Node) -> bool| {
        let names: HashSet<&str> = names.iter().map(String::as_str).collect();
        let nodes = graph
            .nodes
            .iter()
            .filter(|node| names.contains(name_of(node)) && holds(node));
        Some(nodes.map(|node| name_of(node).to_string()).collect_vec())
            .filter(|nodes| !nodes.is_empty())
    };
    let floats = float_types(graph);
    let every_node = graph
        .nodes
        .iter()
        .map(|node| name_of(node).to_string())
        .collect_vec();
    let guilty =
        [&suspects.most_influential, &suspects.origins].map(|names| with_biases(graph, names));
    for (from, to) in [(DType::F16, DType::F32), (DType::F32, DType::F64)] {
        for names in guilty
            .iter()
            .chain((from == DType::F16).then_some(&every_node))
        {
            let is_narrow = |node: &Node| {
                let output = node.outputs.first().and_then(|name| floats.get(name));
                // Outside the standard, and on codes, hardly any operator has a kernel for f64.
                let is_plain = node.domain.is_empty()
                    && !["Quantize", "quantize", "Cast"]
                        .iter()
                        .any(|part| node.op_type.contains(part));
                output == Some(&from) && (from == DType::F16 || is_plain)
            };
            settings.extend(among(names, &is_narrow).map(|nodes| Setting::Widen {
                nodes,
                to: to.name().to_string(),
            }));
        }
    }
    let quantized = dynamically_quantized(graph);
    let takes_codes = |node: &Node| {
        node.op_type == "MatMulInteger"
            && node
                .input(0)
                .is_some_and(|codes| quantized.contains_key(codes))
    };
    for names in [&suspects.amplifiers, &every_node] {
        settings
            .extend(among(names, &takes_codes).map(|nodes| Setting::FloatActivations { nodes }));
    }
    settings.into_iter().unique().collect()
}

/// The runtime fuses a product with the `Add` that follows it.
fn with_biases(graph: &Graph, names: &[String]) -> Vec<String> {
    let named: HashSet<&str> = names.iter().map(String::as_str).collect();
    let products = graph
        .nodes
        .iter()
        .filter(|node| node.op_type == "MatMul" && named.contains(name_of(node)));
    let sums: HashSet<&String> = products.flat_map(|node| &node.outputs).collect();
    let is_bias = |node: &&Node| {
        node.op_type == "Add" && node.inputs.iter().any(|input| sums.contains(input))
    };
    let biases = graph
        .nodes
        .iter()
        .filter(is_bias)
        .map(|node| name_of(node).to_string());
    names.iter().cloned().chain(biases).collect()
}

pub fn apply(setting: &Setting, graph: &mut Graph) {
    match setting {
        Setting::Option { .. } | Setting::Options { .. } => {}
        Setting::Attribute { op, name, value } => {
            for node in graph.nodes.iter_mut().filter(|node| node.op_type == *op) {
                node.attributes.retain(|attribute| attribute.name != *name);
                node.attributes.push(integer(name, *value));
            }
        }
        Setting::Widen { nodes, to } if to == DType::F32.name() => {
            widen(graph, nodes, DType::F16, DType::F32)
        }
        Setting::Widen { nodes, .. } => widen(graph, nodes, DType::F32, DType::F64),
        Setting::FloatActivations { nodes } => keep_activations(graph, nodes),
    }
}

fn integer(name: &str, value: i64) -> Attribute {
    Attribute {
        name: name.to_string(),
        integer: Some(value),
        kind: INTEGER_ATTRIBUTE,
        ..Attribute::default()
    }
}

fn node(op: &str, inputs: &[&String], output: &str) -> Node {
    Node {
        op_type: op.to_string(),
        inputs: inputs.iter().copied().cloned().collect(),
        outputs: vec![output.to_string()],
        ..Node::default()
    }
}

fn cast(input: &String, output: &str, to: DType) -> Node {
    Node {
        attributes: vec![integer("to", tensors::type_number(to).into())],
        ..node("Cast", &[input], output)
    }
}

/// The type of each float tensor. Few models state them all, and most operators keep their inputs'.
fn float_types(graph: &Graph) -> HashMap<String, DType> {
    let float = |number: i32| tensors::held_as(number).filter(|dtype| dtype.is_float());
    let stored = graph
        .initializers
        .iter()
        .map(|tensor| (&tensor.name, Some(tensor.data_type)));
    let declared = graph
        .inputs
        .iter()
        .map(|input| (&input.name, input.data_type()));
    let known = |(name, number): (&String, Option<i32>)| Some((name.clone(), float(number?)?));
    let mut types: HashMap<_, _> = stored.chain(declared).filter_map(known).collect();
    for node in &graph.nodes {
        let value = node
            .attribute("value")
            .and_then(|value| value.tensor.as_ref());
        let mut read = node
            .inputs
            .iter()
            .filter_map(|name| types.get(name).copied());
        let dtype = match (node.op_type.as_str(), value) {
            ("Cast", _) => node.integer("to").and_then(|to| float(to as i32)),
            ("CastLike", _) => node.input(1).and_then(|like| types.get(like).copied()),
            (_, Some(value)) => float(value.data_type),
            (op, _) if NOT_FLOATS.contains(&op) => None,
            _ => read.next(),
        };
        // Their second outputs are indices or masks.
        let is_single = ["TopK", "MaxPool", "Dropout", "Unique"].contains(&node.op_type.as_str());
        let outputs = node
            .outputs
            .iter()
            .take(if is_single { 1 } else { usize::MAX });
        types.extend(outputs.filter_map(|name| Some((name.clone(), dtype?))));
    }
    types.remove("");
    types
}

/// Neighbours among `names` pass their values on in the wide type.
fn widen(graph: &mut Graph, names: &[String], from: DType, to: DType) {
    let (floats, names): (_, HashSet<_>) = (
        float_types(graph),
        names.iter().map(String::as_str).collect(),
    );
    let is_narrow = |name: &&mut String| floats.get(*name) == Some(&from);
    let wide = |name: &String| format!("{name}/driftcheck-wide");
    let mut widened = HashSet::new();
    for mut node in std::mem::take(&mut graph.nodes) {
        let mut after = Vec::new();
        if names.contains(name_of(&node)) {
            for input in node.inputs.iter_mut().filter(is_narrow) {
                if widened.insert(input.clone()) {
                    graph.nodes.push(cast(input, &wide(input), to));
                }
                *input = wide(input);
            }
            for output in node.outputs.iter_mut().filter(is_narrow) {
                widened.insert(output.clone());
                after.push(cast(&wide(output), output, from));
                *output = wide(output);
            }
            if node.op_type == "Cast" && !after.is_empty() {
                node.attributes = vec![integer("to", tensors::type_number(to).into())];
            }
        }
        graph.nodes.push(node);
        graph.nodes.extend(after);
    }
}

/// For the codes that each `DynamicQuantizeLinear` gives: its input, and its scale.
fn dynamically_quantized(graph: &Graph) -> HashMap<String, [String; 2]> {
    let quantizers = graph
        .nodes
        .iter()
        .filter(|node| node.op_type == "DynamicQuantizeLinear");
    let entry = |node: &Node| match (&node.inputs[..], &node.outputs[..]) {
        ([x], [codes, scale, _]) => Some((codes.clone(), [x.clone(), scale.clone()])),
        _ => None,
    };
    quantizers.filter_map(entry).collect()
}

/// Each product takes `x / scale` in place of the codes, so the nodes that scale its sums can stay.
fn keep_activations(graph: &mut Graph, names: &[String]) {
    let quantized = dynamically_quantized(graph);
    for product in std::mem::take(&mut graph.nodes) {
        let source = product.input(0).and_then(|codes| quantized.get(codes));
        let is_chosen = product.op_type == "MatMulInteger"
            && names.iter().any(|name| name == name_of(&product));
        let (Some([x, scale]), Some(codes), [sums], true) =
            (source, product.input(1), &product.outputs[..], is_chosen)
        else {
            graph.nodes.push(product);
            continue;
        };
        let [steps, weights, zero, centred] =
            ["steps", "weights", "zero", "centred"].map(|part| format!("{sums}/driftcheck-{part}"));
        graph.nodes.extend([
            node("Div", &[x, scale], &steps),
            cast(codes, &weights, DType::F32),
        ]);
        let mut factor = &weights;
        if let Some(zero_point) = product.input(3) {
            graph.nodes.extend([
                cast(zero_point, &zero, DType::F32),
                node("Sub", &[&weights, &zero], &centred),
            ]);
            factor = &centred;
        }
        graph.nodes.push(node("MatMul", &[&steps, factor], sums));
    }
    // They would say that the sums are integers.
    graph.value_infos.clear();
}

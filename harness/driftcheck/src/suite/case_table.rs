//! One `[[case]]` table, or one variant of it.

use std::path::Path;
use std::sync::OnceLock;

use driftcheck_core::draft::Outline;
use driftcheck_core::number::DType;
use driftcheck_core::op::Op;
use driftcheck_core::ops;
use driftcheck_core::spec::Spec;
use driftcheck_core::wording::is_word;

use super::case::{Case, GoldenFrom, Pins, Within};
use super::read_params::{Floats, locate, read_params};
use super::tensor_table::TensorTable;
use crate::document::Node;
use crate::error::{Result, all};

pub const KEYS: [&str; 12] = [
    "name",
    "op",
    "about",
    "source",
    "params",
    "inputs",
    "outputs",
    "outputs_within",
    "refused",
    "kernels",
    "golden_from",
    "vary",
];

/// A case that has been checked and sized. None of its elements has been read or generated.
pub struct CaseTable<'a> {
    pub node: Node<'a>,
    pub outline: Outline,
    inputs: Vec<TensorTable<'a>>,
    /// For each output, what the case says of it.
    outputs: Vec<Option<TensorTable<'a>>>,
}

fn read_word(node: Node<'_>) -> Result<String> {
    if is_word(node.str()?) {
        node.string()
    } else {
        Err(node.expected("one word"))
    }
}

fn read_golden_from(table: Node<'_>) -> Result<GoldenFrom> {
    table.table(&["kernel", "profile"])?;
    Ok(GoldenFrom {
        kernel: read_word(table.require("kernel")?)?,
        profile: table.require("profile")?.string()?,
    })
}

fn read_within(table: Node<'_>) -> Result<Within> {
    table.table(&["abs", "rel"])?;
    let read = |node: Node<'_>| match node.number(DType::F64)? {
        bound if bound >= 0.0 && bound.is_finite() => Ok(bound),
        _ => Err(node.expected("a finite number that is not negative")),
    };
    Ok(Within {
        abs: table.optional("abs", read)?.unwrap_or(0.0),
        rel: table.optional("rel", read)?.unwrap_or(0.0),
    })
}

fn specs(tables: &[TensorTable<'_>]) -> Vec<Spec> {
    tables.iter().map(|table| table.spec.clone()).collect()
}

/// The tables under `key`, in the order of their names.
fn tensor_nodes<'a>(case: Node<'a>, key: &str) -> Result<Vec<Node<'a>>> {
    Ok(case.optional(key, Node::entries)?.unwrap_or_default())
}

impl<'a> CaseTable<'a> {
    /// `folder` is where data files are looked for.
    pub fn read(node: Node<'a>, folder: &Path) -> Result<Self> {
        let op = node.require("op")?;
        match ops::find(op.str()?).map_err(|cause| op.error(cause))? {
            Some(built_in) => Self::read_built_in(node, built_in, folder),
            None => Self::read_custom(node, op.str()?, folder),
        }
    }

    /// A lower bound on the elements of the case at `node`, which costs nothing for each scale or
    /// value.
    pub fn least_element_count(node: Node<'_>, folder: &Path) -> u64 {
        let counts = |key| {
            let tensors = tensor_nodes(node, key).unwrap_or_default().into_iter();
            tensors
                .map(|tensor| TensorTable::element_count(tensor, folder))
                .collect::<Vec<u64>>()
        };
        let inputs = counts("inputs");
        let op = node
            .get("op")
            .and_then(|op| ops::find(op.str().ok()?).ok()?);
        let outputs = match op {
            Some(op) if op.elementwise => inputs.first().copied().unwrap_or(0),
            _ => counts("outputs").iter().sum(),
        };
        inputs.iter().sum::<u64>() + outputs
    }

    fn read_built_in(node: Node<'a>, op: &Op, folder: &Path) -> Result<Self> {
        let param_names: Vec<&str> = op.params.iter().map(|param| param.name).collect();
        node.optional("params", |params| params.table(&param_names))?;
        let listed = node
            .require("inputs")?
            .table(&Vec::from_iter(op.all_inputs()))?;
        let read_input = |name: &str| TensorTable::input(listed.require(name)?, folder);
        let is_wanted = |name: &&str| op.inputs.contains(name) || listed.get(name).is_some();
        let inputs = all(op.all_inputs().filter(is_wanted).map(read_input))?;
        let params = read_params(node, Floats::AsWritten)?;
        let outline = Outline::built_in(op, &params, specs(&inputs))
            .map_err(|invalid| locate(node, invalid))?;

        let output_names = Vec::from_iter(outline.outputs().iter().map(|spec| spec.name.as_str()));
        let pinned = node.optional("outputs", |outputs| outputs.table(&output_names))?;
        let read_pinned = |spec: &Spec| match pinned.and_then(|pinned| pinned.get(&spec.name)) {
            Some(output) => TensorTable::output(output, folder)?
                .conformed_to(spec)
                .map(Some),
            None => Ok(None),
        };
        let outputs = all(outline.outputs().iter().map(read_pinned))?;
        Ok(Self {
            node,
            outline,
            inputs,
            outputs,
        })
    }

    fn read_custom(node: Node<'a>, op: &str, folder: &Path) -> Result<Self> {
        let params = read_params(node, Floats::Rounded)?;
        let inputs = tensor_nodes(node, "inputs")?.into_iter();
        let inputs = all(inputs.map(|input| TensorTable::input(input, folder)))?;
        let outputs = tensor_nodes(node, "outputs")?.into_iter();
        let outputs = all(outputs.map(|output| TensorTable::output(output, folder)))?;
        if outputs.is_empty() && node.get("refused").is_none() {
            return Err(node.error(
                "a custom op must state its `outputs`, each with at least a dtype and a shape",
            ));
        }
        Ok(Self {
            node,
            outline: Outline::custom(op, params, specs(&inputs), specs(&outputs)),
            inputs,
            outputs: outputs.into_iter().map(Some).collect(),
        })
    }

    /// Reads or generates the elements, for the case called `name` in the file `stem`.
    pub fn fill(self, stem: &str, name: &str) -> Result<Case> {
        let node = self.node;
        node.optional("source", Node::str)?;
        let contents = all(self.inputs.iter().map(TensorTable::content))?;
        let stated = |output: &Option<TensorTable<'_>>| {
            output.as_ref().map_or(Ok(None), TensorTable::stated)
        };
        Ok(Case {
            id: format!("{stem}::{name}"),
            name: name.to_string(),
            place: node.place(),
            about: node.optional("about", Node::string)?,
            kernels: node.optional("kernels", |kernels| kernels.one_or_list(read_word))?,
            golden_from: node.optional("golden_from", read_golden_from)?,
            computation: self
                .outline
                .fill(contents)
                .map_err(|invalid| locate(node, invalid))?,
            pins: Pins {
                outputs: all(self.outputs.iter().map(stated))?,
                within: node.optional("outputs_within", read_within)?,
                refusal: node.optional("refused", read_word)?,
            },
            included_from: None,
            stored: None,
            digest: OnceLock::new(),
            golden: OnceLock::new(),
            golden_digest: OnceLock::new(),
        })
    }
}

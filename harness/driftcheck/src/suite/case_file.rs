//! Reading a case file. Every case is checked, and sized against the limits, before any tensor is made.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use toml::de::DeValue;

use super::tensor_table::{Content, TensorTable};
use super::{Case, GoldenFrom, variants};
use crate::document::{Node, Source};
use crate::error::{Result, all};
use crate::max_size::{CASES_PER_FILE, FILE_ELEMENTS};
use crate::number::DType;
use crate::ops::{self, Args, Op, Spec, is_word};
use crate::params::{Params, Value};

const KEYS: [&str; 11] = [
    "name",
    "op",
    "about",
    "source",
    "params",
    "inputs",
    "outputs",
    "refused",
    "kernels",
    "golden_from",
    "vary",
];

/// The cases in `source` whose ids are `wanted`. `folder` is where their `.npy` files are looked for.
pub fn read_cases(
    source: &Source,
    stem: &str,
    folder: &Path,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Case>> {
    source.parse(|top| {
        if stem.contains("::") {
            return Err(top.error("a case file's path cannot contain `::`"));
        }
        let mut count = 0;
        let expanded = top.table(&["case"])?.sections("case", |table| {
            let variants = if count > CASES_PER_FILE {
                Vec::new()
            } else {
                variants::expand(table.table(&KEYS)?)?
            };
            count += variants.len();
            Ok((table, variants))
        })?;
        if count > CASES_PER_FILE {
            return Err(top.error(format!(
                "this file expands to more than the limit of {CASES_PER_FILE} cases"
            )));
        }

        let mut names = HashSet::new();
        let variants = expanded
            .iter()
            .flat_map(|(table, variants)| variants.iter().map(move |variant| (table, variant)));
        let plans = all(variants.map(|(table, variant)| {
            if !names.insert(&variant.name) {
                return Err(table
                    .require("name")?
                    .error(format!("duplicate case name `{}`", variant.name)));
            }
            let id = format!("{stem}::{}", variant.name);
            wanted(&id)
                .then(|| Plan::read(table.with(&variant.bindings), id, &variant.name, folder))
                .transpose()
        }))?;

        let mut elements = 0;
        for Plan { case, .. } in plans.iter().flatten() {
            elements += case
                .input_specs
                .iter()
                .chain(&case.outputs)
                .map(|spec| spec.element_count() as u64)
                .sum::<u64>();
            if elements > FILE_ELEMENTS {
                return Err(case.place.error(format!(
                    "this file's cases hold more than the limit of {FILE_ELEMENTS} elements"
                )));
            }
        }
        all(plans.into_iter().flatten().map(Plan::fill))
    })
}

/// A case that has everything but its tensors.
struct Plan<'a> {
    case: Case,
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

fn read_value(node: Node<'_>) -> Result<Value> {
    Ok(match node.raw() {
        DeValue::Integer(_) => Value::Integer(node.integer(i64::MIN.into()..=u64::MAX.into())?),
        DeValue::Float(_) => Value::Float(node.number(DType::F64)?),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Array(_) => Value::List(node.list(read_value)?),
        _ => return Err(node.expected("a number, string, boolean or list")),
    })
}

/// A custom op's parameters, whatever they are.
fn flatten(table: Node<'_>, prefix: &str, params: &mut Params) -> Result<()> {
    for entry in table.entries()? {
        let key = format!("{prefix}{}", entry.key());
        if !is_word(entry.key()) {
            return Err(entry.error(format!("the parameter name `{key}` must be one word")));
        } else if entry.raw().is_table() {
            flatten(entry, &format!("{key}."), params)?;
        } else {
            params.push((key, read_value(entry)?));
        }
    }
    Ok(())
}

impl<'a> Plan<'a> {
    fn read(table: Node<'a>, id: String, name: &str, folder: &Path) -> Result<Self> {
        let op = table.require("op")?;
        let built_in = ops::find(op.str()?).map_err(|cause| op.error(cause))?;
        table.optional("source", Node::str)?;
        let case = Case {
            id,
            name: name.to_string(),
            place: table.place(),
            op: op.string()?,
            about: table.optional("about", Node::string)?,
            params: Params::new(),
            input_specs: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            pinned: Vec::new(),
            pinned_refusal: table.optional("refused", read_word)?,
            kernels: table.optional("kernels", |node| node.one_or_list(read_word))?,
            golden_from: table.optional("golden_from", read_golden_from)?,
            reference: None,
            left_out: 0,
            included_from: None,
            stored: None,
            digest: OnceLock::new(),
            golden: OnceLock::new(),
        };
        let mut plan = match built_in {
            Some(op) => Self::built_in(case, op, table, folder),
            None => Self::custom(case, table, folder),
        }?;
        plan.case.input_specs = plan.inputs.iter().map(|input| input.spec.clone()).collect();
        Ok(plan)
    }

    fn built_in(mut case: Case, op: &Op, table: Node<'a>, folder: &Path) -> Result<Self> {
        table.optional("params", |params| params.table(op.params))?;
        let listed = table.require("inputs")?.table(op.inputs)?;
        let inputs = all(op
            .inputs
            .iter()
            .map(|name| TensorTable::input(listed.require(name)?, folder)))?;
        let specs: Vec<(Spec, Node<'_>)> = inputs
            .iter()
            .map(|input| (input.spec.clone(), input.node))
            .collect();
        let mut args = Args::new(table, &specs);
        let reference = (op.build)(&mut args)?;
        (case.params, case.outputs, case.reference) =
            (args.into_params(), reference.outputs(), Some(reference));

        let names: Vec<&str> = case.outputs.iter().map(|spec| spec.name.as_str()).collect();
        let listed = table.optional("outputs", |outputs| outputs.table(&names))?;
        let outputs = all(case.outputs.iter().map(|spec| {
            let node = listed.and_then(|listed| listed.get(&spec.name));
            node.map(|node| TensorTable::output(node, folder)?.conformed_to(spec))
                .transpose()
        }))?;
        Ok(Self {
            case,
            inputs,
            outputs,
        })
    }

    fn custom(mut case: Case, table: Node<'a>, folder: &Path) -> Result<Self> {
        table.optional("params", |params| flatten(params, "", &mut case.params))?;
        let listed = |key| {
            table
                .optional(key, Node::entries)
                .map(Option::unwrap_or_default)
        };
        let inputs = all(listed("inputs")?
            .into_iter()
            .map(|node| TensorTable::input(node, folder)))?;
        let outputs = all(listed("outputs")?
            .into_iter()
            .map(|node| TensorTable::output(node, folder)))?;
        if outputs.is_empty() && case.pinned_refusal.is_none() {
            return Err(table.error(
                "a custom op must state its `outputs`, each with at least a dtype and a shape",
            ));
        }
        for spec in outputs.iter().map(|output| &output.spec) {
            let params = spec
                .quantization
                .iter()
                .flat_map(|quantization| quantization.params());
            case.params
                .extend(params.map(|(key, value)| (format!("{}.{key}", spec.name), value)));
            case.outputs.push(spec.clone());
        }
        Ok(Self {
            case,
            inputs,
            outputs: outputs.into_iter().map(Some).collect(),
        })
    }

    fn fill(self) -> Result<Case> {
        let Self {
            mut case,
            inputs,
            outputs,
        } = self;
        let reference = case.reference.as_deref();
        for (position, input) in inputs.iter().enumerate() {
            let (tensor, left_out) = match &input.content {
                Content::Generated(generator) => generator
                    .make(&input.spec, position, reference)
                    .map_err(|cause| input.error(cause))?,
                _ => (
                    input
                        .stated()?
                        .ok_or_else(|| input.error("needs `data`, `file` or `generate`"))?,
                    0,
                ),
            };
            if let Some(index) =
                reference.and_then(|reference| reference.first_uncovered(position, &tensor))
            {
                return Err(input.error(format!(
                    "element {index} is {}, which {} does not cover",
                    tensor.show(index),
                    case.op
                )));
            }
            case.inputs.push(tensor);
            case.left_out += left_out;
        }
        for (position, input) in inputs.iter().enumerate() {
            if let Content::Generated(generator) = &input.content {
                generator
                    .aim(&mut case.inputs, &input.spec, position, reference)
                    .map_err(|cause| input.error(cause))?;
            }
        }
        if let Some(Err(cause)) = reference.map(|reference| reference.check(&case.inputs)) {
            return Err(case
                .place
                .error(format!("{} does not cover these inputs: {cause}", case.op)));
        }
        case.pinned = all(outputs
            .iter()
            .map(|output| output.as_ref().map_or(Ok(None), TensorTable::stated)))?;
        Ok(case)
    }
}

//! `vary`: one case that stands for every combination of some lists.

use toml::de::DeValue;

use crate::document::{Binding, Node};
use crate::error::{Result, unknown};
use crate::max_size::VARIANTS_PER_CASE;
use crate::number::DType;
use crate::number::text::show_f64;

pub struct Variant<'a> {
    pub name: String,
    pub bindings: Vec<Binding<'a>>,
}

/// The same for every spelling of a value, so that reformatting renames no case.
fn label(value: Node<'_>) -> Result<String> {
    match value.raw() {
        DeValue::Integer(_) => Ok(value.integer(i128::MIN..=i128::MAX)?.to_string()),
        DeValue::Float(_) => Ok(show_f64(value.number(DType::F64)?)
            .trim_end_matches(".0")
            .to_string()),
        DeValue::Boolean(flag) => Ok(flag.to_string()),
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Array(items) if items.is_empty() => Ok("none".to_string()),
        DeValue::Array(_) => Ok(value.list(label)?.join("_")),
        _ => Err(value.error(format!(
            "tables need labels: write `vary.{} = {{ label = {{ ... }} }}`",
            value.key()
        ))),
    }
}

fn labelled_values(axis: Node<'_>) -> Result<Vec<(String, Node<'_>)>> {
    let values = if axis.raw().is_table() {
        axis.entries()?
            .into_iter()
            .map(|value| (value.key().to_string(), value))
            .collect()
    } else {
        axis.list(|value| Ok((label(value)?, value)))?
    };
    if values.is_empty() {
        Err(axis.expected("at least one value"))
    } else {
        Ok(values)
    }
}

/// Every `"$name"` string at or below `node`, with the name.
fn placeholders<'a>(node: Node<'a>, found: &mut Vec<(&'a str, Node<'a>)>) -> Result<()> {
    match node.raw() {
        DeValue::String(text) => found.extend(
            text.strip_prefix('$')
                .and_then(|path| path.split('.').next())
                .map(|name| (name, node)),
        ),
        DeValue::Array(_) => node
            .items()?
            .try_for_each(|item| placeholders(item, found))?,
        DeValue::Table(_) => node
            .entries()?
            .into_iter()
            .try_for_each(|entry| placeholders(entry, found))?,
        _ => {}
    }
    Ok(())
}

fn check_placeholders(case: Node<'_>, axes: &[Node<'_>]) -> Result<()> {
    let mut used = Vec::new();
    for part in case
        .entries()?
        .into_iter()
        .filter(|part| !["name", "about", "source", "vary"].contains(&part.key()))
    {
        placeholders(part, &mut used)?;
    }
    if let Some((name, node)) = used
        .iter()
        .find(|(name, _)| !axes.iter().any(|axis| axis.key() == *name))
    {
        return Err(node.error(unknown(
            "`vary` key",
            name,
            axes.iter().map(|axis| axis.key()),
        )));
    }
    match axes
        .iter()
        .find(|axis| !used.iter().any(|(name, _)| *name == axis.key()))
    {
        Some(axis) => Err(axis.error(format!(
            "nothing in the case is \"${}\", so its variants are all the same",
            axis.key()
        ))),
        None => Ok(()),
    }
}

pub fn expand(case: Node<'_>) -> Result<Vec<Variant<'_>>> {
    let name = case.require("name")?;
    let mut variants = vec![Variant {
        name: name.string()?,
        bindings: Vec::new(),
    }];
    let axes = case.optional("vary", Node::entries)?.unwrap_or_default();
    if !axes.is_empty() {
        check_placeholders(case, &axes)?;
    }
    for axis in axes {
        let values = labelled_values(axis)?;
        if variants.len().saturating_mul(values.len()) > VARIANTS_PER_CASE {
            return Err(axis.error(format!(
                "this case expands to more than the limit of {VARIANTS_PER_CASE} variants"
            )));
        }
        let combinations = variants
            .iter()
            .flat_map(|variant| values.iter().map(move |value| (variant, value)));
        variants = combinations
            .map(|(variant, (label, value))| Variant {
                name: format!("{}/{}={label}", variant.name, axis.key()),
                bindings: [&variant.bindings[..], &[(axis.key(), *value)]].concat(),
            })
            .collect();
    }
    let is_usable = |name: &str| {
        !name.is_empty()
            && !name.contains("::")
            && !name.starts_with(':')
            && !name.ends_with(':')
            && !name.contains(char::is_control)
    };
    match variants.iter().find(|variant| !is_usable(&variant.name)) {
        Some(bad) => Err(name.error(format!(
            "the name {:?} must be one line, not empty, with no `::` and no `:` at an end",
            bad.name
        ))),
        None => Ok(variants),
    }
}

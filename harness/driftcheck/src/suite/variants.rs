//! `vary`: one case that stands for every combination of some lists.

use driftcheck_core::max_size::VARIANTS_PER_CASE;
use driftcheck_core::number::DType;
use driftcheck_core::number::text::show_f64;
use driftcheck_core::wording::unknown;
use toml::de::DeValue;

use super::glob::has_wildcard;
use super::part::Part;
use crate::document::{Binding, Node};
use crate::error::Result;

/// The keys of a case in which `"$name"` is only text.
const UNVARIED_KEYS: [&str; 4] = ["name", "about", "source", "vary"];

pub struct Variant<'a> {
    pub name: String,
    pub bindings: Vec<Binding<'a>>,
}

/// One key under `vary`.
struct VariedKey<'a> {
    key: &'a str,
    /// Each value, after the label that it adds to a variant's name.
    values: Vec<(String, Node<'a>)>,
}

/// The variants of the table `case`. A case with no `vary` is its own only variant.
///
/// It may leave out the variants that `part` does not take.
pub fn expand<'a>(case: Node<'a>, part: Option<&Part>) -> Result<Vec<Variant<'a>>> {
    let name = case.require("name")?;
    let base_name = name.string()?;
    let axes = read_axes(case)?;
    // A name that looks like a glob changes the meaning of rules, so such variants are never left
    // out.
    let is_plain = !has_wildcard(&base_name) && !axes.iter().any(VariedKey::has_wildcard);
    let part = part.filter(|_| is_plain);

    let mut variants = vec![Variant {
        name: base_name,
        bindings: Vec::new(),
    }];
    for axis in &axes {
        variants = axis.multiply(&variants, part);
    }
    match variants.iter().find(|variant| !is_usable(&variant.name)) {
        Some(bad) => Err(name.error(format!(
            "the name {:?} must be one line, not empty, with no `::` and no `:` at an end",
            bad.name
        ))),
        None => Ok(variants),
    }
}

fn is_usable(name: &str) -> bool {
    !name.is_empty()
        && !name.contains("::")
        && !name.starts_with(':')
        && !name.ends_with(':')
        && !name.contains(char::is_control)
}

fn read_axes(case: Node<'_>) -> Result<Vec<VariedKey<'_>>> {
    let nodes = case.optional("vary", Node::entries)?.unwrap_or_default();
    if !nodes.is_empty() {
        check_placeholders(case, &nodes)?;
    }
    let mut axes = Vec::new();
    let mut combinations: usize = 1;
    for node in nodes {
        let axis = VariedKey::read(node)?;
        combinations = combinations.saturating_mul(axis.values.len());
        if combinations > VARIANTS_PER_CASE {
            return Err(node.error(format!(
                "this case expands to more than the limit of {VARIANTS_PER_CASE} variants"
            )));
        }
        axes.push(axis);
    }
    Ok(axes)
}

impl<'a> VariedKey<'a> {
    /// `node` is a list of values, or a table of them by label.
    fn read(node: Node<'a>) -> Result<Self> {
        let values = if node.raw().is_table() {
            let entries = node.entries()?.into_iter();
            entries
                .map(|value| (value.key().to_string(), value))
                .collect()
        } else {
            node.list(|value| Ok((label(value)?, value)))?
        };
        if values.is_empty() {
            return Err(node.expected("at least one value"));
        }
        Ok(Self {
            key: node.key(),
            values,
        })
    }

    fn has_wildcard(&self) -> bool {
        has_wildcard(self.key) || self.values.iter().any(|(label, _)| has_wildcard(label))
    }

    /// Each of `variants` with each of this axis's values.
    fn multiply(&self, variants: &[Variant<'a>], part: Option<&Part>) -> Vec<Variant<'a>> {
        let mut product = Vec::new();
        for variant in variants {
            let mut name = format!("{}/{}=", variant.name, self.key);
            let label_start = name.len();
            for (label, value) in &self.values {
                name.truncate(label_start);
                name += label;
                if part.is_none_or(|part| part.may_take_variant_of(&name)) {
                    product.push(Variant {
                        name: name.clone(),
                        bindings: [&variant.bindings[..], &[(self.key, *value)]].concat(),
                    });
                }
            }
        }
        product
    }
}

/// A label is the same for every spelling of its value, so that reformatting a file renames no
/// case.
fn label(value: Node<'_>) -> Result<String> {
    match value.raw() {
        DeValue::Integer(_) => Ok(value.integer(i128::MIN..=i128::MAX)?.to_string()),
        DeValue::Float(_) => {
            let shown = show_f64(value.number(DType::F64)?);
            Ok(shown.trim_end_matches(".0").to_string())
        }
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

/// Every `"$name"` in the case must have an axis, and every axis a `"$name"`.
fn check_placeholders(case: Node<'_>, axes: &[Node<'_>]) -> Result<()> {
    let mut used = Vec::new();
    for entry in case.entries()? {
        if !UNVARIED_KEYS.contains(&entry.key()) {
            find_placeholders(entry, &mut used)?;
        }
    }
    let keys: Vec<&str> = axes.iter().map(|axis| axis.key()).collect();
    for &(name, node) in &used {
        match axes.iter().find(|axis| axis.key() == name) {
            Some(&axis) => check_fields(node, axis)?,
            None => return Err(node.error(unknown("`vary` key", name, keys))),
        }
    }
    for axis in axes {
        if !used.iter().any(|(name, _)| *name == axis.key()) {
            return Err(axis.error(format!(
                "nothing in the case is \"${}\", so its variants are all the same",
                axis.key()
            )));
        }
    }
    Ok(())
}

/// Every value of `axis` must have the fields that a `placeholder` such as `"$name.key"` asks for.
fn check_fields(placeholder: Node<'_>, axis: Node<'_>) -> Result<()> {
    let text = placeholder.str()?;
    if !text.contains('.') {
        return Ok(());
    }
    for (label, mut value) in VariedKey::read(axis)?.values {
        for field in text.split('.').skip(1) {
            let Some(inner) = value.get(field) else {
                let fields = value.entries().unwrap_or_default();
                let cause = unknown("field", field, fields.iter().map(|known| known.key()));
                let key = axis.key();
                return Err(placeholder.error(format!("\"{text}\" for {key}={label}: {cause}")));
            };
            value = inner;
        }
    }
    Ok(())
}

/// Adds every `"$name"` or `"$name.key"` string at or below `node` to `found`, with the name.
fn find_placeholders<'a>(node: Node<'a>, found: &mut Vec<(&'a str, Node<'a>)>) -> Result<()> {
    match node.raw() {
        DeValue::String(text) => {
            if let Some(path) = text.strip_prefix('$') {
                let name = path.split_once('.').map_or(path, |(name, _)| name);
                found.push((name, node));
            }
        }
        DeValue::Array(_) => {
            for item in node.items()? {
                find_placeholders(item, found)?;
            }
        }
        DeValue::Table(_) => {
            for entry in node.entries()? {
                find_placeholders(entry, found)?;
            }
        }
        _ => {}
    }
    Ok(())
}

//! A file's parameters as plain values, and the core's complaints about them as errors with a line.

use driftcheck_core::fields::Invalid;
use driftcheck_core::number::DType;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::wording::is_word;
use toml::de::DeValue;

use crate::document::Node;
use crate::error::{Error, Result};

/// What to do with a float in a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Floats {
    /// Keep its text, for an op that will round it once to a type of its own choice.
    AsWritten,
    /// Round it to f64, which is what a custom op's kernel gets.
    Rounded,
}

pub fn read_value(node: Node<'_>, floats: Floats) -> Result<Value> {
    Ok(match node.raw() {
        DeValue::Integer(_) if floats == Floats::AsWritten => {
            Value::Integer(node.integer(i128::MIN..=i128::MAX)?)
        }
        DeValue::Integer(_) => Value::Integer(node.integer(i64::MIN.into()..=u64::MAX.into())?),
        DeValue::Float(float) if floats == Floats::AsWritten => {
            Value::Decimal(float.as_str().to_string())
        }
        DeValue::Float(_) => Value::Float(node.number(DType::F64)?),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Array(_) => Value::List(node.list(|item| read_value(item, floats))?),
        _ => return Err(node.expected("a number, string, boolean or list")),
    })
}

/// The `params` of `case`, with dotted keys for what is in nested tables.
pub fn read_params(case: Node<'_>, floats: Floats) -> Result<Params> {
    let mut params = Params::new();
    if let Some(table) = case.get("params") {
        flatten(table, "", floats, &mut params)?;
    }
    Ok(params)
}

fn flatten(table: Node<'_>, prefix: &str, floats: Floats, params: &mut Params) -> Result<()> {
    for entry in table.entries()? {
        let key = format!("{prefix}{}", entry.key());
        if !is_word(entry.key()) {
            return Err(entry.error(format!("the parameter name `{key}` must be one word")));
        }
        if entry.raw().is_table() {
            flatten(entry, &format!("{key}."), floats, params)?;
        } else {
            params.push((key, read_value(entry, floats)?));
        }
    }
    Ok(())
}

/// `invalid`, at the line of as much of its path as `table` has.
pub fn locate(table: Node<'_>, invalid: Invalid) -> Error {
    let mut node = table;
    for key in &invalid.path {
        match node.get(key) {
            Some(child) => node = child,
            None => return node.error(invalid.cause),
        }
    }
    let item = invalid.item.and_then(|item| node.items().ok()?.nth(item));
    item.unwrap_or(node).error(invalid.cause)
}

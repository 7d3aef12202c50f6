//! The keys of a rule that say what it allows.

use super::{Allowance, Limit, Limits};
use crate::document::Node;
use crate::error::Result;
use crate::ops::BehavesAs;

pub fn keys() -> Vec<&'static str> {
    let others = [
        "ignore_zero_sign",
        "behaves_as",
        "known_failure",
        "unsupported",
    ];
    Limit::ALL
        .map(Limit::key)
        .into_iter()
        .chain(others)
        .collect()
}

pub fn read(rule: Node<'_>) -> Result<Allowance> {
    Ok(Allowance {
        limits: read_limits(rule)?,
        behaves_as: rule.optional("behaves_as", BehavesAs::read)?,
        known_failure: rule.flag("known_failure")?,
        unsupported: rule.flag("unsupported")?,
    })
}

fn read_limits(rule: Node<'_>) -> Result<Limits> {
    let mut limits = Limits::default();
    limits.ignore_zero_sign = rule.flag("ignore_zero_sign")?;
    for limit in Limit::ALL {
        if let Some(node) = rule.get(limit.key()) {
            limits = limits.with(limit, read_bound(limit, node)?);
        }
    }
    if let Some((first, _)) = limits.given().next()
        && !Limit::ON_ELEMENTS.contains(&first)
    {
        let key = first.key();
        let cause =
            format!("`{key}` only narrows a limit; it needs `steps`, `ulps`, `abs` or `rel`");
        return Err(rule.require(key)?.error(cause));
    }
    Ok(limits)
}

fn read_bound(limit: Limit, node: Node<'_>) -> Result<f64> {
    let bound = node.amount()?;
    if limit.is_whole() && bound.fract() != 0.0 {
        return Err(node.expected("a whole number"));
    }
    if limit == Limit::MismatchFraction && bound > 1.0 {
        return Err(node.expected("from 0 to 1"));
    }
    Ok(bound)
}

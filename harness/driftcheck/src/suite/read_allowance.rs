//! The keys of a rule that say what it allows.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours, Condition, Split};
use driftcheck_core::compare::{Allowance, Limit, Limits, Peer};
use driftcheck_core::computation::fact_names;
use driftcheck_core::max_size::TENSOR_ELEMENTS;
use driftcheck_core::symptom::FindingKind;
use driftcheck_core::wording::unknown;

use crate::document::Node;
use crate::error::Result;

pub fn keys() -> Vec<&'static str> {
    let others = [
        "ignore_zero_sign",
        "nan_bits",
        "behaves_as",
        "same_as",
        "known_failure",
        "unsupported",
        "excuses",
    ];
    let mut keys = Limit::ALL.map(Limit::key).to_vec();
    keys.dedup();
    keys.extend(others);
    keys
}

pub fn read(rule: Node<'_>) -> Result<Allowance> {
    if let (Some(same_as), Some(_)) = (rule.get("same_as"), rule.get("behaves_as")) {
        return Err(same_as.error(
            "`same_as` and `behaves_as` each say what to expect, so a rule takes only one",
        ));
    }
    Ok(Allowance {
        limits: read_limits(rule)?,
        behaves_as: rule.optional("behaves_as", read_behaves_as)?,
        same_as: rule.optional("same_as", read_peer)?,
        known_failure: rule.flag("known_failure")?,
        unsupported: rule.flag("unsupported")?,
        excuses: rule.optional("excuses", read_excuses)?.unwrap_or_default(),
    })
}

fn read_excuses(node: Node<'_>) -> Result<Vec<FindingKind>> {
    node.one_or_list(|kind| kind.choice("finding to excuse", &FindingKind::EXCUSABLE))
}

fn read_peer(node: Node<'_>) -> Result<Peer> {
    node.table(&["profile", "kernel"])?;
    let peer = Peer {
        profile: node.optional("profile", Node::string)?,
        kernel: node.optional("kernel", Node::string)?,
    };
    if peer.profile.is_none() && peer.kernel.is_none() {
        return Err(node.error("`same_as` needs a `profile`, a `kernel` or both"));
    }
    Ok(peer)
}

fn read_limits(rule: Node<'_>) -> Result<Limits> {
    let mut limits = Limits::default();
    limits.ignore_zero_sign = rule.flag("ignore_zero_sign")?;
    limits.nan_bits = rule.flag("nan_bits")?;
    for limit in Limit::ALL {
        let Some(node) = rule.get(limit.key()) else {
            continue;
        };
        // `sum_ulps` is one of two limits, by whether it is a word.
        match (limit, node.str()) {
            (Limit::AnyOrder, Ok(Limit::ANY_ORDER)) => limits = limits.with(limit, 1.0),
            (Limit::AnyOrder, Ok(_)) => {
                return Err(node.expected(format!("a number or {:?}", Limit::ANY_ORDER)));
            }
            (Limit::AnyOrder, Err(_)) | (Limit::SumUlps, Ok(_)) => {}
            _ => limits = limits.with(limit, read_bound(limit, node)?),
        }
    }
    if limits.given().all(|(limit, _)| limit.only_narrows())
        && let Some((first, _)) = limits.given().next()
    {
        let key = first.key();
        let cause = format!(
            "`{key}` only narrows a limit; it needs `steps`, `ulps`, `abs`, `rel`, \
             `sum_ulps` or `nmse`"
        );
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

pub fn read_behaviour(node: Node<'_>) -> Result<Behaviour> {
    node.str()?.parse().map_err(|cause| node.error(cause))
}

fn read_behaviours(node: Node<'_>) -> Result<Behaviours> {
    Behaviours::checked(node.list(read_behaviour)?).map_err(|cause| node.error(cause))
}

fn read_condition(node: Node<'_>) -> Result<Condition> {
    let condition: Condition = node.str()?.parse().map_err(|cause| node.error(cause))?;
    let known = fact_names();
    if !known.contains(&condition.fact.as_str()) {
        return Err(node.error(unknown("fact", &condition.fact, known)));
    }
    Ok(condition)
}

fn read_behaves_as(node: Node<'_>) -> Result<BehavesAs> {
    if !node.raw().is_table() {
        return read_behaviours(node).map(BehavesAs::Whole);
    }
    if let Some(when) = node.get("when") {
        node.table(&["when", "then", "otherwise"])?;
        let path = |key| -> Result<Box<BehavesAs>> {
            let stated = node.optional(key, read_behaves_as)?;
            Ok(Box::new(stated.unwrap_or(BehavesAs::DEFINITION)))
        };
        let conditions = when.one_or_list(read_condition)?;
        if conditions.is_empty() {
            return Err(when.expected("at least one condition"));
        }
        return Ok(BehavesAs::When {
            conditions,
            then: path("then")?,
            otherwise: path("otherwise")?,
        });
    }
    node.table(&["lanes", "per_row", "body", "tail"])?;
    Ok(BehavesAs::Split {
        split: Split {
            lanes: node.require("lanes")?.integer(1..=TENSOR_ELEMENTS)?,
            per_row: node.flag("per_row")?,
        },
        body: node.optional("body", read_behaviours)?.unwrap_or_default(),
        tail: node.optional("tail", read_behaviours)?.unwrap_or_default(),
    })
}

//! The keys of an input that say how to generate it.

use driftcheck_core::draft::Plant;
use driftcheck_core::generate::{Generator, Kind};
use driftcheck_core::number::DType;
use driftcheck_core::spec::Spec;

use crate::document::Node;
use crate::error::Result;

pub const KEYS: [&str; 6] = ["generate", "seed", "range", "mean", "deviation", "plant"];

/// `None` for an input that is not generated.
pub fn read_generator(table: Node<'_>, dtype: DType) -> Result<Option<Generator>> {
    let Some(generate) = table.get("generate") else {
        return match KEYS.iter().find_map(|key| table.get(key)) {
            Some(stray) => {
                Err(stray.error(format!("`{}` needs `generate` beside it", stray.key())))
            }
            None => Ok(None),
        };
    };
    let kind = generate.choice("generator", &Kind::NAMED)?;
    if let Some(stray) = table.get("mean").or(table.get("deviation"))
        && !kind.is_normal()
    {
        return Err(stray.error(format!(
            "`{}` is only for `normal` and `outliers`",
            stray.key()
        )));
    }
    Ok(Some(Generator {
        kind,
        seed: table
            .optional("seed", |node| node.integer(0..=u64::MAX))?
            .unwrap_or(0),
        range: table.optional("range", |node| read_range(node, dtype))?,
        mean: table.optional("mean", read_mean)?,
        deviation: table.optional("deviation", Node::amount)?,
    }))
}

/// A value to put at one index of a generated tensor, or at several in a row.
pub fn read_plant(table: Node<'_>, spec: &Spec) -> Result<Plant> {
    table.table(&["at", "count", "value"])?;
    let length = spec.element_count() as i64;
    let start = table
        .require("at")?
        .integer(-length..=length - 1)?
        .rem_euclid(length) as usize;
    let room = length as usize - start;
    let count = table.optional("count", |count| count.integer(1..=room))?;
    Ok(Plant {
        indices: start..start + count.unwrap_or(1),
        bits: table.require("value")?.element(spec.dtype)?,
    })
}

fn read_range(node: Node<'_>, dtype: DType) -> Result<(f64, f64)> {
    match node.list(|end| end.number(dtype))?[..] {
        [low, high] if low <= high && low.is_finite() && high.is_finite() => Ok((low, high)),
        _ => Err(node.error("`range` must be [low, high], finite and in that order")),
    }
}

fn read_mean(node: Node<'_>) -> Result<f64> {
    let mean = node.number(DType::F64)?;
    if mean.is_finite() {
        Ok(mean)
    } else {
        Err(node.expected("finite"))
    }
}

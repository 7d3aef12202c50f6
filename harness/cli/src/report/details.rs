//! What the page shows of one output of a trial. Its size does not grow with the tensor's.

use driftcheck::internals::compare::worst;
use driftcheck::internals::number::text::show_figure;
use driftcheck::internals::suite::{Allowance, Limit};
use driftcheck::internals::tensor::Tensor;
use driftcheck::internals::trial::{Check, Trial, allowances, element_rows};
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::spread::histogram;

const VALUES_SHOWN: usize = 8;
const MAP_ROWS: usize = 16;
const MAP_COLUMNS: usize = 32;

/// Where a tensor differs. Its last axis runs across; one with a single axis is folded into rows.
#[derive(Debug, Serialize)]
struct Map {
    row_length: usize,
    /// The rows and columns of elements in one cell.
    cell: [usize; 2],
    /// A digit for each cell: 0 if nothing in it differs, up to 9 if everything does.
    lines: Vec<String>,
}

impl Map {
    fn of(golden: &Tensor, actual: &Tensor) -> Self {
        let row_length = match golden.shape() {
            [_, .., last] => *last,
            _ => golden
                .len()
                .div_ceil(MAP_ROWS)
                .next_multiple_of(MAP_COLUMNS),
        };
        let cell = [
            golden.len().div_ceil(row_length).div_ceil(MAP_ROWS),
            row_length.div_ceil(MAP_COLUMNS),
        ];
        // Elements that differ, and all elements.
        let mut cells = [[(0_usize, 0_usize); MAP_COLUMNS]; MAP_ROWS];
        for index in 0..golden.len() {
            let (differing, all) =
                &mut cells[index / row_length / cell[0]][index % row_length / cell[1]];
            *differing += usize::from(golden.differs_at(actual, index));
            *all += 1;
        }
        let digit = |&(differing, all): &(usize, usize)| {
            (all > 0).then(|| (9 * differing).div_ceil(all).to_string())
        };
        let lines = cells
            .iter()
            .map(|row| row.iter().filter_map(digit).collect::<String>());
        Self {
            row_length,
            cell,
            lines: lines.filter(|line| !line.is_empty()).collect(),
        }
    }
}

fn tolerance_used(check: &Check, allows: &Allowance) -> Value {
    let limit = |(limit, bound): (Limit, f64)| {
        let used = check.from_expected.used(limit);
        let share = if used == 0.0 {
            0.0
        } else {
            (used / bound).min(1.0)
        };
        json!({ "key": limit.key(), "used": show_figure(used), "bound": show_figure(bound), "share": share })
    };
    allows.limits.given().map(limit).collect()
}

fn describe(trial: &Trial<'_>, output: usize, allows: &Allowance) -> Option<Value> {
    let (case, check, spec) = (
        trial.case,
        trial.verdict.checks.get(output)?,
        &trial.case.outputs[output],
    );
    let (golden, actual) = (
        &case.golden().ok()?.tensors()[output],
        &trial.reply.answer()?.tensors()[output],
    );
    let modelled = allows
        .behaves_as
        .filter(|_| check.from_expected.mismatches > 0);
    let modelled = modelled.and_then(|model| case.modelled(model, None));
    let modelled = modelled.as_ref().map(|answer| &answer.tensors()[output]);

    let mut indices = worst(
        modelled.unwrap_or(golden),
        actual,
        &allows.limits,
        VALUES_SHOWN,
    );
    let is_equal = indices.is_empty();
    if is_equal {
        indices.extend(0..golden.len().min(VALUES_SHOWN));
    }
    let columns = [
        ("golden", Some(golden)),
        ("behaves_as", modelled),
        ("actual", Some(actual)),
    ];
    let columns: Vec<_> = columns
        .into_iter()
        .filter_map(|(name, tensor)| Some((name, tensor?)))
        .collect();
    let bars = histogram(golden, actual)
        .into_iter()
        .map(|(bucket, count)| json!([bucket.to_string(), count]));
    Some(json!({
        "title": format!("{}: {} {:?}", spec.name, spec.dtype, spec.shape),
        "unit": if spec.dtype.is_float() { "ULPs" } else { "steps" },
        "histogram": Value::from_iter(bars),
        "map": (check.from_golden.mismatches > 0).then(|| Map::of(golden, actual)),
        "values": element_rows(case, output, &columns, &indices),
        "is_equal": is_equal,
        "used": tolerance_used(check, allows),
        "from_model": allows.behaves_as.map(|_| check.from_expected.summary(spec.dtype)),
        "beyond": if allows.bounds_values() { check.from_expected.violations } else { 0 },
    }))
}

/// One for each output that was compared.
pub fn outputs(trial: &Trial<'_>) -> Vec<Value> {
    allowances(&trial.rules)
        .iter()
        .enumerate()
        .filter_map(|(output, allows)| describe(trial, output, allows))
        .collect()
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    fn map(shape: &[usize], differs: impl Fn(usize) -> bool) -> Map {
        let golden = Tensor::from_bits(DType::U8, shape, |_| 0);
        Map::of(
            &golden,
            &Tensor::from_bits(DType::U8, shape, |index| differs(index).into()),
        )
    }

    #[test]
    fn a_small_tensor_has_a_cell_for_each_element() {
        assert_eq!(map(&[], |_| true).lines, ["9"]);
        assert_eq!(map(&[2, 1, 3], |index| index == 4).lines, ["000", "090"]);
        assert_eq!(
            map(&[35], |index| index >= 32).lines,
            ["0".repeat(32), "999".to_string()]
        );
    }

    #[test]
    fn one_element_shows_in_a_large_tensor() {
        for shape in [&[1_000_003][..], &[1001, 999], &[100_001, 1], &[1, 100_001]] {
            let last = shape.iter().product::<usize>() - 1;
            let cells = map(shape, |index| index == last).lines.concat();
            assert!(cells.len() <= MAP_ROWS * MAP_COLUMNS);
            assert_eq!(cells.matches(|digit| digit != '0').count(), 1, "{shape:?}");
        }
    }
}

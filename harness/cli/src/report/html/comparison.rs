//! How one output of a trial compares with its golden and its rule. Its size does not grow with the tensor's.

use driftcheck::internals::trial::{Check, Contrast, Trial, element_rows};
use driftcheck_core::compare::{Allowance, Limit};
use driftcheck_core::number::text::show_figure;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use driftcheck_engine::analysis::spread::histogram;
use serde::Serialize;
use serde_json::{Value, json};

const WORST_SHOWN: usize = 5;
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

#[derive(Clone, Copy, Default)]
struct Cell {
    elements: usize,
    differing: usize,
}

impl Cell {
    /// `None` for a cell that lies beyond the tensor.
    fn digit(&self) -> Option<String> {
        (self.elements > 0).then(|| (9 * self.differing).div_ceil(self.elements).to_string())
    }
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
        let cell_height = golden.len().div_ceil(row_length).div_ceil(MAP_ROWS);
        let cell_width = row_length.div_ceil(MAP_COLUMNS);
        let mut cells = [[Cell::default(); MAP_COLUMNS]; MAP_ROWS];
        for index in 0..golden.len() {
            let (row, column) = (index / row_length, index % row_length);
            let cell = &mut cells[row / cell_height][column / cell_width];
            cell.elements += 1;
            if golden.differs_at(actual, index) {
                cell.differing += 1;
            }
        }
        let lines = cells
            .iter()
            .map(|row| row.iter().filter_map(Cell::digit).collect::<String>());
        Self {
            row_length,
            cell: [cell_height, cell_width],
            lines: lines.filter(|line| !line.is_empty()).collect(),
        }
    }
}

pub fn tolerance_used(check: &Check, allows: &Allowance) -> Value {
    let limit = |(limit, bound): (Limit, f64)| {
        let used = check.from_expected.used(limit);
        let share = if used == 0.0 {
            0.0
        } else {
            (used / bound).min(1.0)
        };
        json!({ "setting": limit.setting(bound), "used": show_figure(used), "share": share })
    };
    allows.limits.given().map(limit).collect()
}

/// Says how far the output is from what its rule expects, if that is not the golden.
fn from_expected(check: &Check, allows: &Allowance, spec: &Spec) -> Option<String> {
    let key = match (&allows.same_as, &allows.behaves_as) {
        (Some(_), _) => "same_as",
        (None, Some(_)) => "behaves_as",
        (None, None) => return None,
    };
    let summary = check.from_expected.summary(spec);
    Some(format!("Against what `{key}` gives, {summary}."))
}

/// `None` unless both the golden and the kernel have outputs.
pub fn describe(trial: &Trial<'_>, output: usize, allows: &Allowance) -> Option<Value> {
    let case = trial.case;
    let check = trial.verdict.checks.get(output)?;
    let spec = &case.outputs[output];
    let mut contrast = Contrast::of(trial, output)?;
    if check.from_expected.mismatches > 0 {
        contrast = contrast.with_expected(trial, output, allows);
    }
    let Contrast { golden, actual, .. } = contrast;

    let indices = contrast.worst(&allows.limits, WORST_SHOWN);
    let mut worst = Vec::new();
    if !indices.is_empty() {
        worst = element_rows(case, output, &contrast.columns(), &indices);
    }
    let bars = histogram(spec, golden, actual).into_iter();
    let bars = bars.map(|(bucket, count)| json!([bucket.to_string(), count]));
    let differs = check.from_golden.mismatches > 0;
    let has_map = differs && spec.packed().is_none() && golden.len() > 1;
    Some(json!({
        "summary": check.from_golden.summary(spec),
        "differs": differs,
        "is_broken": !check.meets(allows),
        "nan_bits": allows.limits.nan_bits,
        "used": tolerance_used(check, allows),
        "from_expected": from_expected(check, allows, spec),
        "unit": if spec.dtype.is_float() { "ULPs" } else { "steps" },
        "histogram": Value::from_iter(bars),
        "map": has_map.then(|| Map::of(golden, actual)),
        "worst": worst,
    }))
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

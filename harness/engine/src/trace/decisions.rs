//! What a model decides: the top entry of each row of scores, or its labels as they are.

use std::collections::HashMap;

use driftcheck_core::tensor::Tensor;

/// Parts of the names of outputs.
const DECIDING: [&str; 7] = ["logit", "prob", "score", "class", "label", "pred", "token"];
const DESCRIBING: [&str; 4] = ["embed", "hidden", "feature", "pool"];

/// Wider integers are labels. Narrower ones are scores in quantized codes.
fn holds_labels(tensor: &Tensor) -> bool {
    !tensor.dtype().is_float() && tensor.dtype().bits() > 16
}

pub fn can_decide(tensor: &Tensor) -> bool {
    holds_labels(tensor) || tensor.shape().last().is_some_and(|&classes| classes > 1)
}

/// The first of `names` that is called as decisions are. Failing that, the first that has just one
/// row of scores for each sample.
pub fn likeliest_output(names: &[String], values: &HashMap<String, Tensor>) -> Option<String> {
    let has = |name: &str, parts: &[&str]| {
        let name = name.to_lowercase();
        parts.iter().any(|part| name.contains(part))
    };
    let mut possible = names
        .iter()
        .filter(|name| values.get(*name).is_some_and(can_decide) && !has(name, &DESCRIBING));
    let by_name = possible.clone().find(|name| has(name, &DECIDING));
    let by_shape = || possible.find(|name| values[*name].shape().len() <= 2);
    by_name.or_else(by_shape).cloned()
}

/// `None` for a row without a top: it has a NaN, or nothing above minus infinity.
pub fn of(tensor: &Tensor) -> Vec<Option<i64>> {
    if holds_labels(tensor) {
        return Vec::from_iter((0..tensor.len()).map(|at| Some(tensor.integer(at) as i64)));
    }
    let classes = tensor.shape().last().copied().unwrap_or(1).max(1);
    let top = |row: usize| {
        let (mut top, mut best) = (None, f64::NEG_INFINITY);
        for class in 0..classes {
            let score = tensor.value(row * classes + class);
            if score.is_nan() {
                return None;
            } else if score > best {
                (top, best) = (Some(class as i64), score);
            }
        }
        top
    };
    (0..tensor.len() / classes).map(top).collect()
}

/// How many decisions the two sides made between them, and in how many they part.
pub fn compare([first, second]: &[Vec<Option<i64>>; 2]) -> (u64, u64) {
    let at = |decisions: &[Option<i64>], row: usize| decisions.get(row).copied().flatten();
    let pairs = (0..first.len().max(second.len())).map(|row| (at(first, row), at(second, row)));
    let made = pairs.filter(|&pair| pair != (None, None));
    made.fold((0, 0), |(made, changed), (ours, theirs)| {
        (made + 1, changed + u64::from(ours != theirs))
    })
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    fn rows(scores: &[f64]) -> Vec<Option<i64>> {
        of(&Tensor::from_values(
            DType::F32,
            &[scores.len() / 2, 2],
            |at| scores[at],
        ))
    }

    #[test]
    fn a_row_without_a_top_is_no_decision_unless_the_other_side_has_one() {
        let nan = f64::NAN;
        let first = rows(&[1.0, 1.0, 0.0, 2.0, nan, 0.0, nan, 0.0]);
        let second = rows(&[1.0, 0.5, 3.0, 2.0, 0.0, nan, 1.0, 0.0, 0.0, 1.0]);
        assert_eq!(first, [Some(0), Some(1), None, None]);
        assert_eq!(compare(&[first, second]), (4, 3));
    }
}

//! How a kernel adds floats, in words and as JSON.

use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::number::DType;
use driftcheck_core::number::text::show_figure;
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::steps::float_sum::lanes::{self, IN_LANES};
use driftcheck_core::steps::float_sum::{ACCUMULATOR_STEP, accumulator};
use driftcheck_core::wording::{clauses, count};
use serde_json::{Value, json};

use super::behaviour::in_words;
use super::explanation::some_of;
use super::tree;
use crate::probe::order::candidates::{folds_first, has_tail, shape};
use crate::probe::order::{Obstacle, Revealed, Tree};
use crate::probe::{Bound, Part};

/// What is known of the order and of the bound, beyond the part's survivors.
pub fn lines(part: &Part) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(revealed) = &part.revealed {
        match &revealed.description {
            Ok(_) => lines.extend(equivalents_line(&revealed.equivalents)),
            Err(obstacle) if part.survivors.is_empty() => {
                lines.push(obstacle_in_words(obstacle, revealed))
            }
            Err(_) => {}
        }
        if let Some(tree) = fixed_tree(revealed) {
            lines.push(format!(
                "it adds the terms 0 to {} like this:",
                tree.terms() - 1
            ));
            lines.extend(tree::lines(tree).iter().map(|line| format!("  {line}")));
        }
    }
    lines.extend(part.bound.iter().flat_map(bound_lines));
    lines
}

/// The tree, unless it holds only for the terms that it was measured with.
fn fixed_tree(revealed: &Revealed) -> Option<&Tree> {
    match revealed.description {
        Err(Obstacle::DependsOnData | Obstacle::VariesBetweenRuns) => None,
        _ => revealed.tree.as_ref(),
    }
}

fn equivalents_line(equivalents: &[Behaviours]) -> Option<String> {
    let in_words = |order| {
        let (lanes, accumulators) = shape(order);
        format!("{} of {lanes} lanes", count(accumulators, "accumulator"))
    };
    let shapes: Vec<String> = equivalents.iter().map(in_words).collect();
    (!shapes.is_empty()).then(|| {
        format!(
            "{} can add in the very same order",
            some_of(&shapes, " or ")
        )
    })
}

fn obstacle_in_words(obstacle: &Obstacle, revealed: &Revealed) -> String {
    match obstacle {
        Obstacle::VariesBetweenRuns => {
            "its order varies from run to run: the same input gave two answers".to_string()
        }
        Obstacle::DependsOnData => "no fixed order of additions gives its answers: \
            the order depends on the data, or it does more than add in one type"
            .to_string(),
        Obstacle::FitsNoModel => "its order is fixed, but fits no model".to_string(),
        Obstacle::DoesNotHoldFor(id) => {
            let order = BehavesAs::Whole(revealed.order.clone().unwrap_or_default());
            format!(
                "no model fits every input. This one fits many, but not {id}: {}",
                in_words(&order)
            )
        }
    }
}

fn bound_lines(bound: &Bound) -> Vec<String> {
    let beyond = some_of(&bound.beyond, ", ");
    if !bound.holds_for_ordinary_values {
        return vec![format!(
            "no order of adding in the output's type can be this far off, so no bound is offered: \
             {beyond}"
        )];
    }
    let largest = show_figure(bound.largest_error);
    let mut lines = vec![format!(
        "the bound for any order holds for ordinary values, \
         with errors of up to `sum_ulps = {largest}`"
    )];
    if !bound.beyond.is_empty() {
        lines.push(format!(
            "it does not hold for these inputs, \
             which have very large or very small values: {beyond}"
        ));
    }
    lines
}

/// The one order that the kernel has for its longest sums, if that was confirmed.
fn confirmed_order(part: &Part) -> Option<Behaviours> {
    let revealed = part.revealed.as_ref()?;
    revealed
        .description
        .is_ok()
        .then(|| revealed.order.clone().unwrap_or_default())
}

/// The name of each aspect of `order`, with words that complete "The kernel ...".
fn aspects(order: &Behaviours) -> Vec<(&'static str, String)> {
    let mut aspects = Vec::new();
    if order.is_empty() {
        return vec![("width", "adds exactly".to_string())];
    } else if !order.has(&IN_LANES) {
        aspects.push(("width", "adds one term after another".to_string()));
    }
    aspects.extend(order.get(&IN_LANES).map(lanes::aspects).unwrap_or_default());
    let others = order.in_order().into_iter().filter(|it| !it.is(&IN_LANES));
    aspects.extend(others.map(|it| (it.choice.step, it.describe())));
    aspects
}

/// How `order` adds `depth` terms of `dtype`, as words that follow "it".
pub fn at_one_length(order: &Behaviours, dtype: DType, depth: usize) -> String {
    let (_, accumulators) = shape(order);
    let is_shown = |(name, _): &(&str, String)| match *name {
        "tail" => has_tail(order, depth),
        // Two accumulators can be merged in only one way, unless each is folded first.
        "merge" => accumulators > 2 || folds_first(order),
        ACCUMULATOR_STEP => accumulator(order) != Some(dtype),
        _ => true,
    };
    let shown = aspects(order).into_iter().filter(is_shown);
    clauses(&Vec::from_iter(shown.map(|(_, words)| words)))
}

fn words_for(aspects: &[(&str, String)], wanted: &str) -> Option<String> {
    let (_, words) = aspects.iter().find(|(name, _)| *name == wanted)?;
    Some(words.clone())
}

/// A sentence for each way in which two profiles add differently.
pub fn differences((us, ours): (&str, &Part), (them, theirs): (&str, &Part)) -> Vec<String> {
    let Some((our_order, their_order)) = confirmed_order(ours).zip(confirmed_order(theirs)) else {
        return Vec::new();
    };
    if ours.survivors == theirs.survivors {
        return vec![format!("{us} and {them} add alike")];
    } else if our_order == their_order {
        return vec![format!(
            "{us} and {them} add alike on one path, and differ on another"
        )];
    }
    let (our_aspects, their_aspects) = (aspects(&our_order), aspects(&their_order));
    let both_have_lanes = our_order.has(&IN_LANES) && their_order.has(&IN_LANES);
    let mut sentences = Vec::new();
    for (name, words) in &our_aspects {
        let other = match words_for(&their_aspects, name) {
            Some(other) if other == *words => continue,
            Some(_) if *name == "width" && both_have_lanes => {
                let (lanes, accumulators) = shape(&their_order);
                format!("has {accumulators} of {lanes}")
            }
            Some(other) => other,
            None => "does not".to_string(),
        };
        sentences.push(format!("{us} {words}, and {them} {other}"));
    }
    for (name, words) in &their_aspects {
        if words_for(&our_aspects, name).is_none() {
            sentences.push(format!("{them} {words}, and {us} does not"));
        }
    }
    sentences
}

pub fn to_json(part: &Part) -> Option<Value> {
    let revealed = part.revealed.as_ref()?;
    let order = confirmed_order(part).filter(|order| !order.is_empty());
    let order = order.as_ref();
    let obstacle = revealed.description.as_ref().err();
    let obstacle = obstacle.map(|obstacle| match obstacle {
        Obstacle::VariesBetweenRuns => "varies_between_runs",
        Obstacle::DependsOnData => "depends_on_data",
        Obstacle::FitsNoModel | Obstacle::DoesNotHoldFor(_) => "fits_no_model",
    });
    Some(json!({
        "dtype": part.dtypes[0].name(),
        "lanes": order.map(|order| shape(order).0),
        "accumulators": order.map(|order| shape(order).1),
        "accumulates_in": order.and_then(accumulator).map(|dtype| dtype.name()),
        "fused": order.map(|order| order.has(&FUSED)),
        "tree": fixed_tree(revealed).map(tree::on_one_line),
        "obstacle": obstacle,
        "beyond_bound": part.bound.as_ref().map(|bound| &bound.beyond),
    }))
}

//! How a kernel adds floats, in words.

use driftcheck_cause::Part;
use driftcheck_cause::order::candidates::{folds_first, has_tail, shape};
use driftcheck_cause::order::{NoOrder, Revealed};
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::number::DType;
use driftcheck_core::steps::float_sum::lanes::{self, IN_LANES};
use driftcheck_core::steps::float_sum::{ACCUMULATOR_STEP, accumulator};
use driftcheck_core::wording::{clauses, count};

use super::behaviour::path_in_words;
use super::explanation::some_of;
use super::tree;

/// What is known of the order, beyond the part's cause.
pub fn lines(part: &Part) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(revealed) = part
        .revealed()
        .filter(|_| part.cause.is_none() || part.departure().is_some())
    {
        match &revealed.description {
            Ok(_) => lines.extend(equivalents_line(&revealed.equivalents)),
            Err(obstacle) if part.cause.is_none() => {
                lines.push(obstacle_in_words(obstacle, revealed))
            }
            Err(_) => {}
        }
        if let Some(tree) = revealed.fixed_tree() {
            lines.push(format!(
                "it adds the terms 0 to {} like this:",
                tree.terms() - 1
            ));
            lines.extend(tree::lines(tree).iter().map(|line| format!("  {line}")));
        }
    }
    lines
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

fn obstacle_in_words(obstacle: &NoOrder, revealed: &Revealed) -> String {
    match obstacle {
        NoOrder::VariesBetweenRuns => {
            "its order varies from run to run: the same input gave two answers".to_string()
        }
        NoOrder::DependsOnData => "no fixed order of additions gives its answers: \
            the order depends on the data, or it does more than add in one type"
            .to_string(),
        NoOrder::FitsNoModel => "its order is fixed, but fits no model".to_string(),
        NoOrder::DoesNotHoldFor(id) => {
            let order = BehavesAs::Whole(revealed.order.clone().unwrap_or_default());
            format!(
                "no model fits every input. This one fits many, but not {id}: it {}",
                path_in_words(&order)
            )
        }
    }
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
    let others = order
        .in_order()
        .into_iter()
        .filter(|behaviour| !behaviour.is(&IN_LANES));
    aspects.extend(others.map(|behaviour| (behaviour.choice.step, behaviour.describe())));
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
    let Some((our_order, their_order)) = ours.confirmed_order().zip(theirs.confirmed_order())
    else {
        return Vec::new();
    };
    if ours.cause.as_ref().map(|cause| &cause.behaves_as)
        == theirs.cause.as_ref().map(|cause| &cause.behaves_as)
    {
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

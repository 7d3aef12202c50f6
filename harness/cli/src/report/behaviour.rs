//! What a kernel does, in words.

use driftcheck_cause::Cause;
use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::steps::float_sum::ACCUMULATOR_STEP;
use itertools::Itertools;

/// Those of its behaviours that are in `order` come first, and in that order.
pub fn set_in_words(set: &Behaviours, order: &[Behaviour]) -> String {
    if set.is_empty() {
        return "follows the definition".to_string();
    }
    let mut behaviours = set.in_order();
    // Rounding at every term outweighs how the terms are made or arranged.
    behaviours.sort_by_key(|behaviour| {
        let position = order.iter().position(|ranked| ranked == behaviour);
        (
            position.unwrap_or(order.len()),
            behaviour.choice.step != ACCUMULATOR_STEP,
        )
    });
    behaviours.iter().map(Behaviour::describe).join("; and it ")
}

/// What a kernel does, as words that follow "it".
pub fn path_in_words(behaves_as: &BehavesAs) -> String {
    in_order_of(behaves_as, &[])
}

/// The same, with the largest effect first.
pub fn cause_in_words(cause: &Cause) -> String {
    in_order_of(&cause.behaves_as, &cause.by_effect)
}

pub fn in_order_of(behaves_as: &BehavesAs, order: &[Behaviour]) -> String {
    match behaves_as {
        BehavesAs::Whole(all) => set_in_words(all, order),
        BehavesAs::Split { split, body, tail } => {
            let of_what = if split.per_row { " of each row" } else { "" };
            let [body, tail] = [body, tail].map(|set| set_in_words(set, order));
            let article = if split.lanes == 8 { "an" } else { "a" };
            format!(
                "has {article} {}-lane body{of_what} that {body}, and a tail that {tail}",
                split.lanes
            )
        }
        BehavesAs::When { .. } => paths_in_words(behaves_as, order),
    }
}

/// Tells a chain of conditions as one list, and not as paths within paths.
fn paths_in_words(behaves_as: &BehavesAs, order: &[Behaviour]) -> String {
    let mut sentences = Vec::new();
    let mut rest = behaves_as;
    while let BehavesAs::When {
        conditions,
        then,
        otherwise,
    } = rest
    {
        let conditions = conditions.iter().join(" and ");
        sentences.push(format!(
            "Where {conditions}, it {}",
            in_order_of(then, order)
        ));
        rest = otherwise;
    }
    sentences.push(format!("Elsewhere it {}", in_order_of(rest, order)));
    let paths = if sentences.len() == 2 {
        "two"
    } else {
        "several"
    };
    format!("has {paths} paths. {}", sentences.join(". "))
}

/// What a kernel does, beside what the `definition` does at the same steps. `subject` starts the
/// first sentence, and `order` has the behaviours to tell first.
pub fn against_definition(
    subject: &str,
    behaves_as: &BehavesAs,
    order: &[Behaviour],
    definition: &Behaviours,
) -> String {
    let does = in_order_of(behaves_as, order);
    let behaviours = behaves_as.behaviours();
    let replaced = definition.filter(|own| behaviours.iter().any(|chosen| chosen.excludes(own)));
    if replaced.is_empty() {
        return format!("{subject} {does}.");
    }
    let mut defined = String::new();
    let mut last_step = None;
    for own in replaced.in_order() {
        defined += match last_step.replace(own.choice.step) {
            None => "",
            Some(step) if step == own.choice.step => " or, in other cases, ",
            Some(_) => ", and ",
        };
        defined += &own.describe();
    }
    if matches!(behaves_as, BehavesAs::Whole(all) if all.len() == 1) {
        format!("{subject} {does}, where the definition {defined}.")
    } else {
        format!("{subject} {does}. The definition {defined}.")
    }
}

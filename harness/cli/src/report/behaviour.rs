//! What a kernel does, in words.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use itertools::Itertools;

/// The reason for a limit on a float sum that no order reproduces.
pub const UNKNOWN_ORDER: &str = "It rounds as it adds, in an order that is not known.";

fn set_in_words(set: &Behaviours) -> String {
    if set.is_empty() {
        return "follows the definition".to_string();
    }
    let parts: Vec<String> = set.in_order().iter().map(Behaviour::describe).collect();
    parts.join("; and it ")
}

/// What a kernel does, as words that follow "it".
pub fn path_in_words(behaves_as: &BehavesAs) -> String {
    match behaves_as {
        BehavesAs::Whole(all) => set_in_words(all),
        BehavesAs::Split { split, body, tail } => {
            let of_what = if split.per_row { " of each row" } else { "" };
            let (body, tail) = (set_in_words(body), set_in_words(tail));
            format!(
                "has a {}-lane body{of_what} that {body}, and a tail that {tail}",
                split.lanes
            )
        }
        BehavesAs::When { .. } => paths_in_words(behaves_as),
    }
}

/// Tells a chain of conditions as one list, and not as paths within paths.
fn paths_in_words(behaves_as: &BehavesAs) -> String {
    let mut sentences = Vec::new();
    let mut rest = behaves_as;
    while let BehavesAs::When {
        conditions,
        then,
        otherwise,
    } = rest
    {
        let conditions = conditions.iter().join(" and ");
        sentences.push(format!("Where {conditions}, it {}", path_in_words(then)));
        rest = otherwise;
    }
    sentences.push(format!("Elsewhere it {}", path_in_words(rest)));
    let paths = if sentences.len() == 2 {
        "two"
    } else {
        "several"
    };
    format!("has {paths} paths. {}", sentences.join(". "))
}

/// What a kernel does, in whole sentences.
pub fn in_words(behaves_as: &BehavesAs) -> String {
    format!("The kernel {}.", path_in_words(behaves_as))
}

/// The same, beside what the `definition` does at the same steps. `subject` starts the first
/// sentence.
pub fn against_definition(
    subject: &str,
    behaves_as: &BehavesAs,
    definition: &Behaviours,
) -> String {
    let does = path_in_words(behaves_as);
    let behaviours = behaves_as.behaviours();
    let replaced = definition.filter(|own| behaviours.iter().any(|it| it.excludes(own)));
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

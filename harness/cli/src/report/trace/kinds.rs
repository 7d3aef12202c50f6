//! What a trace says of one kind of origin or amplifier.

use driftcheck::internals::shell::Invocation;
use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::{count, with_commas};
use itertools::Itertools;

use super::overview::Fact;
use crate::trace::distance::Distance;
use crate::trace::findings::{Conduct, Crossings, Findings, Kind, Part, Stage};

pub const ORIGINS: &str = "given identical inputs, the profiles give different outputs";
pub const AMPLIFIERS: &str =
    "for their size, the outputs differ at least ten times as much as the inputs";

/// Such as "18 Softmax".
pub fn heading(kind: &Kind) -> String {
    let ops = kind.ops.iter().filter(|ops| !ops.is_empty()).dedup();
    let ops = ops.map(|ops| ops.join(" + ")).join(" against ");
    format!("{} {ops}", kind.nodes.len())
}

fn size(distance: Distance) -> String {
    if distance.shapes_differ {
        "another shape".to_string()
    } else {
        show_figure(distance.largest)
    }
}

/// How large the largest origin of a kind is, and where.
pub fn origin(kind: &Kind) -> String {
    format!("up to {}, at {}", size(kind.own_difference), kind.nodes[0])
}

pub fn amplifier(kind: &Kind) -> String {
    let (before, after) = (size(kind.input_difference), size(kind.difference));
    let gain = kind.difference.gain_over(&kind.input_difference);
    let gain = if gain.is_finite() {
        format!(", a gain of {}", with_commas(gain.round() as u64))
    } else {
        String::new()
    };
    format!("{before} becomes {after}{gain}, at {}", kind.nodes[0])
}

/// Why the profiles differ at an origin.
pub fn origin_facts(kind: &Kind, findings: &Findings) -> Vec<Fact> {
    if !kind.differing_constants.is_empty() {
        let sentence = format!(
            "Each profile computed other values for {} as it optimised the model.",
            kind.differing_constants.join(", ")
        );
        return vec![Fact::new("cause", [sentence])];
    }
    if kind.parts.is_empty() {
        let why = if !kind.is_made_of_our_ops {
            "Unknown: this is none of the built-in ops, so there is no exact answer to judge by."
        } else if kind.is_examined {
            "Unknown: no built-in op shows this difference on these inputs."
        } else {
            "Unknown: a cause is looked for only in the largest kinds."
        };
        return vec![Fact::new("cause", [why.to_string()])];
    }
    let parts = kind.parts.iter();
    parts.flat_map(|part| part_facts(part, findings)).collect()
}

/// An amplifier that is an origin too has been explained as one, so only a part on which the
/// profiles agree is told of here.
pub fn amplifier_facts(kind: &Kind, findings: &Findings) -> Vec<Fact> {
    let mut facts = Vec::from_iter(kind.crossings.iter().map(crossed));
    if !kind.own_difference.differs() {
        let is_right = |part: &&Part| part.profiles.iter().all(|it| it.follows_definition);
        facts.push(match kind.parts.iter().find(is_right) {
            Some(Part { op, .. }) => {
                let sentence = format!("On identical inputs, both give what {op} defines.");
                Fact::new("exact", [sentence])
            }
            None => Fact::new("alike", ["On identical inputs, both agree.".to_string()]),
        });
    } else if kind.crossings.is_none() {
        facts.extend(origin_facts(kind, findings));
    }
    facts
}

fn crossed(crossings: &Crossings) -> Fact {
    let verb = if crossings.count == 1 {
        "falls"
    } else {
        "fall"
    };
    let sentence = format!(
        "{} of its {} inputs {verb} on different sides of a rounding boundary:",
        with_commas(crossings.count),
        with_commas(crossings.elements)
    );
    Fact::new("cause", [sentence])
}

/// The first row is a heading.
pub fn crossing_rows(crossings: &Crossings, findings: &Findings, most: usize) -> Vec<Vec<String>> {
    let mut heading = vec!["element".to_string()];
    let names = findings.profiles.iter().map(|it| &it.name);
    heading.extend(names.map(|name| format!("{} on {name}", crossings.formula)));
    let mut rows = vec![heading];
    for crossing in crossings.shown.iter().take(most) {
        let mut row = vec![format!("{:?}", crossing.position)];
        let pairs = crossing.unrounded.iter().zip(&crossing.rounded);
        row.extend(pairs.map(|(unrounded, rounded)| format!("{unrounded} rounds to {rounded}")));
        rows.push(row);
    }
    rows
}

fn part_facts(part: &Part, findings: &Findings) -> Vec<Fact> {
    let op = &part.op;
    let subject = match part.stage {
        Stage::Whole => format!("As {op}"),
        Stage::WithoutWeights => format!("As {op}, before any scale or bias"),
        Stage::FloatSums => "In its sums".to_string(),
        Stage::IntegerSums => "In its integer sums".to_string(),
        Stage::ScaleAndBias => "In applying its scale and bias".to_string(),
    };
    let names = findings.profiles.each_ref().map(|it| &it.name);
    let [first, second] = part.profiles.each_ref().map(|it| conduct(it, part.stage));
    let mut sentences = if first == second {
        vec![format!("{subject}, each {first}.")]
    } else {
        let [first, second] = [
            format!("{} {first}", names[0]),
            format!("{} {second}", names[1]),
        ];
        vec![format!("{subject}, {first}."), format!("{second}.")]
    };
    sentences.push(nearness(part, names));
    sentences.extend(probe(part, findings).map(|it| format!("To see how {op} adds: {it}")));
    vec![Fact::new("cause", sentences)]
}

/// Words that follow a profile's name.
fn conduct(conduct: &Conduct, stage: Stage) -> String {
    let words = match &conduct.cause {
        Some(cause) if cause.is_sure => &cause.in_words,
        Some(cause) => &format!("fits `{}`, which is not certain", cause.behaves_as),
        None if conduct.follows_definition => match stage {
            Stage::ScaleAndBias => "rounds after the multiply and again after the add",
            _ => "follows the definition",
        },
        None if conduct.is_within_any_order => "is off by no more than rounding allows",
        None => "is inexact in a way that no known behaviour reproduces",
    };
    words.to_string()
}

fn nearness(part: &Part, names: [&String; 2]) -> String {
    let sample = count(with_commas(part.outputs), "sampled output");
    let errors = part
        .profiles
        .each_ref()
        .map(|it| show_figure(it.mean_error));
    match names
        .iter()
        .position(|&name| Some(name) == part.nearer.as_ref())
    {
        Some(nearer) => format!(
            "{} is nearer the exact answer: a mean error of {} against {}, in {sample}.",
            names[nearer],
            errors[nearer],
            errors[1 - nearer]
        ),
        None => format!("Both are as near the exact answer, in {sample}."),
    }
}

/// If the sample does not show the order of a sum, `probe` makes inputs that do.
fn probe(part: &Part, findings: &Findings) -> Option<Invocation> {
    let is_open =
        |it: &Conduct| it.is_within_any_order && !it.follows_definition && it.cause.is_none();
    let [first, second] = &findings.profiles;
    let command = Invocation::new("probe").option("--kernel", &first.kernel);
    let command = command.option("--op", &part.op);
    let command = command.profile(&first.name).profile(&second.name);
    let is_a_sum = ["matmul", "reduce_mean", "sum"].contains(&part.op.as_str());
    (is_a_sum && part.profiles.iter().any(is_open)).then_some(command)
}

//! What a trace says of the model as a whole.

use std::cmp::Reverse;

use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::count;
use itertools::Itertools;

use crate::trace::findings::{Findings, GraphDifference, Role, TracedOutput, Unfaithful};

/// A list that has more says how many it leaves out.
const MOST_LISTED: usize = 3;

/// Some sentences, under a label of one word.
pub struct Fact {
    pub label: &'static str,
    pub sentences: Vec<String>,
}

impl Fact {
    pub fn new(label: &'static str, sentences: impl IntoIterator<Item = String>) -> Self {
        Self {
            label,
            sentences: sentences.into_iter().collect(),
        }
    }
}

pub fn title(findings: &Findings) -> String {
    let [first, second] = &findings.profiles;
    format!(
        "{}: {} against {}",
        findings.model, first.label, second.label
    )
}

/// Those that have nothing to say are left out.
pub fn facts(findings: &Findings) -> Vec<Fact> {
    let runtimes = findings.profiles.iter().map(|it| &it.runtime).dedup();
    let generated = findings.inputs.iter().filter(|input| input.is_generated);
    let generated = generated.map(|it| format!("{} {:?}", it.name, it.shape));
    let mut inputs = Vec::new();
    if let generated @ [_, ..] = &generated.collect_vec()[..] {
        inputs.push(format!("generated: {}", generated.join(", ")));
    }
    if findings.seeded_nodes > 0 {
        let nodes = count(findings.seeded_nodes, "random node");
        inputs.push(format!("{nodes} got the same seed on both profiles"));
    }
    let mut facts = vec![
        Fact::new("outputs", outputs(findings)),
        Fact::new("limit", limit(findings)),
        Fact::new("nodes", nodes(findings)),
        Fact::new("graphs", graphs(findings)),
        Fact::new("inputs", inputs),
        Fact::new(
            "runtime",
            [runtimes.cloned().collect_vec().join(" against ")],
        ),
        faithfulness(findings),
    ];
    facts.retain(|fact| !fact.sentences.is_empty());
    facts
}

/// The first few `sentences`, and how many of those `noun`s are left out.
fn first_few(sentences: impl IntoIterator<Item = String>, noun: &str) -> Vec<String> {
    let mut sentences = sentences.into_iter().collect_vec();
    if sentences.len() > MOST_LISTED + 1 {
        let rest = sentences.split_off(MOST_LISTED).len();
        sentences.push(format!("and {}", count(rest, &format!("more {noun}"))));
    }
    sentences
}

fn outputs(findings: &Findings) -> Vec<String> {
    let is_the_same = |it: &&TracedOutput| it.difference.is_some_and(|it| !it.differs());
    let (same, others): (Vec<_>, Vec<_>) = findings.outputs.iter().partition(is_the_same);
    if others.is_empty() {
        return vec!["identical, bit for bit".to_string()];
    }
    let size = |it: &&TracedOutput| Reverse(it.difference.map(|it| it.absolute_rank()));
    let largest_first = others.into_iter().sorted_by_key(size);
    let mut sentences = first_few(largest_first.map(output), "output");
    if !same.is_empty() {
        sentences.push(format!("{} identical", count(same.len(), "other output")));
    }
    sentences
}

pub fn output(output: &TracedOutput) -> String {
    let (name, [first, second]) = (&output.name, &output.shapes);
    match output.difference {
        None => format!("{name} was not compared: it is no tensor of numbers within the limits"),
        Some(it) if it.shapes_differ => format!("{name} has the shapes {first:?} and {second:?}"),
        Some(it) if it.largest.is_infinite() => format!("{name} is finite on only one profile"),
        Some(it) if it.largest == 0.0 => format!("{name} differs only in the sign of a zero"),
        Some(it) => format!(
            "{name} differs by up to {}, where its root mean square is {}",
            show_figure(it.largest),
            show_figure(output.root_mean_square)
        ),
    }
}

fn limit(findings: &Findings) -> Option<String> {
    let limit = findings.max_difference?;
    Some(if findings.is_past_limit() {
        format!("FAILED: the outputs differ by more than {limit:?}")
    } else {
        format!("passed: the outputs differ by no more than {limit:?}")
    })
}

fn nodes(findings: &Findings) -> Vec<String> {
    let nodes = &findings.nodes;
    let differing = nodes.iter().filter(|node| node.differs()).count();
    let with = |role, noun| count(findings.count_with(role), noun);
    let mut sentences = vec![match differing {
        0 if findings.origins.is_empty() => format!("none of {} differs", nodes.len()),
        _ => format!(
            "{differing} of {} differ: {}, {}",
            nodes.len(),
            with(Role::Origin, "origin"),
            with(Role::Amplifier, "amplifier")
        ),
    }];
    if findings.outputs_differ() && findings.origins.is_empty() {
        let hint =
            "no origin was found; each profile may have computed other constants as it optimised";
        sentences.push(hint.to_string());
    }
    let unjudged = nodes
        .iter()
        .filter(|node| !node.is_compared())
        .collect_vec();
    if let Some(first) = unjudged.first() {
        sentences.push(format!(
            "{} could not be compared, such as {}",
            count(unjudged.len(), "node"),
            first.name
        ));
    }
    let failures = nodes.iter().filter_map(|node| {
        let (name, why) = (&node.name, node.replay_failure.as_ref()?);
        Some(format!(
            "{name} may be an origin; it could not be replayed: {why}"
        ))
    });
    sentences.extend(first_few(failures, "such node"));
    sentences
}

fn graphs(findings: &Findings) -> Vec<String> {
    let [first, second] = &findings.profiles;
    if findings.graph_differences.is_empty() {
        return vec!["both profiles optimise to the same graph".to_string()];
    }
    let mut sentences = vec![format!(
        "they differ: {} optimises to {}, and {} to {}",
        first.name,
        count(first.nodes, "node"),
        second.name,
        second.nodes
    )];
    let differences = findings.graph_differences.iter();
    let differences = differences.map(|it| graph_difference(it, findings));
    sentences.extend(first_few(differences, "kind"));
    sentences
}

pub fn graph_difference(difference: &GraphDifference, findings: &Findings) -> String {
    let [first, second] = findings.profiles.each_ref().map(|it| &it.name);
    let what = match difference.ops.each_ref().map(|ops| ops.join(" + ")) {
        [ours, theirs] if theirs.is_empty() => format!("{ours} only on {first}"),
        [ours, theirs] if ours.is_empty() => format!("{theirs} only on {second}"),
        [ours, theirs] => format!("{ours} against {theirs}"),
    };
    match &difference.at[..] {
        [only] => format!("{what}, at {only}"),
        places => format!("{what}, at {} and {} more", places[0], places.len() - 1),
    }
}

fn faithfulness(findings: &Findings) -> Fact {
    if findings.unfaithful.is_empty() {
        return Fact::new(
            "checked",
            ["tracing did not change the outputs".to_string()],
        );
    }
    let warning = |it: &Unfaithful| {
        let change = format!(
            "{} by up to {}",
            it.output,
            show_figure(it.distance.largest)
        );
        let what = if it.model_repeats_itself {
            format!("tracing changed {change}")
        } else {
            format!("even an untraced run does not repeat itself; a traced one changed {change}")
        };
        format!("on {}, {what}, so the nodes below may mislead", it.profile)
    };
    Fact::new("WARNING", findings.unfaithful.iter().map(warning))
}

//! What a trace says of the model as a whole.

use std::cmp::Reverse;

use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::trace::findings::{
    Findings, GraphDifference, Role, TracedNode, TracedOutput, TracedProfile, Unfaithful,
};
use driftcheck_engine::trace::remedies::Options;
use itertools::Itertools;

use super::fact::{Fact, MOST_LISTED, Sentence, first_few};
use super::{remedies, samples};

pub fn title(findings: &Findings) -> String {
    let [first, second] = &findings.profiles;
    let label = |profile: &TracedProfile, options: &Options| match options.is_empty() {
        true => profile.label.clone(),
        false => format!("{} with {}", profile.label, remedies::spelled(options)),
    };
    let (model, [ours, theirs]) = (&findings.model, &findings.options);
    let (first, second) = (label(first, ours), label(second, theirs));
    let contrast = match (&findings.against, findings.batch) {
        (Some(other), _) => other.clone(),
        (_, Some(size)) => format!("a batch of {size}"),
        _ => return format!("{model}: {first} against {second}"),
    };
    if first == second {
        format!("{model} against {contrast}, on {first}")
    } else {
        format!("{model} on {first}, against {contrast} on {second}")
    }
}

pub fn influence(share: Option<f64>) -> String {
    share.map_or("influence not measured".to_string(), |share| {
        format!("influence {}", show_figure(share))
    })
}

/// Whether it matters, and then which node is to blame. Facts that have nothing to say are left out.
pub fn answers(findings: &Findings) -> Vec<Fact> {
    let survey = findings.survey.as_ref();
    let suggestion = survey.and_then(|survey| survey.suggestion.as_ref());
    let suggestion = suggestion.filter(|_| !findings.limits.is_any_set());
    let blamed = findings.most_influential().into_iter().take(MOST_LISTED);
    let mut facts = vec![
        Fact::new("WARNING", warnings(findings)),
        Fact::new(
            "samples",
            survey
                .into_iter()
                .flat_map(|survey| samples::samples(findings, survey)),
        ),
        Fact::new("outputs", outputs(findings)),
        Fact::new(
            "top",
            survey.and_then(|survey| samples::decisions(findings, survey)),
        ),
        Fact::new("text", survey.into_iter().flat_map(samples::texts)),
        Fact::new("limit", samples::limits(findings)),
        Fact::new(
            "suggest",
            suggestion.into_iter().flat_map(samples::suggestion),
        ),
        Fact::new("nodes", nodes(findings)),
        Fact::new(
            "start",
            findings
                .start()
                .map(|node| format!("{} ({})", node.name, node.op)),
        ),
        Fact::new(
            "blame",
            blamed
                .map(|node| format!("{} ({}), {}", node.name, node.op, influence(node.influence))),
        ),
    ];
    facts.retain(|fact| !fact.sentences.is_empty());
    facts
}

/// What an emulated CPU leaves open.
fn emulation(findings: &Findings) -> Option<String> {
    let has = |part: &str| {
        findings
            .profiles
            .iter()
            .any(|profile| profile.label.contains(part))
    };
    let unshown = if has("(qemu cortex-a76") {
        "nor the i8mm, bf16 and SME kernels of newer cores and Apple's, nor any GPU or NPU"
    } else {
        "nor the kernels of other CPUs, nor any GPU or NPU"
    };
    has("(qemu ").then(|| format!("shows that CPU's arithmetic; not its speed, {unshown}"))
}

/// How the trace was run, and what was checked of it.
pub fn circumstances(findings: &Findings) -> Vec<Fact> {
    let runtimes = findings
        .profiles
        .iter()
        .map(|profile| &profile.runtime)
        .dedup();
    let generated = findings.inputs.iter().filter(|input| input.is_generated);
    let generated = generated.map(|input| format!("{} {:?}", input.name, input.shape));
    let mut inputs = Vec::new();
    if let generated @ [_, ..] = &generated.collect_vec()[..] {
        inputs.push(format!("generated: {}", generated.join(", ")));
    }
    if findings.seeded_nodes > 0 {
        let nodes = count(findings.seeded_nodes, "random node");
        inputs.push(format!("{nodes} got the same seed on both profiles"));
    }
    let mut facts = vec![
        Fact::new("graphs", graphs(findings)),
        Fact::new("inputs", inputs),
        Fact::new(
            "runtime",
            [runtimes.cloned().collect_vec().join(" against ")],
        ),
        Fact::new("qemu", emulation(findings)),
        Fact::new("checked", faithfulness(findings)),
    ];
    facts.retain(|fact| !fact.sentences.is_empty());
    facts
}

fn outputs(findings: &Findings) -> Vec<Sentence> {
    let is_the_same = |output: &&TracedOutput| {
        let is_equal = output
            .difference
            .is_some_and(|distance| !distance.differs());
        is_equal && output.other_nans == 0 && !findings.lacks_numbers(output)
    };
    let (same, others): (Vec<_>, Vec<_>) = findings.outputs.iter().partition(is_the_same);
    if others.is_empty() {
        return vec!["identical, bit for bit".to_string().into()];
    }
    let size = |output: &&TracedOutput| {
        Reverse(output.difference.map(|distance| distance.absolute_rank()))
    };
    let is_cache = |output: &&TracedOutput| {
        findings
            .spread(output)
            .is_some_and(|spread| spread.is_cache)
    };
    let (cache, others): (Vec<_>, Vec<_>) =
        others.into_iter().sorted_by_key(size).partition(is_cache);
    let mut sentences = first_few(others.into_iter().map(output), "output");
    if let Some(largest) = cache.first() {
        sentences.push(format!("in the cache, {}", output(largest)).into());
    }
    if !same.is_empty() {
        sentences.push(format!("{} identical", count(same.len(), "other output")).into());
    }
    sentences
}

pub fn output(output: &TracedOutput) -> String {
    let (name, [first, second]) = (&output.name, &output.shapes);
    match output.difference {
        None => format!("{name} was not compared: it is no tensor of numbers within the limits"),
        Some(it) if it.shapes_differ => format!("{name} has the shapes {first:?} and {second:?}"),
        Some(it) if it.largest.is_infinite() => {
            format!("{name} differs in where it has a NaN or an infinity")
        }
        Some(it) if it.elements == 0 => format!("{name} is empty on both profiles"),
        Some(it) if output.changed_labels > 0 => format!(
            "{name} differs in {} of its {} elements, which count as indices or labels",
            with_commas(it.differing),
            with_commas(it.elements)
        ),
        Some(it) if !it.differs() => match (output.finite(), output.other_nans) {
            (0, 0) => format!("{name} is NaN or infinite throughout, on both profiles"),
            (0, _) => {
                format!("{name} has no finite number, and its NaNs have other signs or payloads")
            }
            _ => format!("{name} differs only in the signs or payloads of its NaNs"),
        },
        Some(it) if it.largest == 0.0 => format!("{name} differs only in the sign of a zero"),
        Some(it) => format!(
            "{name} differs by up to {}, where its root mean square is {}",
            show_figure(it.largest),
            show_figure(output.root_mean_square)
        ),
    }
}

/// Each node is counted once: as compared, as judged together with one that was, or as neither.
fn nodes(findings: &Findings) -> Vec<Sentence> {
    let nodes = &findings.nodes;
    let (compared, others): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| node.difference.is_some());
    let with = |role: Role| {
        compared
            .iter()
            .filter(|node| node.roles.contains(&role))
            .count()
    };
    let is_undecided = |node: &&&TracedNode| node.differs() && node.replay_failure.is_some();
    let (origins, carriers) = (with(Role::Origin), with(Role::Carrier));
    let undecided = compared.iter().filter(is_undecided).count();
    let mut roles = format!(
        "{}, {}",
        count(origins, "origin"),
        count(carriers, "carrier")
    );
    if undecided > 0 {
        roles += &format!(", {undecided} not replayed");
    }
    let mut sentences = vec![
        match origins + carriers + undecided {
            0 => format!("none of {} differs", compared.len()),
            differing => format!(
                "{differing} of {} differ: {roles}; {} among them",
                compared.len(),
                count(with(Role::Amplifier), "amplifier")
            ),
        }
        .into(),
    ];
    let (joined, unjudged): (Vec<&TracedNode>, Vec<_>) =
        others.into_iter().partition(|node| node.is_compared());
    if !joined.is_empty() {
        sentences.push(
            format!(
                "those take in {}, whose own outputs the other profile does not have",
                count(joined.len(), "more node")
            )
            .into(),
        );
    }
    if findings.outputs_differ() && findings.origins.is_empty() {
        let hint =
            "no origin was found; each profile may have computed other constants as it optimised";
        sentences.push(hint.to_string().into());
    }
    if let Some(first) = unjudged.first() {
        sentences.push(
            format!(
                "{} could not be compared, such as {}",
                count(unjudged.len(), "more node"),
                first.name
            )
            .into(),
        );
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

fn graphs(findings: &Findings) -> Vec<Sentence> {
    let [first, second] = &findings.profiles;
    if findings.graph_differences.is_empty() {
        return vec!["both sides optimise to the same graph".to_string().into()];
    }
    let mut sentences = vec![
        format!(
            "they differ: {} optimises to {}, and {} to {}",
            first.called(),
            count(first.nodes, "node"),
            second.called(),
            second.nodes
        )
        .into(),
    ];
    let differences = findings.graph_differences.iter();
    let differences = differences.map(|difference| graph_difference(difference, findings));
    sentences.extend(first_few(differences, "kind"));
    sentences
}

fn graph_difference(difference: &GraphDifference, findings: &Findings) -> String {
    let [first, second] = findings.profiles.each_ref().map(|profile| profile.called());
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

fn faithfulness(findings: &Findings) -> Option<String> {
    let compared = findings
        .outputs
        .iter()
        .filter(|output| !findings.lacks_numbers(output));
    let sentence = match compared.count() {
        0 => "nothing: no output has numbers that could show whether tracing changed it",
        all if all == findings.outputs.len() => "tracing did not change the outputs",
        _ => "tracing did not change those outputs that have numbers to compare",
    };
    findings.unfaithful.is_empty().then(|| sentence.to_string())
}

fn warnings(findings: &Findings) -> Vec<String> {
    let warning = |unfaithful: &Unfaithful| {
        let change = format!(
            "{} by up to {}",
            unfaithful.output,
            show_figure(unfaithful.distance.largest)
        );
        let what = if unfaithful.model_repeats_itself {
            format!("tracing changed {change}")
        } else {
            format!("even an untraced run does not repeat itself; a traced one changed {change}")
        };
        format!(
            "on {}, {what}, so the nodes below may mislead",
            unfaithful.profile
        )
    };
    findings.unfaithful.iter().map(warning).collect()
}

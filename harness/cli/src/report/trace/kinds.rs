//! What a trace says of one kind of origin or amplifier.

use driftcheck::internals::shell::Invocation;
use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::trace::distance::Distance;
use driftcheck_engine::trace::findings::{
    Certainty, Conduct, Crossings, Findings, Kind, Part, Route, Stage, Unjudged, Verdict,
};
use driftcheck_engine::trace::format::Format;
use itertools::Itertools;

use super::fact::Fact;
use super::overview::influence;

pub const ORIGINS: &str = "given identical inputs, the profiles give different outputs";
pub const AMPLIFIERS: &str =
    "for their size, a difference in the inputs moves the outputs at least ten times as much";

const NOT_SEARCHED: &str = "Unknown: a cause is looked for only in the most influential kinds.";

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
    let influence = kind.influence.map_or(String::new(), |share| {
        format!("{}; ", influence(Some(share)))
    });
    format!(
        "{influence}up to {}, at {}",
        size(kind.own_difference),
        kind.nodes[0]
    )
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

/// Whether the two graphs show by themselves that the sides compute something else.
fn is_unlike(kind: &Kind) -> bool {
    kind.types.is_some() || kind.runs_other_ops
}

fn unlikeness(kind: &Kind, findings: &Findings) -> Option<String> {
    let [first, second] = findings.profiles.each_ref().map(|profile| profile.called());
    let [ours, theirs] = kind.ops.each_ref().map(|ops| ops.join(" + "));
    let is_explained = |part: &Part| part.profiles.iter().all(Conduct::fits);
    match &kind.types {
        Some([ours, theirs]) => Some(format!(
            "Fits: {first} computes it in {ours}, and {second} in {theirs}."
        )),
        None if kind.runs_other_ops && !kind.parts.first().is_some_and(is_explained) => Some(
            format!("Fits: they run other kernels: {ours} in {first}, and {theirs} in {second}."),
        ),
        None => None,
    }
}

/// Why the sides differ at an origin, and then which is nearer.
pub fn origin_facts(kind: &Kind, findings: &Findings) -> Vec<Fact> {
    let mut sentences = Vec::from_iter(unlikeness(kind, findings));
    if kind.agrees_without_batch {
        sentences.push("Confirmed: its result depends on the rest of the batch. With zeros there, the two agree.".to_string());
    } else if !kind.differing_constants.is_empty() {
        sentences.extend(other_constants(kind, findings));
    }
    sentences.extend(kind.on_wider_operands.map(|left| {
        format!("Confirmed: it arises in arithmetic on f16. Given the same values in f32, the sides differ there by {}.", show_figure(left.0))
    }));
    for part in &kind.parts {
        if part.rounds_activations_apart {
            let word = if part.profiles.iter().all(Conduct::fits) {
                "Fits"
            } else {
                "Unknown"
            };
            sentences.push(format!(
                "{word}: before they multiply, the sides round some activations to other values."
            ));
        }
        sentences.extend(conducts(part, kind, findings));
        sentences.extend(scope(part, kind));
        let probe = probe(part, findings)
            .filter(|_| !is_unlike(kind) && findings.profiles[0].side.is_none());
        sentences.extend(probe.map(|command| format!("To see how {} adds: {command}", part.op)));
    }
    if sentences.is_empty() {
        let why = if !kind.is_made_of_our_ops {
            "Unknown: this node is not restated as a built-in op, so no behaviour was tried."
        } else if kind.is_examined {
            "Unknown: the built-in ops do not cover this node's types, shapes or values."
        } else {
            NOT_SEARCHED
        };
        sentences.push(why.to_string());
    } else if !kind.is_examined && !is_unlike(kind) {
        sentences.push("A cause is looked for only in the most influential kinds.".to_string());
    }
    let exact = match (&kind.verdict, &kind.unjudged) {
        (Some(verdict), _) => Some(evaluated(verdict, findings)),
        (_, Some(why)) => Some(format!("Not judged: {}.", unjudged(why))),
        _ => kind.parts.first().map(|part| nearness(part, findings)),
    };
    let mut facts = vec![Fact::new("cause", sentences), Fact::new("exact", exact)];
    facts.retain(|fact| !fact.sentences.is_empty());
    facts
}

fn unjudged(why: &Unjudged) -> &str {
    match why {
        Unjudged::OtherShapes => "the two sides give other shapes",
        Unjudged::AlreadyInF64 => "it computes in f64, and nothing wider is at hand",
        Unjudged::Refused(reason) => reason.trim_end_matches('.'),
        Unjudged::FarFromBoth => {
            "an evaluation in f64 was far from both sides, so it was not trusted"
        }
        Unjudged::LeftOut => "only the most influential kinds are evaluated",
    }
}

fn other_constants(kind: &Kind, findings: &Findings) -> [String; 2] {
    let constants = kind.differing_constants.join(", ");
    let seen = match findings.against {
        Some(_) => format!("the two models have other values for {constants}."),
        None => {
            format!("each profile computed other values for {constants} as it optimised the model.")
        }
    };
    if kind.agrees_on_same_constants {
        let shown = "Given the same constants, their outputs agree.";
        [format!("Confirmed: {seen}"), shown.to_string()]
    } else {
        let open = "That was not shown to be the whole difference.";
        [format!("Unknown: {seen}"), open.to_string()]
    }
}

/// The first fact is the cause.
pub fn amplifier_facts(kind: &Kind) -> Vec<Fact> {
    let cause = match &kind.crossings {
        Some(crossings) => crossed(crossings, kind),
        None => "Unknown: no rounding of its inputs was seen to account for that.".to_string(),
    };
    let is_right = |part: &&Part| {
        part.profiles
            .iter()
            .all(|conduct| conduct.follows_definition)
    };
    let (label, sentence) = match kind.parts.iter().find(is_right) {
        _ if kind.own_difference.differs() => return vec![Fact::new("cause", [cause])],
        Some(Part { op, .. }) => (
            "exact",
            format!("On identical inputs, both give what {op} defines."),
        ),
        None => ("alike", "On identical inputs, both agree.".to_string()),
    };
    vec![Fact::new("cause", [cause]), Fact::new(label, [sentence])]
}

fn crossed(crossings: &Crossings, kind: &Kind) -> String {
    let verb = if crossings.count == 1 {
        "falls"
    } else {
        "fall"
    };
    let others = match kind.nodes.len() {
        1 => "",
        _ => ", as some do in each node",
    };
    format!(
        "Fits: {} of its {} inputs {verb} on different sides of a rounding boundary{others}:",
        with_commas(crossings.count),
        with_commas(crossings.elements)
    )
}

/// The first row is a heading.
pub fn crossing_rows(crossings: &Crossings, findings: &Findings, most: usize) -> Vec<Vec<String>> {
    let mut heading = vec!["element".to_string()];
    let names = findings.profiles.iter().map(|profile| profile.called());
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

/// A sentence for each profile, or one for both.
fn conducts(part: &Part, kind: &Kind, findings: &Findings) -> Vec<String> {
    let op = &part.op;
    let mut stage = Some(match part.stage {
        Stage::Whole => format!("as {op}, "),
        Stage::WithoutWeights => format!("as {op}, before any scale or bias, "),
        Stage::FloatSums => "in its sums, ".to_string(),
        Stage::IntegerSums => "in its integer sums, ".to_string(),
        Stage::LastRows => "in the rows that are left over after each four, ".to_string(),
        Stage::ScaleAndBias => "in applying its scale and bias, ".to_string(),
    });
    let [first, second] =
        [0, 1].map(|own| conduct(&part.profiles[own], part.stage, &kind.ops[own]));
    let mut sentence = |own: usize, name: &str, words: String| {
        let conduct = &part.profiles[own];
        let word = if conduct.fits() || conduct.route == Route::Dequantized {
            "Fits"
        } else {
            "Unknown"
        };
        let stage = stage.take_if(|_| conduct.route == Route::SameOp);
        format!("{word}: {}{name} {words}.", stage.unwrap_or_default())
    };
    if first == second
        && part.profiles[0].certainty == part.profiles[1].certainty
        && (part.profiles[0].fits() || !is_unlike(kind))
    {
        return vec![sentence(0, "each", first)];
    }
    // Where the sides run other kernels, that has been told, and an unknown habit adds nothing.
    let is_told = |own: &usize| {
        let conduct = &part.profiles[*own];
        conduct.fits() || !is_unlike(kind) || conduct.route == Route::Dequantized
    };
    let mut words = [first, second];
    let told = [0, 1].into_iter().filter(is_told);
    told.map(|own| {
        sentence(
            own,
            findings.profiles[own].called(),
            std::mem::take(&mut words[own]),
        )
    })
    .collect()
}

/// Words that follow a profile's name. `ops` are those that it runs.
fn conduct(conduct: &Conduct, stage: Stage, ops: &[String]) -> String {
    let ops = ops.join(" + ");
    let defined = match stage {
        Stage::ScaleAndBias => "rounds after the multiply and again after the add",
        _ => "follows the definition",
    };
    match (&conduct.cause, conduct.route) {
        (_, Route::Dequantized) => {
            format!("does not run this op on codes; it computes on dequantized floats, in {ops}")
        }
        (_, Route::OtherType) => "computes it in another type".to_string(),
        (_, Route::OtherOps) => format!("runs {ops} in place of that op"),
        (Some(cause), _) if conduct.certainty == Some(Certainty::Unknown) => format!(
            "{}, and what else sets them apart was not identified",
            cause.in_words
        ),
        (Some(cause), _) if cause.is_sure => cause.in_words.clone(),
        (Some(cause), _) => format!(
            "{}, or does something else that gives the same",
            cause.in_words
        ),
        _ if conduct.follows_definition && conduct.certainty == Some(Certainty::Unknown) => {
            "gives what the definition does, in too few telling outputs".to_string()
        }
        _ if conduct.follows_definition => defined.to_string(),
        _ if conduct.fits() => "gives the exact answer, rounded to nearest".to_string(),
        _ if conduct.is_within_any_order => "is within the worst case of rounding".to_string(),
        _ if stage == Stage::IntegerSums => "is further off than rounding can explain".to_string(),
        _ => "does something that was not identified".to_string(),
    }
}

/// What a fit was checked on.
fn scope(part: &Part, kind: &Kind) -> Option<String> {
    if part.profiles[0].certainty.is_none() {
        let doubt = "An earlier release found that, and checked it on too little. Trace again.";
        return Some(doubt.to_string());
    }
    let nodes = match kind.nodes.len() {
        1 => String::new(),
        nodes => format!(" of the {nodes} nodes"),
    };
    let outputs = count(with_commas(part.checked), "output");
    let is_coarse = |conduct: &Conduct| conduct.cause.as_ref().is_some_and(|cause| cause.is_coarse);
    let how = if part.profiles.iter().any(is_coarse) {
        "up to the rounding of its sums"
    } else {
        "to the bit"
    };
    let sentence = format!("What fits was checked {how} on {outputs}{nodes}.");
    part.profiles.iter().any(Conduct::fits).then_some(sentence)
}

fn nearness(part: &Part, findings: &Findings) -> String {
    if part.profiles.iter().all(|conduct| conduct.inexact == 0) {
        let sample = count(with_commas(part.outputs), "output");
        return format!("Both give the exact answer there, in {sample}. A tie may go either way.");
    }
    let errors = part.profiles.each_ref().map(|conduct| conduct.mean_error);
    nearer_to(
        "the exact answer",
        part.nearer.as_ref(),
        errors,
        part.outputs,
        findings,
    )
}

fn evaluated(verdict: &Verdict, findings: &Findings) -> String {
    let errors = verdict.mean_errors.map(|error| error.0);
    nearer_to(
        "an evaluation in f64",
        verdict.nearer.as_ref(),
        errors,
        verdict.outputs,
        findings,
    )
}

fn nearer_to(
    standard: &str,
    nearer: Option<&String>,
    errors: [f64; 2],
    outputs: u64,
    findings: &Findings,
) -> String {
    let names = findings.profiles.each_ref().map(|profile| profile.called());
    let (who, first) = match names.iter().position(|&name| Some(name) == nearer) {
        Some(nearer) => (format!("{} is", names[nearer]), nearer),
        None => ("Neither is clearly".to_string(), 0),
    };
    format!(
        "{who} nearer {standard} there: a mean error of {} against {}, from {}.",
        show_figure(errors[first]),
        show_figure(errors[1 - first]),
        count(with_commas(outputs), "output")
    )
}

/// If the sample does not show the order of a sum, `probe` makes inputs that do.
fn probe(part: &Part, findings: &Findings) -> Option<Invocation> {
    let [first, second] = &findings.profiles;
    let command = Invocation::new("probe").option("--kernel", &first.kernel);
    let command = command.option("--op", &part.op);
    let command = command.profile(&first.name).profile(&second.name);
    // The other runtimes' drivers do not run an op with the kernel that a model's node gets.
    (part.is_worth_probing() && first.kernel == Format::Onnx.kernel()).then_some(command)
}

//! What to change, and what that leaves.

use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::count;
use driftcheck_engine::trace::findings::Findings;
use driftcheck_engine::trace::remedies::{Options, Remaining, Remedy, Setting};
use itertools::Itertools;

use super::fact::Fact;

pub const REMEDIES: &str = "the largest difference that remains, when both sides are changed";
/// A remedy helps if it leaves no more than this share. Less is within the luck of one sample.
const MOST_LEFT: f64 = 0.5;

fn some_of(nodes: &[String]) -> String {
    match nodes {
        [only] => only.clone(),
        _ => format!("{} and {}", nodes[0], count(nodes.len() - 1, "more node")),
    }
}

pub fn name(setting: &Setting) -> String {
    match setting {
        Setting::Option { .. } | Setting::Options { .. } => spelled(&setting.options()),
        Setting::Attribute { name, value, .. } => format!("{name}={value}"),
        Setting::Widen { nodes, to } => format!("{} in {to}", count(nodes.len(), "node")),
        Setting::FloatActivations { nodes } => {
            format!("float activations in {}", count(nodes.len(), "product"))
        }
    }
}

pub fn spelled(options: &Options) -> String {
    options
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .join(" ")
}

/// How an application gives its runtime an option.
fn in_an_application(key: &str, value: &str) -> String {
    let resolver =
        |name| format!("Interpreter(…, experimental_op_resolver_type=OpResolverType.{name})");
    match (key, value) {
        ("delegate", "none") => resolver("BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
        ("delegate", "reference") => resolver("BUILTIN_REF"),
        ("delegate", _) => resolver("AUTO"),
        ("flash_attn", _) => format!("--flash-attn {value}"),
        ("cache_type", _) => format!("--cache-type-k {value} --cache-type-v {value}"),
        ("repack", _) => "--no-repack".to_string(),
        ("graph_optimization_level", _) => format!(
            "options.{key} = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_{}",
            value.to_uppercase()
        ),
        _ => format!("options.add_session_config_entry({key:?}, {value:?})"),
    }
}

fn how_to(setting: &Setting) -> Vec<String> {
    match setting {
        Setting::Option { .. } | Setting::Options { .. } => {
            let options = setting.options();
            let table = options
                .iter()
                .map(|(key, value)| format!("{key:?} = {value:?}"))
                .join(", ");
            vec![
                options
                    .iter()
                    .map(|(key, value)| in_an_application(key, value))
                    .join(" "),
                format!("or in a profile: runtime = {{ {table} }}"),
            ]
        }
        Setting::Attribute { op, name, value } => {
            vec![format!(
                "set the attribute {name} to {value} on every {op} of the model"
            )]
        }
        Setting::Widen { nodes, to } => {
            let converter = if to == "f32" {
                "; convert_float_to_float16 takes them as node_block_list"
            } else {
                ""
            };
            vec![format!("cast to {to} around {}{converter}", some_of(nodes))]
        }
        Setting::FloatActivations { nodes } => vec![format!(
            "quantize only the weights of {}, or give their originals to quantize_dynamic as nodes_to_exclude",
            some_of(nodes)
        )],
    }
}

fn left(remaining: Remaining, findings: &Findings) -> String {
    let size = show_figure(remaining.largest);
    match findings.decisions() {
        Some(_) => format!(
            "{size}, and {}",
            count(remaining.changed_decisions, "changed decision")
        ),
        None => size,
    }
}

fn times(remedy: &Remedy, as_it_is: &Remedy, findings: &Findings) -> Vec<String> {
    let sides = findings
        .profiles
        .iter()
        .zip(remedy.seconds.iter().zip(as_it_is.seconds));
    let time = |(profile, (own, usual)): (
        &driftcheck_engine::trace::findings::TracedProfile,
        (&Option<f64>, Option<f64>),
    )| {
        match own.zip(usual) {
            Some((own, usual)) => {
                format!("{:.2} times as long on {}", own / usual, profile.called())
            }
            None => format!("not timed on {}, which is not native", profile.called()),
        }
    };
    vec![sides.map(time).join("; ")]
}

/// A heading and facts for each remedy that helps, and then a fact or two about the rest.
pub fn told(findings: &Findings) -> (Vec<(String, Vec<Fact>)>, Vec<Fact>) {
    let Some((as_it_is, others)) = findings.remedies.as_deref().and_then(<[_]>::split_first) else {
        return (
            Vec::new(),
            vec![Fact::new(
                "none",
                ["is needed, as the outputs do not differ".to_string()],
            )],
        );
    };
    let before = as_it_is.remaining.unwrap_or_default();
    let (mut helping, mut idle, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    for remedy in others {
        let Some(setting) = &remedy.setting else {
            continue;
        };
        match remedy.remaining {
            Some(after)
                if after.largest <= MOST_LEFT * before.largest
                    && after.largest < before.largest =>
            {
                let everywhere = remedy.over_all_samples.map(|all| {
                    format!(
                        "over all {} samples: {}",
                        findings.samples,
                        left(all, findings)
                    )
                });
                let heading = format!(
                    "{}: {} becomes {}",
                    name(setting),
                    show_figure(before.largest),
                    left(after, findings)
                );
                let mut facts = vec![
                    Fact::new("samples", everywhere),
                    Fact::new("set", how_to(setting)),
                    Fact::new("time", times(remedy, as_it_is, findings)),
                ];
                facts.retain(|fact| !fact.sentences.is_empty());
                helping.push((heading, facts));
            }
            Some(after) => idle.push(format!(
                "{} ({})",
                name(setting),
                show_figure(after.largest)
            )),
            None => refused.push(name(setting)),
        }
    }
    let listed = |names: Vec<String>| (!names.is_empty()).then(|| names.join(", "));
    let refusals = listed(refused).map(|names| format!("the runtime would not run: {names}"));
    let mut rest = vec![
        Fact::new("no help", listed(idle)),
        Fact::new("refused", refusals),
    ];
    rest.retain(|fact| !fact.sentences.is_empty());
    (helping, rest)
}

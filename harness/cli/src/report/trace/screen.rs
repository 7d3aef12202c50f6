//! A trace on one screen of the terminal.

use driftcheck::internals::shell::Invocation;
use driftcheck::internals::table::{self, labelled};
use driftcheck_core::wording::count;
use driftcheck_engine::locate;
use driftcheck_engine::trace::findings::{Findings, Kind};
use driftcheck_engine::trace::saving::{GoldenConflict, Saved};

use super::fact::Fact;
use super::kinds::{self, AMPLIFIERS, ORIGINS};
use super::overview;
use super::remedies::{self, REMEDIES};
use crate::report::shared::visible;
use crate::terminal::{BOLD, RED, paint};

/// Further kinds of origin are only named.
const MOST_ORIGINS: usize = 3;
const MOST_AMPLIFIERS: usize = 1;
const MOST_REMEDIES: usize = 3;
const MOST_CROSSINGS: usize = 3;

/// `saved` is `None` unless `--save` was given.
pub fn lines(
    findings: &Findings,
    saved: Option<&[Saved]>,
    is_outside_a_suite: bool,
) -> Vec<String> {
    let is_alarming = findings.is_past_limit() || !findings.unfaithful.is_empty();
    let style = if is_alarming { RED.bold() } else { BOLD };
    let mut lines = vec![paint(style, visible(&overview::title(findings)))];
    lines.extend(fact_lines(overview::answers(findings)));

    let origin = |kind: &Kind| {
        let mut lines = vec![heading(kind, &kinds::origin(kind))];
        lines.extend(fact_lines(kinds::origin_facts(kind, findings)));
        lines
    };
    lines.extend(section(
        "Origins",
        ORIGINS,
        &findings.origins,
        MOST_ORIGINS,
        origin,
    ));

    let amplifier = |kind: &Kind| {
        let mut lines = vec![heading(kind, &kinds::amplifier(kind))];
        let mut facts = kinds::amplifier_facts(kind);
        if let Some(crossings) = &kind.crossings {
            let rows = kinds::crossing_rows(crossings, findings, MOST_CROSSINGS);
            facts[0]
                .sentences
                .extend(table::lines(&rows).into_iter().map(Into::into));
        }
        lines.extend(fact_lines(facts));
        lines
    };
    let amplifiers = &findings.amplifiers;
    lines.extend(section(
        "Amplifiers",
        AMPLIFIERS,
        amplifiers,
        MOST_AMPLIFIERS,
        amplifier,
    ));

    if findings.remedies.is_some() {
        lines.extend(remedy_lines(findings));
    }

    lines.push(String::new());
    lines.extend(fact_lines(overview::circumstances(findings)));
    lines.extend(fact_lines(match saved {
        Some(saved) => saved_facts(saved, findings),
        None if findings.origins.is_empty() => Vec::new(),
        None => vec![Fact::new(
            "next",
            [next_steps(findings, is_outside_a_suite)],
        )],
    }));
    lines
}

fn next_steps(findings: &Findings, is_outside_a_suite: bool) -> String {
    let mut steps = Vec::new();
    if findings.remedies.is_none() && findings.outputs_differ() {
        steps.push("--remedies tries what to change".to_string());
    }
    let is_plain =
        findings.against.is_none() && findings.batch.is_none() && findings.options[1].is_empty();
    if !is_outside_a_suite && is_plain {
        steps.push("--save keeps the origins as cases".to_string());
    }
    let report = Invocation::new("report").option("--html", "report.html");
    steps.push(format!("`{report}` plots every node"));
    steps.join("; ")
}

fn remedy_lines(findings: &Findings) -> Vec<String> {
    let (mut helping, rest) = remedies::told(findings);
    let further = helping.split_off(MOST_REMEDIES.min(helping.len()));
    let mut lines = vec![
        String::new(),
        format!("{}: {REMEDIES}", paint(BOLD, "Remedies")),
    ];
    for (heading, facts) in helping {
        lines.push(paint(BOLD, visible(&heading)));
        lines.extend(fact_lines(facts));
    }
    lines.extend(fact_lines(vec![Fact::new(
        "also",
        further.into_iter().map(|(heading, _)| heading),
    )]));
    lines.extend(fact_lines(rest));
    lines
}

fn fact_lines(facts: Vec<Fact>) -> Vec<String> {
    let lines = |fact: Fact| {
        labelled(
            fact.label,
            fact.sentences
                .iter()
                .map(|sentence| visible(&sentence.text)),
        )
    };
    facts.into_iter().flat_map(lines).collect()
}

fn heading(kind: &Kind, size: &str) -> String {
    let heading = paint(BOLD, visible(&kinds::heading(kind)));
    format!("{heading}: {}", visible(size))
}

fn section(
    title: &str,
    meaning: &str,
    kinds: &[Kind],
    most: usize,
    tell: impl Fn(&Kind) -> Vec<String>,
) -> Vec<String> {
    const MOST_NAMED: usize = 6;
    if kinds.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![String::new(), format!("{}: {meaning}", paint(BOLD, title))];
    let (told, rest) = kinds.split_at(most.min(kinds.len()));
    lines.extend(told.iter().flat_map(tell));
    if !rest.is_empty() {
        // Kinds of one op are told apart by a node.
        let name = |kind: &Kind| match kinds.iter().filter(|other| other.ops == kind.ops).count() {
            1 => kinds::heading(kind),
            _ => format!("{} at {}", kinds::heading(kind), kind.nodes[0]),
        };
        let mut named = Vec::from_iter(rest.iter().take(MOST_NAMED).map(name));
        if rest.len() > MOST_NAMED {
            let nodes: usize = rest[MOST_NAMED..].iter().map(|kind| kind.nodes.len()).sum();
            named.push(format!(
                "{nodes} in {}",
                count(rest.len() - MOST_NAMED, "more kind")
            ));
        }
        lines.push(visible(&format!("Others: {}", named.join(", "))));
    }
    lines
}

fn saved_facts(saved: &[Saved], findings: &Findings) -> Vec<Fact> {
    if saved.is_empty() {
        return vec![Fact::new(
            "saved",
            ["nothing, as there is no origin".to_string()],
        )];
    }
    let told = |saved: &Saved| match &saved.case {
        Some(id) => id.clone(),
        None => format!(
            "not {}, which differs in this way only inside its model",
            saved.node
        ),
    };
    let mut facts = vec![Fact::new("saved", saved.iter().map(told))];
    let kept = Vec::from_iter(saved.iter().filter(|entry| entry.case.is_some()));
    let [first, second] = findings.profiles.each_ref().map(|profile| &profile.name);
    let conflict = |saved: &&Saved| {
        let id = saved.case.as_ref()?;
        Some(match saved.golden_conflict.as_ref()? {
            GoldenConflict::Kept(how) => format!(
                "{id} keeps its golden, though {first}'s answer has moved ({how}); `{}` accepts that",
                Invocation::new("bless").exact(id)
            ),
            GoldenConflict::Replaced(how) => {
                format!("{id} replaced the golden of an earlier case of that name ({how})")
            }
        })
    };
    facts.push(Fact::new("golden", kept.iter().filter_map(conflict)));
    let mut next = Vec::new();
    if kept.iter().any(|saved| !saved.has_golden) {
        let bless = Invocation::new("bless").operand("traced/");
        next.push(format!("`{bless}` gives them {first}'s answers as goldens"));
    }
    if !kept.is_empty() {
        let run = Invocation::new("run").operand("traced/");
        next.push(format!(
            "`{run}` fails on {second} until a rule allows the difference"
        ));
    }
    if let Some(id) = kept.first().and_then(|saved| saved.case.as_ref()) {
        let sides = findings
            .profiles
            .each_ref()
            .map(|profile| (profile.name.as_str(), profile.kernel.as_str()));
        next.push(format!(
            "`{}` names the instruction",
            locate::command(id, sides)
        ));
    }
    facts.push(Fact::new("next", next));
    facts
}

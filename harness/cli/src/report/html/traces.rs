//! The tab that shows the last trace of each model.

use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Suite;
use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::count;
use driftcheck_engine::trace::distance::Distance;
use driftcheck_engine::trace::findings::{Findings, Kind, TracedNode};
use driftcheck_engine::trace::remedies::Setting;
use driftcheck_engine::trace::stored::StoredTrace;
use itertools::Itertools;

use super::page::{Page, copyable, escape, table};
use super::trace_plot;
use crate::report::trace::fact::{Fact, Sentence};
use crate::report::trace::kinds::{self, AMPLIFIERS, ORIGINS};
use crate::report::trace::overview;
use crate::report::trace::remedies::{self, REMEDIES};

const EARLIER_RELEASE: &str = "An earlier release stored this trace, so it is not known whether the runtime or the weights have changed since. Trace again to be sure.";

/// `None` if the folder of `records` has no trace of two profiles that are wanted.
pub fn page(
    suite: &Suite,
    records: &Path,
    takes_profile: impl Fn(&str) -> bool,
) -> Result<Option<Page>> {
    let mut traces = StoredTrace::read_all(records)?;
    traces.retain(|trace| {
        trace
            .findings
            .profiles
            .iter()
            .all(|profile| takes_profile(&profile.name))
    });
    if traces.is_empty() {
        return Ok(None);
    }
    traces.sort_by_key(|trace| {
        (
            !trace.findings.is_past_limit(),
            overview::title(&trace.findings),
        )
    });
    let (mut fresh, mut cards) = (Vec::new(), String::new());
    for trace in &traces {
        let change = trace.change(suite);
        cards += &card(trace, change.as_deref());
        fresh.extend(change.is_none().then_some(&trace.findings));
    }
    let headline = headline(&fresh, traces.len() - fresh.len());
    Ok(Some(Page {
        title: "Traces".to_string(),
        html: format!(
            r#"<h1>{headline}</h1><p class="dim">A trace runs a whole model under two profiles, and compares them node by node.</p>{cards}"#
        ),
        headline,
        has_failure: fresh.iter().any(|findings| findings.is_past_limit()),
    }))
}

fn headline(fresh: &[&Findings], stale: usize) -> String {
    let mut parts = Vec::new();
    if !fresh.is_empty() {
        let differing = fresh
            .iter()
            .filter(|findings| findings.outputs_differ())
            .count();
        let traces = count(fresh.len(), "trace");
        parts.push(format!("The outputs differ in {differing} of {traces}"));
    }
    let past_limit = fresh
        .iter()
        .filter(|findings| findings.is_past_limit())
        .count();
    if past_limit > 0 {
        parts.push(format!("{past_limit} past the limit"));
    }
    if stale > 0 {
        parts.push(count(stale, "stale trace"));
    }
    parts.join("; ")
}

/// `change` is what has changed since the trace ran.
fn card(trace: &StoredTrace, change: Option<&str>) -> String {
    let findings = &trace.findings;
    let (class, status) = match change {
        Some(_) => ("stale", "stale"),
        None if findings.is_past_limit() => ("failed", "fails its limit"),
        None if findings.outputs_differ() => ("tolerated", "differs"),
        None if findings
            .outputs
            .iter()
            .any(|output| findings.lacks_numbers(output)) =>
        {
            ("dim", "not compared")
        }
        None => ("exact", "identical"),
    };
    let body = match change {
        Some(what) => format!(
            "<p>Its result is not shown, because {} has changed since it ran.</p>",
            escape(what)
        ),
        None if trace.watches_all_files => body(findings),
        None => format!("<p>{EARLIER_RELEASE}</p>{}", body(findings)),
    };
    format!(
        r#"<article class="card"><div class="row"><span class="badge {class}">{status}</span><h2>{}</h2></div>{body}{}</article>"#,
        escape(&overview::title(findings)),
        copyable(&trace.command)
    )
}

fn body(findings: &Findings) -> String {
    let mut html = facts(&overview::answers(findings));
    html += &trace_plot::render(findings, |node| opened(node, findings));
    let origin = |kind| {
        kind_block(
            kind,
            &kinds::origin(kind),
            &kinds::origin_facts(kind, findings),
        )
    };
    html += &section("Origins", ORIGINS, findings.origins.iter().map(origin));
    let amplifier = |kind: &Kind| {
        let facts = kinds::amplifier_facts(kind);
        let crossings = kind.crossings.iter();
        let rows = crossings
            .map(|crossings| table(&kinds::crossing_rows(crossings, findings, usize::MAX)));
        kind_block(kind, &kinds::amplifier(kind), &facts) + &String::from_iter(rows)
    };
    html += &section(
        "Amplifiers",
        AMPLIFIERS,
        findings.amplifiers.iter().map(amplifier),
    );

    if findings.remedies.is_some() {
        html += &remedy_section(findings);
    }
    html += "<h3>How it was run</h3>";
    html += &facts(&overview::circumstances(findings));
    if !findings.graph_differences.is_empty() {
        let names = findings
            .profiles
            .each_ref()
            .map(|profile| profile.called().clone());
        let mut rows = vec![[&names[..], &["at".to_string()]].concat()];
        for difference in &findings.graph_differences {
            let ops = difference.ops.each_ref().map(|ops| ops.join(" + "));
            let row = |place: &String| [&ops[..], std::slice::from_ref(place)].concat();
            rows.extend(difference.at.iter().map(row));
        }
        html += &folded("Where the graphs differ", &rows);
    }
    let heading = [
        "",
        "node",
        "op",
        "roles",
        "differs by",
        "on identical inputs",
        "influence",
        "does the work of",
    ];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(findings.nodes.iter().enumerate().map(node_row));
    html + &folded("Every node as a table", &rows)
}

/// What is known of one node. A cause is its kind's.
fn opened(node: &TracedNode, findings: &Findings) -> String {
    let size = |distance: Option<Distance>, when: &str| {
        Some(format!(
            "by up to {} {when}",
            show_figure(distance?.largest)
        ))
    };
    let sizes = [
        size(node.difference, "in the real runs"),
        size(node.own_difference, "on identical inputs"),
    ];
    let mut told = vec![
        Fact::new(
            "roles",
            (!node.roles.is_empty()).then(|| node.roles.iter().map(|role| role.name()).join(", ")),
        ),
        Fact::new("differs", sizes.into_iter().flatten()),
        Fact::new(
            "blame",
            node.influence.map(|share| overview::influence(Some(share))),
        ),
    ];
    if let Some(kind) = findings
        .origins
        .iter()
        .find(|kind| kind.nodes.contains(&node.name))
    {
        let of_kind = kinds::origin_facts(kind, findings).into_iter();
        told.extend(of_kind.take(if kind.nodes[0] == node.name {
            usize::MAX
        } else {
            1
        }));
    }
    told.retain(|fact| !fact.sentences.is_empty());
    format!(
        "<p><b>{}</b> ({})</p>{}",
        escape(&node.name),
        escape(&node.op),
        facts(&told)
    )
}

fn remedy_section(findings: &Findings) -> String {
    let (helping, rest) = remedies::told(findings);
    let block = |(heading, told): (String, Vec<Fact>)| {
        format!(
            r#"<div class="stack"><p><b>{}</b></p>{}</div>"#,
            escape(&heading),
            facts(&told)
        )
    };
    let mut html = section(
        "Remedies",
        REMEDIES,
        helping.into_iter().map(block).chain([facts(&rest)]),
    );
    for setting in findings
        .remedies
        .iter()
        .flatten()
        .filter_map(|remedy| remedy.setting.as_ref())
    {
        if let Setting::Widen { nodes, .. } | Setting::FloatActivations { nodes } = setting {
            let rows = ["node"].into_iter().chain(nodes.iter().map(String::as_str));
            html += &folded(
                &escape(&remedies::name(setting)),
                &rows.map(|name| vec![name.to_string()]).collect_vec(),
            );
        }
    }
    html
}

fn facts(facts: &[Fact]) -> String {
    let paragraph = |text: &String| format!("<p>{}</p>", escape(text));
    let sentence = |Sentence { text, folded }: &Sentence| {
        if folded.is_empty() {
            return paragraph(text);
        }
        let rest = String::from_iter(folded.iter().map(paragraph));
        format!(
            "<details><summary>{}</summary>{rest}</details>",
            escape(text)
        )
    };
    let entry = |fact: &Fact| {
        let sentences = fact.sentences.iter().map(sentence);
        format!(
            "<dt>{}</dt><dd>{}</dd>",
            fact.label,
            String::from_iter(sentences)
        )
    };
    format!(
        r#"<dl class="facts">{}</dl>"#,
        facts.iter().map(entry).join("")
    )
}

fn section(title: &str, meaning: &str, blocks: impl Iterator<Item = String>) -> String {
    match String::from_iter(blocks) {
        nothing if nothing.is_empty() => nothing,
        blocks => format!(r#"<h3>{title}: {meaning}</h3>{blocks}"#),
    }
}

fn kind_block(kind: &Kind, size: &str, told: &[Fact]) -> String {
    let (heading, size) = (escape(&kinds::heading(kind)), escape(size));
    format!(
        r#"<div class="stack"><p><b>{heading}</b>: {size}</p>{}</div>"#,
        facts(told)
    )
}

fn folded(summary: &str, rows: &[Vec<String>]) -> String {
    format!(
        "<details><summary>{summary}</summary>{}</details>",
        table(rows)
    )
}

fn node_row((position, node): (usize, &TracedNode)) -> Vec<String> {
    let size = |distance: Option<Distance>| distance.map(|distance| show_figure(distance.largest));
    let others = node.covers.iter().filter(|name| **name != node.name);
    vec![
        (position + 1).to_string(),
        node.name.clone(),
        node.op.clone(),
        node.roles.iter().map(|role| role.name()).join(", "),
        size(node.difference).unwrap_or_default(),
        size(node.own_difference).unwrap_or_default(),
        node.influence.map(show_figure).unwrap_or_default(),
        others.cloned().collect_vec().join(", "),
    ]
}

//! Whether the difference matters: the samples, the decisions, the texts and the limits.

use driftcheck::internals::shell;
use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::trace::findings::Findings;
use driftcheck_engine::trace::gate::Breach;
use driftcheck_engine::trace::survey::{Decisions, Spread, Suggestion, Survey, Text, Words};
use itertools::Itertools;

use super::fact::{Sentence, first_few};

pub fn percentage(share: f64) -> String {
    format!("{}%", show_figure(100.0 * share))
}

pub fn samples(findings: &Findings, survey: &Survey) -> Vec<Sentence> {
    let Some(traced) = survey.traced.as_ref() else {
        return Vec::new();
    };
    let all = with_commas(findings.samples as u64);
    let headline = match survey.differing {
        0 => format!("none of {all} differs; {traced} is traced below"),
        differing => format!(
            "{} of {all} differ; the worst is {traced}, and is traced below",
            with_commas(differing as u64)
        ),
    };
    let spread = |spread: &Spread| {
        let [smallest, median, largest] =
            [spread.smallest, spread.median, spread.largest].map(show_figure);
        format!(
            "{} differs by {smallest} to {largest}, with a median of {median}",
            spread.output
        )
    };
    let spreads = survey
        .spreads
        .iter()
        .filter(|own| !own.is_cache && own.largest > 0.0 && findings.samples > 1);
    let largest_first = spreads.sorted_by(|a, b| b.largest.total_cmp(&a.largest));
    let mut sentences = vec![headline.into()];
    sentences.extend(first_few(largest_first.map(spread), "output"));
    sentences
}

/// It is empty where nothing differs, since no decision can then change.
pub fn decisions(findings: &Findings, survey: &Survey) -> Option<String> {
    let decisions = survey
        .decisions
        .as_ref()
        .filter(|own| own.made > 0 && survey.differing > 0)?;
    let Decisions {
        output,
        made,
        changed,
        samples,
    } = decisions;
    let made = count(with_commas(*made), "decision");
    let how = match (*changed, findings.samples) {
        (0, _) => format!("changes in none of {made}"),
        (changed, 1) => format!(
            "changes in {} of {made} ({})",
            with_commas(changed),
            percentage(decisions.share())
        ),
        (changed, _) => format!(
            "changes in {} of {made} ({}), in {}",
            with_commas(changed),
            percentage(decisions.share()),
            count(samples, "sample")
        ),
    };
    Some(format!("the top class or token of {output} {how}"))
}

fn end_of(text: &str) -> String {
    const LONGEST: usize = 40;
    match text.char_indices().nth_back(LONGEST) {
        Some((start, _)) => format!("…{}", &text[start..]),
        None => text.to_string(),
    }
}

pub fn texts(survey: &Survey) -> Vec<Sentence> {
    let parting = |text: &Text| {
        let [first, second] = text
            .parting_tokens?
            .map(|token| token.map_or("none".to_string(), |token| token.to_string()));
        let sample = text
            .sample
            .as_ref()
            .map_or(String::new(), |sample| format!("from {sample}, "));
        let how = match &text.words {
            Some(Words {
                shared,
                parting: Some([ours, theirs]),
                ..
            }) if shared.is_empty() => format!("{ours:?} against {theirs:?}"),
            Some(Words {
                shared,
                parting: Some([ours, theirs]),
                ..
            }) => format!("after {:?}, {ours:?} against {theirs:?}", end_of(shared)),
            _ => format!("token {first} against {second}"),
        };
        Some(format!(
            "{sample}the greedy texts part at step {}: {how}",
            text.steps
        ))
    };
    let earliest_first = survey.texts.iter().sorted_by_key(|text| text.steps);
    let partings = earliest_first.filter_map(parting).collect_vec();
    let same = survey
        .texts
        .iter()
        .filter(|text| text.parting_tokens.is_none());
    let has_ended = |text: &&Text| text.words.as_ref().is_some_and(|words| words.has_ended);
    let cut_short = same
        .clone()
        .filter(|text| !has_ended(text))
        .map(|text| text.steps)
        .min();
    let agreement = same.clone().next().map(|_| {
        let prompts = match survey.texts.len() {
            1 => String::new(),
            all => format!("from {} of {all} prompts, ", same.count()),
        };
        let how_long = cut_short.map_or("to their end".to_string(), |steps| {
            format!("for {}", count(steps, "step"))
        });
        format!("{prompts}the greedy texts are the same {how_long}")
    });
    let mut sentences = first_few(partings, "prompt");
    sentences.extend(agreement.map(Sentence::from));
    if survey.traced_step > 1 {
        sentences.push(
            format!(
                "step {} is traced below, as the first that differs",
                survey.traced_step
            )
            .into(),
        );
    }
    sentences
}

pub fn limits(findings: &Findings) -> Vec<Sentence> {
    let limits = &findings.limits;
    let failures = findings.breaches().into_iter().map(|(output, breach)| {
        let worst = findings
            .spread(output)
            .and_then(|spread| spread.worst.as_ref());
        let why = match breach {
            Breach::ChangedLabels => {
                "has other indices or labels, which no limit excuses".to_string()
            }
            Breach::PastLimit(limit) => {
                let place = worst.map_or(String::new(), |sample| format!(", in {sample}"));
                format!("differs by more than {limit:?}{place}")
            }
            Breach::NoFiniteNumber => {
                "has no finite number to compare; give inputs that lead to some".to_string()
            }
        };
        format!("FAILED: {} {why}", output.name)
    });
    let mut sentences = first_few(failures, "output");
    if sentences.is_empty() {
        let own = limits.output_limits.iter();
        let own = own
            .map(|(output, limit)| format!("passed: {output} differs by no more than {limit:?}"));
        sentences.extend(first_few(own, "output"));
        let others = if limits.output_limits.is_empty() {
            ""
        } else {
            "other "
        };
        let unlimited = findings.outputs.len() - limits.output_limits.len();
        sentences.extend(
            (match limits.max_difference {
                Some(limit) => Some(format!(
                    "passed: the {others}outputs differ by no more than {limit:?}"
                )),
                None if limits.output_limits.is_empty() || unlimited == 0 => None,
                None => Some(format!(
                    "no limit was set for {}",
                    count(unlimited, "other output")
                )),
            })
            .map(Sentence::from),
        );
    }
    sentences.extend(
        limits
            .max_changed
            .map(|limit| {
                let limit = percentage(limit);
                match findings.decisions().filter(|decisions| decisions.made > 0) {
                    None => "FAILED: no decision was made, so none was compared".to_string(),
                    Some(_) if findings.fails_on_decisions() => {
                        format!("FAILED: more than {limit} of the decisions change")
                    }
                    Some(_) => format!("passed: no more than {limit} of the decisions change"),
                }
            })
            .map(Sentence::from),
    );
    sentences
}

pub fn suggestion(suggestion: &Suggestion) -> Vec<Sentence> {
    let (mut options, mut doubts) = (Vec::new(), Vec::new());
    for own in &suggestion.limits {
        let output = &own.output;
        match own.limit {
            Some(limit) if own.exceeded == 0 => options.extend([
                "--max-difference".to_string(),
                format!("{output}={limit:?}"),
            ]),
            Some(limit) => doubts.push(format!(
                "none for {output}: {limit:?} would do for those, but fails {} of the others",
                own.exceeded
            )),
            None => doubts.push(format!(
                "none for {output}: it differs too much for a limit to check anything"
            )),
        }
    }
    match suggestion.max_changed {
        Some((share, true)) => options.extend(["--max-changed".to_string(), share.to_string()]),
        Some((share, false)) => doubts.push(format!(
            "none for the decisions: {} would do for those, but not for the others",
            percentage(share)
        )),
        None => {}
    }
    let (seen, unseen) = (suggestion.chosen_from, suggestion.checked_on);
    let mut sentences = vec![
        format!("limits that were chosen from {seen} samples, and hold on the other {unseen}:")
            .into(),
    ];
    sentences.extend(
        (!options.is_empty())
            .then(|| shell::command(options))
            .map(Sentence::from),
    );
    sentences.extend(first_few(doubts, "output"));
    sentences
}

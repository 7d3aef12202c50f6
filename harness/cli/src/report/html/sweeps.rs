//! The tab that shows the last result of each sweep.

use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Filter, Suite};
use driftcheck::internals::sweep::BATCH;
use driftcheck_core::number::text::show;
use driftcheck_core::wording::count;

use super::binades;
use super::page::{Page, copyable, escape, table};
use crate::report::swept::Swept;
use crate::sweep::progress::{Progress, Subject};
use crate::sweep::stored::{self, StoredSweep};

/// In the order in which the tab lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Failed,
    Passed,
    Stale,
}

/// `None` if the folder of `records` has no sweep of a profile that is wanted.
pub fn page(
    suite: &Suite,
    records: &Path,
    filter: &Filter,
    takes_profile: impl Fn(&str) -> bool,
) -> Result<Option<Page>> {
    let mut sweeps = StoredSweep::read_all(&stored::folder(records))?;
    sweeps.retain(|sweep| takes_profile(&sweep.progress.subject.profile));
    if sweeps.is_empty() {
        return Ok(None);
    }
    let unfiltered = sweeps.len();
    sweeps.retain(|sweep| {
        let subject = &sweep.progress.subject;
        filter.takes_trial(&subject.case, &subject.kernel)
    });
    let left_out = unfiltered - sweeps.len();
    sweeps.sort_by_key(|sweep| title(&sweep.progress.subject));
    let cards = sweeps.into_iter().map(|sweep| card(suite, sweep));
    let mut cards: Vec<(State, String)> = cards.collect::<Result<_>>()?;
    cards.sort_by_key(|&(state, _)| state);

    let with = |wanted: State| cards.iter().filter(|(state, _)| *state == wanted).count();
    let headline = headline(
        with(State::Failed),
        with(State::Passed),
        with(State::Stale),
        left_out,
    );
    let has_failure = with(State::Failed) > 0;
    let cards = String::from_iter(cards.into_iter().map(|(_, card)| card));
    Ok(Some(Page {
        title: "Sweeps".to_string(),
        html: format!(
            r#"<h1>{headline}</h1><p class="dim">A sweep runs a kernel on every value of its input. These are the last results.</p>{cards}"#
        ),
        headline,
        has_failure,
    }))
}

fn headline(failed: usize, passed: usize, stale: usize, left_out: usize) -> String {
    let mut parts = Vec::new();
    if failed > 0 {
        parts.push(format!(
            "{failed} of {} failed",
            count(failed + passed, "sweep")
        ));
    } else if passed > 0 {
        parts.push(format!("{} passed", count(passed, "sweep")));
    }
    if stale > 0 {
        let verb = if stale == 1 { "is" } else { "are" };
        parts.push(format!("{} {verb} stale", count(stale, "sweep")));
    }
    if left_out > 0 {
        let article = if parts.is_empty() { "The" } else { "the" };
        parts.push(format!(
            "{article} filters left out {}",
            count(left_out, "sweep")
        ));
    }
    parts.join("; ")
}

fn title(subject: &Subject) -> String {
    format!(
        "{}::{} on {}",
        subject.case, subject.kernel, subject.profile
    )
}

/// `status` is both the badge's text and its class.
fn frame(subject: &Subject, status: &str, body: &str) -> String {
    format!(
        r#"<article class="card"><div class="row"><span class="badge {status}">{}</span><h2>{}</h2></div>{body}</article>"#,
        status.replace('_', " "),
        escape(&title(subject))
    )
}

fn card(suite: &Suite, sweep: StoredSweep) -> Result<(State, String)> {
    let StoredSweep { progress, halt, .. } = sweep;
    let subject = &progress.subject;
    let stale = |why: &str, rerun: &str| {
        let notice = format!("Its result is not shown, because {why} since it ran.");
        let body = format!("<p>{}</p>{rerun}", escape(&notice));
        Ok((State::Stale, frame(subject, "stale", &body)))
    };
    let (Ok(case), Ok(profile)) = (suite.case(&subject.case), suite.profile(&subject.profile))
    else {
        return stale("its case or its profile has been removed", "");
    };
    let rerun = copyable(&rerun(&progress, case).to_string());
    if progress.is_stale(case, profile) {
        return stale("the case, its rule or the profile has changed", &rerun);
    }
    if let Some(file) = progress.driver_files.first_changed(&suite.root) {
        return stale(&format!("{file} has changed"), &rerun);
    }

    let swept = Swept::of_stored(suite, case, profile, progress, halt)?;
    let status = swept.verdict().status;
    let state = if status.passes() {
        State::Passed
    } else {
        State::Failed
    };
    let body = findings(&swept) + &rerun;
    Ok((state, frame(&swept.progress.subject, status.name(), &body)))
}

fn rerun(progress: &Progress, case: &Case) -> Invocation {
    let Progress {
        subject,
        conditions,
        ..
    } = progress;
    let mut command = Invocation::new("sweep")
        .operand(&subject.case)
        .option("--kernel", &subject.kernel)
        .profile(&subject.profile);
    // The ends are stored as bits, which mean nothing if the case has another type by now.
    if let Some(ends) = conditions.range
        && conditions.case_digest == case.digest()
    {
        let ends = ends.map(|bits| show(bits, case.inputs[0].dtype()));
        command = command.option("--range", &ends.join(".."));
    }
    if conditions.block != BATCH {
        command = command.option("--block", &conditions.block.to_string());
    }
    command
}

fn findings(swept: &Swept<'_>) -> String {
    let accuracy = swept.accuracy();
    let tried = count(swept.progress.tally.inputs, "input");
    let mut lines = vec![match swept.halt {
        Some(_) => format!("stopped after {tried}"),
        None => format!("{}: {tried}", swept.inputs_in_words()),
    }];
    lines.extend(swept.findings(&swept.verdict()));
    lines.extend(accuracy.iter().map(|accuracy| accuracy.largest_error()));

    let lines = lines.iter().map(|line| format!("<p>{}</p>", escape(line)));
    let mut html = format!("<div>{}</div>", String::from_iter(lines));
    html.extend(accuracy.iter().map(binades::render));
    html.extend(swept.example_rows().map(|rows| table(&rows)));
    if let Some(accuracy) = accuracy {
        html.extend(accuracy.special_rows().map(|rows| table(&rows)));
        let (advice, rule) = accuracy.advice();
        html += &format!("<p>{}</p>", escape(advice));
        html.extend(rule.as_deref().map(copyable));
    }
    html
}

//! Stored sweeps and traces in brief, for every format of a report.

use driftcheck_core::number::text::show_figure;
use driftcheck_core::wording::count;
use driftcheck_engine::json::other::Brief;
use driftcheck_engine::results::{LastSweep, LastTrace, Standing};

use super::Report;
use super::swept;
use super::trace::overview;

fn of_sweep(sweep: &LastSweep<'_>) -> Brief {
    let message = match &sweep.result {
        Ok(swept) => swept::findings(swept, &swept.verdict()).join("; "),
        Err(why) => why.clone(),
    };
    Brief {
        kind: "sweep",
        name: sweep.subject.name(),
        standing: sweep.standing(),
        message,
        command: sweep.command.clone(),
    }
}

fn of_trace(trace: &LastTrace) -> Brief {
    let findings = &trace.stored.findings;
    let outputs = findings.outputs.iter().map(|output| {
        let over_all = findings.spread(output).map_or(0.0, |spread| spread.largest);
        let found = match output.difference.filter(|distance| distance.differs()) {
            _ if output.changed_labels > 0 => "has other indices or labels".to_string(),
            _ if over_all > 0.0 => format!("differs by up to {}", show_figure(over_all)),
            Some(distance) => format!("differs by up to {}", show_figure(distance.largest)),
            None if findings.lacks_numbers(output) => "had no number to compare".to_string(),
            None => "does not differ".to_string(),
        };
        format!("{} {found}", output.name)
    });
    let message = match &trace.change {
        Some(what) => format!("{what} has changed"),
        None => {
            let decisions = findings
                .fails_on_decisions()
                .then(|| "its decisions fail their limit".to_string());
            Vec::from_iter(decisions.into_iter().chain(outputs)).join("; ")
        }
    };
    Brief {
        kind: "trace",
        name: overview::title(findings),
        standing: trace.standing(),
        message,
        command: trace.stored.command.clone(),
    }
}

pub fn standing_in_words(brief: &Brief) -> &'static str {
    match brief.standing {
        Standing::Failed => "failed",
        Standing::Stale => "is stale",
        Standing::Differs => "found differences",
        Standing::Exact => "found no difference",
    }
}

pub fn sentence(brief: &Brief) -> String {
    let Brief {
        kind,
        name,
        message,
        command,
        ..
    } = brief;
    let standing = standing_in_words(brief);
    format!("the {kind} of {name} {standing}: {message}; run `{command}`")
}

impl Report<'_> {
    pub fn sweeps(&self) -> Vec<Brief> {
        self.results.sweeps.iter().map(of_sweep).collect()
    }

    pub fn traces(&self) -> Vec<Brief> {
        self.results.traces.iter().map(of_trace).collect()
    }

    pub fn sweeps_and_traces(&self) -> impl Iterator<Item = Brief> {
        self.sweeps().into_iter().chain(self.traces())
    }

    /// `None` if there are no sweeps.
    pub(super) fn sweeps_in_words(&self) -> Option<String> {
        let standings = Vec::from_iter(self.results.sweeps.iter().map(LastSweep::standing));
        let mut parts = Vec::from_iter(failures_in_words(&standings, "sweep"));
        let passed = standings
            .iter()
            .filter(|standing| standing.passes())
            .count();
        if parts.is_empty() && passed > 0 {
            parts.push(format!("{} passed", count(passed, "sweep")));
        }
        parts.extend(stale_in_words(&standings, "sweep"));
        let left_out = self.results.sweeps_filtered_out;
        if left_out > 0 {
            parts.push(format!("the filters left out {}", count(left_out, "sweep")));
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// `None` if there are no traces.
    pub(super) fn traces_in_words(&self) -> Option<String> {
        let standings = Vec::from_iter(self.results.traces.iter().map(LastTrace::standing));
        let mut parts = Vec::from_iter(failures_in_words(&standings, "trace"));
        let fresh = standings.len() - times(&standings, Standing::Stale);
        if fresh > 0 {
            let differing = fresh - times(&standings, Standing::Exact);
            parts.push(format!(
                "the outputs differ in {differing} of {}",
                count(fresh, "trace")
            ));
        }
        parts.extend(stale_in_words(&standings, "trace"));
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

fn times(standings: &[Standing], wanted: Standing) -> usize {
    standings
        .iter()
        .filter(|&&standing| standing == wanted)
        .count()
}

fn failures_in_words(standings: &[Standing], noun: &str) -> Option<String> {
    let failed = times(standings, Standing::Failed);
    let fresh = standings.len() - times(standings, Standing::Stale);
    (failed > 0).then(|| format!("{failed} of {} failed", count(fresh, noun)))
}

fn stale_in_words(standings: &[Standing], noun: &str) -> Option<String> {
    let stale = times(standings, Standing::Stale);
    let verb = if stale == 1 { "is" } else { "are" };
    (stale > 0).then(|| format!("{} {verb} stale", count(stale, noun)))
}

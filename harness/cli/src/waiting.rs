//! Showing what is being done: as a bar on a terminal, and elsewhere as a line now and then.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use driftcheck_engine::progress::{Activity, Listener, Notice, Pass, Stage, Watcher};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal;

const BETWEEN_REDRAWS: Duration = Duration::from_millis(200);
/// In a log, quicker work leaves no line.
const BEFORE_FIRST_LINE: Duration = Duration::from_secs(5);
const BETWEEN_LINES: Duration = Duration::from_secs(30);

pub struct OnStderr {
    /// Whether to write lines where there is no terminal for a bar.
    pub may_log: bool,
}

impl Listener for OnStderr {
    fn begin(&self, activity: Activity<'_>, units: Option<Range<u64>>) -> Box<dyn Watcher> {
        let (bar, template) = match units {
            Some(units) => (
                ProgressBar::new(units.end).with_position(units.start),
                "{msg} {wide_bar} {percent}%, {eta} left",
            ),
            None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = bar
            .with_style(style)
            .with_message(in_words(activity))
            .with_finish(ProgressFinish::AndClear);
        bar.reset_eta();
        let (alive, ended) = mpsc::channel();
        if !bar.is_hidden() {
            bar.enable_steady_tick(BETWEEN_REDRAWS);
        } else if self.may_log {
            let bar = bar.clone();
            std::thread::spawn(move || {
                log_until(&ended, BEFORE_FIRST_LINE, || terminal::note(log_line(&bar)));
            });
        }
        Box::new(Shown { bar, _alive: alive })
    }

    fn notice(&self, notice: Notice<'_>) {
        terminal::note(match notice {
            Notice::SweepRestarts { file } => format!(
                "starting again: {file} is new or has changed since this sweep was interrupted"
            ),
            Notice::CaseCannotBeSwept { case } => format!("skipping {case}: it cannot be swept"),
            Notice::ProfileSkipped { profile, why } => format!("skipping {profile}: {why}"),
        });
    }
}

struct Shown {
    bar: ProgressBar,
    /// Dropping it ends the thread that logs.
    _alive: mpsc::Sender<()>,
}

impl Watcher for Shown {
    fn reach(&self, units: u64) {
        self.bar.set_position(units);
    }

    fn turn_to(&self, activity: Activity<'_>) {
        self.bar.set_message(in_words(activity));
    }
}

fn log_until(ended: &mpsc::Receiver<()>, first_wait: Duration, mut log: impl FnMut()) {
    let mut wait = first_wait;
    while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        log();
        wait = BETWEEN_LINES;
    }
}

fn log_line(bar: &ProgressBar) -> String {
    let (activity, seconds) = (bar.message(), bar.elapsed().as_secs());
    match bar.length().filter(|&length| length > 0) {
        Some(length) => {
            let percent = u128::from(bar.position()) * 100 / u128::from(length);
            format!("... {activity}: {percent}% after {seconds} s")
        }
        None => format!("... {activity}: {seconds} s so far"),
    }
}

fn in_words(activity: Activity<'_>) -> String {
    match activity {
        Activity::Building { profile } => format!("building {profile}"),
        Activity::Compiling { profile, percent } => format!("building {profile}, {percent}% done"),
        Activity::Running { profile } => format!("running {profile}"),
        Activity::Explaining => "trying sets of behaviours".to_string(),
        Activity::Experimenting { op, profile } => format!("trying {op} on {profile}"),
        Activity::Auditing => "trying wrong kernels".to_string(),
        Activity::Sweeping { profile } => format!("sweeping on {profile}"),
        Activity::Shrinking { profile } => format!("shrinking on {profile}"),
        Activity::Locating { side, stage } => match stage {
            Stage::Watching => format!("{side}: watching each instruction"),
            Stage::Intervening => format!("{side}: changing results, to see if the outputs follow"),
            Stage::Rebuilding => format!("{side}: trying other flags"),
            Stage::ChangingCpu => format!("{side}: trying other CPUs"),
        },
        Activity::StartingRuntimes => "starting the runtimes".to_string(),
        Activity::RunningSample { sample, of } => format!("running sample {sample} of {of}"),
        Activity::Tracing { profile, pass } => match pass {
            Pass::FetchingGraph => format!("{profile}: fetching the optimised graph"),
            Pass::InPieces { node, of } => format!("{profile}: tracing node {node} of {of}"),
            Pass::Replaying { node, of } => format!("{profile}: replaying node {node} of {of}"),
        },
        Activity::ComparingTraces => "comparing the two runs".to_string(),
        Activity::MeasuringInfluence => "measuring the origins' influence".to_string(),
        Activity::TryingRemedy { remedy, of } => format!("trying remedy {remedy} of {of}"),
        Activity::ExplainingNodes => "looking for causes".to_string(),
        Activity::CuttingDown { node } => format!("cutting {node} down to a case"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_logged_only_while_it_goes_on() {
        let (alive, ended) = mpsc::channel();
        let (mut alive, mut lines) = (Some(alive), 0);
        let mut log_and_end = || {
            lines += 1;
            alive.take();
        };
        log_until(&ended, Duration::ZERO, &mut log_and_end);
        log_until(&ended, Duration::ZERO, &mut log_and_end);
        assert_eq!(lines, 1);
    }

    #[test]
    fn a_line_says_what_is_being_done_and_how_far_it_is() {
        let bar = ProgressBar::hidden().with_message("sweeping on armv7");
        assert!(log_line(&bar).starts_with("... sweeping on armv7: "));
        bar.set_length(1 << 32);
        bar.set_position(1 << 30);
        assert!(log_line(&bar).starts_with("... sweeping on armv7: 25% after "));
    }
}

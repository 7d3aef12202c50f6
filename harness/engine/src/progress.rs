//! Telling whoever is waiting what is being done.

use std::ops::Range;
use std::sync::OnceLock;

/// Work that may take long. Profiles, ops and nodes are given by name.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Building {
        profile: &'a str,
    },
    /// The same, where the build says how far it is.
    Compiling {
        profile: &'a str,
        percent: u8,
    },
    Running {
        profile: &'a str,
    },
    Explaining,
    Experimenting {
        op: &'a str,
        profile: &'a str,
    },
    Auditing,
    Sweeping {
        profile: &'a str,
    },
    Shrinking {
        profile: &'a str,
    },
    Locating {
        side: &'a str,
        stage: Stage,
    },
    StartingRuntimes,
    RunningSample {
        sample: usize,
        of: usize,
    },
    Tracing {
        profile: &'a str,
        pass: Pass,
    },
    ComparingTraces,
    MeasuringInfluence,
    ExplainingNodes,
    TryingRemedy {
        remedy: usize,
        of: usize,
    },
    CuttingDown {
        node: &'a str,
    },
}

/// What `locate` is doing with one side.
#[derive(Clone, Copy)]
pub enum Stage {
    Watching,
    Intervening,
    Rebuilding,
    ChangingCpu,
}

/// What one profile is doing with a model. Nodes are counted from 1.
#[derive(Clone, Copy)]
pub enum Pass {
    FetchingGraph,
    InPieces { node: usize, of: usize },
    Replaying { node: usize, of: usize },
}

/// Something to know while waiting, which is no part of the result.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// An interrupted sweep starts again, because `file` is new or has changed.
    SweepRestarts {
        file: &'a str,
    },
    CaseCannotBeSwept {
        case: &'a str,
    },
    ProfileSkipped {
        profile: &'a str,
        why: &'a str,
    },
}

pub trait Listener: Send + Sync {
    /// `units` runs from the work that is done already to all of it, if that is known.
    fn begin(&self, activity: Activity<'_>, units: Option<Range<u64>>) -> Box<dyn Watcher>;

    fn notice(&self, notice: Notice<'_>);
}

/// Follows one task, which ends when this is dropped.
pub trait Watcher: Send + Sync {
    fn reach(&self, units: u64);

    fn turn_to(&self, activity: Activity<'_>);
}

static LISTENER: OnceLock<Box<dyn Listener>> = OnceLock::new();

/// Only the first listener is kept.
pub fn listen(listener: impl Listener + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

pub(crate) fn notice(notice: Notice<'_>) {
    if let Some(listener) = LISTENER.get() {
        listener.notice(notice);
    }
}

/// Work that has begun. It ends when this is dropped.
pub(crate) struct Ongoing(Option<Box<dyn Watcher>>);

impl Ongoing {
    pub fn begin(activity: Activity<'_>) -> Self {
        Self(
            LISTENER
                .get()
                .map(|listener| listener.begin(activity, None)),
        )
    }

    pub fn counting(activity: Activity<'_>, units: Range<u64>) -> Self {
        let listener = LISTENER.get();
        Self(listener.map(|listener| listener.begin(activity, Some(units))))
    }

    pub fn reach(&self, units: u64) {
        if let Some(watcher) = &self.0 {
            watcher.reach(units);
        }
    }

    pub fn turn_to(&self, activity: Activity<'_>) {
        if let Some(watcher) = &self.0 {
            watcher.turn_to(activity);
        }
    }
}

//! What has moved since earlier records.

use std::cmp::Ordering;
use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Filter;
use driftcheck::internals::trial::Trial;
use serde::Serialize;

use super::hunk::{Hunk, Side};
use crate::records::{Earlier, Run};

/// Which way a trial has moved, as seen from today's golden.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Closer,
    Further,
    Sideways,
    /// The earlier outputs were a large golden, which has since been replaced.
    Unknown,
}

pub struct Move<'a> {
    /// The earlier reply, judged as it would be today. `None` if it was not kept.
    pub before: Option<Trial<'a>>,
    pub now: &'a Trial<'a>,
}

/// A trial that only the earlier records have.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Vanished {
    pub profile: String,
    pub case: String,
    pub kernel: String,
}

#[derive(Default)]
pub struct Moves<'a> {
    pub moved: Vec<Move<'a>>,
    pub compared: usize,
    /// These are new, or have other inputs.
    pub not_compared: Vec<&'a Trial<'a>>,
    pub vanished: Vec<Vanished>,
}

impl<'a> Moves<'a> {
    /// `base` is the folder of the earlier records.
    pub fn since(base: &Path, runs: &'a [Run<'a>], filter: &Filter) -> Result<Self> {
        let mut earlier = Earlier::read(base, runs)?;
        let mut moves = Self::default();
        for now in runs.iter().flat_map(|run| &run.trials) {
            let Some(stored) = earlier.take(now) else {
                moves.not_compared.push(now);
                continue;
            };
            moves.compared += 1;
            if !stored.has_reply(&now.reply) {
                let before = stored.replies(now.case).map(|replies| {
                    let peers = now.peers.clone();
                    Trial::judge(
                        now.profile,
                        now.case,
                        &now.kernel,
                        now.precision,
                        replies,
                        peers,
                    )
                });
                moves.moved.push(Move { before, now });
            }
        }
        for (profile, trial) in earlier.rest() {
            if filter.takes_trial(&trial.case, &trial.kernel) {
                moves.vanished.push(Vanished {
                    profile: profile.to_string(),
                    case: trial.case.clone(),
                    kernel: trial.kernel.clone(),
                });
            }
        }
        Ok(moves)
    }
}

impl Move<'_> {
    pub fn hunk(&self, rows: usize) -> Hunk<'_> {
        let before = self.before.as_ref().map(|before| ("before", before));
        let trials = before.into_iter().chain([("now", self.now)]);
        let sides = trials.map(|(name, trial)| Side {
            names: vec![name],
            reply: &trial.reply,
        });
        Hunk::new(self.now, sides.collect(), rows)
    }

    pub fn direction(&self) -> Direction {
        let before = self.before.as_ref();
        match before.and_then(|before| distance(self.now).partial_cmp(&distance(before))) {
            Some(Ordering::Less) => Direction::Closer,
            Some(Ordering::Greater) => Direction::Further,
            Some(Ordering::Equal) => Direction::Sideways,
            None => Direction::Unknown,
        }
    }
}

/// How far a trial is from today's golden, for comparing. A trial with no answer is the furthest.
fn distance(trial: &Trial<'_>) -> (bool, u64, f64) {
    let is_unanswered = trial.reply.answer().is_none();
    let verdict = &trial.verdict;
    (is_unanswered, verdict.mismatches(), verdict.max_error())
}

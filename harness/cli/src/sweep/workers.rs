//! Sharing a sweep's pieces among the cores. Each worker has a driver of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::sweep::{BLOCKS_FEATURE, Halt, IN_PROCESS_FEATURE, Job, Sweeper, Tally};

use super::Plan;
use super::progress::Progress;
use crate::drivers::Session;
use crate::terminal;

const SAVE_EVERY: Duration = Duration::from_secs(1);

struct Worker<'a> {
    /// It has just the driver of the kernel.
    session: Session,
    job: &'a Job,
    /// `None` if the driver computes the reference and compares by itself.
    on_host: Option<Sweeper>,
}

impl<'a> Worker<'a> {
    fn new(session: Session, job: &'a Job) -> Result<Self> {
        let driver = &session.drivers[0];
        let has = |feature: &str| {
            driver
                .greeting
                .features
                .iter()
                .any(|offered| offered == feature)
        };
        // A pipe is slower than native code, and emulation is slower than a pipe.
        let in_process = has(IN_PROCESS_FEATURE) && driver.is_native();
        let on_host = (!in_process)
            .then(|| Sweeper::new(job.clone(), has(BLOCKS_FEATURE)))
            .transpose()?;
        Ok(Self {
            session,
            job,
            on_host,
        })
    }

    fn run(&mut self, piece: Range<u64>) -> Result<Tally, Halt> {
        match &mut self.on_host {
            Some(sweeper) => sweeper.run(piece, &mut self.session),
            None => {
                let message = serde_json::json!([self.job, piece]).to_string();
                self.session.drivers[0]
                    .sweep(&message)
                    .unwrap_or_else(|fault| Err(Halt::of(&fault)))
            }
        }
    }
}

/// Does what is left of `plan`, saving `progress` in `folder` as it goes. Returns what stopped it early, if anything.
pub fn work(
    sessions: Vec<Session>,
    job: &Job,
    plan: &Plan,
    progress: &mut Progress,
    folder: &Path,
) -> Result<Option<Halt>> {
    let workers = sessions
        .into_iter()
        .map(|session| Worker::new(session, job))
        .collect::<Result<Vec<_>>>()?;
    let bar = terminal::progress(
        progress.subject.profile.clone(),
        Some(plan.patterns_in(usize::MAX)),
    );
    bar.set_position(plan.patterns_in(progress.pieces_done));
    bar.reset_eta();
    progress.save(folder)?;

    let next = AtomicUsize::new(progress.pieces_done);
    let stop = || next.store(plan.pieces.len(), Ordering::Relaxed);
    let (send, results) = mpsc::channel();
    std::thread::scope(|scope| {
        for mut worker in workers {
            let (send, next) = (send.clone(), &next);
            scope.spawn(move || {
                let claim = || {
                    Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < plan.pieces.len())
                };
                std::iter::from_fn(claim)
                    .try_for_each(|at| send.send((at, worker.run(plan.pieces[at].clone()))).ok())
            });
        }
        drop(send);

        // Pieces are added in order, so that what is saved has no holes.
        let (mut waiting, mut saved) = (BTreeMap::new(), Instant::now());
        for (at, result) in results {
            bar.inc(plan.pieces[at].end - plan.pieces[at].start);
            if result.is_err() {
                stop();
            }
            waiting.insert(at, result);
            while let Some(result) = waiting.remove(&progress.pieces_done) {
                match result {
                    Ok(tally) => progress.tally.merge(&tally),
                    Err(halt) => return progress.save(folder).map(|()| Some(halt)),
                }
                progress.pieces_done += 1;
            }
            if saved.elapsed() > SAVE_EVERY {
                progress.save(folder)?;
                saved = Instant::now();
            }
        }
        if progress.is_done() {
            progress.save(folder).map(|()| None)
        } else {
            Err(Error::new("a sweep's worker was lost"))
        }
    })
}

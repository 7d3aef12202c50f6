//! Sharing a sweep's pieces among the workers, and adding up what they find.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::sweep::{Halt, Tally};

use super::plan::Plan;
use super::progress::Progress;
use super::worker::Worker;
use crate::progress::{Activity, Ongoing};
use crate::records::FileDigests;

const SAVE_EVERY: Duration = Duration::from_secs(1);
const TELL_EVERY: Duration = Duration::from_millis(200);

/// What a worker tells of the pieces that it has done since it last told.
struct News {
    /// The position of each piece in the plan, and what was found in it.
    pieces: Vec<(usize, Result<Tally, Halt>)>,
    /// A piece is never saved without the files that it depended on.
    files: FileDigests,
}

/// Does what is left of `plan`, saving `progress` in `folder` as it goes. Returns what stopped it
/// early, if anything.
pub fn work(
    mut workers: Vec<Worker<'_>>,
    plan: &Plan,
    progress: &mut Progress,
    folder: &Path,
) -> Result<Option<Halt>> {
    progress.save(folder)?;
    let next = AtomicUsize::new(progress.pieces_done);
    let (send, results) = mpsc::channel();
    let halt = std::thread::scope(|scope| {
        for worker in &mut workers {
            let (send, next) = (send.clone(), &next);
            scope.spawn(move || take_pieces(worker, plan, next, &send));
        }
        drop(send);
        add_up(results, plan, progress, folder)
    })?;
    if halt.is_some() {
        return progress.save(folder).map(|()| halt);
    }
    if let Err(halt) = workers.into_iter().try_for_each(Worker::finish) {
        return progress.discard(folder).map(|()| Some(halt));
    }
    if !progress.is_done() {
        return Err(Error::new("a sweep's worker was lost"));
    }
    progress.save(folder).map(|()| None)
}

/// Takes the `next` piece until there is none, or nobody listens.
fn take_pieces(
    worker: &mut Worker<'_>,
    plan: &Plan,
    next: &AtomicUsize,
    send: &mpsc::Sender<News>,
) {
    let mut is_over = false;
    while !is_over {
        let (start, mut pieces) = (Instant::now(), Vec::new());
        while start.elapsed() < TELL_EVERY {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(piece) = plan.pieces.get(at) else {
                is_over = true;
                break;
            };
            let result = worker.run(piece.clone());
            if result.is_err() {
                next.store(plan.pieces.len(), Ordering::Relaxed);
            }
            pieces.push((at, result));
        }
        let files = worker.files();
        is_over |= send.send(News { pieces, files }).is_err();
    }
}

/// Pieces are added in order, so that what is saved has no holes.
fn add_up(
    results: mpsc::Receiver<News>,
    plan: &Plan,
    progress: &mut Progress,
    folder: &Path,
) -> Result<Option<Halt>> {
    let patterns = plan.patterns_in(plan.pieces.len());
    let mut tried = plan.patterns_in(progress.pieces_done);
    let profile = &progress.subject.profile;
    let ongoing = Ongoing::counting(Activity::Sweeping { profile }, tried..patterns);
    let mut waiting = BTreeMap::new();
    let mut saved = Instant::now();
    for News { pieces, files } in results {
        progress.driver_files.merge(&files);
        for (at, result) in pieces {
            tried += plan.pieces[at].end - plan.pieces[at].start;
            ongoing.reach(tried);
            waiting.insert(at, result);
        }
        while let Some(result) = waiting.remove(&progress.pieces_done) {
            match result {
                Ok(tally) => progress.tally.merge(&tally),
                Err(halt) => return Ok(Some(halt)),
            }
            progress.pieces_done += 1;
        }
        // A finished sweep is saved only once its drivers have ended well.
        if saved.elapsed() > SAVE_EVERY && !progress.is_done() {
            progress.save(folder)?;
            saved = Instant::now();
        }
    }
    Ok(None)
}

//! Finding out whether a kernel fails a case only because of what its process did before.

use driftcheck::internals::kernel::{Kernels, Reply, examine};
use driftcheck::internals::suite::Case;
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::computation::Computation;
use driftcheck_core::symptom::Symptom;
use itertools::Itertools;

use crate::drivers::Session;

/// Each try starts a process, which takes seconds for Python under qemu.
const MOST_GROUPS: usize = 8;
const MOST_TRIALS_OF_A_GROUP: usize = 16;

/// One kernel, whose every try gets a new process.
pub struct Fresh<'a> {
    pub session: &'a mut Session,
    pub kernel: &'a str,
}

impl Fresh<'_> {
    /// The kernel's reply to `case`, once it has been through the trials of `earlier`.
    pub fn reply_after(&mut self, earlier: &[&Case], case: &Computation) -> Reply {
        self.run_first(earlier);
        self.session.run_case(case, self.kernel)
    }

    /// Starts a new process, and takes it through the trials of `earlier`.
    pub fn run_first(&mut self, earlier: &[&Case]) {
        self.session.end_processes();
        for case in earlier {
            examine(self.session, case, self.kernel, &[]);
        }
    }

    /// A single one of `earlier` after which `case` gets a reply that `is_wrong`.
    pub fn culprit<'c>(
        &mut self,
        earlier: &[&'c Case],
        case: &Computation,
        is_wrong: impl Fn(&Reply) -> bool,
    ) -> Option<&'c Case> {
        // Going back just far enough ends at the case that left the state behind.
        let starts = Vec::from_iter(0..earlier.len());
        let reaching_it =
            starts.partition_point(|&start| is_wrong(&self.reply_after(&earlier[start..], case)));
        let culprit = *earlier.get(reaching_it.checked_sub(1)?)?;
        is_wrong(&self.reply_after(&[culprit], case)).then_some(culprit)
    }
}

/// Adds a symptom to the failed `trials` that get another answer in a process of their own.
pub fn blame_earlier_calls(session: &mut Session, trials: &mut [Trial<'_>]) {
    let is_suspect = |trial: &Trial<'_>| {
        let verdict = &trial.verdict;
        let repeats = |symptom: &Symptom| *symptom == Symptom::MovesWhenRepeated;
        verdict.status == Status::Failed
            && verdict.note.is_none()
            && trial.symptoms.iter().all(repeats)
    };
    // The first trial has nothing before it.
    let suspects = (1..trials.len()).filter(|&at| is_suspect(&trials[at]));
    let groups = suspects.into_group_map_by(|&at| (trials[at].kernel.clone(), &trials[at].case.op));
    for group in groups.into_values().sorted().take(MOST_GROUPS) {
        // One failure of its own kind at each end is taken to speak for those between.
        let ends = [group[0], group[group.len() - 1]];
        if !ends
            .into_iter()
            .dedup()
            .any(|at| moves_when_alone(session, &trials[at]))
        {
            continue;
        }
        let (first, rest) = group.split_at(group.len().min(MOST_TRIALS_OF_A_GROUP));
        for &at in first {
            if let Some(symptom) = symptom_of(session, &trials[..at], &trials[at]) {
                trials[at].symptoms.push(symptom);
            }
        }
        if first.iter().any(|&at| trials[at].earlier_case().is_some()) {
            blame_without_a_culprit(session, trials, rest);
        }
    }
    session.end_processes();
    // The run itself has shown how each process ends.
    session.take_late_faults();
}

/// Any other history will do to show that an answer depends on it, so the trials at `suspects` share
/// a process for as long as they give new answers in it.
fn blame_without_a_culprit(session: &mut Session, trials: &mut [Trial<'_>], suspects: &[usize]) {
    let mut new_processes = 0..MOST_TRIALS_OF_A_GROUP;
    session.end_processes();
    for &at in suspects {
        let trial = &mut trials[at];
        if moves(session, trial)
            || (new_processes.next().is_some() && moves_when_alone(session, trial))
        {
            trial
                .symptoms
                .push(Symptom::MovesAfterOthers { earlier: None });
        }
    }
}

fn moves_when_alone(session: &mut Session, trial: &Trial<'_>) -> bool {
    session.end_processes();
    moves(session, trial)
}

fn moves(session: &mut Session, trial: &Trial<'_>) -> bool {
    let replies = examine(session, trial.case, &trial.kernel, &[]).distinct;
    replies
        .iter()
        .all(|alone| alone.has_outputs() && !alone.is_like(&trial.reply))
}

fn symptom_of(session: &mut Session, before: &[Trial<'_>], trial: &Trial<'_>) -> Option<Symptom> {
    // A kernel whose every call differs has been told already, and fails alone too.
    let mut fresh = Fresh {
        session,
        kernel: &trial.kernel,
    };
    fresh.run_first(&[]);
    let alone = examine(fresh.session, trial.case, &trial.kernel, &[]);
    let [right] = &alone.distinct[..] else {
        return None;
    };
    if right.is_like(&trial.reply) || !right.is_like(&fresh.reply_after(&[], trial.case)) {
        return None;
    }
    let own = before
        .iter()
        .filter(|earlier| earlier.kernel == trial.kernel);
    let earlier = Vec::from_iter(own.map(|earlier| earlier.case));
    let culprit = fresh.culprit(&earlier, trial.case, |reply| !reply.is_like(right));
    Some(Symptom::MovesAfterOthers {
        earlier: culprit.map(|case| case.id.clone()),
    })
}

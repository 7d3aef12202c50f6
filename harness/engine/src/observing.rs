//! Trials, as the finder of causes sees them.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::Profile;
use driftcheck::internals::trial::Trial;
use driftcheck_cause::{Context, Effort, Observation};
use driftcheck_core::behaviour::Architecture;

/// `None` if the kernel gave no answer, or the case has no golden.
pub(crate) fn observe<'a>(trial: &'a Trial<'a>) -> Option<Observation<'a>> {
    // A crash in one surrounding leaves the answers in the others.
    let (golden, actual) = (
        trial.case.golden().ok()?,
        trial.all_replies().find_map(Reply::answer)?,
    );
    let nan_bits = trial.allowed().any(|allows| allows.limits.nan_bits);
    let excuses = trial
        .allowed()
        .map(|allows| &allows.excuses[..])
        .max_by_key(|kinds| kinds.len());
    let seen = Observation::new(&trial.case.id, trial.case, golden, actual).with_nan_bits(nan_bits);
    let seen = seen.with_stated(
        trial
            .allowed()
            .find_map(|allows| allows.behaves_as.as_ref()),
    );
    Some(seen.with_symptoms(&trial.symptoms, excuses.unwrap_or_default()))
}

/// One for each of `trials` that has an answer and a golden.
pub fn observe_each<'a>(trials: &[&'a Trial<'a>]) -> Vec<Observation<'a>> {
    trials.iter().filter_map(|trial| observe(trial)).collect()
}

pub fn context(profile: &Profile, effort: Effort) -> Context {
    Context {
        architecture: Architecture::of_triple(&profile.target),
        effort,
    }
}

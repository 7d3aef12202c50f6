//! Trials, as the finder of causes sees them.

use driftcheck::internals::suite::Profile;
use driftcheck::internals::trial::Trial;
use driftcheck_cause::{Context, Effort, Observation};
use driftcheck_core::behaviour::Architecture;

/// `None` if the kernel gave no answer, or the case has no golden.
pub fn observe<'a>(trial: &'a Trial<'a>) -> Option<Observation<'a>> {
    let (golden, actual) = (trial.case.golden().ok()?, trial.reply.answer()?);
    let nan_bits = trial.allowed().any(|allows| allows.limits.nan_bits);
    Some(Observation::new(&trial.case.id, trial.case, golden, actual).with_nan_bits(nan_bits))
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

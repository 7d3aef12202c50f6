//! The kernels and registered references that some goldens come from.

use driftcheck::internals::bless::Attempt;
use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Kernels, REFERENCE, written_answer};
use driftcheck::internals::suite::{Case, Suite};
use driftcheck::internals::trial::Roster;

use super::launch::Launch;
use super::pool::SessionPool;

pub struct GoldenSources<'a> {
    suite: &'a Suite,
    pool: SessionPool<'a>,
}

impl<'a> GoldenSources<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self {
            suite,
            pool: SessionPool::new(suite, Launch::default()),
        }
    }

    /// Calls the case's `golden_from` kernel or registered reference. Returns `None` if it needs or has neither.
    pub fn ask(&mut self, case: &Case) -> Result<Option<Attempt>> {
        if let Some(from) = &case.golden_from {
            let profile = self.suite.profile(&from.profile);
            let profile = profile.map_err(|error| case.place.error(&error.problems[0]))?;
            let session = self.pool.session(profile)?;
            let offers = session.offers();
            if !offers.has(&from.kernel, &case.op) {
                return Err(Roster { profile, offers }.no_golden_source(case, &from.kernel));
            }
            return Ok(Some(written_answer(session, case, &from.kernel)));
        }
        let (None, Some(any_profile)) = (case.own_answer(), self.suite.profiles.first()) else {
            return Ok(None);
        };
        let session = self
            .pool
            .session(self.suite.profile(&any_profile.reference_profile)?)?;
        if !session.offers().has(REFERENCE, &case.op) {
            return Ok(None);
        }
        Ok(Some(written_answer(session, case, REFERENCE)))
    }

    /// What could not be checked of the drivers that were asked.
    pub fn unchecked(&self) -> Vec<String> {
        self.pool.unchecked()
    }

    /// Ends every driver. It is an error if one misbehaved after an answer.
    pub fn finish(self) -> Result<()> {
        let with_outcome = |cause: &str| format!("no golden was changed, because {cause}");
        self.pool
            .finish()
            .map_err(|error| error.map_cause(with_outcome))
    }
}

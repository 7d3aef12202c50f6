//! The kernels and registered references that some goldens come from.

use std::collections::btree_map::{BTreeMap, Entry};

use driftcheck::internals::bless::Attempt;
use driftcheck::internals::error::{Result, all};
use driftcheck::internals::kernel::{Kernels, REFERENCE, written_answer};
use driftcheck::internals::suite::{Case, Profile, Suite};
use driftcheck::internals::trial::Roster;

use super::launch::Launch;
use super::session::Session;

/// A profile is built and started only once a case needs it.
pub struct GoldenSources<'a> {
    suite: &'a Suite,
    /// By the name of their profile.
    sessions: BTreeMap<&'a str, Session>,
}

impl<'a> GoldenSources<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self {
            suite,
            sessions: BTreeMap::new(),
        }
    }

    /// Calls the case's `golden_from` kernel or registered reference. Returns `None` if it needs or has neither.
    pub fn ask(&mut self, case: &Case) -> Result<Option<Attempt>> {
        if let Some(from) = &case.golden_from {
            let profile = self.suite.profile(&from.profile);
            let profile = profile.map_err(|error| case.place.error(&error.problems[0]))?;
            let session = self.session(profile)?;
            let offers = session.offers();
            if !offers.has(&from.kernel, &case.op) {
                return Err(Roster { profile, offers }.no_golden_source(case, &from.kernel));
            }
            return Ok(Some(written_answer(session, case, &from.kernel)));
        }
        let (None, Some(any_profile)) = (case.own_answer(), self.suite.profiles.first()) else {
            return Ok(None);
        };
        let session = self.session(self.suite.profile(&any_profile.reference_profile)?)?;
        if !session.offers().has(REFERENCE, &case.op) {
            return Ok(None);
        }
        Ok(Some(written_answer(session, case, REFERENCE)))
    }

    /// Ends every driver. It is an error if one misbehaved after an answer.
    pub fn finish(self) -> Result<()> {
        let finished = all(self.sessions.into_values().map(Session::finish));
        let with_outcome = |cause: &str| format!("no golden was changed, because {cause}");
        finished
            .map(drop)
            .map_err(|error| error.map_cause(with_outcome))
    }

    fn session(&mut self, profile: &'a Profile) -> Result<&mut Session> {
        Ok(match self.sessions.entry(&profile.name) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(slot) => {
                let built = Launch::default().build(&self.suite.root, profile)?;
                slot.insert(built.start()?)
            }
        })
    }
}

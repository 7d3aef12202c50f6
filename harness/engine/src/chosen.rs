//! The profiles and the kernel that a command was asked to work on.

use std::slice;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::suite::{Case, Filter, Profile, Suite};
use itertools::Itertools;

use crate::drivers::{Launch, Session};

pub struct ChosenProfiles<'a> {
    pub list: Vec<&'a Profile>,
    /// A profile that was asked for by name must have something to do. Others may be passed over.
    pub are_named: bool,
}

impl<'a> ChosenProfiles<'a> {
    /// With no `names`, every profile is chosen.
    pub fn among(suite: &'a Suite, names: &[String]) -> Result<Self> {
        all(names.iter().map(|name| suite.profile(name)))?;
        if suite.profiles.is_empty() {
            let folder = suite.root.join("arch-configs");
            return Err(Error::new(format!(
                "there are no profiles in {}",
                folder.display()
            )));
        }
        let are_named = !names.is_empty();
        let is_chosen = |profile: &&Profile| !are_named || names.contains(&profile.name);
        let list = suite.profiles.iter().filter(is_chosen).collect();
        Ok(Self { list, are_named })
    }
}

/// One kernel, to be run on one case at a time.
pub struct ChosenKernel<'a> {
    pub suite: &'a Suite,
    pub name: &'a str,
    pub profiles: ChosenProfiles<'a>,
    pub launch: Launch,
}

impl<'a> ChosenKernel<'a> {
    /// Each term is a case's id, which means that case alone, or else a filter. Each case comes once.
    pub fn cases(&self, terms: &[String]) -> Result<Vec<&'a Case>> {
        let by_term = all(terms.iter().map(|term| self.chosen_by(term)))?;
        let cases = by_term.into_iter().flatten();
        Ok(cases.unique_by(|case| &case.id).collect())
    }

    fn chosen_by(&self, term: &String) -> Result<Vec<&'a Case>> {
        let unknown = match self.suite.case(term) {
            Ok(case) => return Ok(vec![case]),
            Err(error) => error,
        };
        let filter = Filter::new(slice::from_ref(term), false);
        let is_taken =
            |case: &&Case| case.is_for(self.name) && filter.takes_trial(&case.id, self.name);
        let taken: Vec<&Case> = self.suite.cases.iter().filter(is_taken).collect();
        if taken.is_empty() {
            Err(unknown)
        } else {
            Ok(taken)
        }
    }

    /// Whether the kernel is in `session`. A profile that was asked for by name must have it.
    pub(crate) fn is_offered(&self, session: &Session, op: &str) -> Result<bool> {
        match session.require(self.name, op) {
            Err(error) if self.profiles.are_named => Err(error),
            found => Ok(found.is_ok()),
        }
    }
}

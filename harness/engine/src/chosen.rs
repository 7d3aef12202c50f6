//! The profiles and the kernel that a command was asked to work on.

use std::path::Path;
use std::slice;

use driftcheck::internals::bless::is_under_ci;
use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Filter, Profile, Suite};
use itertools::Itertools;

use crate::drivers::{Launch, Session};
use crate::hosts::{Host, Unmet};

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

    /// Takes out the profiles that this kind of machine can never run. Returns what the user must
    /// be told of that, and of what an emulator cannot show.
    pub fn keep_runnable(&mut self, root: &Path, launch: Launch) -> Result<Vec<String>> {
        let host = Host::this();
        let left_out = self.leave_out(|profile| host.confirmed_obstacle(root, profile, launch))?;
        let emulated = self
            .list
            .iter()
            .filter(|profile| host.emulates_x86(profile));
        let names = emulated.map(|profile| &profile.name).join(", ");
        let caveat = format!(
            "qemu runs {names} here. It computes rcpps and rsqrtps exactly and has no AVX-512, so a \
             kernel that uses those may give other results on a real x86"
        );
        Ok((!names.is_empty())
            .then_some(caveat)
            .into_iter()
            .chain(left_out)
            .collect())
    }

    /// Returns a notice that names those taken out. CI must never check less than its suite asks for.
    pub fn leave_out(
        &mut self,
        obstacle: impl Fn(&Profile) -> Option<Unmet>,
    ) -> Result<Option<String>> {
        let mut blocked = Vec::new();
        self.list.retain(|&profile| {
            let found = obstacle(profile).map(|obstacle| blocked.push((profile, obstacle)));
            found.is_none()
        });
        if blocked.is_empty() {
            return Ok(None);
        }
        let advice = if self.are_named {
            String::new()
        } else if self.list.is_empty() {
            let native = Invocation::new("init").profile(Host::this().native_name());
            format!("; no profile can run here, and `{native}` adds one that can")
        } else if is_under_ci() {
            "; under CI no profile is left out unasked, so name the others with --profile".into()
        } else {
            let mut reasons = blocked
                .iter()
                .map(|(profile, obstacle)| format!("{} {obstacle}", profile.name));
            return Ok(Some(format!(
                "left out on this machine: {}",
                reasons.join("; ")
            )));
        };
        let errors = blocked.iter().map(|(profile, obstacle)| {
            profile.place.error(format!(
                "this machine cannot run {}, which {obstacle}{advice}",
                profile.name
            ))
        });
        refuse(errors).map(|()| None)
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

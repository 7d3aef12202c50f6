//! Where the right answer comes from, for inputs that have no golden.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Kernels, REFERENCE};
use driftcheck::internals::suite::{Case, Profile, Suite};
use driftcheck::internals::trial::Roster;
use driftcheck_core::compare::Allowance;

use crate::drivers::Session;

/// A kernel or a registered reference that takes the place of the built-in reference.
pub struct Truth<'a> {
    pub profile: &'a Profile,
    pub kernel: String,
}

impl<'a> Truth<'a> {
    /// What a trial of `case`, `profile` and `kernel` is compared with, unless that is the built-in
    /// reference.
    ///
    /// A `same_as` is moved out of `allows`, so that what is left of each rule applies to the
    /// truth.
    pub fn take(
        suite: &'a Suite,
        case: &Case,
        profile: &Profile,
        kernel: &str,
        allows: &mut [Allowance],
    ) -> Result<Option<Self>> {
        let peers: Vec<_> = allows
            .iter_mut()
            .map(|allows| allows.same_as.take())
            .collect();
        if peers.iter().any(|peer| *peer != peers[0]) {
            let cause = "its outputs have rules with different `same_as`, \
                         so no one kernel has the right answer";
            return Err(case.place.error(cause));
        }
        let (profile, kernel) = match (&peers[0], &case.golden_from) {
            (Some(peer), _) => peer.of(&profile.name, kernel),
            (None, Some(from)) => (from.profile.as_str(), from.kernel.as_str()),
            (None, None) if case.reference.is_some() => return Ok(None),
            (None, None) => (profile.reference_profile.as_str(), REFERENCE),
        };
        Ok(Some(Self {
            profile: suite.profile(profile)?,
            kernel: kernel.to_string(),
        }))
    }

    pub fn is(&self, profile: &Profile, kernel: &str) -> bool {
        self.profile.name == profile.name && self.kernel == kernel
    }

    /// Checks that `session`, which is of its profile, has it.
    pub fn require_in(&self, session: &Session, case: &Case) -> Result<()> {
        let (kernel, op) = (&self.kernel, &case.op);
        let offers = session.offers();
        if offers.has(kernel, op) {
            return Ok(());
        }
        if kernel == REFERENCE {
            return Err(case.place.error(format!(
                "nothing gives the right answer of {op} for new inputs; \
                 register a reference for it, or give the case `golden_from`"
            )));
        }
        if let Some(from) = &case.golden_from
            && from.kernel == *kernel
        {
            let profile = self.profile;
            return Err(Roster { profile, offers }.no_golden_source(case, kernel));
        }
        session.require(kernel, op)
    }

    pub fn name(&self) -> String {
        match self.kernel.as_str() {
            REFERENCE => format!("the registered reference on {}", self.profile.name),
            kernel => format!("kernel `{kernel}` on {}", self.profile.name),
        }
    }
}

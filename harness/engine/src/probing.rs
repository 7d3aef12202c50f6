//! Probing several kernels and ops, on several profiles.

use driftcheck::internals::error::{Error, Problem, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::{NewCase, Profile, Suite};
use driftcheck_core::draft::Draft;
use driftcheck_core::ops;
use itertools::{Itertools, iproduct};

use crate::chosen::ChosenProfiles;
use crate::drivers::Launch;
use crate::inquiry::{Probed, Subject};
use crate::save;

pub struct Probing<'a> {
    pub kernels: &'a [String],
    pub ops: &'a [String],
    pub launch: Launch,
    /// Whether the inputs that ruled a cause out, or that show a bug, become cases.
    pub save: bool,
}

pub struct Probes {
    pub probed: Vec<Probed>,
    /// Why some kernel and op could not be probed.
    pub not_probed: Vec<Problem>,
}

impl Probes {
    pub fn passes(&self) -> bool {
        let is_faultless = |probed: &Probed| probed.investigation.faults.is_empty();
        self.not_probed.is_empty() && self.probed.iter().all(is_faultless)
    }
}

impl Probing<'_> {
    /// Each kernel with each op.
    pub fn pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        iproduct!(self.kernels, self.ops).unique()
    }

    /// This needs no suite, so it can come first.
    pub fn require_built_in_ops(&self) -> Result<()> {
        all(self.ops.iter().map(|op| require_built_in(op))).map(drop)
    }

    pub fn run(&self, suite: &Suite, profiles: &ChosenProfiles<'_>) -> Result<Probes> {
        let mut outcomes = Vec::new();
        for profile in &profiles.list {
            outcomes.extend(self.probe_profile(suite, profile, profiles.are_named)?);
        }
        let (probed, mut failures): (Vec<_>, Vec<_>) = outcomes.into_iter().partition_result();
        // What was found for the others is still worth telling, if there are any.
        if probed.is_empty() {
            refuse(std::mem::take(&mut failures))?;
        }
        if failures.is_empty() {
            self.refuse_idle_names(&probed)?;
        }
        let not_probed = failures
            .into_iter()
            .flat_map(|error| error.problems)
            .collect();
        Ok(Probes { probed, not_probed })
    }

    /// Probes each pair that the profile offers. A profile that was asked for by name must offer one.
    fn probe_profile(
        &self,
        suite: &Suite,
        profile: &Profile,
        is_named: bool,
    ) -> Result<Vec<Result<Probed>>> {
        let built = self.launch.build(&suite.root, profile)?;
        let mut results = Vec::new();
        let mut not_offered = Vec::new();
        for (kernel, op) in self.pairs() {
            let session = built.start()?;
            if let Err(error) = session.require(kernel, op) {
                not_offered.push(error);
                continue;
            }
            let subject = Subject {
                suite,
                profile,
                kernel,
                op,
            };
            let mut probed = subject.probe(session);
            if let (true, Ok(probed)) = (self.save, &mut probed) {
                save_telling_inputs(suite, probed)?;
            }
            results.push(probed);
        }
        if results.is_empty() && is_named {
            refuse(not_offered)?;
        }
        Ok(results)
    }

    /// Refuses a kernel or an op that was asked for, and that was probed on no profile.
    fn refuse_idle_names(&self, results: &[Probed]) -> Result<()> {
        let idle = self.pairs().filter(|&(kernel, op)| {
            results.iter().all(|probed| probed.kernel != *kernel)
                || results.iter().all(|probed| probed.op != *op)
        });
        refuse(idle.map(|(kernel, op)| {
            Error::new(format!(
                "no profile has a kernel `{kernel}` for {op}, so nothing was probed"
            ))
        }))
    }
}

fn require_built_in(op: &str) -> Result<()> {
    match ops::find(op).map_err(Error::new)? {
        Some(_) => Ok(()),
        None => Err(Error::new(format!(
            "{op} cannot be probed, as only built-in ops have behaviours; \
             `sweep` and `shrink` work on it"
        ))),
    }
}

fn save_telling_inputs(suite: &Suite, probed: &mut Probed) -> Result<()> {
    let Probed {
        profile,
        kernel,
        op,
        ..
    } = &*probed;
    let mut inputs: Vec<(&Draft, String)> = Vec::new();
    for tried in probed
        .investigation
        .conclusions
        .parts
        .iter()
        .flat_map(|part| &part.tried)
    {
        for (draft, ruled_out) in &tried.telling {
            inputs.push((
                draft,
                format!("does not behave as {}", ruled_out.iter().join(" or ")),
            ));
        }
        let too_far = "is too far off for a plain kernel".to_string();
        inputs.extend(tried.counterexample.as_ref().map(|draft| (draft, too_far)));
    }
    let mut saved = Vec::new();
    for (draft, finding) in inputs {
        let case = NewCase {
            name: format!("{kernel}/{profile}").replace(':', "_"),
            about: Some(format!("On {profile}, {kernel} {finding}.")),
            kernels: Some(vec![kernel.clone()]),
            draft: draft.clone(),
            ..NewCase::default()
        };
        saved.push(save::append(suite, &format!("probed/{op}"), &case)?);
    }
    probed.saved = saved;
    Ok(())
}

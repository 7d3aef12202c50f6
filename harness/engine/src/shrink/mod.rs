//! Reducing a case that a kernel fails to the smallest one that it fails in the same way.

mod simplify;

use std::mem::{Discriminant, discriminant};

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Kernels, Reply};
use driftcheck::internals::suite::{Case, NewCase, Profile};
use driftcheck::internals::trial::{Precisions, Status, Verdict, allowances};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::Allowance;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use serde::Serialize;

use crate::chosen::ChosenKernel;
use crate::drivers::Session;
use crate::progress::{Activity, Ongoing};
use crate::save;
use crate::truth::Truth;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shrunk {
    pub profile: String,
    pub case: String,
    pub kernel: String,
    /// The smaller case, as a case file would have it.
    pub toml: String,
    /// Its id, if it was added to the suite.
    pub saved: Option<String>,
}

/// Shrinks on the first of the profiles on which the case fails. `None` if there is none.
pub fn shrink(chosen: &ChosenKernel<'_>, case: &Case, is_to_save: bool) -> Result<Option<Shrunk>> {
    let kernel = chosen.name;
    for profile in &chosen.profiles.list {
        let Some(draft) = shrink_on(chosen, profile, case)? else {
            continue;
        };
        let name = format!("{}/shrunk/{kernel}/{}", case.name, profile.name);
        let about = format!(
            "{}, shrunk for as long as {kernel} still failed it on {}.",
            case.id, profile.name
        );
        let smaller = NewCase::like(case, name, about, draft);
        let saved = is_to_save.then(|| save::append(chosen.suite, case.stem(), &smaller));
        return Ok(Some(Shrunk {
            profile: profile.name.clone(),
            case: case.id.clone(),
            kernel: kernel.to_string(),
            toml: smaller.to_toml(),
            saved: saved.transpose()?,
        }));
    }
    Ok(None)
}

/// `None` if the case does not fail on `profile`.
fn shrink_on(chosen: &ChosenKernel<'_>, profile: &Profile, case: &Case) -> Result<Option<Draft>> {
    let (suite, kernel) = (chosen.suite, chosen.name);
    let mut session = chosen.launch.build(&suite.root, profile)?.start()?;
    if !chosen.is_offered(&session, &case.op)? {
        return Ok(None);
    }
    let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
    let mut allows = allowances(&profile.rules_for(case, kernel, precision));
    // What fails in a known failure is the comparison with the golden.
    for allows in allows.iter_mut().filter(|allows| allows.known_failure) {
        *allows = Allowance::default();
    }
    let mut truth = None;
    if let Some(source) = Truth::take(suite, case, profile, kernel, &mut allows)? {
        let session = chosen.launch.build(&suite.root, source.profile)?.start()?;
        source.require_in(&session, case)?;
        truth = Some((source.kernel, session));
    }
    let mut bench = Bench {
        kernel,
        session,
        truth,
        allows,
    };
    let shrunk = bench.failure(case).map(|failure| {
        let _ongoing = Ongoing::begin(Activity::Shrinking {
            profile: &profile.name,
        });
        // It must fail in the same way: a smaller case that is merely declined shows nothing.
        let fails = |draft: &Draft| {
            draft
                .build()
                .is_ok_and(|smaller| bench.failure(&smaller) == Some(failure))
        };
        simplify::shrink(Draft::of(case), fails)
    });
    bench.finish()?;
    Ok(shrunk)
}

/// A kernel under its rules, ready to be tried on any inputs.
struct Bench<'a> {
    kernel: &'a str,
    session: Session,
    /// The kernel that gives the right answers, if the built-in reference does not.
    truth: Option<(String, Session)>,
    allows: Vec<Allowance>,
}

impl Bench<'_> {
    /// How the kernel fails `case`, if it does.
    fn failure(&mut self, case: &Computation) -> Option<(Status, Discriminant<Reply>)> {
        let right = match &mut self.truth {
            Some((kernel, session)) => session.run_case(case, kernel).into_answer().ok()?,
            None => case.compute(&Behaviours::NONE)?,
        };
        let reply = self.session.run_case(case, self.kernel);
        let status = Verdict::of(case, &right, &reply, &self.allows, &[]).status;
        (!status.passes()).then(|| (status, discriminant(&reply)))
    }

    fn finish(self) -> Result<()> {
        self.session.finish()?;
        self.truth.map_or(Ok(()), |(_, session)| session.finish())
    }
}

//! Reducing a case that a kernel fails to the smallest one that it fails in the same way.

mod simplify;

use std::mem::{Discriminant, discriminant};

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Kernels, Reply, examine};
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite};
use driftcheck::internals::trial::{Precisions, Status, Verdict, allowances};
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::Allowance;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::symptom::{FindingKind, Symptom};
use itertools::Itertools;
use serde::Serialize;

pub(crate) use self::simplify::cut_shapes;
use crate::chosen::ChosenKernel;
use crate::drivers::Session;
use crate::history::Fresh;
use crate::progress::{Activity, Ongoing};
use crate::save;
use crate::truth::Truth;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shrunk {
    pub profile: String,
    pub case: String,
    pub kernel: String,
    /// The smaller case, as a case file would have it. If it fails only after another, that comes first.
    pub toml: String,
    /// Its id, if it was added to the suite.
    pub saved: Option<String>,
}

/// Shrinks on the first of the profiles on which the case fails. `None` if there is none.
pub fn shrink(chosen: &ChosenKernel<'_>, case: &Case, is_to_save: bool) -> Result<Option<Shrunk>> {
    let kernel = chosen.name;
    for profile in &chosen.profiles.list {
        let Some((earlier, draft)) = shrink_on(chosen, profile, case)? else {
            continue;
        };
        let name = format!("{}/shrunk/{kernel}/{}", case.name, profile.name);
        let about = format!(
            "{}, shrunk for as long as {kernel} still failed it on {}.",
            case.id, profile.name
        );
        let mut cases = Vec::from_iter(earlier.map(|earlier| NewCase {
            name: format!("{name}/before"),
            ..earlier
        }));
        cases.push(NewCase::like(case, name, about, draft));
        let mut saved = None;
        for new in cases.iter().filter(|_| is_to_save) {
            saved = Some(save::append(chosen.suite, case.stem(), new)?);
        }
        return Ok(Some(Shrunk {
            profile: profile.name.clone(),
            case: case.id.clone(),
            kernel: kernel.to_string(),
            toml: cases.iter().map(NewCase::to_toml).join("\n"),
            saved,
        }));
    }
    Ok(None)
}

/// The smaller case, and one that has to come before it. `None` if it does not fail on `profile`.
fn shrink_on(
    chosen: &ChosenKernel<'_>,
    profile: &Profile,
    case: &Case,
) -> Result<Option<(Option<NewCase>, Draft)>> {
    let (suite, kernel) = (chosen.suite, chosen.name);
    let mut session = chosen.launch.build(&suite.root, profile)?.start()?;
    if !chosen.is_offered(&session, &case.op)? {
        return Ok(None);
    }
    let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
    let mut allows = allowances(&profile.rules_for(case, kernel, precision));
    // What fails in a known failure is the comparison with the golden.
    for allows in allows.iter_mut().filter(|allows| allows.known_failure) {
        *allows = Allowance {
            excuses: allows.excuses.clone(),
            ..Allowance::default()
        };
    }
    let mut truth = None;
    if let Some(source) = Truth::take(suite, case, profile, kernel, &mut allows)? {
        let session = chosen.launch.build(&suite.root, source.profile)?.start()?;
        source.require_in(&session, case)?;
        truth = Some((source.kernel, session));
    }
    let whole_suite;
    let mut bench = Bench {
        kernel,
        session,
        truth,
        allows,
        threads: &profile.threads,
        history: None,
    };
    let mut failure = bench.failure(case);
    let mut earlier = None;
    if failure.is_none() {
        // Only the case's own file may have been read so far.
        whole_suite = Suite::load(&suite.root)?;
        let before = whole_suite
            .cases
            .iter()
            .take_while(|other| other.id != case.id);
        let offers = bench.session.offers().clone();
        let runs = |other: &&Case| {
            offers.has(kernel, &other.op)
                && other.is_for(kernel)
                && profile.binding_skip(other).is_none()
        };
        earlier = bench.culprit(&Vec::from_iter(before.filter(runs)), case);
    }
    // What one try leaves behind in such a kernel would fail the next.
    if earlier.is_some()
        || failure
            .as_ref()
            .is_some_and(|failure| failure.finding == Some(FindingKind::EarlierCall))
    {
        bench.history = Some(Vec::from_iter(earlier));
        failure = bench.failure(case);
    }
    let shrunk = failure.map(|failure| {
        let _ongoing = Ongoing::begin(Activity::Shrinking {
            profile: &profile.name,
        });
        // It must fail in the same way: a smaller case that is merely declined shows nothing.
        let fails = |draft: &Draft| {
            draft
                .build()
                .is_ok_and(|smaller| bench.failure(&smaller) == Some(failure))
        };
        let copy = |earlier: &Case| {
            let about = format!(
                "A copy of {}. The next case fails only after it.",
                earlier.id
            );
            NewCase::like(earlier, String::new(), about, Draft::of(earlier))
        };
        (earlier.map(copy), simplify::shrink(Draft::of(case), fails))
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
    threads: &'a [usize],
    /// If this is set, each try gets a new process, which first runs these cases.
    history: Option<Vec<&'a Case>>,
}

/// The way in which a kernel fails.
#[derive(Clone, Copy, PartialEq)]
struct Failure {
    status: Status,
    reply: Discriminant<Reply>,
    finding: Option<FindingKind>,
}

impl Bench<'_> {
    fn right_answer(&mut self, case: &Computation) -> Option<Answer> {
        match &mut self.truth {
            Some((kernel, session)) => session.run_case(case, kernel).into_answer().ok(),
            None => case.compute(&Behaviours::NONE),
        }
    }

    /// How the kernel fails `case`, if it does.
    fn failure(&mut self, case: &Computation) -> Option<Failure> {
        let right = self.right_answer(case)?;
        if let Some(earlier) = &self.history {
            Fresh {
                session: &mut self.session,
                kernel: self.kernel,
            }
            .run_first(earlier);
        }
        let replies = examine(&mut self.session, case, self.kernel, self.threads);
        let (worst, mut verdict) =
            Verdict::of_worst(case, &right, &replies.distinct, &self.allows, &[]);
        verdict.heed(&replies.symptoms, &self.allows);
        (!verdict.status.passes()).then(|| Failure {
            status: verdict.status,
            reply: discriminant(&replies.distinct[worst]),
            finding: replies.symptoms.first().map(Symptom::kind),
        })
    }

    /// One of `earlier` after which the kernel fails `case`.
    fn culprit<'c>(&mut self, earlier: &[&'c Case], case: &Case) -> Option<&'c Case> {
        let right = self.right_answer(case)?;
        let fails = |reply: &Reply| {
            !Verdict::of(case, &right, reply, &self.allows, &[])
                .status
                .passes()
        };
        let mut fresh = Fresh {
            session: &mut self.session,
            kernel: self.kernel,
        };
        fails(&fresh.reply_after(earlier, case)).then(|| fresh.culprit(earlier, case, fails))?
    }

    fn finish(self) -> Result<()> {
        self.session.finish()?;
        self.truth.map_or(Ok(()), |(_, session)| session.finish())
    }
}

//! `driftcheck shrink`.

use std::mem::{Discriminant, discriminant};

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Kernels, Reply};
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite};
use driftcheck::internals::trial::{Precisions, Status, Verdict, allowances};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::Allowance;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use serde_json::json;

use super::context::{Context, Outcome};
use super::test_args::TestArgs;
use crate::drivers::{Launch, Session};
use crate::report::explanation::some_of;
use crate::truth::Truth;
use crate::{save, shrink, terminal};

/// Reduce a failing case to the smallest shape and simplest values that still fail
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck shrink quantize::ties --kernel mine --profile armv7 --save
  driftcheck shrink quantize::ties 'quantize::lengths/*' --kernel mine")]
pub struct Args {
    #[command(flatten)]
    test: TestArgs,
    /// Append the result to the case's file, as a new case
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = args.test.load(context)?;
    let cases = args.test.cases(&suite)?;
    let shrink_one = |case: &Case| shrink_case(args, &suite, case);
    let outcome = args.test.for_each(&cases, context, "shrunk", shrink_one)?;
    outcome.ok_or_else(|| {
        let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
        Error::new(format!(
            "kernel `{}` fails {} on none of these profiles, so there is nothing to shrink",
            args.test.kernel,
            some_of(&ids, " or ")
        ))
    })
}

/// Shrinks on the first of the profiles on which the case fails. `None` if there is none.
fn shrink_case(args: &Args, suite: &Suite, case: &Case) -> Result<Option<Outcome>> {
    let kernel = &args.test.kernel;
    for profile in args.test.profiles.chosen(suite)? {
        let Some(draft) = shrink_on(profile, args, suite, case)? else {
            continue;
        };
        let name = format!("{}/shrunk/{kernel}/{}", case.name, profile.name);
        let about = format!(
            "{}, shrunk for as long as {kernel} still failed it on {}.",
            case.id, profile.name
        );
        let shrunk = NewCase::like(case, name, about, draft);
        let mut saved = None;
        if args.save {
            saved = Some(save::append(suite, case.stem(), &shrunk)?);
        }
        let last_line = match &saved {
            Some(id) => save::advice(id),
            None => "# --save appends this to the case's file".to_string(),
        };
        let toml = shrunk.to_toml();
        return Ok(Some(Outcome {
            json: json!({
                "profile": profile.name,
                "case": case.id,
                "kernel": kernel,
                "toml": toml,
                "saved": saved,
            }),
            lines: vec![toml, last_line],
            passed: true,
        }));
    }
    Ok(None)
}

/// `None` if the case does not fail on `profile`.
fn shrink_on(profile: &Profile, args: &Args, suite: &Suite, case: &Case) -> Result<Option<Draft>> {
    let kernel = args.test.kernel.as_str();
    let mut session = args.launch.build(&suite.root, profile)?.start()?;
    if !args.test.is_offered(&session, &case.op)? {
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
        let session = args.launch.build(&suite.root, source.profile)?.start()?;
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
        let _spinner = terminal::progress(format!("shrinking on {}", profile.name), None);
        // It must fail in the same way: a smaller case that is merely declined shows nothing.
        let fails = |draft: &Draft| {
            draft
                .build()
                .is_ok_and(|smaller| bench.failure(&smaller) == Some(failure))
        };
        shrink::shrink(Draft::of(case), fails)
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

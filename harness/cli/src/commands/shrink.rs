use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Kernels, Request};
use driftcheck::internals::suite::{Allowance, Case, Draft};
use driftcheck::internals::trial::{Precisions, Verdict, allowances};
use serde_json::json;

use super::{Context, Outcome, TestArgs};
use crate::drivers::Launch;
use crate::{save, shrink, terminal};

/// Reduce a failing case to the smallest shape and simplest values that still fail
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  driftcheck shrink quantize::ties --kernel mine --profile armv7 --save"
)]
pub struct Args {
    #[command(flatten)]
    test: TestArgs,
    /// Append the result to the case's file, as a new case
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: Launch,
}

/// Shrinks on the first of the profiles on which the case fails.
pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite_with(&args.test.case_id)?;
    let (case, kernel) = (suite.case(&args.test.case_id)?, args.test.kernel.as_str());
    if case.reference.is_none() {
        return Err(case.place.error(
            "only a built-in op can be shrunk: it alone knows the outputs of a smaller input",
        ));
    }
    for profile in args.test.profiles.chosen(&suite)? {
        let mut session = args.launch.build(&suite.root, profile)?.start()?;
        if !args.test.is_offered(&session, &case.op)? {
            continue;
        }
        let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
        // What fails in a known failure is the comparison with the golden.
        let in_force = |allows: Allowance| {
            if allows.known_failure {
                Allowance::default()
            } else {
                allows
            }
        };
        let allows: Vec<Allowance> = allowances(&profile.rules_for(case, kernel, precision))
            .into_iter()
            .map(in_force)
            .collect();
        let mut outcome = |case: &Case| {
            let reply = session.call(&Request::new(case, kernel), &case.inputs);
            let status = Verdict::of(case, &case.own_answer()?, &reply, &allows).status;
            Some((status, std::mem::discriminant(&reply))).filter(|_| !status.passes())
        };
        let Some(failure) = outcome(case) else {
            continue;
        };

        let _spinner = terminal::progress(format!("shrinking on {}", profile.name), None);
        // It must fail in the same way: a smaller case that is merely declined shows nothing.
        let fails = |draft: &Draft| {
            draft
                .to_case(case.stem())
                .is_ok_and(|smaller| outcome(&smaller) == Some(failure))
        };
        let draft = Draft {
            name: format!("{}/shrunk/{kernel}/{}", case.name, profile.name),
            about: Some(format!(
                "{}, shrunk for as long as {kernel} still failed it on {}.",
                case.id, profile.name
            )),
            ..shrink::shrink(Draft::of(case), fails)
        };
        let toml = draft.to_toml();
        let saved = args
            .save
            .then(|| save::append(&suite, case, draft))
            .transpose()?;
        let last_line = saved.as_deref().map_or(
            "# --save appends this to the case's file".to_string(),
            save::advice,
        );
        let json = json!({ "profile": profile.name, "case": case.id, "kernel": kernel, "toml": toml, "saved": saved });
        return Ok(Outcome {
            lines: vec![toml, last_line],
            json,
            passed: true,
        });
    }
    Err(Error::new(format!(
        "kernel `{kernel}` fails {} on none of these profiles, so there is nothing to shrink",
        case.id
    )))
}

//! `driftcheck probe`.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite, read_cases};
use driftcheck_core::draft::Draft;
use driftcheck_core::ops;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::init_templates::built_in_cases;
use super::shared_args::ProfileArgs;
use crate::analysis::explain::{RuleScope, is_x86};
use crate::drivers::Launch;
use crate::probe::{Findings, Lab, investigate};
use crate::report::probe::Probed;
use crate::{save, terminal};

/// Run a kernel on inputs that tell possible causes apart, and print the rule that holds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck probe --kernel simd --op quantize --profile armv7\n  driftcheck probe --kernel mine --op requantize --save"
)]
pub struct Args {
    /// The kernel to run
    #[arg(long)]
    kernel: String,
    /// A built-in op that the kernel offers
    #[arg(long)]
    op: String,
    #[command(flatten)]
    profiles: ProfileArgs,
    /// Add the inputs that ruled a cause out to cases/probed/OP.toml
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let Args { kernel, op, .. } = args;
    if ops::find(op).map_err(Error::new)?.is_none() {
        return Err(Error::new(format!(
            "{op} cannot be probed, as only built-in ops have behaviours; `sweep` and `shrink` work on it"
        )));
    }
    let suite = context.suite()?;
    let source = Source::new(op, built_in_cases()[op.as_str()].to_string());
    let built_in = read_cases(&source, &format!("built-in {op}"), Path::new("."), &|_| {
        true
    })?;
    let mut results = Vec::new();
    for profile in args.profiles.chosen(&suite)? {
        results.extend(probe(args, &suite, profile, &built_in)?);
    }
    if results.is_empty() {
        return Err(Error::new(format!(
            "no profile has a kernel `{kernel}` for {op}, so nothing was probed"
        )));
    }
    Ok(Outcome {
        lines: results.iter().flat_map(Probed::lines).collect(),
        json: json!({ "probes": Value::from_iter(results.iter().map(Probed::to_json)) }),
        passed: results.iter().all(|probed| probed.faults.is_empty()),
    })
}

/// `None` for a profile that lacks the kernel, and was not asked for by name.
fn probe(
    args: &Args,
    suite: &Suite,
    profile: &Profile,
    built_in: &[Case],
) -> Result<Option<Probed>> {
    let Args { kernel, op, .. } = args;
    let mut session = args.launch.build(&suite.root, profile)?.start()?;
    match session.require(kernel, op) {
        Err(error) if args.profiles.are_named() => return Err(error),
        Err(_) => return Ok(None),
        Ok(()) => {}
    }
    let _spinner = terminal::progress(format!("probing on {}", profile.name), None);
    let is_run = |case: &&Case| {
        case.op == *op && case.is_for(kernel) && profile.binding_skip(case).is_none()
    };
    let own: Vec<&Case> = suite.cases.iter().filter(is_run).collect();
    let mut rules = own
        .iter()
        .flat_map(|case| profile.rules_for(case, kernel, None))
        .flatten();
    let nan_bits = rules.any(|rule| rule.allows.limits.nan_bits);

    let mut lab = Lab::new(kernel, &mut session, nan_bits);
    let mut seen = HashSet::new();
    run_cases(&mut lab, own.into_iter(), &mut seen)?;
    let scope = RuleScope {
        cases: None,
        profile: profile.is_extended.then(|| profile.name.clone()),
        unsupported: lab.declined > 0,
        nan_bits,
    };
    run_cases(&mut lab, built_in.iter(), &mut seen)?;
    if lab.experiments.is_empty() {
        let why = lab
            .faults
            .first()
            .map_or("it declined them all", String::as_str);
        return Err(Error::new(format!(
            "`{kernel}` answered no case of {op} on {}, so nothing was probed: {why}",
            profile.name
        )));
    }
    let findings = investigate(&mut lab, is_x86(profile));
    let mut probed = Probed::new(profile, kernel, op, &lab, &findings, scope);
    let telling = telling_cases(args, profile, &lab, &findings);
    session.finish()?;
    for case in telling.iter().filter(|_| args.save) {
        probed
            .saved
            .push(save::append(suite, &format!("probed/{op}"), case)?);
    }
    Ok(Some(probed))
}

/// `seen` has the digests of the cases that have been run, since a suite often has copies of the built-in ones.
fn run_cases<'a>(
    lab: &mut Lab<'_>,
    cases: impl Iterator<Item = &'a Case>,
    seen: &mut HashSet<&'a str>,
) -> Result<()> {
    for case in cases.filter(|case| seen.insert(case.digest())) {
        let draft = Draft::of(case);
        let copy = draft.build().map_err(Error::new)?;
        lab.run(case.id.clone(), draft, copy);
    }
    Ok(())
}

/// The new inputs that ruled a candidate out.
fn telling_cases(
    args: &Args,
    profile: &Profile,
    lab: &Lab<'_>,
    findings: &Findings,
) -> Vec<NewCase> {
    let positions: BTreeSet<usize> = findings.eliminated.iter().map(|it| it.by).collect();
    let new_case = |position: usize| {
        let ruled_out = findings.eliminated.iter().filter(|it| it.by == position);
        let ruled_out: Vec<String> = ruled_out.map(|it| it.candidate.to_string()).collect();
        NewCase {
            name: format!("{}/{}", args.kernel, profile.name).replace(':', "_"),
            about: Some(format!(
                "On {}, {} does not behave as {}.",
                profile.name,
                args.kernel,
                ruled_out.join(" or ")
            )),
            kernels: Some(vec![args.kernel.clone()]),
            draft: lab.experiments[position].draft.clone(),
            ..NewCase::default()
        }
    };
    positions.into_iter().map(new_case).collect()
}

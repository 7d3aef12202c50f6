//! `driftcheck probe`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite, read_cases};
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::draft::Draft;
use driftcheck_core::ops;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::init::built_in_cases;
use super::shared_args::ProfileArgs;
use crate::analysis::explain::{RuleScope, is_x86};
use crate::drivers::Launch;
use crate::probe::{Lab, probe_parts};
use crate::report::probe::{Probed, differences};
use crate::{save, terminal};

/// Run a kernel on inputs that tell possible causes apart, and print the rule that holds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck probe --kernel simd --op quantize --profile armv7\n  driftcheck probe --kernel mine --op requantize --save\n  driftcheck probe --kernel simd --op dot --profile x86_64 --profile aarch64"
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
    let differences = differences(&results);
    let mut lines: Vec<String> = results.iter().flat_map(Probed::lines).collect();
    lines.extend(differences.iter().cloned());
    Ok(Outcome {
        lines,
        json: json!({
            "probes": Value::from_iter(results.iter().map(Probed::to_json)),
            "differences": differences,
        }),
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

    let mut probed = Probed {
        profile: profile.name.clone(),
        kernel: kernel.clone(),
        op: op.clone(),
        parts: Vec::new(),
        declined: 0,
        faults: Vec::new(),
        scope: RuleScope {
            profile: profile.is_extended.then(|| profile.name.clone()),
            nan_bits,
            ..RuleScope::default()
        },
        saved: Vec::new(),
    };
    // A suite often has copies of the built-in cases.
    let mut seen = HashSet::new();
    let own = by_kind(own.into_iter().filter(|case| seen.insert(case.digest())));
    let built_in = by_kind(built_in.iter().filter(|case| seen.insert(case.digest())));
    for kind in BTreeSet::from_iter(own.keys().chain(built_in.keys())) {
        let mut lab = Lab::new(kernel, &mut session, nan_bits);
        run_cases(&mut lab, own.get(kind))?;
        probed.scope.unsupported |= lab.declined > 0;
        run_cases(&mut lab, built_in.get(kind))?;
        if !lab.experiments.is_empty() {
            probed.parts.extend(probe_parts(&mut lab, is_x86(profile)));
        }
        probed.declined += lab.declined;
        probed.faults.extend(lab.faults);
    }
    if probed.parts.is_empty() {
        let why = probed
            .faults
            .first()
            .map_or("it declined them all", String::as_str);
        return Err(Error::new(format!(
            "`{kernel}` answered no case of {op} on {}, so nothing was probed: {why}",
            profile.name
        )));
    }
    session.finish()?;
    if args.save {
        for (draft, ruled_out) in probed.parts.iter().flat_map(|part| &part.telling) {
            let case = telling_case(kernel, profile, draft, ruled_out);
            probed
                .saved
                .push(save::append(suite, &format!("probed/{op}"), &case)?);
        }
    }
    Ok(Some(probed))
}

/// Cases that sum floats are kept apart by the name of their output's type. All others are of one kind.
fn by_kind<'a>(
    cases: impl Iterator<Item = &'a Case>,
) -> BTreeMap<Option<&'static str>, Vec<&'a Case>> {
    let mut kinds: BTreeMap<_, Vec<&Case>> = BTreeMap::new();
    for case in cases {
        let kind = case.sum_scales().map(|_| case.outputs[0].dtype.name());
        kinds.entry(kind).or_default().push(case);
    }
    kinds
}

fn run_cases(lab: &mut Lab<'_>, cases: Option<&Vec<&Case>>) -> Result<()> {
    for case in cases.into_iter().flatten() {
        let draft = Draft::of(case);
        let copy = draft.build().map_err(Error::new)?;
        lab.run(case.id.clone(), draft, copy);
    }
    Ok(())
}

fn telling_case(
    kernel: &str,
    profile: &Profile,
    draft: &Draft,
    ruled_out: &[BehavesAs],
) -> NewCase {
    let ruled_out: Vec<String> = ruled_out.iter().map(ToString::to_string).collect();
    NewCase {
        name: format!("{kernel}/{}", profile.name).replace(':', "_"),
        about: Some(format!(
            "On {}, {kernel} does not behave as {}.",
            profile.name,
            ruled_out.join(" or ")
        )),
        kernels: Some(vec![kernel.to_string()]),
        draft: draft.clone(),
        ..NewCase::default()
    }
}

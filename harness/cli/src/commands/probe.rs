//! `driftcheck probe`.

use std::path::Path;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite, read_cases};
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::draft::Draft;
use driftcheck_core::ops;
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::init::built_in_cases;
use super::shared_args::ProfileArgs;
use crate::drivers::Launch;
use crate::probe::{Probed, probe_kernel};
use crate::report::probe::Differences;
use crate::save;

/// Run a kernel on inputs that tell possible causes apart, and print the rule that holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck probe --kernel simd --op quantize --profile armv7
  driftcheck probe --kernel mine --op requantize --save
  driftcheck probe --kernel simd --op dot --op sum --profile x86_64 --profile aarch64")]
pub struct Args {
    /// A kernel to run; may be repeated
    #[arg(long = "kernel", value_name = "KERNEL", required = true)]
    kernels: Vec<String>,
    /// A built-in op that the kernel offers; may be repeated
    #[arg(long = "op", value_name = "OP", required = true)]
    ops: Vec<String>,
    #[command(flatten)]
    profiles: ProfileArgs,
    /// Add the inputs that ruled a cause out to cases/probed/OP.toml
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    /// Each kernel with each op.
    fn pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        iproduct!(&self.kernels, &self.ops).unique()
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    all(args.ops.iter().map(|op| require_built_in(op)))?;
    let suite = context.suite()?;
    let mut results = Vec::new();
    for profile in args.profiles.chosen(&suite)? {
        results.extend(probe_profile(args, &suite, profile)?);
    }
    refuse_idle_names(args, &results)?;

    let mut lines = Vec::new();
    let mut all_differences = Vec::new();
    for (kernel, op) in args.pairs() {
        let is_of_pair = |it: &&Probed| it.kernel == *kernel && it.op == *op;
        let of_pair: Vec<&Probed> = results.iter().filter(is_of_pair).collect();
        lines.extend(of_pair.iter().flat_map(|probed| probed.lines()));
        for differences in Differences::among(&of_pair) {
            lines.extend(differences.lines());
            all_differences.extend(differences.whole_sentences());
        }
    }
    Ok(Outcome {
        lines,
        json: json!({
            "probes": Value::from_iter(results.iter().map(Probed::to_json)),
            "differences": all_differences,
        }),
        passed: results.iter().all(|probed| probed.faults.is_empty()),
    })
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

/// The built-in cases of the built-in `op`.
pub(super) fn cases_for_probing(op: &str) -> Result<Vec<Case>> {
    let source = Source::new(op, built_in_cases()[op].to_string());
    let stem = format!("built-in {op}");
    read_cases(&source, &stem, Path::new("."), &|_| true)
}

/// Probes each pair that the profile offers. A profile that was asked for by name must offer one.
fn probe_profile(args: &Args, suite: &Suite, profile: &Profile) -> Result<Vec<Probed>> {
    let built = args.launch.build(&suite.root, profile)?;
    let mut results = Vec::new();
    let mut not_offered = Vec::new();
    for (kernel, op) in args.pairs() {
        let session = built.start()?;
        if let Err(error) = session.require(kernel, op) {
            not_offered.push(error);
            continue;
        }
        let built_in = cases_for_probing(op)?;
        let mut probed = probe_kernel(suite, profile, session, kernel, op, &built_in)?;
        if args.save {
            for (draft, ruled_out) in probed.parts.iter().flat_map(|part| &part.telling) {
                let case = telling_case(kernel, profile, draft, ruled_out);
                let id = save::append(suite, &format!("probed/{op}"), &case)?;
                probed.saved.push(id);
            }
        }
        results.push(probed);
    }
    if results.is_empty() && args.profiles.are_named() {
        refuse(not_offered)?;
    }
    Ok(results)
}

/// Refuses a kernel or an op that was asked for, and that was probed on no profile.
fn refuse_idle_names(args: &Args, results: &[Probed]) -> Result<()> {
    let idle = args.pairs().filter(|&(kernel, op)| {
        results.iter().all(|it| it.kernel != *kernel) || results.iter().all(|it| it.op != *op)
    });
    refuse(idle.map(|(kernel, op)| {
        Error::new(format!(
            "no profile has a kernel `{kernel}` for {op}, so nothing was probed"
        ))
    }))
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

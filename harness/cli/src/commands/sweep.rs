use std::num::NonZeroUsize;
use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::kernel::{Kernels, Request};
use driftcheck::internals::number::text;
use driftcheck::internals::ops::Spec;
use driftcheck::internals::suite::{Case, Draft, Profile, Suite};
use driftcheck::internals::sweep::{BATCH, Job};
use driftcheck::internals::tensor::Tensor;
use driftcheck::internals::trial::{Precisions, allowances};
use serde_json::json;

use super::sweep_result::Swept;
use super::{Context, Outcome, TestArgs};
use crate::drivers::{Built, Launch};
use crate::records::format::rule_digest;
use crate::records::{self, profile_digest};
use crate::sweep::progress::{Conditions, Progress, Subject};
use crate::sweep::{self, Plan, Shard, parse_range};
use crate::{save, terminal};

const LONGEST_BLOCK: i64 = 1 << 20;

/// Run a case's op and parameters on every input value
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck sweep quantize::ties --kernel simd --profile x86_64
  driftcheck sweep quantize::ties --kernel simd --range -13..13 --block 7 --save
  driftcheck sweep quantize::ties --kernel simd --shard 2/8
  driftcheck sweep quantize::ties --kernel simd --merge")]
pub struct Args {
    #[command(flatten)]
    test: TestArgs,
    /// Only the I-th of N equal runs of bit patterns
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only the inputs from LOW to HIGH
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    range: Option<String>,
    /// The length of the tensors that the kernel gets; a short one sweeps its scalar tail
    #[arg(long, value_name = "N", default_value_t = BATCH as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=LONGEST_BLOCK))]
    block: u32,
    /// Append the simplest failing inputs to the case's file, as a new case
    #[arg(long)]
    save: bool,
    /// Start over instead of resuming
    #[arg(long)]
    restart: bool,
    /// How many workers [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run nothing, and add up the shards in DIR [default: target/driftcheck/sweeps]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["shard", "range", "block", "save", "restart"])]
    merge: Option<Option<PathBuf>>,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite_with(&args.test.case_id)?;
    let (case, profiles) = (
        suite.case(&args.test.case_id)?,
        args.test.profiles.chosen(&suite)?,
    );
    let sweeping = Sweeping {
        args,
        suite: &suite,
        case,
        folder: records::folder(&suite).join("sweeps"),
    };
    let results = match &args.merge {
        Some(folder) => all(profiles
            .iter()
            .map(|profile| sweeping.merge(profile, folder.as_ref())))?,
        None => profiles
            .iter()
            .filter_map(|profile| sweeping.sweep(profile).transpose())
            .collect::<Result<_>>()?,
    };
    if results
        .iter()
        .all(|swept| swept.progress.tally.inputs == 0 && swept.halt.is_none())
        && (args.shard.is_none() || results.is_empty())
    {
        return Err(Error::new(format!(
            "nothing was swept: no profile has kernel `{}` for {}, or no input is in range",
            args.test.kernel, case.op
        )));
    }
    let profiles: Vec<_> = results.iter().map(Swept::to_json).collect();
    Ok(Outcome {
        lines: results.iter().flat_map(Swept::lines).collect(),
        json: json!({ "case": case.id, "op": case.op, "kernel": args.test.kernel, "profiles": profiles }),
        passed: results.iter().all(|swept| swept.verdict().status.passes()),
    })
}

struct Sweeping<'a> {
    args: &'a Args,
    suite: &'a Suite,
    case: &'a Case,
    folder: PathBuf,
}

impl<'a> Sweeping<'a> {
    fn subject(&self, profile: &Profile) -> Subject {
        Subject {
            profile: profile.name.clone(),
            case: self.case.id.clone(),
            kernel: self.args.test.kernel.clone(),
        }
    }

    fn merge(&self, profile: &'a Profile, folder: Option<&PathBuf>) -> Result<Swept<'a>> {
        let progress = Progress::merged(folder.unwrap_or(&self.folder), &self.subject(profile))?;
        let (was, rules) = (
            &progress.conditions,
            profile.rules_for(
                self.case,
                &self.args.test.kernel,
                progress.conditions.precision,
            ),
        );
        if was.case_digest != self.case.digest()
            || was.rule_digest != rule_digest(&rules)
            || !records::is_same_profile(&was.profile_digest, profile)
        {
            return Err(Error::new(format!(
                "the shards of {} are stale: the case, its rule or the profile has changed",
                profile.name
            )));
        }
        Ok(Swept {
            case: self.case,
            profile,
            rules,
            progress,
            halt: None,
            resumed_after: 0,
            saved: None,
        })
    }

    /// `None` for a profile that lacks the kernel and was not asked for by name.
    fn sweep(&self, profile: &'a Profile) -> Result<Option<Swept<'a>>> {
        let Self { args, case, .. } = *self;
        let (kernel, block, shard) = (
            args.test.kernel.as_str(),
            args.block as usize,
            args.shard.unwrap_or(Shard::WHOLE),
        );
        // Before the build, which may be long.
        Job::new(case, kernel, block, Vec::new())?;
        let dtype = case.inputs[0].dtype();
        let range = args
            .range
            .as_deref()
            .map(|range| parse_range(range, dtype))
            .transpose()?;

        let built = args.launch.for_release().build(&self.suite.root, profile)?;
        let mut session = built.start()?;
        if !args.test.is_offered(&session, &case.op)? {
            terminal::note(format_args!(
                "skipping {}: it has no kernel `{kernel}` for {}",
                profile.name, case.op
            ));
            return Ok(None);
        }
        let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
        let rules = profile.rules_for(case, kernel, precision);
        let (job, plan) = (
            Job::new(case, kernel, block, allowances(&rules))?,
            Plan::new(dtype, range, shard, block),
        );

        let jobs = args
            .jobs
            .or(std::thread::available_parallelism().ok())
            .map_or(1, usize::from);
        let sessions = session.into_workers(kernel, &case.op, jobs.min(plan.pieces.len()))?;
        let conditions = Conditions {
            case_digest: case.digest().to_string(),
            profile_digest: profile_digest(profile),
            rule_digest: rule_digest(&rules),
            build_digest: sessions[0].drivers[0].program.digest(),
            precision,
            range,
            block,
        };
        let fresh = Progress::new(
            self.subject(profile),
            conditions,
            shard,
            plan.pieces.len(),
            case.outputs.len(),
        );
        let mut progress = if args.restart {
            fresh
        } else {
            fresh.resumed(&self.folder)?
        };
        let resumed_after = progress.tally.inputs;
        let halt = sweep::work(sessions, &job, &plan, &mut progress, &self.folder)?;

        let mut swept = Swept {
            case,
            profile,
            rules,
            progress,
            halt,
            resumed_after,
            saved: None,
        };
        if args.save && !swept.progress.tally.examples.is_empty() {
            swept.saved = Some(save::append(
                self.suite,
                case,
                self.found_case(&swept, &built)?,
            )?);
        }
        Ok(Some(swept))
    }

    /// The examples, repeated to the shortest length at which the kernel still gets them wrong: a fault in a vector
    /// body needs a tensor that reaches it.
    fn found_case(&self, swept: &Swept<'_>, built: &Built<'_>) -> Result<Draft> {
        let (case, kernel, examples) = (
            self.case,
            &self.args.test.kernel,
            &swept.progress.tally.examples,
        );
        let draft = |length: usize| {
            let spec = Spec {
                shape: vec![length],
                ..case.input_specs[0].clone()
            };
            let x = Tensor::from_bits(spec.dtype, &spec.shape, |index| {
                examples[index % examples.len()].input
            });
            let first = text::show(examples[0].input, spec.dtype);
            Draft {
                name: format!("{}/sweep/{kernel}/{}", case.name, swept.profile.name),
                about: Some(format!(
                    "The simplest inputs, such as {first}, on which a sweep found {kernel} wrong on {}.",
                    swept.profile.name
                )),
                inputs: vec![(spec, Some(x))],
                ..Draft::of(case)
            }
        };
        let mut session = built.start()?;
        let mut reproduces = |draft: &Draft| {
            let found = draft.to_case(case.stem()).ok()?;
            let answer = session
                .call(&Request::new(&found, kernel), &found.inputs)
                .into_answer()
                .ok()?;
            let same = |(index, it): (usize, &driftcheck::internals::sweep::Example)| {
                answer
                    .tensors()
                    .get(it.output)
                    .is_some_and(|y| y.bits(index) == it.actual)
            };
            Some(
                examples
                    .iter()
                    .take(found.inputs[0].len())
                    .enumerate()
                    .all(same),
            )
        };
        let block = (self.args.block as usize).min(1024);
        let lengths = [examples.len(), 8, 16, 32, 64]
            .into_iter()
            .filter(|length| (examples.len()..block).contains(length));
        Ok(lengths
            .map(draft)
            .find(|draft| reproduces(draft) == Some(true))
            .unwrap_or_else(|| draft(block)))
    }
}

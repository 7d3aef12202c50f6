//! `driftcheck sweep`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::suite::{Case, NewCase, Profile, Suite};
use driftcheck::internals::sweep::{BATCH, Job};
use driftcheck::internals::trial::{Precisions, allowances};
use driftcheck_core::number::text;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::test_args::TestArgs;
use crate::drivers::{Built, Launch, Session};
use crate::records::format::rule_digest;
use crate::records::{self, FileDigests, profile_digest};
use crate::report::swept::Swept;
use crate::sweep::progress::{Conditions, Progress, Subject};
use crate::sweep::stored::{self, StoredSweep};
use crate::sweep::{self, Plan, Shard, Worker, parse_range};
use crate::truth::Truth;
use crate::{save, terminal};

const LONGEST_BLOCK: i64 = 1 << 20;

/// Run a case's op and parameters on every input value
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck sweep quantize::ties --kernel simd --profile x86_64
  driftcheck sweep quantize::ties --kernel simd --range -13..13 --block 7 --save
  driftcheck sweep exp::uniform log::ends --kernel simd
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
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["shard", "range", "block", "save", "restart"])]
    merge: Option<Option<PathBuf>>,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = args.test.load(context)?;
    let profiles = args.test.profiles.chosen(&suite)?;
    let cases = sweepable_cases(args, &suite)?;
    let outcome = args.test.for_each(&cases, context, "sweeps", |case| {
        let sweeping = Sweeping {
            args,
            suite: &suite,
            case,
            folder: stored::folder(&records::folder(&suite)),
        };
        sweeping.on_each(&profiles).map(Some)
    })?;
    outcome.ok_or_else(|| Error::new("none of these cases can be swept, so nothing was checked"))
}

/// This is checked before any build, which may be long. A case that was named must be sweepable.
fn sweepable_cases<'a>(args: &Args, suite: &'a Suite) -> Result<Vec<&'a Case>> {
    let mut sweepable = Vec::new();
    for case in args.test.cases(suite)? {
        match Job::new(case, &args.test.kernel, args.block as usize, Vec::new()) {
            Ok(_) => sweepable.push(case),
            Err(error) if args.test.names(case) => return Err(error),
            Err(_) => terminal::note(format_args!("skipping {}: it cannot be swept", case.id)),
        }
    }
    Ok(sweepable)
}

struct Sweeping<'a> {
    args: &'a Args,
    suite: &'a Suite,
    case: &'a Case,
    folder: PathBuf,
}

impl<'a> Sweeping<'a> {
    fn on_each(&self, profiles: &[&'a Profile]) -> Result<Outcome> {
        let Self { args, case, .. } = *self;
        let mut results = Vec::new();
        if let Some(folder) = &args.merge {
            results = all(profiles.iter().map(|it| self.merge(it, folder.as_ref())))?;
        } else {
            for profile in profiles {
                results.extend(self.sweep(profile)?);
            }
        }
        self.refuse_idle(&results)?;
        Ok(Outcome {
            lines: results.iter().flat_map(Swept::lines).collect(),
            json: json!({
                "case": case.id,
                "op": case.op,
                "kernel": args.test.kernel,
                "profiles": Value::from_iter(results.iter().map(Swept::to_json)),
            }),
            passed: results.iter().all(|swept| swept.verdict().status.passes()),
        })
    }

    fn refuse_idle(&self, results: &[Swept<'_>]) -> Result<()> {
        let has_checked = |it: &Swept<'_>| it.progress.tally.inputs > 0 || it.halt.is_some();
        if results.iter().any(has_checked) {
            return Ok(());
        }
        let (kernel, op) = (&self.args.test.kernel, &self.case.op);
        let why = if results.is_empty() {
            format!("no profile has a kernel `{kernel}` for {op} that can be compared")
        } else if let Some(shard) = self.args.shard {
            format!(
                "shard {shard} holds no input that is in range and that {op} covers; \
                 it is saved, and `--merge` counts it"
            )
        } else {
            format!("{op} covers no input that is in range")
        };
        Err(Error::new(format!(
            "nothing was swept, so nothing was checked: {why}"
        )))
    }

    fn subject(&self, profile: &Profile) -> Subject {
        Subject {
            profile: profile.name.clone(),
            case: self.case.id.clone(),
            kernel: self.args.test.kernel.clone(),
        }
    }

    fn merge(&self, profile: &'a Profile, folder: Option<&PathBuf>) -> Result<Swept<'a>> {
        let progress = Progress::merged(folder.unwrap_or(&self.folder), &self.subject(profile))?;
        if progress.is_stale(self.case, profile) {
            return Err(Error::new(format!(
                "the shards of {} are stale: the case, its rule or the profile has changed",
                profile.name
            )));
        }
        let swept = Swept::of_stored(self.suite, self.case, profile, progress, None)?;
        if swept.progress.tally.inputs > 0 {
            StoredSweep::save(&swept.progress, None, &self.folder)?;
        }
        Ok(swept)
    }

    /// `None` for a profile that has nothing to compare, and was not asked for by name.
    fn sweep(&self, profile: &'a Profile) -> Result<Option<Swept<'a>>> {
        let Self { args, case, .. } = *self;
        let kernel = args.test.kernel.as_str();
        let block = args.block as usize;
        let shard = args.shard.unwrap_or(Shard::WHOLE);
        let mut job = Job::new(case, kernel, block, Vec::new())?;
        let dtype = case.inputs[0].dtype();
        let range = args.range.as_deref();
        let range = range.map(|text| parse_range(text, dtype)).transpose()?;

        let built = self.build(profile)?;
        let mut session = built.start()?;
        if !args.test.is_offered(&session, &case.op)? {
            let why = format!("it has no kernel `{kernel}` for {}", case.op);
            return self.skip(profile, why);
        }
        let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
        let rules = profile.rules_for(case, kernel, precision);
        job.allows = allowances(&rules);
        let truth = Truth::take(self.suite, case, profile, kernel, &mut job.allows)?;
        if truth.as_ref().is_some_and(|it| it.is(profile, kernel)) {
            let why = format!(
                "the case's `golden_from` names `{kernel}` there, \
                 so it would be compared with itself"
            );
            return self.skip(profile, why);
        }

        let plan = Plan::new(dtype, range, shard, block);
        let workers = self.workers(session, truth.as_ref(), &job, &plan)?;
        let conditions = Conditions {
            case_digest: case.digest().to_string(),
            profile_digest: profile_digest(profile),
            rule_digest: rule_digest(&rules),
            build_digest: workers[0].build_digest(),
            precision,
            range,
            block,
        };
        let mut progress = Progress::new(
            self.subject(profile),
            conditions,
            shard,
            plan.pieces.len(),
            case.outputs.len(),
        );
        if !args.restart {
            progress = progress.resumed(&self.folder)?;
        }
        progress.driver_files = FileDigests::named_by(workers[0].command_words(), &self.suite.root);
        let resumed_after = progress.tally.inputs;
        let halt = sweep::work(workers, &plan, &mut progress, &self.folder)?;
        // The result of a shard is kept once `--merge` has added it to the others.
        if shard == Shard::WHOLE && (progress.tally.inputs > 0 || halt.is_some()) {
            StoredSweep::save(&progress, halt.as_ref(), &self.folder)?;
        }
        let mut swept = Swept {
            case,
            profile,
            rules,
            truth: truth.as_ref().map(Truth::name),
            progress,
            halt,
            resumed_after,
            saved: None,
        };
        if args.save && !swept.progress.tally.examples.is_empty() {
            swept.saved = Some(self.save(&swept, &job, &built)?);
        }
        Ok(Some(swept))
    }

    fn build<'p>(&self, profile: &'p Profile) -> Result<Built<'p>>
    where
        'a: 'p,
    {
        let launch = self.args.launch.for_release();
        launch.build(&self.suite.root, profile)
    }

    fn skip(&self, profile: &Profile, why: String) -> Result<Option<Swept<'a>>> {
        if self.args.test.profiles.are_named() {
            return Err(Error::new(format!(
                "cannot sweep on {}: {why}",
                profile.name
            )));
        }
        terminal::note(format_args!("skipping {}: {why}", profile.name));
        Ok(None)
    }

    fn workers<'w>(
        &self,
        session: Session,
        truth: Option<&'w Truth<'_>>,
        job: &'w Job,
        plan: &Plan,
    ) -> Result<Vec<Worker<'w>>> {
        let Self { args, case, .. } = *self;
        let cores = args.jobs.or(std::thread::available_parallelism().ok());
        let count = cores.map_or(1, usize::from).min(plan.pieces.len());
        let mut truths = Vec::new();
        if let Some(truth) = truth {
            let session = self.build(truth.profile)?.start()?;
            truth.require_in(&session, case)?;
            for session in session.into_workers(&truth.kernel, &case.op, count)? {
                truths.push((truth.kernel.as_str(), session));
            }
        }
        let sessions = session.into_workers(&job.kernel, &case.op, count)?;
        sessions
            .into_iter()
            .map(|session| Worker::new(session, truths.pop(), job))
            .collect()
    }

    /// Returns the id of the new case.
    fn save(&self, swept: &Swept<'_>, job: &Job, built: &Built<'_>) -> Result<String> {
        let (case, kernel, profile) = (self.case, &job.kernel, &swept.profile.name);
        let examples = &swept.progress.tally.examples;
        let draft = sweep::found_case(job, examples, &mut built.start()?)?;
        let first = text::show(examples[0].input, case.inputs[0].dtype());
        let name = format!("{}/sweep/{kernel}/{profile}", case.name);
        let about = format!(
            "The simplest inputs, such as {first}, \
             on which a sweep found {kernel} wrong on {profile}."
        );
        let found = NewCase::like(case, name, about, draft);
        save::append(self.suite, case.stem(), &found)
    }
}

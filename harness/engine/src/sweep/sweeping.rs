//! One case's sweep, on each of the chosen profiles.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::suite::{Case, NewCase, Profile};
use driftcheck::internals::sweep::Job;
use driftcheck::internals::trial::{Precisions, Roster, allowances, check_rule_kernels};
use driftcheck_core::number::text;

use super::found_case::found_case;
use super::plan::{Plan, Shard, parse_range};
use super::progress::{Conditions, Progress, Subject};
use super::sharing::work;
use super::stored::{self, StoredSweep};
use super::swept::Swept;
use super::worker::Worker;
use crate::chosen::ChosenKernel;
use crate::drivers::{Built, Session};
use crate::progress::{Notice, notice};
use crate::records::format::rule_digest;
use crate::records::{self, profile_digest};
use crate::save;
use crate::truth::Truth;

pub struct SweepOptions {
    pub shard: Option<Shard>,
    /// As `LOW..HIGH`. It is read in the type of each case.
    pub range: Option<String>,
    /// The length of the tensors that the kernel gets.
    pub block: usize,
    /// Whether the simplest failing inputs become a new case.
    pub save: bool,
    pub restart: bool,
    /// How many workers, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
}

/// The cases that `terms` choose, less those that cannot be swept. One that is named by its id must be
/// sweepable. This is checked before any build, which may be long.
pub fn sweepable_cases<'a>(
    kernel: &ChosenKernel<'a>,
    terms: &[String],
    block: usize,
) -> Result<Vec<&'a Case>> {
    let mut sweepable = Vec::new();
    for case in kernel.cases(terms)? {
        match Job::new(case, kernel.name, block, Vec::new()) {
            Ok(_) => sweepable.push(case),
            Err(error) if terms.contains(&case.id) => return Err(error),
            Err(_) => notice(Notice::CaseCannotBeSwept { case: &case.id }),
        }
    }
    Ok(sweepable)
}

pub struct Sweeping<'a> {
    kernel: &'a ChosenKernel<'a>,
    case: &'a Case,
    options: &'a SweepOptions,
    folder: PathBuf,
}

impl<'a> Sweeping<'a> {
    pub fn new(kernel: &'a ChosenKernel<'a>, case: &'a Case, options: &'a SweepOptions) -> Self {
        Self {
            kernel,
            case,
            options,
            folder: stored::folder(&records::folder(kernel.suite)),
        }
    }

    pub fn run(&self) -> Result<Vec<Swept<'a>>> {
        let mut results = Vec::new();
        for profile in &self.kernel.profiles.list {
            results.extend(self.sweep(profile)?);
        }
        self.refuse_idle(&results)?;
        Ok(results)
    }

    /// Runs nothing, and adds up the shards in `folder`, or else in the suite's own.
    pub fn merge_shards(&self, folder: Option<&Path>) -> Result<Vec<Swept<'a>>> {
        let profiles = self.kernel.profiles.list.iter();
        let results = all(profiles.map(|profile| self.merge(profile, folder)))?;
        self.refuse_idle(&results)?;
        Ok(results)
    }

    fn refuse_idle(&self, results: &[Swept<'_>]) -> Result<()> {
        let has_checked =
            |swept: &Swept<'_>| swept.progress.tally.inputs > 0 || swept.halt.is_some();
        if results.iter().any(has_checked) {
            return Ok(());
        }
        let (kernel, op) = (self.kernel.name, &self.case.op);
        let why = if results.is_empty() {
            format!("no profile has a kernel `{kernel}` for {op} that can be compared")
        } else if let Some(shard) = self.options.shard {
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
            kernel: self.kernel.name.to_string(),
        }
    }

    fn merge(&self, profile: &'a Profile, folder: Option<&Path>) -> Result<Swept<'a>> {
        let folder = folder.unwrap_or(&self.folder);
        let progress = Progress::merged(folder, &self.subject(profile), &self.kernel.suite.root)?;
        if progress.is_stale(self.case, profile) {
            return Err(Error::new(format!(
                "the shards of {} are stale: the case, its rule or the profile has changed",
                profile.name
            )));
        }
        let swept = Swept::of_stored(self.kernel.suite, self.case, profile, progress, None)?;
        if swept.progress.tally.inputs > 0 {
            StoredSweep::save(&swept.progress, None, &self.folder)?;
        }
        Ok(swept)
    }

    /// `None` for a profile that has nothing to compare, and was not asked for by name.
    fn sweep(&self, profile: &'a Profile) -> Result<Option<Swept<'a>>> {
        let Self { options, case, .. } = *self;
        let kernel = self.kernel.name;
        let block = options.block;
        let shard = options.shard.unwrap_or(Shard::WHOLE);
        let mut job = Job::new(case, kernel, block, Vec::new())?;
        let dtype = case.inputs[0].dtype();
        let range = options.range.as_deref();
        let range = range.map(|text| parse_range(text, dtype)).transpose()?;

        let built = self.build(profile)?;
        let mut session = built.start()?;
        let offers = session.offers();
        check_rule_kernels(&self.kernel.suite.profiles, &[Roster { profile, offers }])?;
        if !self.kernel.is_offered(&session, &case.op)? {
            let why = format!("it has no kernel `{kernel}` for {}", case.op);
            return self.skip(profile, why);
        }
        let precision = Precisions::default().for_trial(profile, case, kernel, &mut session);
        let rules = profile.rules_for(case, kernel, precision);
        job.allows = allowances(&rules);
        let truth = Truth::take(self.kernel.suite, case, profile, kernel, &mut job.allows)?;
        if truth
            .as_ref()
            .is_some_and(|truth| truth.is(profile, kernel))
        {
            let why = format!(
                "the case's `golden_from` names `{kernel}` there, \
                 so it would be compared with itself"
            );
            return self.skip(profile, why);
        }

        let plan = Plan::new(dtype, range, shard, block);
        let mut workers = self.workers(session, truth.as_ref(), &job, &plan)?;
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
        progress.driver_files = workers[0].files();
        if !options.restart {
            progress = progress.resumed(&self.folder, &self.kernel.suite.root)?;
        }
        let resumed_after = progress.tally.inputs;
        let halt = work(workers, &plan, &mut progress, &self.folder)?;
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
        if options.save && !swept.progress.tally.examples.is_empty() {
            swept.saved = Some(self.save(&swept, &job, &built)?);
        }
        Ok(Some(swept))
    }

    fn build<'p>(&self, profile: &'p Profile) -> Result<Built<'p>>
    where
        'a: 'p,
    {
        let launch = self.kernel.launch.for_release();
        launch.build(&self.kernel.suite.root, profile)
    }

    fn skip(&self, profile: &Profile, why: String) -> Result<Option<Swept<'a>>> {
        if self.kernel.profiles.are_named {
            return Err(Error::new(format!(
                "cannot sweep on {}: {why}",
                profile.name
            )));
        }
        notice(Notice::ProfileSkipped {
            profile: &profile.name,
            why: &why,
        });
        Ok(None)
    }

    fn workers<'w>(
        &self,
        session: Session,
        truth: Option<&'w Truth<'_>>,
        job: &'w Job,
        plan: &Plan,
    ) -> Result<Vec<Worker<'w>>> {
        let Self { options, case, .. } = *self;
        let cores = options.jobs.or(std::thread::available_parallelism().ok());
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
        let draft = found_case(job, examples, &mut built.start()?)?;
        let first = text::show(examples[0].input, case.inputs[0].dtype());
        let name = format!("{}/sweep/{kernel}/{profile}", case.name);
        let about = format!(
            "The simplest inputs, such as {first}, \
             on which a sweep found {kernel} wrong on {profile}."
        );
        let found = NewCase::like(case, name, about, draft);
        save::append(self.kernel.suite, case.stem(), &found)
    }
}

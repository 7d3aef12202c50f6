//! Trials as libtest-mimic tests.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Failed, Trial as Test};

use crate::bless::{Blessing, Kind, refuse_under_ci};
use crate::build_facts::{self, TRIPLE};
use crate::error::{Error, Result, all};
use crate::kernel::{Kernels, REFERENCE, Registry, Request};
use crate::suite::{Case, Profile, Suite};
use crate::trial::{self, Precisions, Rerun, Status, Trial};

/// Stands in the kernel's place in the name of a case that has none.
const NO_KERNEL: &str = "no-kernel";

struct Context {
    suite: Suite,
    profile: Profile,
    registry: Registry,
    precisions: Precisions,
}

pub fn run(registry: Registry, root: &Path, bless: bool) -> Result<ExitCode> {
    let mut args = Arguments::from_args();
    args.test_threads = args
        .test_threads
        .or_else(|| std::env::var("RUST_TEST_THREADS").ok()?.parse().ok());
    // nextest starts a process for each test, so each must load no more than its own case.
    let only = args
        .filter
        .as_deref()
        .filter(|_| args.exact)
        .map(|name| name.rsplit_once("::").map_or(name, |(id, _)| id));
    let load = || {
        if only.is_some() {
            Suite::load_part(root, only)
        } else {
            Suite::load(root)
        }
    };

    let mut suite = load()?;
    let profile = choose_profile(&suite)?;
    if bless && !args.list {
        bless_chosen(&suite, &profile, &registry, &args)?;
        suite = load()?;
    }
    // With drivers in the profile, only `driftcheck run` sees every kernel.
    if profile.drivers.is_empty() {
        all(trial::missing_ops(&profile, (&registry).offers())
            .into_iter()
            .map(|cause| -> Result<()> { Err(Error::new(cause)) }))?;
    }

    let context = Arc::new(Context {
        suite,
        profile,
        registry,
        precisions: Precisions::default(),
    });
    let tests: Vec<Test> = (0..context.suite.cases.len())
        .flat_map(|index| tests_of(&context, index))
        .collect();
    if only.is_none() && tests.iter().all(Test::has_ignored_flag) {
        return Err(Error::new(
            "no kernel of this binary offers any of the cases, so nothing would be checked",
        ));
    }
    let tests = if args.list && args.ignored {
        ignore_declined(&context, tests).map_err(Error::new)?
    } else {
        tests
    };
    Ok(libtest_mimic::run(&args, tests).exit_code())
}

fn choose_profile(suite: &Suite) -> Result<Profile> {
    let for_triple: Vec<&Profile> = suite
        .profiles
        .iter()
        .filter(|profile| profile.target == TRIPLE)
        .collect();
    let defaults: Vec<&Profile> = for_triple
        .iter()
        .copied()
        .filter(|profile| profile.is_default)
        .collect();
    let named = std::env::var("DRIFTCHECK_PROFILE")
        .ok()
        .filter(|name| !name.is_empty());
    let profile = match (named, &for_triple[..], &defaults[..]) {
        (Some(name), ..) => suite.profile(&name)?,
        (None, [only], _) | (None, _, [only]) => only,
        (None, [], _) => {
            eprintln!(
                "note: no profile in arch-configs/ is for {TRIPLE}, so results must be exact"
            );
            return Ok(Profile::exact(TRIPLE));
        }
        (None, several, _) => {
            let names: Vec<&str> = several
                .iter()
                .map(|profile| profile.name.as_str())
                .collect();
            let advice = "give just one of them `default = true`, or set DRIFTCHECK_PROFILE";
            return Err(Error::new(format!(
                "the profiles {} are all for {TRIPLE}; {advice}",
                names.join(", ")
            )));
        }
    };
    build_facts::check(&build_facts::of_this_binary(), profile)
        .map_err(|cause| profile.place.error(cause))?;
    Ok(profile.clone())
}

fn bless_chosen(
    suite: &Suite,
    profile: &Profile,
    mut registry: &Registry,
    args: &Arguments,
) -> Result<()> {
    refuse_under_ci()?;
    let offers = registry.offers().clone();
    let is_chosen = |case: &Case| {
        let is_run = |kernel| {
            !args.is_filtered_out(&Test::test(format!("{}::{kernel}", case.id), || Ok(())))
        };
        let mut kernels = offers.for_case(case).peekable();
        if kernels.peek().is_none() {
            is_run(NO_KERNEL)
        } else {
            kernels.any(is_run)
        }
    };
    let is_filtered = args.filter.is_some() || !args.skip.is_empty();
    let blessing = Blessing {
        suite,
        only: is_filtered.then_some(&is_chosen as &dyn Fn(&Case) -> bool),
        check: false,
    };
    let changes = blessing.run(&mut |case| {
        let kernel = match &case.golden_from {
            Some(from) => (from.profile == profile.name).then_some(from.kernel.as_str()),
            None => Some(REFERENCE),
        };
        let kernel = kernel.filter(|kernel| offers.has(kernel, &case.op));
        Ok(kernel.map(|kernel| {
            registry
                .call(&Request::new(case, kernel), &case.inputs)
                .into_answer()
        }))
    })?;
    changes.iter().for_each(|change| eprintln!("{change}"));
    match changes
        .iter()
        .filter(|change| change.kind == Kind::Failed)
        .count()
    {
        0 => Ok(()),
        failed => Err(Error::new(format!(
            "{} could not be blessed",
            crate::error::count(failed, "case")
        ))),
    }
}

fn tests_of(context: &Arc<Context>, index: usize) -> Vec<Test> {
    let (case, profile, registry) = (
        &context.suite.cases[index],
        &context.profile,
        &context.registry,
    );
    let test = |kernel: &str| {
        let (context, kernel) = (Arc::clone(context), kernel.to_string());
        Test::ignorable_test(format!("{}::{kernel}", case.id), move || {
            run_trial(&context, index, &kernel)
        })
    };
    let tests: Vec<Test> = registry.offers().for_case(case).map(test).collect();
    if !tests.is_empty() {
        return tests;
    }
    let error = trial::no_kernel(profile, case);
    let test = Test::test(format!("{}::{NO_KERNEL}", case.id), move || {
        Err(error.into())
    });
    vec![test.with_ignored_flag(profile.skips(case) || !profile.drivers.is_empty())]
}

/// nextest learns which tests are ignored from the listing, and would show one that is declined later as passed.
/// So the kernels that may decline are asked now.
fn ignore_declined(context: &Context, tests: Vec<Test>) -> std::io::Result<Vec<Test>> {
    let Context {
        suite,
        profile,
        registry,
        precisions,
    } = context;
    let listing = super::divert_stdout()?;
    let mut declined = HashSet::new();
    for case in &suite.cases {
        let may_decline = |kernel: &&str| {
            profile
                .rules
                .iter()
                .any(|rule| rule.allows.unsupported && rule.concerns(case, kernel))
        };
        let trials = registry
            .offers()
            .for_case(case)
            .filter(may_decline)
            .map(|kernel| Trial::run(profile, case, kernel, &mut &*registry, precisions));
        declined.extend(
            trials
                .filter(|trial| trial.verdict.status == Status::Unsupported)
                .map(|trial| trial.name()),
        );
    }
    std::io::stdout().flush()?;
    rustix::stdio::dup2_stdout(listing)?;
    let mark = |test: Test| {
        if declined.contains(test.name()) {
            test.with_ignored_flag(true)
        } else {
            test
        }
    };
    Ok(tests.into_iter().map(mark).collect())
}

fn run_trial(context: &Context, index: usize, kernel: &str) -> Result<Completion, Failed> {
    let Context {
        suite,
        profile,
        registry,
        precisions,
    } = context;
    let trial = Trial::run(
        profile,
        &suite.cases[index],
        kernel,
        &mut &*registry,
        precisions,
    );
    match trial.verdict.status {
        Status::Unsupported => Ok(Completion::ignored_with(trial.headline())),
        status if status.passes() => Ok(Completion::Completed),
        _ => Err(trial.describe(Rerun::Cargo).into()),
    }
}

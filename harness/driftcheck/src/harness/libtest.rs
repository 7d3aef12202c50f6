//! Trials as the tests of a test binary.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use driftcheck_core::compare::Peer;
use libtest_mimic::{Completion, Failed, Trial as Test};

use super::arguments::TestArguments;
use super::failure_log::FailureLog;
use super::{blessing, profile_choice, stdout};
use crate::error::{Error, Result};
use crate::kernel::{Kernels, Offers, Registry};
use crate::mistakes::{did_you_mean, refuse};
use crate::suite::{Case, Profile, Rule, Suite};
use crate::trial::{Precisions, Roster, Status, Trial, check_rule_kernels, unknown_kernels};

/// Stands in the kernel's place in the name of a case that has none.
const NO_KERNEL: &str = "no-kernel";
/// The exit status of the standard harness when a test fails.
const TESTS_FAILED: u8 = 101;

/// What every test shares.
struct Context {
    suite: Suite,
    profile: Profile,
    registry: Registry,
    offers: Offers,
    precisions: Precisions,
    /// The position of the case, and the kernel, of each trial that was declined.
    declined: Mutex<Vec<(usize, String)>>,
    failures: FailureLog,
}

pub fn run(registry: Registry, root: &Path, bless: bool) -> Result<ExitCode> {
    let args = TestArguments::parse();
    let is_whole = args.only_case().is_none();
    let load = || match args.only_case() {
        Some(id) => Suite::load_part(root, Some(id)),
        None => Suite::load(root),
    };
    let suite = load()?;
    let mut context = Context {
        profile: profile_choice::choose(&suite)?,
        suite,
        offers: (&registry).offers().clone(),
        registry,
        precisions: Precisions::default(),
        declined: Mutex::default(),
        failures: FailureLog::default(),
    };
    if bless && !args.is_listing() {
        context.bless(&args)?;
        context.suite = load()?;
    }
    context.check_set_up(is_whole)?;

    let context = Arc::new(context);
    let positions = 0..context.suite.cases.len();
    let make_tests = || positions.flat_map(|at| tests_of(&context, at, &args));
    // Listing the ignored tests calls kernels, whose printing must stay out of the list.
    let tests: Vec<Test> = stdout::diverted(|| make_tests().collect()).map_err(Error::new)?;
    note_idle_filters(&args, &tests);
    let conclusion = args.run(tests);
    for note in context.failures.closing_notes(&context.profile) {
        eprintln!("note: {note}");
    }

    if is_whole && let Err(error) = refuse(context.declined_ops().iter().map(Error::new)) {
        eprintln!("{error}");
        return Ok(ExitCode::from(TESTS_FAILED));
    }
    Ok(conclusion.exit_code())
}

/// `cargo test` gives its filters to every test binary, so one that matches nothing here is not an
/// error.
fn note_idle_filters(args: &TestArguments, tests: &[Test]) {
    let names = || tests.iter().map(Test::name);
    for filter in args.filters() {
        if !names().any(|name| args.matches(filter, name)) {
            let hint = did_you_mean(filter, names());
            eprintln!("note: the filter `{filter}` matches none of driftcheck's tests{hint}");
        }
    }
}

fn test_name(case: &Case, kernel: &str) -> String {
    format!("{}::{kernel}", case.id)
}

fn tests_of(context: &Arc<Context>, position: usize, args: &TestArguments) -> Vec<Test> {
    let case = &context.suite.cases[position];

    let mut tests = Vec::new();
    for kernel in context.offers.for_case(case) {
        let name = test_name(case, kernel);
        let is_skipped =
            context.profile.binding_skip(case).is_some() || context.needs_the_command(case, kernel);
        // Whether a trial is declined shows only once it has run. nextest learns which tests are
        // ignored from the listing, and would show one that is declined later as passed, so
        // `--ignored` asks the kernel now.
        let is_asked = !is_skipped && args.wants_ignored() && args.chooses(&name);
        let is_ignored = is_skipped || (is_asked && context.declines(position, kernel));

        let context = Arc::clone(context);
        let kernel = kernel.to_string();
        let test = Test::ignorable_test(name, move || context.run_test(position, &kernel));
        tests.push(test.with_ignored_flag(is_ignored));
    }
    if tests.is_empty() {
        let error = context.roster().no_kernel(case);
        let test = Test::test(test_name(case, NO_KERNEL), move || Err(error.into()));
        tests.push(test.with_ignored_flag(context.excuses_no_kernel(case)));
    }
    tests
}

impl Context {
    fn roster(&self) -> Roster<'_> {
        Roster {
            profile: &self.profile,
            offers: &self.offers,
        }
    }

    /// With drivers in the profile, only `driftcheck run` sees every kernel.
    fn sees_every_kernel(&self) -> bool {
        self.profile.drivers.is_empty()
    }

    /// Whether a rule compares the trial with a kernel that this binary cannot call.
    fn needs_the_command(&self, case: &Case, kernel: &str) -> bool {
        let is_out_of_reach = |peer: &Peer| {
            let (profile, kernel) = peer.of(&self.profile.name, kernel);
            let may_be_a_driver = !self.sees_every_kernel() && !self.offers.has(kernel, &case.op);
            profile != self.profile.name || may_be_a_driver
        };
        let peers = self.profile.peers_for(case, kernel, None);
        peers.into_iter().any(is_out_of_reach)
    }

    fn excuses_no_kernel(&self, case: &Case) -> bool {
        self.profile.skips(case) || !self.sees_every_kernel()
    }

    /// `is_whole` says that every case of the suite is loaded.
    fn check_set_up(&self, is_whole: bool) -> Result<()> {
        let roster = self.roster();
        let cases = &self.suite.cases;
        if self.sees_every_kernel() {
            refuse(roster.missing_ops().iter().map(Error::new))?;
            roster.require_golden_sources(cases)?;
            check_rule_kernels(&self.suite.profiles, &[roster])?;
            // A case with no kernel at all fails as a test of its own.
            if self.suite.profiles.len() <= 1 {
                let runnable = cases.iter().filter(|case| !roster.lacks_kernel(case));
                unknown_kernels(runnable, &[roster])?;
            }
            if is_whole {
                roster.require_sound_rules(cases)?;
            }
        }
        let is_ignored = |case| match roster.kernels_for(case).next() {
            None => self.excuses_no_kernel(case),
            Some(_) => roster
                .kernels_for(case)
                .all(|kernel| self.needs_the_command(case, kernel)),
        };
        if is_whole && cases.iter().all(is_ignored) {
            return Err(Error::new(
                "every case is skipped, has no kernel in this binary or needs `driftcheck run`, \
                 so nothing would be checked",
            ));
        }
        Ok(())
    }

    fn bless(&self, args: &TestArguments) -> Result<()> {
        let is_chosen = |case: &Case| {
            let mut kernels: Vec<&str> = self.offers.for_case(case).collect();
            if kernels.is_empty() {
                kernels.push(NO_KERNEL);
            }
            let is_named = kernels
                .iter()
                .any(|kernel| args.chooses(&test_name(case, kernel)));
            let would_run = self.roster().kernels_for(case).next().is_some();
            is_named && !(args.wants_ignored() && would_run)
        };
        let only = args.is_filtered().then_some(&is_chosen as _);
        blessing::bless(&self.suite, &self.profile, &self.registry, only)
    }

    fn run_trial(&self, position: usize, kernel: &str) -> Trial<'_> {
        let case = &self.suite.cases[position];
        let mut registry = &self.registry;
        let trial = Trial::run(
            &self.profile,
            case,
            kernel,
            &mut registry,
            &self.precisions,
            &mut |_, _| None,
        );
        if trial.verdict.status == Status::Unsupported {
            self.declined().push((position, kernel.to_string()));
        }
        trial
    }

    fn run_test(&self, position: usize, kernel: &str) -> Result<Completion, Failed> {
        let trial = self.run_trial(position, kernel);
        match trial.verdict.status {
            Status::Unsupported => Ok(Completion::ignored_with(trial.headline())),
            status if status.passes() => Ok(Completion::Completed),
            _ => Err(self.failures.record(&trial).into()),
        }
    }

    /// Calls the kernel only if a rule would let it decline.
    fn declines(&self, position: usize, kernel: &str) -> bool {
        let case = &self.suite.cases[position];
        let allows_it = |rule: &Rule| rule.allows.unsupported;
        self.profile.rules.last(case, kernel, allows_it).is_some()
            && self.run_trial(position, kernel).verdict.status == Status::Unsupported
    }

    fn declined(&self) -> MutexGuard<'_, Vec<(usize, String)>> {
        self.declined.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The required ops of which a kernel has declined every case.
    fn declined_ops(&self) -> Vec<String> {
        let mut declined = self.declined();
        // Under `--ignored` a trial runs twice.
        declined.sort();
        declined.dedup();
        let cases = &self.suite.cases;
        let pairs = declined
            .iter()
            .map(|(at, kernel)| (&*cases[*at].op, &**kernel));
        self.roster().declined_ops(cases, pairs)
    }
}

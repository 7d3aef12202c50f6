//! A test binary's command line. `cargo test` hands the same arguments to every test binary, so
//! this takes what the standard harness takes, which is more than libtest-mimic does.

use clap::builder::Resettable;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, FormatSetting, Trial as Test};

/// Flags of the standard harness that change only how it schedules or times its tests.
const FLAGS_WITHOUT_EFFECT: [&str; 6] = [
    "ensure-time",
    "exclude-should-panic",
    "fail-fast",
    "force-run-in-process",
    "report-time",
    "shuffle",
];
/// No test has this name, as a case's name cannot hold a control character.
const NOT_CHOSEN: &str = "\0";

pub struct TestArguments {
    filters: Vec<String>,
    /// Its own `filter` is not used.
    mimic: Arguments,
}

impl TestArguments {
    /// Exits on a bad command line, as the standard harness does.
    pub fn parse() -> Self {
        let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
        let matches = Arguments::command()
            .mut_arg("filter", |arg| arg.action(ArgAction::Append).num_args(1..))
            .mut_arg("nocapture", |arg| {
                arg.visible_alias("no-capture").overrides_with("nocapture")
            })
            .mut_arg("quiet", |arg| arg.conflicts_with(Resettable::Reset))
            .mut_arg("test", |arg| arg.conflicts_with(Resettable::Reset))
            .args(FLAGS_WITHOUT_EFFECT.map(|name| hidden(name).action(ArgAction::SetTrue)))
            .arg(hidden("shuffle-seed"))
            .get_matches();
        let filters = matches.get_many::<String>("filter").unwrap_or_default();
        let mut mimic = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        mimic.filter = None;
        // With both, the standard harness runs tests and benchmarks, and there are no benchmarks
        // here.
        mimic.bench &= !mimic.test;
        // An explicit format wins over `--quiet`.
        mimic.quiet &= matches!(mimic.format, None | Some(FormatSetting::Terse));
        if mimic.test_threads.is_none() {
            let variable = std::env::var("RUST_TEST_THREADS");
            mimic.test_threads = variable.ok().and_then(|count| count.parse().ok());
        }
        Self {
            filters: filters.cloned().collect(),
            mimic,
        }
    }

    pub fn filters(&self) -> &[String] {
        &self.filters
    }

    pub fn is_listing(&self) -> bool {
        self.mimic.list
    }

    /// Whether only the ignored tests are wanted.
    pub fn wants_ignored(&self) -> bool {
        self.mimic.ignored
    }

    /// Whether any test may be left out.
    pub fn is_filtered(&self) -> bool {
        !self.filters.is_empty() || !self.mimic.skip.is_empty() || self.mimic.ignored
    }

    /// The id of the only case that can be chosen. nextest starts a process for each test in this
    /// way.
    pub fn only_case(&self) -> Option<&str> {
        match &self.filters[..] {
            [name] if self.mimic.exact => Some(name.rsplit_once("::").map_or(name, |(id, _)| id)),
            _ => None,
        }
    }

    pub fn matches(&self, filter: &str, name: &str) -> bool {
        if self.mimic.exact {
            name == filter
        } else {
            name.contains(filter)
        }
    }

    /// Whether the filters and `--skip` leave the test of this name in.
    pub fn chooses(&self, name: &str) -> bool {
        let matches = |filter: &String| self.matches(filter, name);
        let is_wanted = self.filters.is_empty() || self.filters.iter().any(matches);
        is_wanted && !self.mimic.skip.iter().any(matches)
    }

    /// Runs or lists the chosen ones among `tests`.
    pub fn run(&self, tests: Vec<Test>) -> libtest_mimic::Conclusion {
        // libtest-mimic knows just one filter, so the choosing is done here. It is given a stand-in
        // to skip for each test that is not chosen, which keeps its count of those right.
        let or_stand_in = |test: Test| {
            if self.chooses(test.name()) {
                test
            } else {
                Test::test(NOT_CHOSEN, || Err("this test was not chosen".into()))
            }
        };
        let arguments = Arguments {
            skip: vec![NOT_CHOSEN.to_string()],
            ..self.mimic.clone()
        };
        libtest_mimic::run(&arguments, tests.into_iter().map(or_stand_in).collect())
    }
}

//! Arguments that several commands take.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::Result;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Filter, Suite};
use driftcheck_engine::chosen::ChosenProfiles;
use driftcheck_engine::chosen_cases::ChosenCases;
use driftcheck_engine::drivers::Launch;
use driftcheck_engine::hosts::Host;
use driftcheck_engine::records::{self, Run};

use super::context::Context;

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Part of a test's name (case id, `::`, kernel), or a glob for all of it; there may be several
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Take each filter as a whole case id or test name
    #[arg(long)]
    exact: bool,
}

impl FilterArgs {
    pub fn filter(&self, suite: &Suite) -> Filter {
        self.among(&suite.cases)
    }

    pub fn among(&self, cases: &[Case]) -> Filter {
        Filter::new(&self.filters, self.exact).among(cases)
    }

    /// Loads as little of the suite at `root` as the filters allow.
    pub fn load(&self, root: &Path) -> Result<ChosenCases> {
        ChosenCases::load(root, Filter::new(&self.filters, self.exact))
    }

    pub fn load_whole(&self, root: &Path) -> Result<ChosenCases> {
        ChosenCases::load_whole(root, Filter::new(&self.filters, self.exact))
    }

    /// `command`, with these filters.
    pub fn repeat_in(&self, command: Invocation) -> Invocation {
        let add = if self.exact {
            Invocation::exact
        } else {
            Invocation::operand
        };
        self.filters.iter().map(String::as_str).fold(command, add)
    }
}

#[derive(clap::Args)]
pub struct ProfileArgs {
    /// A profile from arch-configs/; may be repeated [default: all]
    #[arg(long = "profile", value_name = "NAME")]
    names: Vec<String>,
}

impl ProfileArgs {
    /// `command`, with these profiles.
    pub fn repeat_in(&self, command: Invocation) -> Invocation {
        command.options("--profile", &self.names)
    }

    pub fn to_run<'a>(
        &self,
        suite: &'a Suite,
        launch: Launch,
        context: &Context,
    ) -> Result<ChosenProfiles<'a>> {
        context.runnable(suite, ChosenProfiles::among(suite, &self.names)?, launch)
    }
}

/// For the commands that read records.
#[derive(clap::Args)]
pub struct RecordArgs {
    #[command(flatten)]
    profiles: ProfileArgs,
    /// The folder of records [default: target/driftcheck in the suite]
    #[arg(long, value_name = "DIR")]
    records: Option<PathBuf>,
}

impl RecordArgs {
    /// Records may come from other machines, so a profile that cannot run here is left out only if it has none.
    pub fn read<'a>(&self, suite: &'a Suite, context: &Context) -> Result<Vec<Run<'a>>> {
        let (host, folder) = (Host::this(), self.folder(suite));
        let mut profiles = ChosenProfiles::among(suite, &self.profiles.names)?;
        let notice = profiles.leave_out(|profile| {
            let obstacle = host.obstacle(profile, Launch::default());
            obstacle.filter(|_| !records::has_any_of(&folder, profile))
        })?;
        context.closing.borrow_mut().extend(notice);
        records::read(suite, &profiles.list, &folder)
    }

    pub fn folder(&self, suite: &Suite) -> PathBuf {
        let usual = || records::folder(suite);
        self.records.clone().unwrap_or_else(usual)
    }

    /// Whether the profile of this name is to be read, which it is unless `--profile` names only
    /// others.
    pub fn takes(&self, profile: &str) -> bool {
        let names = &self.profiles.names;
        names.is_empty() || names.iter().any(|name| name == profile)
    }
}

#[derive(clap::Args)]
pub struct LaunchArgs {
    /// Build and run Rust kernels for other targets through `cross`
    #[arg(long)]
    cross: bool,
    /// Build Rust kernels for release
    #[arg(long)]
    release: bool,
}

impl LaunchArgs {
    pub fn get(&self) -> Launch {
        let Self { cross, release } = *self;
        Launch { cross, release }
    }
}

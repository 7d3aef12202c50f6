//! Arguments that several commands take.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::suite::{Filter, Profile, Suite};

use crate::chosen_cases::ChosenCases;
use crate::drivers::Session;
use crate::records::{self, Run};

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
        Filter::new(&self.filters, self.exact).among(&suite.cases)
    }

    /// Loads as little of the suite at `root` as the filters allow.
    pub fn load(&self, root: &Path) -> Result<ChosenCases> {
        ChosenCases::load(root, Filter::new(&self.filters, self.exact))
    }
}

#[derive(clap::Args)]
pub struct ProfileArgs {
    /// A profile from arch-configs/; may be repeated [default: all]
    #[arg(long = "profile", value_name = "NAME")]
    names: Vec<String>,
}

impl ProfileArgs {
    /// Whether the profiles were asked for by name.
    pub fn are_named(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn chosen<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Profile>> {
        all(self.names.iter().map(|name| suite.profile(name)))?;
        if suite.profiles.is_empty() {
            let folder = suite.root.join("arch-configs");
            return Err(Error::new(format!(
                "there are no profiles in {}",
                folder.display()
            )));
        }
        let is_chosen = |it: &&Profile| !self.are_named() || self.names.contains(&it.name);
        Ok(suite.profiles.iter().filter(is_chosen).collect())
    }
}

/// One case and one kernel, on some profiles.
#[derive(clap::Args)]
pub struct TestArgs {
    /// The case's file under cases/ without `.toml`, then `::`, then its name
    pub case_id: String,
    /// The kernel to run it on
    #[arg(long)]
    pub kernel: String,
    #[command(flatten)]
    pub profiles: ProfileArgs,
}

impl TestArgs {
    /// Whether the kernel is in `session`. A profile that was asked for by name must have it.
    pub fn is_offered(&self, session: &Session, op: &str) -> Result<bool> {
        match session.require(&self.kernel, op) {
            Err(error) if self.profiles.are_named() => Err(error),
            found => Ok(found.is_ok()),
        }
    }
}

/// For the commands that read records and run no kernel.
#[derive(clap::Args)]
pub struct RecordArgs {
    #[command(flatten)]
    profiles: ProfileArgs,
    /// The folder of records [default: target/driftcheck in the suite]
    #[arg(long, value_name = "DIR")]
    records: Option<PathBuf>,
}

impl RecordArgs {
    pub fn read<'a>(&self, suite: &'a Suite) -> Result<Vec<Run<'a>>> {
        records::read(suite, &self.profiles.chosen(suite)?, &self.folder(suite))
    }

    pub fn folder(&self, suite: &Suite) -> PathBuf {
        let usual = || records::folder(suite);
        self.records.clone().unwrap_or_else(usual)
    }

    /// Whether the profile of this name is to be read, which it is unless `--profile` names only others.
    pub fn takes(&self, profile: &str) -> bool {
        let names = &self.profiles.names;
        names.is_empty() || names.iter().any(|name| name == profile)
    }
}

//! One file for each subcommand. Each returns what it found as both text and JSON, and `main` prints one.

mod audit;
mod bless;
mod completions;
mod diff;
mod diff_base;
mod doctor;
mod eval;
mod explain;
mod import;
mod init;
mod init_targets;
mod init_templates;
mod report;
mod run;
mod shrink;
mod sweep;
mod sweep_result;

use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{Profile, Suite, find_root};

use crate::drivers::Session;
use crate::records::{self, Run};

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Audit(audit::Args),
    Sweep(sweep::Args),
    Shrink(shrink::Args),
    Bless(bless::Args),
    Eval(eval::Args),
    Report(report::Args),
    Init(init::Args),
    Import(import::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(&self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Diff(args) => diff::run(args, context),
            Self::Explain(args) => explain::run(args, context),
            Self::Audit(args) => audit::run(args, context),
            Self::Sweep(args) => sweep::run(args, context),
            Self::Shrink(args) => shrink::run(args, context),
            Self::Bless(args) => bless::run(args, context),
            Self::Eval(args) => eval::run(args),
            Self::Report(args) => report::run(args, context),
            Self::Init(args) => init::run(args, context),
            Self::Import(args) => import::run(args, context),
            Self::Doctor(args) => doctor::run(args, context),
            Self::Completions(args) => Ok(completions::run(args)),
        }
    }
}

pub struct Outcome {
    pub lines: Vec<String>,
    pub json: serde_json::Value,
    pub passed: bool,
}

pub struct Context {
    /// `--root`, as given.
    pub root: Option<PathBuf>,
    /// Whether the JSON will be printed, for a command whose JSON is costly.
    pub json: bool,
}

impl Context {
    fn folder(&self) -> Result<PathBuf> {
        self.root.as_ref().map_or_else(find_root, |root| {
            root.canonicalize().map_err(io_error(root))
        })
    }

    pub fn suite(&self) -> Result<Suite> {
        Suite::load(&self.folder()?)
    }

    /// Just the case `id`. If there is no such case, all of them, so that the error can name the nearest.
    pub fn suite_with(&self, id: &str) -> Result<Suite> {
        let part = Suite::load_part(&self.folder()?, Some(id))?;
        if part.cases.is_empty() {
            self.suite()
        } else {
            Ok(part)
        }
    }

    /// What a command that we print needs in order to find the same suite.
    pub fn root_args(&self) -> Vec<String> {
        self.root
            .iter()
            .flat_map(|root| ["--root".to_string(), root.display().to_string()])
            .collect()
    }
}

#[derive(clap::Args)]
pub struct ProfileArgs {
    /// A profile from arch-configs/; may be repeated [default: all]
    #[arg(long = "profile", value_name = "NAME")]
    names: Vec<String>,
}

impl ProfileArgs {
    pub fn chosen<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Profile>> {
        all(self.names.iter().map(|name| suite.profile(name)))?;
        if suite.profiles.is_empty() {
            return Err(Error::new(format!(
                "there are no profiles in {}",
                suite.root.join("arch-configs").display()
            )));
        }
        Ok(suite
            .profiles
            .iter()
            .filter(|profile| self.names.is_empty() || self.names.contains(&profile.name))
            .collect())
    }
}

/// One case and one kernel, on some profiles.
#[derive(clap::Args)]
pub struct TestArgs {
    /// The case's file under cases/ without `.toml`, then `::`, then its name
    case_id: String,
    /// The kernel to run it on
    #[arg(long)]
    kernel: String,
    #[command(flatten)]
    profiles: ProfileArgs,
}

impl TestArgs {
    /// Whether the kernel is in `session`. A profile that was asked for by name must have it.
    fn is_offered(&self, session: &Session, op: &str) -> Result<bool> {
        match session.require(&self.kernel, op) {
            Err(error) if !self.profiles.names.is_empty() => Err(error),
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
        let folder = self
            .records
            .clone()
            .unwrap_or_else(|| records::folder(suite));
        records::read(suite, &self.profiles.chosen(suite)?, &folder)
    }
}

//! One file for each subcommand. Each returns what it found as both text and JSON, and `main`
//! prints one.

mod audit;
mod bless;
mod completions;
mod context;
mod diff;
mod doctor;
mod eval;
mod explain;
mod import;
mod init;
mod locate;
mod probe;
mod propose;
mod report;
mod run;
mod shared_args;
mod shrink;
mod sweep;
mod test_args;
mod trace;

use driftcheck::internals::error::Result;
use driftcheck_engine::locate::remedy::compiler::SUBCOMMAND;

pub use self::context::{Context, Outcome};

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Probe(probe::Args),
    Locate(locate::Args),
    Propose(propose::Args),
    Audit(audit::Args),
    Sweep(sweep::Args),
    Shrink(shrink::Args),
    Trace(trace::Args),
    Bless(bless::Args),
    Eval(eval::Args),
    Report(report::Args),
    Init(init::Args),
    Import(import::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    #[command(name = SUBCOMMAND, hide = true)]
    Compile(locate::CompileArgs),
}

impl Command {
    pub fn run(&self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Diff(args) => diff::run(args, context),
            Self::Explain(args) => explain::run(args, context),
            Self::Probe(args) => probe::run(args, context),
            Self::Locate(args) => locate::run(args, context),
            Self::Compile(args) => locate::compile(args),
            Self::Propose(args) => propose::run(args, context),
            Self::Audit(args) => audit::run(args, context),
            Self::Sweep(args) => sweep::run(args, context),
            Self::Shrink(args) => shrink::run(args, context),
            Self::Trace(args) => trace::run(args, context),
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

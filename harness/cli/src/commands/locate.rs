//! `driftcheck locate`.

use std::ffi::OsString;
use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::Suite;
use driftcheck_engine::chosen::ChosenProfiles;
use driftcheck_engine::locate::remedy::compiler::compile_as_planned;
use driftcheck_engine::locate::{Contender, locate};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::LaunchArgs;
use crate::report::located;

/// Name the line and the instruction at which two sides part, and the change that makes them agree
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck locate dot::random --kernel mine --profile x86_64 --profile aarch64
  driftcheck locate dot::random --kernel scalar --kernel neon --profile aarch64")]
pub struct Args {
    /// A case's id
    #[arg(value_name = "CASE")]
    case: String,
    /// The kernel to run; give two to compare them
    #[arg(long = "kernel", value_name = "KERNEL", required = true)]
    kernels: Vec<String>,
    /// A profile from arch-configs/; give two to compare them
    #[arg(long = "profile", value_name = "NAME", required = true)]
    profiles: Vec<String>,
    /// Find only the places, and build nothing with other flags
    #[arg(long)]
    no_remedies: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

/// The name for each side.
fn pair<'a>(names: &'a [String], flag: &str) -> Result<[&'a str; 2]> {
    match names {
        [both] => Ok([both, both]),
        [first, second] => Ok([first, second]),
        _ => Err(Error::new(format!(
            "there are two sides, so give {flag} no more than twice"
        ))),
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (kernels, profiles) = (
        pair(&args.kernels, "--kernel")?,
        pair(&args.profiles, "--profile")?,
    );
    if kernels[0] == kernels[1] && profiles[0] == profiles[1] {
        return Err(Error::new(
            "there is only one side; give a second --profile or a second --kernel to compare it with",
        ));
    }
    let mut suite = Suite::load_part(&context.folder()?, Some(&args.case))?;
    if suite.cases.is_empty() {
        // Only the whole suite can suggest the nearest name.
        suite = context.suite()?;
    }
    let contender = |side: usize| {
        Ok::<_, Error>(Contender {
            profile: suite.profile(profiles[side])?,
            kernel: kernels[side],
        })
    };
    let contenders = [contender(0)?, contender(1)?];
    let named = ChosenProfiles::among(&suite, &args.profiles)?;
    context.runnable(&suite, named, args.launch.get())?;
    let found = locate(
        &suite,
        suite.case(&args.case)?,
        contenders,
        args.launch.get(),
        !args.no_remedies,
    )?;
    Ok(Outcome {
        lines: located::lines(&found),
        json: json!(found),
        passed: true,
    })
}

/// What `locate` has a build run in place of its compiler.
#[derive(clap::Args)]
pub struct CompileArgs {
    plan: PathBuf,
    compiler: String,
    #[arg(last = true)]
    words: Vec<OsString>,
}

/// It never returns an outcome, since a build reads what its compiler prints.
pub fn compile(args: &CompileArgs) -> Result<Outcome> {
    let has_compiled =
        compile_as_planned(&args.plan, &args.compiler, &args.words).map_err(Error::new)?;
    std::process::exit(i32::from(!has_compiled))
}

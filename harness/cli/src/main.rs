//! The `driftcheck` command.

mod commands;
mod help;
mod report;
mod terminal;
mod waiting;

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::{shell, targets};
use driftcheck_engine::json::other::ErrorJson;
use driftcheck_engine::progress;
use itertools::Itertools;

use crate::commands::{Command, Context};
use crate::terminal::{YELLOW, paint};

const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

const AFTER_HELP: &str = "\
Examples:
  driftcheck trace model.onnx   Compare a model on two machines, with no set-up
  driftcheck init --lang c      Start a suite here
  driftcheck run                Run every profile, and print the matrix
  driftcheck run quantize       Run only the tests with that in their names
  driftcheck diff               See where the architectures disagree
  driftcheck explain            See why
  driftcheck locate CASE ...    Find the line, and the flag that mends it
  driftcheck propose            Get the tightest rules that accept it

Exit status: 0 all is well, 1 a check failed, 2 the input or set-up is wrong.";

/// Shows where numeric kernels drift between architectures, and why.
#[derive(Parser)]
#[command(name = "driftcheck", version, after_help = AFTER_HELP)]
struct Cli {
    /// The suite's folder [default: the nearest one upward with cases/]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    targets::run_natively();
    if let Some(root) = &cli.root {
        shell::repeat_root(root);
    }
    // A script that reads the JSON may have joined stderr to it.
    progress::listen(waiting::OnStderr { may_log: !cli.json });
    let context = Context {
        root: cli.root,
        json: cli.json,
        closing: RefCell::default(),
    };
    match run_and_print(&cli.command, &context) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(CHECK_FAILED),
        Err(error) => {
            print_error(&error, &context);
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// Returns whether the command's checks passed.
fn run_and_print(command: &Command, context: &Context) -> Result<bool> {
    let mut outcome = command.run(context)?;
    let closing = context.closing.take();
    if context.json {
        if !closing.is_empty() {
            outcome.json["host_notices"] = closing.into();
        }
        terminal::print(&format!("{:#}", outcome.json))?;
    } else {
        let closing = closing.iter().map(|line| paint(YELLOW, line));
        terminal::print(&outcome.lines.into_iter().chain(closing).join("\n"))?;
    }
    Ok(outcome.passed)
}

fn print_error(error: &Error, context: &Context) {
    terminal::complain(error);
    if context.json {
        let errors = serde_json::json!(ErrorJson::new(error));
        // The error is on stderr already, and there is nowhere left to report another.
        let _ = terminal::print(&format!("{errors:#}"));
    }
}

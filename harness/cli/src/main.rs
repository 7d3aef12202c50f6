//! The `driftcheck` command.

mod analysis;
mod commands;
mod drivers;
mod json;
mod onnx;
mod records;
mod report;
mod save;
mod shrink;
mod sweep;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use commands::{Command, Context};

const AFTER_HELP: &str = "\
Examples:
  driftcheck init --lang c      Start a suite here
  driftcheck run                Run every profile, and print the matrix
  driftcheck diff               See where the architectures disagree
  driftcheck explain            See why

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
    let Cli {
        root,
        json,
        command,
    } = Cli::parse();
    let printed = command.run(&Context { root, json }).and_then(|outcome| {
        terminal::print(&if json {
            format!("{:#}", outcome.json)
        } else {
            outcome.lines.join("\n")
        })?;
        Ok(outcome.passed)
    });
    match printed {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            terminal::complain(&error);
            if json {
                let _ = terminal::print(&format!(
                    "{:#}",
                    serde_json::json!({ "errors": error.problems })
                ));
            }
            ExitCode::from(2)
        }
    }
}

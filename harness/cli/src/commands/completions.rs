//! `driftcheck completions`.

use clap::CommandFactory;

use super::context::Outcome;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  driftcheck completions bash > ~/.local/share/bash-completion/completions/driftcheck"
)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "driftcheck",
        &mut script,
    );
    let script = String::from_utf8_lossy(&script).into_owned();
    Outcome {
        json: serde_json::json!({ "script": script }),
        lines: vec![script],
        passed: true,
    }
}

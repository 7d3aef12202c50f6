//! Running one build command.

use std::io;
use std::process::{ExitStatus, Stdio};

use driftcheck::internals::error::Result;
use driftcheck::internals::shell;

use super::children::Group;
use super::program::Program;

const LINES_SHOWN: usize = 40;

/// Runs a build to its end, and returns what it printed.
pub fn run_build(build: &Program) -> Result<String> {
    let (status, printed) =
        run_logged(build).map_err(|cause| build.place.error(build.cannot_start(&cause)))?;
    if status.success() {
        return Ok(printed);
    }
    let is_cargo_json = |line: &str| line.starts_with("{\"reason\"");
    let lines: Vec<&str> = printed
        .lines()
        .filter(|line| !is_cargo_json(line))
        .collect();
    let last_lines = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n| ");
    let command = shell::command(&build.command);
    Err(build.place.error(format!(
        "the build `{command}` failed; `driftcheck doctor` checks the toolchain\n| {last_lines}"
    )))
}

/// The output goes to a file. A pipe would stay open for as long as any helper that the build
/// leaves behind, such as a compile server.
fn run_logged(build: &Program) -> io::Result<(ExitStatus, String)> {
    let log = tempfile::Builder::new().append(true).tempfile()?;
    let mut command = build.to_command();
    command
        .stdin(Stdio::null())
        .stdout(log.as_file().try_clone()?)
        .stderr(log.as_file().try_clone()?);
    let status = Group::spawn(command)?.leader.wait()?;
    let printed = std::fs::read(log.path())?;
    Ok((status, String::from_utf8_lossy(&printed).into_owned()))
}

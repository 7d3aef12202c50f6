//! Running one build command.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use driftcheck::internals::error::Result;
use driftcheck::internals::shell;

use super::children::Group;
use super::program::Program;

const LINES_SHOWN: usize = 40;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// Is told how many percent of a build are done, if the build says so as CMake's do.
pub type Reach<'a> = &'a (dyn Fn(u8) + Sync);

/// Runs a build to its end, and returns what it printed.
pub fn run_build(build: &Program, reach: Reach<'_>) -> Result<String> {
    let (status, printed) =
        run_logged(build, reach).map_err(|cause| build.place.error(build.cannot_start(&cause)))?;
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
fn run_logged(build: &Program, reach: Reach<'_>) -> io::Result<(ExitStatus, String)> {
    let log = tempfile::Builder::new().append(true).tempfile()?;
    let mut command = build.to_command();
    command
        .stdin(Stdio::null())
        .stdout(log.as_file().try_clone()?)
        .stderr(log.as_file().try_clone()?);
    let status = std::thread::scope(|scope| {
        let (_alive, ended) = mpsc::channel::<()>();
        let log = log.as_file();
        scope.spawn(move || {
            while ended.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                last_percentage(log).map(reach);
            }
        });
        Group::spawn(command)?.leader.wait()
    })?;
    let printed = std::fs::read(log.path())?;
    Ok((status, String::from_utf8_lossy(&printed).into_owned()))
}

/// From a line such as `[ 42%] Building …`, near the end of the log.
fn last_percentage(log: &File) -> Option<u8> {
    let mut end = [0; 4096];
    let start = log.metadata().ok()?.len().saturating_sub(end.len() as u64);
    let length = log.read_at(&mut end, start).ok()?;
    let percentage = |line: &str| {
        line.strip_prefix('[')?
            .split_once("%]")?
            .0
            .trim()
            .parse()
            .ok()
    };
    String::from_utf8_lossy(&end[..length])
        .lines()
        .rev()
        .find_map(percentage)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_last_line_with_a_percentage_says_how_far_a_build_is() {
        let mut log = tempfile::tempfile().unwrap();
        writeln!(log, "-- Configuring done").unwrap();
        assert_eq!(last_percentage(&log), None);
        writeln!(
            log,
            "{}[ 42%] Building b.o\nb.c:1: warning",
            "[  7%] Building a.o\n".repeat(500)
        )
        .unwrap();
        assert_eq!(last_percentage(&log), Some(42));
    }
}

//! Printing. Colour goes only to a terminal, and a closed pipe is not an error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::trial::Status;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// The lines of a rule's text, set off from the sentences around them.
pub fn quoted_rule(rule: &str) -> Vec<String> {
    let quote = |line| paint(DIM, format_args!("  {line}"));
    rule.lines().map(quote).collect()
}

pub fn style_of(status: Status) -> Style {
    match status {
        Status::Exact => GREEN,
        Status::Tolerated | Status::KnownFailure => YELLOW,
        Status::Unsupported => DIM,
        Status::Failed | Status::Crashed | Status::TimedOut => RED.bold(),
    }
}

pub fn print(text: &str) -> Result<()> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// A remark beside the output.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

pub fn complain(error: &Error) {
    for problem in &error.problems {
        note(format_args!("{} {problem}", paint(RED.bold(), "error:")));
    }
}

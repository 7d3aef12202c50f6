//! Keeping what kernels print out of a stdout that another program reads.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

/// Sends whatever is printed from now on to stderr, and returns the real stdout.
pub fn divert() -> io::Result<File> {
    let real = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(real.into())
}

/// Runs `work` with stdout diverted, and then restores it.
pub fn diverted<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let real = divert()?;
    let result = work();
    io::stdout().flush()?;
    rustix::stdio::dup2_stdout(real)?;
    Ok(result)
}

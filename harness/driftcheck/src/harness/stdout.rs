//! Keeping what kernels print out of a stdout that another program reads.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};

#[allow(
    unsafe_code,
    reason = "a crate for this one call would add seconds to each user's build"
)]
fn point_stdout_at(target: impl AsFd) -> io::Result<()> {
    // SAFETY: both descriptors are open, and stdout stays so.
    match unsafe { libc::dup2(target.as_fd().as_raw_fd(), libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Sends whatever is printed from now on to stderr, and returns the real stdout.
pub fn divert() -> io::Result<File> {
    let real = io::stdout().as_fd().try_clone_to_owned()?;
    point_stdout_at(io::stderr())?;
    Ok(real.into())
}

/// Runs `work` with stdout diverted, and then restores it.
pub fn diverted<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let real = divert()?;
    let result = work();
    io::stdout().flush()?;
    point_stdout_at(real)?;
    Ok(result)
}

//! Stopping a driver at an instruction, and reading and changing its registers.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod ptrace;
#[cfg(target_os = "linux")]
mod sleepers;
mod stub;

use std::collections::BTreeSet;
use std::io;

#[cfg(target_os = "linux")]
pub use self::sleepers::Sleepers;
pub use self::stub::Stub;
use super::instruction::Register;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// After a step, or at one of the addresses that were asked for.
    Paused,
    /// The driver has marked the start or the end of its kernel.
    Marked,
}

pub trait Debugger {
    /// Takes hold of a driver that is waiting for a request. It goes on running.
    fn attach(&mut self) -> io::Result<()>;

    fn step(&mut self) -> io::Result<Stop>;

    /// Runs to a mark, or to one of `addresses`. It must not be at one of those already.
    fn run_to(&mut self, addresses: &BTreeSet<u64>) -> io::Result<Stop>;

    /// Removes what `run_to` has left behind.
    fn clear(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Lets the driver go on by itself.
    fn release(&mut self) -> io::Result<()>;

    /// The register's bytes, lowest first.
    fn read(&mut self, register: Register) -> io::Result<Vec<u8>>;

    /// `bytes` has the length that `read` gives.
    fn write(&mut self, register: Register, bytes: &[u8]) -> io::Result<()>;
}

/// A debugger for a process on this machine's own CPU, if there is one for that.
pub fn native(process: u32) -> Option<Box<dyn Debugger>> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return Some(Box::new(ptrace::Ptrace::new(process)));
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    return Some(process).and(None);
}

fn ended() -> io::Error {
    io::Error::other("the driver ended")
}

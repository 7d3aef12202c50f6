//! Keeping a driver's other threads asleep while its kernel is watched.
//!
//! A watched call is so slow that a library's timers run out. Their threads would then wait for
//! the kernel's locks, or stop at its breakpoints, which qemu cannot bear from two threads at once.

use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

pub struct Sleepers(Vec<Pid>);

impl Sleepers {
    /// Holds them until it is dropped. A running thread may have a lock, and so is left alone.
    pub fn hold(process: u32) -> Self {
        let tasks = std::fs::read_dir(format!("/proc/{process}/task"))
            .into_iter()
            .flatten()
            .flatten();
        let sleeping = tasks.filter_map(|task| {
            let status = std::fs::read_to_string(task.path().join("status")).ok()?;
            let id = task.file_name().to_str()?.parse().ok()?;
            (id != process as i32 && status.contains("\nState:\tS")).then_some(Pid::from_raw(id))
        });
        let held = Vec::from_iter(
            sleeping.filter(|&thread| ptrace::seize(thread, Options::empty()).is_ok()),
        );
        for &thread in &held {
            let _ =
                ptrace::interrupt(thread).and_then(|()| waitpid(thread, Some(WaitPidFlag::__WALL)));
        }
        Self(held)
    }
}

impl Drop for Sleepers {
    fn drop(&mut self) {
        for &thread in &self.0 {
            // One that has been killed must be waited for, or its process could never be.
            let _ = ptrace::detach(thread, None)
                .or_else(|_| waitpid(thread, Some(WaitPidFlag::__WALL)).map(drop));
        }
    }
}

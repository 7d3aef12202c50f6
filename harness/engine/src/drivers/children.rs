//! Child processes that never outlive us. Each leads a session, so that its own children go with it. A session has no
//! terminal, so a prompt there fails at once, where it would stop a background group for good.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// Time for a runner such as ssh or podman to pass SIGTERM on.
const GRACE: Duration = Duration::from_millis(200);

/// Every group that is alive.
fn groups() -> MutexGuard<'static, Vec<Pid>> {
    static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The children's groups are not the terminal's, so Ctrl-C reaches only us, and we have to pass it on.
fn pass_on_signals() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])
    else {
        return;
    };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else {
            return;
        };
        // The lock is held until we exit, so that no driver is restarted and no trial is recorded as crashed.
        let groups = groups();
        for (sent, pause) in [(Signal::TERM, GRACE), (Signal::KILL, GRACE / 10)] {
            for &group in groups.iter() {
                let _ = kill_process_group(group, sent);
            }
            std::thread::sleep(pause);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    });
}

/// A child and all of its own children. Dropping it ends them.
pub struct Group {
    pub leader: Box<dyn ChildWrapper>,
    id: Pid,
}

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        static WATCH: Once = Once::new();
        WATCH.call_once(pass_on_signals);
        let mut groups = groups();
        // The wrapper would wait for the whole group, and a build may leave a helper behind.
        let leader = CommandWrap::from(command)
            .wrap(ProcessSession)
            .spawn()?
            .into_inner();
        let id = Pid::from_raw(leader.id() as i32).expect("a child's id is not 0");
        groups.push(id);
        Ok(Self { leader, id })
    }

    /// How the leader ended, if it does within `patience`.
    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.leader.try_wait() {
                Ok(None) if start.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(1))
                }
                ended => return ended.ok().flatten(),
            }
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let group = self.id;
        let _ = kill_process_group(group, Signal::TERM);
        self.wait(GRACE);
        let _ = kill_process_group(group, Signal::KILL);
        let _ = self.leader.wait();
        groups().retain(|&other| other != group);
    }
}

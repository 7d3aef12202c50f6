//! A driver's three pipes, as one stream with a deadline. Its stderr is drained whenever we wait.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

use super::children::Group;

const STDERR_KEPT: usize = 2000;
const STDERR_LINES: usize = 12;
/// How often to look whether the driver has died while a child of its own holds the pipes open.
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

/// A small trial is answered sooner than a sleeping process wakes.
const STAY_AWAKE: Duration = Duration::from_micros(100);

pub struct Wire {
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    stderr_end: Vec<u8>,
    deadline: Instant,
    group: Group,
}

impl Wire {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut group = Group::spawn(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
        )?;
        let leader = &mut group.leader;
        let (Some(stdin), Some(stdout), Some(stderr)) = (
            leader.stdin.take(),
            leader.stdout.take(),
            leader.stderr.take(),
        ) else {
            unreachable!("all three are piped")
        };
        ioctl_fionbio(&stdin, true)
            .and(ioctl_fionbio(&stdout, true))
            .and(ioctl_fionbio(&stderr, true))?;
        // A whole batch of a sweep then crosses in one go. Smaller pipes only cost time.
        #[cfg(target_os = "linux")]
        let _ = (
            rustix::pipe::fcntl_setpipe_size(&stdin, 1 << 19),
            rustix::pipe::fcntl_setpipe_size(&stdout, 1 << 19),
        );
        Ok(Self {
            stdin: Some(stdin),
            stdout,
            stderr: Some(stderr),
            stderr_end: Vec::new(),
            deadline: Instant::now(),
            group,
        })
    }

    /// Starts an exchange that may take `time`.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now() + time;
    }

    /// False once there is nothing more for now.
    fn drain_stderr(&mut self) -> bool {
        let mut buffer = [0; 1 << 16];
        match self.stderr.as_mut().map(|stderr| stderr.read(&mut buffer)) {
            Some(Ok(0)) => self.stderr = None,
            Some(Ok(count)) => {
                self.stderr_end
                    .extend(&buffer[count.saturating_sub(STDERR_KEPT)..count]);
                self.stderr_end
                    .drain(..self.stderr_end.len().saturating_sub(STDERR_KEPT));
                return true;
            }
            _ => {}
        }
        false
    }

    /// Waits until stdin can be written or stdout read.
    fn wait(&mut self, to_write: bool) -> io::Result<()> {
        loop {
            if Instant::now() > self.deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            let has_ended = self.group.wait(Duration::ZERO).is_some();
            let mut watched = vec![match &self.stdin {
                Some(stdin) if to_write => PollFd::new(stdin, PollFlags::OUT),
                _ => PollFd::new(&self.stdout, PollFlags::IN),
            }];
            watched.extend(
                self.stderr
                    .iter()
                    .map(|stderr| PollFd::new(stderr, PollFlags::IN)),
            );
            rustix::io::retry_on_intr(|| poll(&mut watched, Some(&GLANCE)))?;
            let [is_ready, has_logged] =
                [0, 1].map(|at| watched.get(at).is_some_and(|fd| !fd.revents().is_empty()));
            if has_logged {
                self.drain_stderr();
            }
            if is_ready {
                return Ok(());
            } else if has_ended {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Whether the driver has written something that nobody asked for.
    pub fn has_surplus(&mut self) -> bool {
        self.stdout.read(&mut [0]).is_ok_and(|count| count > 0)
    }

    /// Lets the driver end by itself, if it does so within `patience`.
    pub fn close(&mut self, patience: Duration) -> Option<ExitStatus> {
        self.stdin = None;
        self.allow(patience);
        let _ = self.read(&mut [0]);
        self.group
            .wait(self.deadline.saturating_duration_since(Instant::now()))
    }

    pub fn stderr_lines(&mut self) -> Vec<String> {
        // Bounded, since a flood never runs dry.
        (0..32).find(|_| !self.drain_stderr());
        let text = String::from_utf8_lossy(&self.stderr_end);
        let lines: Vec<String> = text
            .lines()
            .map(|line| line.replace(char::is_control, " "))
            .collect();
        lines[lines.len().saturating_sub(STDERR_LINES)..].to_vec()
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            match self.stdout.read(buffer) {
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock && start.elapsed() < STAY_AWAKE =>
                {
                    std::thread::yield_now()
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(false)?,
                done => return done,
            }
        }
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self
                .stdin
                .as_mut()
                .ok_or(ErrorKind::BrokenPipe)?
                .write(bytes)
            {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(true)?,
                done => return done,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! A driver's three pipes, as one stream with a deadline. Its stderr is drained whenever we wait.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

use super::children::Group;

const STDERR_KEPT: usize = 2000;
const STDERR_LINES: usize = 12;
const LAST_STDERR_READS: usize = 32;
/// The pauses between looks at a driver that is about to exit.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// How often to look whether the driver has died while a child of its own holds the pipes open.
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

/// How long to keep looking for a reply before sleeping. A small trial is answered sooner than a sleeping process wakes.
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
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut group = Group::spawn(command)?;
        let stdin = group.leader.stdin().take().expect("stdin is piped");
        let stdout = group.leader.stdout().take().expect("stdout is piped");
        let stderr = group.leader.stderr().take().expect("stderr is piped");
        for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(pipe, true)?;
        }
        // A whole batch of a sweep then crosses in one go. If the system refuses, that only costs time.
        #[cfg(target_os = "linux")]
        for pipe in [stdin.as_fd(), stdout.as_fd()] {
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 19);
        }
        Ok(Self {
            stdin: Some(stdin),
            stdout,
            stderr: Some(stderr),
            stderr_end: Vec::new(),
            deadline: Instant::now(),
            group,
        })
    }

    pub fn process_id(&self) -> u32 {
        self.group.leader.id()
    }

    /// How many bytes the stdin pipe holds.
    pub fn capacity(&self) -> usize {
        #[cfg(target_os = "linux")]
        if let Some(Ok(size)) = self.stdin.as_ref().map(rustix::pipe::fcntl_getpipe_size) {
            return size;
        }
        rustix::pipe::PIPE_BUF
    }

    /// Starts an exchange that may take `time`.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now() + time;
    }

    /// Reads some of stderr, and keeps its end. Returns false once there is nothing more for now.
    fn drain_stderr(&mut self) -> bool {
        let Some(stderr) = &mut self.stderr else {
            return false;
        };
        let mut buffer = [0; 1 << 16];
        match stderr.read(&mut buffer) {
            Ok(0) => {
                self.stderr = None;
                false
            }
            Ok(count) => {
                self.stderr_end.extend(&buffer[..count]);
                let excess = self.stderr_end.len().saturating_sub(STDERR_KEPT);
                self.stderr_end.drain(..excess);
                true
            }
            Err(_) => false,
        }
    }

    /// Waits until stdin can be written (for `PollFlags::OUT`) or stdout can be read (for `PollFlags::IN`).
    fn wait(&mut self, wanted: PollFlags) -> io::Result<()> {
        while Instant::now() <= self.deadline {
            // This is asked before polling, so that whatever the driver wrote before it ended is still seen.
            let has_ended = self.group.wait(Duration::ZERO).is_some();
            let pipe = match &self.stdin {
                Some(stdin) if wanted == PollFlags::OUT => PollFd::new(stdin, wanted),
                _ => PollFd::new(&self.stdout, wanted),
            };
            let mut watched = vec![pipe];
            if let Some(stderr) = &self.stderr {
                watched.push(PollFd::new(stderr, PollFlags::IN));
            }
            rustix::io::retry_on_intr(|| poll(&mut watched, Some(&GLANCE)))?;
            let has_event = |fd: &PollFd<'_>| !fd.revents().is_empty();
            let is_ready = has_event(&watched[0]);
            if watched.get(1).is_some_and(has_event) {
                self.drain_stderr();
            }
            if is_ready {
                return Ok(());
            }
            if has_ended {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    /// Whether stdout has bytes waiting. It uses one up, and never waits.
    pub fn has_output(&mut self) -> bool {
        self.stdout.read(&mut [0]).is_ok_and(|count| count > 0)
    }

    /// Whether some of what was sent is still in the pipe.
    pub fn has_unread_input(&self) -> bool {
        self.stdin.as_ref().is_some_and(|stdin| {
            // At a pipe's writing end, Linux tells that through FIONREAD, and macOS as the file's size.
            if cfg!(target_os = "linux") {
                rustix::io::ioctl_fionread(stdin).is_ok_and(|bytes| bytes > 0)
            } else {
                rustix::fs::fstat(stdin).is_ok_and(|status| status.st_size > 0)
            }
        })
    }

    /// Closes stdin, and gives the driver `patience` to end. Returns whether it wrote anything more to stdout.
    pub fn close(&mut self, patience: Duration) -> bool {
        self.stdin = None;
        self.allow(patience);
        self.read(&mut [0]).is_ok_and(|count| count > 0)
    }

    /// How the driver ended, if it does so within the time that `close` gave it.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let mut pause = FIRST_PAUSE;
        loop {
            let status = self.group.wait(Duration::ZERO);
            if status.is_some() || Instant::now() > self.deadline {
                return status;
            }
            // A driver that has closed its stdout may still be blocked on a full stderr.
            if !self.drain_stderr() {
                std::thread::sleep(pause);
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    /// The last lines of stderr.
    pub fn stderr_lines(&mut self) -> Vec<String> {
        // The reads are counted, since a driver that floods stderr never runs dry.
        for _ in 0..LAST_STDERR_READS {
            if !self.drain_stderr() {
                break;
            }
        }
        let text = String::from_utf8_lossy(&self.stderr_end);
        // qemu says this of the parts of an x86 CPU that no program can use.
        let is_news = |line: &&str| !line.contains("TCG doesn't support requested feature");
        let lines: Vec<&str> = text.lines().filter(is_news).collect();
        let last = &lines[lines.len().saturating_sub(STDERR_LINES)..];
        last.iter()
            .map(|line| line.replace(char::is_control, " "))
            .collect()
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            match self.stdout.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                done => return done,
            }
            if start.elapsed() < STAY_AWAKE {
                std::thread::yield_now();
            } else {
                self.wait(PollFlags::IN)?;
            }
        }
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let stdin = self.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?;
            match stdin.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(PollFlags::OUT)?,
                done => return done,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

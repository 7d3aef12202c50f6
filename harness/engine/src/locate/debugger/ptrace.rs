//! Linux's ptrace, on x86_64. It is ten times as fast as a stub, and sees the real CPU.

use std::collections::BTreeSet;
use std::io;

use nix::libc::{self, user_regs_struct};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::{Debugger, Stop, ended};
use crate::locate::instruction::Register;

const NT_X86_XSTATE: usize = 0x202;
const LARGEST_STATE: usize = 1 << 14;
/// Where the saved state has `xmm0`, and the bits that say which of its components are in use.
const XMM_START: usize = 160;
const IN_USE_START: usize = 512;
/// Those components, by Intel's numbers.
const XMM: u32 = 1;
const YMM_UPPER: u32 = 2;
const ZMM_UPPER: u32 = 6;
const ZMM_FROM_16: u32 = 7;

pub struct Ptrace {
    process: Pid,
    /// Each component that this CPU has, and its start. AMD and Intel lay them out differently.
    components: Vec<(u32, usize)>,
    is_stopped: bool,
    general: Option<user_regs_struct>,
    state: Option<Vec<u8>>,
}

fn field(all: &mut user_regs_struct, register: Register) -> &mut u64 {
    let user_regs_struct {
        rax,
        rcx,
        rdx,
        rbx,
        rsp,
        rbp,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rip,
        eflags,
        ..
    } = all;
    let general = [
        rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15,
    ];
    match register {
        Register::General(number) => general
            .into_iter()
            .nth(number.into())
            .expect("there are 16"),
        Register::Counter => rip,
        _ => eflags,
    }
}

impl Ptrace {
    pub fn new(process: u32) -> Self {
        let mut components = vec![(XMM, XMM_START)];
        if let Some(extended) = raw_cpuid::CpuId::new().get_extended_state_info() {
            components.extend(
                extended
                    .iter()
                    .map(|part| (part.subleaf, part.offset() as usize)),
            );
        }
        Self {
            process: Pid::from_raw(process as i32),
            components,
            is_stopped: false,
            general: None,
            state: None,
        }
    }

    /// The component, start and size of each piece of a vector register, lowest first.
    fn pieces(&self, number: u8) -> Vec<(u32, usize, usize)> {
        let sizes: &[_] = match number {
            0..16 => &[(XMM, 16), (YMM_UPPER, 16), (ZMM_UPPER, 32)],
            _ => &[(ZMM_FROM_16, 64)],
        };
        let place = |&(component, size): &(u32, usize)| {
            let (_, start) = self
                .components
                .iter()
                .find(|(known, _)| *known == component)?;
            Some((component, start + usize::from(number % 16) * size, size))
        };
        sizes.iter().map_while(place).collect()
    }

    /// Gets or sets the saved state of the vector registers, and cuts `state` to its true size.
    #[allow(
        unsafe_code,
        reason = "no crate has this request, and gdbserver 13 misreads AMD's layout"
    )]
    fn transfer(&self, is_to_set: bool, state: &mut Vec<u8>) -> io::Result<()> {
        let request = if is_to_set {
            libc::PTRACE_SETREGSET
        } else {
            libc::PTRACE_GETREGSET
        };
        let mut buffer = libc::iovec {
            iov_base: state.as_mut_ptr().cast(),
            iov_len: state.len(),
        };
        // SAFETY: the kernel touches only `buffer`, and the `iov_len` bytes that it points to.
        let result = unsafe {
            libc::ptrace(
                request,
                self.process.as_raw(),
                NT_X86_XSTATE,
                &raw mut buffer,
            )
        };
        nix::errno::Errno::result(result)?;
        state.truncate(buffer.iov_len);
        Ok(())
    }

    fn state(&mut self) -> io::Result<&mut Vec<u8>> {
        if self.state.is_none() {
            let mut state = vec![0; LARGEST_STATE];
            self.transfer(false, &mut state)?;
            self.state = Some(state);
        }
        Ok(self.state.as_mut().expect("it was just read"))
    }

    fn general(&mut self) -> io::Result<&mut user_regs_struct> {
        if self.general.is_none() {
            self.general = Some(ptrace::getregs(self.process)?);
        }
        Ok(self.general.as_mut().expect("they were just read"))
    }

    fn resume(&mut self, go: fn(Pid, Option<Signal>) -> nix::Result<()>) -> io::Result<Stop> {
        (self.general, self.state) = (None, None);
        if self.is_stopped {
            go(self.process, None)?;
        }
        self.is_stopped = true;
        loop {
            match waitpid(self.process, Some(WaitPidFlag::__WALL))? {
                WaitStatus::Stopped(_, Signal::SIGTRAP) => return Ok(Stop::Paused),
                WaitStatus::Stopped(_, Signal::SIGUSR2) => return Ok(Stop::Marked),
                WaitStatus::Stopped(_, other) => go(self.process, Some(other))?,
                // Its end could not be waited for while its other threads are held.
                WaitStatus::PtraceEvent(.., libc::PTRACE_EVENT_EXIT) => {
                    return self.release().and(Err(ended()));
                }
                WaitStatus::PtraceEvent(..) => go(self.process, None)?,
                _ => return Err(ended()),
            }
        }
    }
}

impl Debugger for Ptrace {
    fn attach(&mut self) -> io::Result<()> {
        self.is_stopped = false;
        ptrace::seize(
            self.process,
            Options::PTRACE_O_EXITKILL | Options::PTRACE_O_TRACEEXIT,
        )
        .map_err(|cause| io::Error::other(format!("this system does not allow ptrace ({cause})")))
    }

    fn step(&mut self) -> io::Result<Stop> {
        self.resume(ptrace::step)
    }

    /// Steps are quick enough, and unlike breakpoints they leave the code as it is for other threads.
    fn run_to(&mut self, addresses: &BTreeSet<u64>) -> io::Result<Stop> {
        if addresses.is_empty() {
            return self.resume(ptrace::cont);
        }
        loop {
            let stop = self.step()?;
            if stop == Stop::Marked || addresses.contains(&self.general()?.rip) {
                return Ok(stop);
            }
        }
    }

    fn release(&mut self) -> io::Result<()> {
        Ok(ptrace::detach(self.process, None)?)
    }

    fn read(&mut self, register: Register) -> io::Result<Vec<u8>> {
        let Register::Vector(number) = register else {
            return Ok(field(self.general()?, register).to_le_bytes().to_vec());
        };
        let pieces = self.pieces(number);
        let state = self.state()?;
        let bytes = pieces
            .into_iter()
            .map_while(|(_, start, size)| state.get(start..start + size));
        Ok(Vec::from_iter(bytes).concat())
    }

    fn write(&mut self, register: Register, mut bytes: &[u8]) -> io::Result<()> {
        let Register::Vector(number) = register else {
            let mut general = *self.general()?;
            *field(&mut general, register) =
                u64::from_le_bytes(bytes.try_into().map_err(io::Error::other)?);
            self.general = None;
            return Ok(ptrace::setregs(self.process, general)?);
        };
        let mut state = self.state()?.clone();
        for (component, start, size) in self.pieces(number) {
            let Some(piece) = bytes.split_off(..size) else {
                break;
            };
            state[start..start + size].copy_from_slice(piece);
            state[IN_USE_START] |= 1 << component;
        }
        self.state = None;
        self.transfer(true, &mut state)
    }
}

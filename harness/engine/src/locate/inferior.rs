//! A driver's process under a debugger: starting it, and reading and writing its operands.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use driftcheck::internals::kernel::Request;
use driftcheck::internals::targets::TRIPLE;
use driftcheck_core::tensor::Tensor;
use rustix::process::{Pid, Signal, getsid, kill_process};

use super::debugger::{self, Debugger, Stop, Stub};
use super::instruction::{Address, InstructionSet, Operand, Register, Relation, Storage};
use super::located::Obstacle;
use super::value::{Value, little_endian};
use crate::drivers::{Process, Program};

/// Where qemu is told to put the guest's memory, so that its addresses can be found in the host's.
const GUEST_BASE: u64 = 1 << 40;
const BETWEEN_TRIES_TO_CONNECT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub enum Patience {
    InAll(Duration),
    ForEachStep(Duration),
}

pub struct Inferior {
    pub debugger: Box<dyn Debugger>,
    pub set: InstructionSet,
    pub id: u32,
    /// What to add to one of its addresses to get the process's own.
    pub base: u64,
    memory: File,
    has_moved: Arc<AtomicBool>,
}

/// Starts a process, and calls the kernel once so that it has loaded all that it needs. Returns its id too.
fn start_and_call(
    program: &Program,
    request: &Request,
    inputs: &[Tensor],
) -> Result<(Process, u32), Obstacle> {
    let (mut process, greeting) =
        Process::start(program).map_err(|fault| Obstacle::Failed(fault.into_reply().account()))?;
    // A process on another machine or in a container has an id that means something else here.
    let session_of = |id: u32| getsid(Some(Pid::from_raw(id as i32)?)).ok();
    let is_ours =
        |&id: &u32| session_of(id).is_some() && session_of(id) == session_of(process.id());
    let id = greeting
        .process
        .filter(is_ours)
        .ok_or(Obstacle::Elsewhere)?;
    process.send(program, request, inputs)?;
    process.receive(program, request)?;
    Ok((process, id))
}

fn start_under_qemu(
    program: &Program,
    set: InstructionSet,
    request: &Request,
    inputs: &[Tensor],
) -> Result<(Process, u32, Stub), Obstacle> {
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("gdb");
    let mut program = program.clone();
    program
        .env
        .insert("QEMU_GDB".to_string(), socket.display().to_string());
    program
        .env
        .insert("QEMU_GUEST_BASE".to_string(), format!("{GUEST_BASE:#x}"));
    thread::scope(|scope| {
        let starting = scope.spawn(|| start_and_call(&program, request, inputs));
        let mut stub: Option<Stub> = None;
        while !starting.is_finished() {
            match &mut stub {
                // If the guest has ended, the other thread says how.
                Some(stub) => {
                    if stub.pass_on_signal().is_err() {
                        break;
                    }
                }
                None => match UnixStream::connect(&socket) {
                    Ok(stream) => stub = Some(Stub::start(stream, set)?),
                    Err(_) => thread::sleep(BETWEEN_TRIES_TO_CONNECT),
                },
            }
        }
        let (process, id) = starting.join().expect("starting does not panic")?;
        Ok((process, id, stub.ok_or(Obstacle::Elsewhere)?))
    })
}

impl Inferior {
    /// Starts another process of `program`, which has answered `request` once when this returns.
    pub fn start(
        program: &Program,
        target: &str,
        request: &Request,
        inputs: &[Tensor],
    ) -> Result<(Process, Self), Obstacle> {
        let set = InstructionSet::of_triple(target).ok_or(Obstacle::Architecture)?;
        if program.container.is_some() {
            return Err(Obstacle::Elsewhere);
        }
        let is_emulated =
            program.start_on(target).names_qemu() || InstructionSet::of_triple(TRIPLE) != Some(set);
        let (process, id, debugger, base) = if is_emulated {
            let (process, id, stub) = start_under_qemu(program, set, request, inputs)?;
            (process, id, Box::new(stub) as Box<dyn Debugger>, GUEST_BASE)
        } else {
            let (process, id) = start_and_call(program, request, inputs)?;
            (process, id, debugger::native(id).ok_or(Obstacle::Host)?, 0)
        };
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{id}/mem"))?;
        Ok((
            process,
            Self {
                debugger,
                set,
                id,
                base,
                memory,
                has_moved: Arc::default(),
            },
        ))
    }

    /// Until the result is dropped, the process is ended if it takes longer than `patience`.
    pub fn watchdog(&self, patience: Patience) -> mpsc::Sender<()> {
        let (Patience::InAll(time) | Patience::ForEachStep(time)) = patience;
        let (alive, ended) = mpsc::channel();
        let (id, has_moved) = (self.id, self.has_moved.clone());
        thread::spawn(move || {
            while ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                if matches!(patience, Patience::InAll(_))
                    || !has_moved.swap(false, Ordering::Relaxed)
                {
                    return kill(id);
                }
            }
        });
        alive
    }

    pub fn step(&mut self) -> io::Result<Stop> {
        self.has_moved.store(true, Ordering::Relaxed);
        self.debugger.step()
    }

    pub fn run_to_mark(&mut self) -> io::Result<()> {
        while self.debugger.run_to(&BTreeSet::new())? != Stop::Marked {}
        Ok(())
    }

    pub fn number_in(&mut self, register: Register) -> io::Result<u64> {
        Ok(little_endian(&self.debugger.read(register)?))
    }

    /// Up to `length` bytes, since the memory may end sooner.
    pub fn memory_at(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self
            .memory
            .read_at(&mut bytes, self.base.wrapping_add(address));
        bytes.truncate(read.unwrap_or(0));
        bytes
    }

    /// `operand`, with any address worked out from the registers as they are now.
    pub fn resolve(&mut self, mut operand: Operand) -> io::Result<Operand> {
        if let Storage::Memory(Address {
            displacement,
            terms,
        }) = &mut operand.storage
        {
            for (number, scale) in std::mem::take(terms).into_iter().flatten() {
                let term = self
                    .number_in(Register::General(number))?
                    .wrapping_mul(scale);
                *displacement = displacement.wrapping_add(term);
            }
        }
        Ok(operand)
    }

    pub fn read(&mut self, operand: Operand) -> io::Result<Vec<Value>> {
        let bytes = match self.resolve(operand)?.storage {
            Storage::Register(Register::Flags, _) => {
                let (mask, outcomes) = self.set.comparison_flags();
                let flags = self.number_in(Register::Flags)? & mask;
                let outcome = outcomes.iter().position(|&known| known == flags);
                return Ok(Vec::from_iter(
                    outcome.map(|at| Value::of_relation(Relation::ALL[at])),
                ));
            }
            Storage::Register(register, start) => {
                let whole = self.debugger.read(register)?;
                whole
                    .into_iter()
                    .skip(start)
                    .take(operand.bytes())
                    .collect()
            }
            Storage::Memory(address) => self.memory_at(address.displacement, operand.bytes()),
        };
        Ok(Value::each_in(&bytes, operand.dtype))
    }

    /// `operand` has been resolved.
    pub fn write(&mut self, operand: Operand, lane: usize, value: Value) -> io::Result<()> {
        let size = operand.dtype.size();
        let mut bits = value.bits;
        if operand.storage == Storage::Register(Register::Flags, 0) {
            let (mask, outcomes) = self.set.comparison_flags();
            bits = self.number_in(Register::Flags)? & !mask | outcomes[value.relation() as usize];
        }
        let bytes = &bits.to_le_bytes()[..size];
        match operand.storage {
            Storage::Register(register, start) => {
                let mut whole = self.debugger.read(register)?;
                whole[start + lane * size..][..size].copy_from_slice(bytes);
                self.debugger.write(register, &whole)
            }
            Storage::Memory(address) => self.memory.write_all_at(
                bytes,
                self.base + address.displacement + (lane * size) as u64,
            ),
        }
    }
}

fn kill(id: u32) {
    if let Some(id) = Pid::from_raw(id as i32) {
        let _ = kill_process(id, Signal::KILL);
    }
}

/// A process under a debugger stops at the signal that would end another.
impl Drop for Inferior {
    fn drop(&mut self) {
        // The memory of one that has ended reads as empty, and its id may be another's by now.
        if !self
            .memory
            .read_at(&mut [0], 0)
            .is_ok_and(|count| count == 0)
        {
            kill(self.id);
        }
    }
}

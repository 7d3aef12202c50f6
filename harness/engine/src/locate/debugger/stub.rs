//! gdb's remote protocol, as qemu speaks it on a Unix socket.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use xmlparser::{Token, Tokenizer};

use super::{Debugger, Stop, ended};
use crate::locate::instruction::{InstructionSet, Register};

/// gdb's own numbers for SIGTRAP and SIGUSR2.
const TRAP: &str = "05";
const MARK: &str = "1f";
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 2_000_000,
};

pub struct Stub {
    socket: BufReader<UnixStream>,
    set: InstructionSet,
    /// Each register's number, by its name.
    numbers: HashMap<String, usize>,
    next_number: usize,
    breakpoints: BTreeSet<u64>,
    is_stopped: bool,
    /// The registers that have been read since the last stop.
    known: HashMap<Register, Vec<u8>>,
}

impl Stub {
    /// Learns the registers of a guest that waits at its first instruction, and lets it run.
    pub fn start(socket: UnixStream, set: InstructionSet) -> io::Result<Self> {
        let mut stub = Self {
            socket: BufReader::new(socket),
            set,
            numbers: HashMap::new(),
            next_number: 0,
            breakpoints: BTreeSet::new(),
            is_stopped: true,
            known: HashMap::new(),
        };
        stub.learn_registers("target.xml")?;
        stub.release()?;
        Ok(stub)
    }

    /// Waits a moment for a signal, and hands it to the guest. Each one stops it until then.
    pub fn pass_on_signal(&mut self) -> io::Result<()> {
        let mut watched = [PollFd::new(self.socket.get_ref(), PollFlags::IN)];
        if self.socket.buffer().is_empty() && poll(&mut watched, Some(&GLANCE))? == 0 {
            return Ok(());
        }
        let signal = self.stopping_signal()?;
        self.send(&format!("C{signal}"))
    }

    fn send(&mut self, packet: &str) -> io::Result<()> {
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        self.socket
            .get_mut()
            .write_all(format!("${packet}#{checksum:02x}").as_bytes())?;
        self.socket.read_exact(&mut [0]).map_err(|_| ended())
    }

    fn receive(&mut self) -> io::Result<String> {
        let mut packet = Vec::new();
        self.socket.skip_until(b'$')?;
        self.socket.read_until(b'#', &mut packet)?;
        self.socket.read_exact(&mut [0; 2]).map_err(|_| ended())?;
        self.socket.get_mut().write_all(b"+")?;
        packet.pop();
        String::from_utf8(packet).map_err(io::Error::other)
    }

    fn ask(&mut self, packet: &str) -> io::Result<String> {
        self.send(packet)?;
        let reply = self.receive()?;
        if reply.is_empty() || reply.starts_with('E') {
            return Err(io::Error::other(format!(
                "qemu refused the request `{packet}`"
            )));
        }
        Ok(reply)
    }

    /// Reads a file that describes registers, and the files that it includes.
    fn learn_registers(&mut self, file: &str) -> io::Result<()> {
        let mut xml = String::new();
        loop {
            let reply = self.ask(&format!("qXfer:features:read:{file}:{:x},7ff", xml.len()))?;
            xml += &reply[1..];
            if reply.starts_with('l') {
                break;
            }
        }
        let (mut element, mut name) = ("", "");
        for token in Tokenizer::from(xml.as_str()) {
            match token.map_err(io::Error::other)? {
                Token::ElementStart { local, .. } => element = local.as_str(),
                Token::Attribute { local, value, .. } => match (element, local.as_str()) {
                    // The hundreds of system registers are of no use here.
                    ("include", "href") if value.as_str() != "system-registers.xml" => {
                        self.learn_registers(&value)?
                    }
                    ("reg", "name") => name = value.as_str(),
                    ("reg", "regnum") => {
                        self.next_number = value.parse().map_err(io::Error::other)?
                    }
                    _ => {}
                },
                Token::ElementEnd { .. } if std::mem::take(&mut element) == "reg" => {
                    // With SVE, each `v` register is the start of a `z` register.
                    let name = name
                        .strip_prefix('z')
                        .map_or(name.to_string(), |number| format!("v{number}"));
                    self.numbers.insert(name, self.next_number);
                    self.next_number += 1;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn numbers_of(&self, register: Register) -> io::Result<Vec<usize>> {
        let number = |name: &String| {
            let found = self.numbers.get(name).copied();
            found.ok_or_else(|| io::Error::other(format!("qemu does not show the register {name}")))
        };
        self.set.gdb_names(register).iter().map(number).collect()
    }

    fn stopping_signal(&mut self) -> io::Result<String> {
        let reply = self.receive()?;
        let signal = reply
            .strip_prefix(['S', 'T'])
            .and_then(|rest| rest.get(..2));
        signal.map(String::from).ok_or_else(ended)
    }

    fn resume(&mut self, command: &str) -> io::Result<Stop> {
        self.known.clear();
        if self.is_stopped {
            self.send(command)?;
        }
        self.is_stopped = true;
        loop {
            match self.stopping_signal()?.as_str() {
                TRAP => return Ok(Stop::Paused),
                MARK => return Ok(Stop::Marked),
                other if command == "c" => self.send(&format!("C{other}"))?,
                _ => return Err(io::Error::other("the kernel was stopped by a signal")),
            }
        }
    }

    fn set_breakpoints(&mut self, addresses: &BTreeSet<u64>) -> io::Result<()> {
        if self.breakpoints == *addresses {
            return Ok(());
        }
        let old = std::mem::replace(&mut self.breakpoints, addresses.clone());
        for address in old.difference(addresses) {
            self.ask(&format!("z0,{address:x},4"))?;
        }
        for address in addresses.difference(&old) {
            self.ask(&format!("Z0,{address:x},4"))?;
        }
        Ok(())
    }
}

impl Debugger for Stub {
    fn attach(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn step(&mut self) -> io::Result<Stop> {
        self.resume("s")
    }

    fn run_to(&mut self, addresses: &BTreeSet<u64>) -> io::Result<Stop> {
        self.set_breakpoints(addresses)?;
        self.resume("c")
    }

    fn clear(&mut self) -> io::Result<()> {
        self.set_breakpoints(&BTreeSet::new())
    }

    fn release(&mut self) -> io::Result<()> {
        self.is_stopped = false;
        self.send("c")
    }

    fn read(&mut self, register: Register) -> io::Result<Vec<u8>> {
        if let Some(bytes) = self.known.get(&register) {
            return Ok(bytes.clone());
        }
        let mut bytes = Vec::new();
        for number in self.numbers_of(register)? {
            bytes
                .extend(hex::decode(self.ask(&format!("p{number:x}"))?).map_err(io::Error::other)?);
        }
        self.known.insert(register, bytes.clone());
        Ok(bytes)
    }

    fn write(&mut self, register: Register, bytes: &[u8]) -> io::Result<()> {
        let numbers = self.numbers_of(register)?;
        for (number, part) in numbers
            .iter()
            .zip(bytes.chunks(bytes.len() / numbers.len()))
        {
            self.ask(&format!("P{number:x}={}", hex::encode(part)))?;
        }
        self.known.clear();
        Ok(())
    }
}

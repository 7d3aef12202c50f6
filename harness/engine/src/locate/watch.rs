//! One call of a kernel under a debugger: seeing each result, and changing some.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::rc::Rc;

use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::debugger::Stop;
use super::flow::{Argument, Flow, Operation, Site, SiteId};
use super::inferior::Inferior;
use super::instruction::{
    Arithmetic, Effect, Family, InstructionSet, LONGEST_INSTRUCTION, Register, Storage,
};
use super::located::Obstacle;
use super::symbols::Symbols;
use super::value::Value;

/// The most instructions between an exclusive load and its store.
const LONGEST_EXCLUSIVE: usize = 16;
/// The bits of `cpsr` that are set in Thumb code, and inside an `it` block.
const THUMB_BIT: u64 = 1 << 5;
const IT_BITS: u64 = 0x0600_fc00;

/// Which instructions a call stops at.
pub enum Stops {
    /// Every one, for as long as it stays within these counts.
    Everywhere {
        most_steps: usize,
        most_arithmetic: usize,
    },
    /// Those with these addresses, as sites have them.
    At(BTreeSet<u64>),
}

/// Gives the result that an operation is to have instead of its own, if any.
pub type Amend<'a> = &'a mut dyn FnMut(&Flow, &Operation) -> Option<Value>;

struct Decoded {
    effect: Effect,
    length: u64,
    site: Rc<Site>,
    /// Whether it is on a line whose source is here. An interpreter's lines are of no use as calls.
    is_of_user: bool,
}

/// A process, and what has been learnt of its instructions.
pub struct Code {
    pub inferior: Inferior,
    pub symbols: Symbols,
    decoded: HashMap<u64, Rc<Decoded>>,
    called: HashMap<SiteId, Rc<Site>>,
}

impl Code {
    pub fn new(inferior: Inferior, symbols: Symbols) -> Self {
        Self {
            inferior,
            symbols,
            decoded: HashMap::new(),
            called: HashMap::new(),
        }
    }

    /// Follows a kernel from its first mark to its second.
    pub fn watch(
        &mut self,
        inputs: &[Tensor],
        stops: &Stops,
        amend: Amend<'_>,
    ) -> Result<Flow, Obstacle> {
        let stops = match stops {
            Stops::At(addresses) => &Stops::At(
                addresses
                    .iter()
                    .map(|&address| self.symbols.present_address(address))
                    .collect(),
            ),
            everywhere => everywhere,
        };
        let mut watch = Watch {
            code: self,
            flow: Flow::of_inputs(inputs),
            turns: HashMap::new(),
            last_of_user: None,
            arithmetic: 0,
            amend,
        };
        watch.run_to_the_end(stops)?;
        Ok(watch.flow)
    }

    fn is_set_in_status(&mut self, bits: u64) -> io::Result<bool> {
        Ok(self.inferior.set == InstructionSet::Armv7
            && self.inferior.number_in(Register::Status)? & bits != 0)
    }

    fn at(&mut self, address: u64) -> io::Result<Rc<Decoded>> {
        if let Some(known) = self.decoded.get(&address) {
            return Ok(known.clone());
        }
        let code = self.inferior.memory_at(address, LONGEST_INSTRUCTION);
        let is_thumb = self.is_set_in_status(THUMB_BIT)?;
        let instruction = self.inferior.set.decode(&code, address, is_thumb);
        let position = self.symbols.position(address);
        let decoded = Rc::new(Decoded {
            effect: instruction.effect,
            length: instruction.length,
            is_of_user: position
                .line
                .as_ref()
                .is_some_and(|line| line.file.exists()),
            site: Rc::new(Site {
                address: self.symbols.first_address(address),
                text: instruction.text,
                position,
                call: None,
            }),
        });
        self.decoded.insert(address, decoded.clone());
        Ok(decoded)
    }

    /// Where to stop after the exclusive load at `address`. A stop before its store would make that fail for ever.
    fn exits_of_exclusive(&mut self, mut address: u64) -> io::Result<BTreeSet<u64>> {
        let (start, mut exits) = (address, BTreeSet::new());
        for _ in 0..LONGEST_EXCLUSIVE {
            let decoded = self.at(address)?;
            address += decoded.length;
            match decoded.effect {
                Effect::Branch(target) => drop(exits.insert(target)),
                Effect::StoreExclusive => break,
                _ => {}
            }
        }
        exits.retain(|exit| !(start..address).contains(exit));
        exits.insert(address);
        Ok(exits)
    }
}

/// A call that is under way.
struct Watch<'a> {
    code: &'a mut Code,
    flow: Flow,
    /// How often each site has run.
    turns: HashMap<SiteId, usize>,
    /// Outside the user's code, this is the call that left it.
    last_of_user: Option<Rc<Site>>,
    /// How many instructions have added to the flow.
    arithmetic: usize,
    amend: Amend<'a>,
}

impl Watch<'_> {
    fn run_to_the_end(&mut self, stops: &Stops) -> Result<(), Obstacle> {
        for steps in 0.. {
            let address = self.code.inferior.number_in(Register::Counter)?;
            let stop = match *stops {
                Stops::At(ref addresses) if !addresses.contains(&address) => {
                    self.code.inferior.debugger.run_to(addresses)?
                }
                Stops::Everywhere { most_steps, .. } if steps > most_steps => {
                    return Err(Obstacle::TooLong(most_steps));
                }
                Stops::Everywhere {
                    most_arithmetic, ..
                } if self.arithmetic > most_arithmetic => {
                    return Err(Obstacle::TooLong(steps));
                }
                _ => self.execute(address)?,
            };
            if stop == Stop::Marked {
                break;
            }
        }
        Ok(())
    }

    fn execute(&mut self, address: u64) -> Result<Stop, Obstacle> {
        let decoded = self.code.at(address)?;
        if decoded.is_of_user {
            self.last_of_user = Some(decoded.site.clone());
        }
        match &decoded.effect {
            Effect::Arithmetic(arithmetic) => return Ok(self.compute(&decoded.site, arithmetic)?),
            Effect::LoadExclusive => {
                let exits = self.code.exits_of_exclusive(address)?;
                return Ok(self.code.inferior.debugger.run_to(&exits)?);
            }
            Effect::SystemCall => {
                let (register, calls) = self.code.inferior.set.thread_calls();
                if calls.contains(&self.code.inferior.number_in(register)?) {
                    return Err(Obstacle::Threads);
                }
            }
            _ => {}
        }
        Ok(self.code.inferior.step()?)
    }

    fn with_call(&mut self, site: &Rc<Site>) -> Rc<Site> {
        let Some(call) = self
            .last_of_user
            .as_ref()
            .filter(|_| site.position.line.is_none())
        else {
            return site.clone();
        };
        // A compiler leaves a few of the user's own instructions without a line.
        if call.position.symbol.as_ref().map(|(name, _)| name)
            == site.position.symbol.as_ref().map(|(name, _)| name)
        {
            return site.clone();
        }
        let called = self
            .code
            .called
            .entry((site.address, Some(call.address)))
            .or_insert_with(|| {
                let Site {
                    address,
                    text,
                    position,
                    ..
                } = &**site;
                Rc::new(Site {
                    address: *address,
                    text: text.clone(),
                    position: position.clone(),
                    call: Some(call.clone()),
                })
            });
        called.clone()
    }

    fn arguments(&mut self, arithmetic: &Arithmetic) -> io::Result<Vec<Vec<Argument>>> {
        let is_general = !matches!(
            arithmetic.target.storage,
            Storage::Register(Register::Vector(_), _)
        );
        let mut sources = Vec::new();
        for &source in &arithmetic.sources {
            let values = self.code.inferior.read(source)?.into_iter();
            sources.push(
                values
                    .map(|value| self.flow.argument(value, arithmetic.family, is_general))
                    .collect(),
            );
        }
        Ok(sources)
    }

    fn compute(&mut self, site: &Rc<Site>, arithmetic: &Arithmetic) -> io::Result<Stop> {
        let site = self.with_call(site);
        let execution = *self
            .turns
            .entry(site.id())
            .and_modify(|count| *count += 1)
            .or_default();
        let (family, sources) = (arithmetic.family, self.arguments(arithmetic)?);
        if !matters(family, sources.iter().flatten()) {
            return self.code.inferior.step();
        }
        let target = self.code.inferior.resolve(arithmetic.target)?;
        let may_be_skipped = arithmetic.is_conditional || self.code.is_set_in_status(IT_BITS)?;
        let before = may_be_skipped
            .then(|| self.code.inferior.read(target))
            .transpose()?;
        let stop = self.code.inferior.step()?;
        let results = self.code.inferior.read(target)?;
        if before.as_ref() == Some(&results) {
            return Ok(stop);
        }
        self.arithmetic += 1;
        let by_lane = arithmetic.by_lane(&sources, results.len());
        for (lane, (arguments, result)) in by_lane.into_iter().zip(results).enumerate() {
            let arguments = arguments
                .into_iter()
                .map(|argument| self.flow.as_read_at(&site, lane, argument))
                .collect();
            let operation = Operation {
                site: site.clone(),
                turn: (execution, lane),
                family,
                arguments,
                result,
            };
            let Some(mut operation) = worth_keeping(operation) else {
                continue;
            };
            if let Some(value) = (self.amend)(&self.flow, &operation) {
                self.code.inferior.write(target, lane, value)?;
                operation.result = value;
            }
            self.flow.push(operation);
        }
        Ok(stop)
    }
}

/// Most integer instructions count or find addresses, and the unused lanes of a vector hold zeros.
fn matters<'a>(family: Family, mut arguments: impl Iterator<Item = &'a Argument>) -> bool {
    arguments.any(|argument| {
        if family == Family::Integer {
            argument.is_data
        } else {
            argument.value.bits != 0
        }
    })
}

fn worth_keeping(mut operation: Operation) -> Option<Operation> {
    if operation.family == Family::Integer {
        let size = operation.result.dtype.size();
        let float = operation
            .values()
            .find(|value| value.dtype.is_float() && value.dtype.size() == size);
        operation.result.dtype = float.map_or(operation.result.dtype, |value| value.dtype);
        // Masks are how vectors choose a value or change its sign, which is no more than a move.
        let is_passed_on = |argument: &Argument| {
            argument.is_data && argument.value.disguises().contains(&operation.result.bits)
        };
        let is_cleared = operation.result.bits == 0
            && operation.arguments.len() > 1
            && operation.values().all_equal();
        if is_cleared || operation.arguments.iter().any(is_passed_on) {
            return None;
        }
    }
    matters(operation.family, operation.arguments.iter()).then_some(operation)
}

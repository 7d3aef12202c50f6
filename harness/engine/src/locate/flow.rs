//! The arithmetic of one call of a kernel, as a graph.
//!
//! A value is followed by its bits: its producer is the last operation that gave them. That is
//! sometimes wrong for plain numbers, which costs only a guess that the experiment then refutes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use driftcheck::DType;
use driftcheck_core::tensor::Tensor;

use super::instruction::Family;
use super::symbols::{Position, SourceLine};
use super::value::{Magnitude, Value};

const LARGEST_REGION: usize = 4096;
/// A general register with fewer bits than this is a counter or a length, unless it has just been computed from data.
const SMALL_INTEGER: u64 = 1 << 12;
const JUST_COMPUTED: usize = 12;

/// An instruction. One in a library is another site for each line that calls it.
pub struct Site {
    /// In the side's first process.
    pub address: u64,
    pub text: String,
    pub position: Position,
    /// The user's instruction that led here, if this one has no line of its own.
    pub call: Option<Rc<Site>>,
}

pub type SiteId = (u64, Option<u64>);

/// The unit that is blamed: a line of the user's, or else one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Line(SourceLine),
    Instruction(u64),
}

impl Site {
    pub fn id(&self) -> SiteId {
        (self.address, self.call.as_ref().map(|call| call.address))
    }

    /// Its own line. An intrinsic that was not inlined has that of its call.
    pub fn line(&self) -> Option<&SourceLine> {
        let call = self.call.as_ref().filter(|_| self.position.is_intrinsic);
        call.map_or(self, |call| call).position.line.as_ref()
    }

    /// Its own line, or that of its call.
    pub fn spot(&self) -> Spot {
        self.call.as_deref().unwrap_or(self).own_spot()
    }

    pub fn own_spot(&self) -> Spot {
        self.line()
            .cloned()
            .map_or(Spot::Instruction(self.address), Spot::Line)
    }
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub value: Value,
    /// The position of the operation that gave it.
    pub producer: Option<usize>,
    /// Whether it was computed, or is among the inputs. Anything else is a constant.
    pub is_data: bool,
}

/// One lane of one execution of an instruction.
#[derive(Clone)]
pub struct Operation {
    pub site: Rc<Site>,
    /// Which execution of the site this is, and which lane.
    pub turn: (usize, usize),
    pub family: Family,
    pub arguments: Vec<Argument>,
    pub result: Value,
}

impl Operation {
    pub fn values(&self) -> impl Iterator<Item = Value> + Clone {
        self.arguments.iter().map(|argument| argument.value)
    }

    pub fn magnitudes(&self) -> BTreeSet<Magnitude> {
        self.values().map(Value::magnitude).collect()
    }

    pub fn adds(&self) -> bool {
        matches!(self.family, Family::Sum | Family::Fused)
    }

    /// Whether it multiplies by a constant power of two. That is exact, and a compiler may fold it into the next step.
    pub fn scales(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| self.is_scaled_by(argument))
    }

    fn is_scaled_by(&self, argument: &Argument) -> bool {
        let is_exact = !self.result.is_special()
            && !self.result.is_zero()
            && !self.values().any(Value::is_special);
        self.family == Family::Product
            && !argument.is_data
            && argument.value.significant_bits() == 1
            && is_exact
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.family == other.family || (self.adds() && other.adds())
    }

    pub fn compares(&self) -> bool {
        matches!(self.family, Family::Compare | Family::Mask)
    }

    pub fn chooses(&self) -> bool {
        self.compares() || matches!(self.family, Family::Minimum | Family::Maximum)
    }
}

/// An operation, and those before it back to some values, its leaves.
#[derive(Clone)]
pub struct Region<'a> {
    pub head: &'a Operation,
    /// In the order in which they ran.
    pub others: Vec<&'a Operation>,
    /// Zeros are left out, since one side may start a sum from zero and the other from its first term.
    /// So are exact scales.
    pub leaves: BTreeMap<Magnitude, Argument>,
}

impl<'a> Region<'a> {
    /// The head comes last.
    pub fn operations(&self) -> impl Iterator<Item = &'a Operation> + Clone {
        self.others.iter().copied().chain([self.head])
    }

    pub fn owned(&self) -> Vec<Operation> {
        self.operations().cloned().collect()
    }

    pub fn is_on_one_spot(&self) -> bool {
        let spot = self.head.site.spot();
        self.others.iter().all(|other| other.site.spot() == spot)
    }

    pub fn families(&self) -> Vec<Family> {
        let mut families = Vec::from_iter(self.operations().map(|operation| operation.family));
        families.sort();
        families
    }
}

#[derive(Default)]
pub struct Flow {
    pub operations: Vec<Operation>,
    /// By their bits, the values that are data, each with the operation that last gave it.
    sources: HashMap<u64, (Value, Option<usize>)>,
    held: HashSet<Magnitude>,
    /// The bits that each site has read as a constant. Data that later has them is taken for that too.
    constants: HashSet<(SiteId, u64)>,
}

impl Flow {
    pub fn of_inputs(inputs: &[Tensor]) -> Self {
        let mut flow = Self::default();
        for input in inputs {
            for value in Value::each_in(input.bytes(), input.dtype()) {
                flow.note(value, None);
            }
        }
        flow
    }

    fn note(&mut self, value: Value, producer: Option<usize>) {
        self.held.insert(value.magnitude());
        for &bits in value.disguises()[..2].iter().filter(|_| !value.is_zero()) {
            self.sources.insert(bits, (value, producer));
        }
    }

    /// Whether the kernel has had this number, as an input, an argument or a result.
    pub fn holds(&self, value: Value) -> bool {
        self.held.contains(&value.magnitude())
    }

    /// Finds where `value` came from. An integer instruction that works on the bits of a float gets it as that float.
    pub fn argument(
        &self,
        mut value: Value,
        family: Family,
        is_in_general_register: bool,
    ) -> Argument {
        let disguises = value.disguises().into_iter().filter(|_| value.bits != 0);
        let found = disguises.filter_map(|bits| self.sources.get(&bits));
        let mut source = found.max_by_key(|(_, producer)| *producer).copied();
        if family == Family::Integer
            && is_in_general_register
            && value.number().abs() < SMALL_INTEGER as f64
        {
            let is_recent = |at: usize| at + JUST_COMPUTED >= self.operations.len();
            source = source.filter(|(_, producer)| producer.is_some_and(is_recent));
        }
        if let Some((known, _)) = source
            && family == Family::Integer
            && known.dtype.is_float()
            && known.dtype.size() == value.dtype.size()
        {
            value.dtype = known.dtype;
        }
        Argument {
            value,
            producer: source.and_then(|(_, producer)| producer),
            is_data: source.is_some(),
        }
    }

    /// Tells which of several equal values `site` has read in `lane`.
    pub fn as_read_at(&self, site: &Site, lane: usize, argument: Argument) -> Argument {
        if self.constants.contains(&(site.id(), argument.value.bits)) {
            return Argument {
                producer: None,
                is_data: false,
                ..argument
            };
        }
        let producer = argument.producer.map(|last| {
            let found = &self.operations[last];
            let is_beside = |at: &usize| {
                (self.operations[*at].site.id(), self.operations[*at].turn.0)
                    == (found.site.id(), found.turn.0)
            };
            let is_own = |at: &usize| {
                (self.operations[*at].turn.1, self.operations[*at].result) == (lane, found.result)
            };
            (0..last)
                .rev()
                .take_while(is_beside)
                .find(is_own)
                .unwrap_or(last)
        });
        Argument {
            producer,
            ..argument
        }
    }

    pub fn push(&mut self, operation: Operation) {
        self.held.extend(operation.values().map(Value::magnitude));
        let constants = operation
            .arguments
            .iter()
            .filter(|argument| !argument.is_data && argument.value.dtype.is_float());
        self.constants
            .extend(constants.map(|constant| (operation.site.id(), constant.value.bits)));
        if !operation.compares() {
            self.note(operation.result, Some(self.operations.len()));
        }
        self.operations.push(operation);
    }

    /// Gives a float's type to the results of each site whose integers are later read as floats.
    pub fn find_floats_made_of_integers(&mut self) {
        let readers = self
            .operations
            .iter()
            .filter(|reader| reader.family != Family::Integer);
        let read = readers
            .flat_map(|reader| &reader.arguments)
            .filter_map(|argument| {
                Some((&self.operations[argument.producer?], argument.value.dtype))
            });
        let is_assembled = |(producer, dtype): &(&Operation, DType)| {
            producer.family == Family::Integer
                && dtype.is_float()
                && producer.result.dtype.size() == dtype.size()
        };
        let dtypes: HashMap<_, _> = read
            .filter(is_assembled)
            .map(|(producer, dtype)| (producer.site.id(), dtype))
            .collect();
        for operation in &mut self.operations {
            if let Some(&dtype) = dtypes.get(&operation.site.id()) {
                operation.result.dtype = dtype;
                self.held.insert(operation.result.magnitude());
            }
        }
    }

    pub fn producer_of(&self, value: Value) -> Option<&Operation> {
        let producer = self.argument(value, Family::Sum, false).producer?;
        Some(&self.operations[producer])
    }

    /// Walks back from `head`, through the arguments that `is_inner` takes. `None` if the region is
    /// too large, or has a leaf that `may_end` refuses.
    pub fn region<'a>(
        &'a self,
        head: &'a Operation,
        is_inner: impl Fn(&Operation, &Argument) -> bool,
        may_end: impl Fn(&Argument) -> bool,
    ) -> Option<Region<'a>> {
        let (mut inner, mut leaves, mut pending) = (BTreeSet::new(), BTreeMap::new(), vec![head]);
        while let Some(operation) = pending.pop() {
            for argument in operation
                .arguments
                .iter()
                .filter(|argument| !argument.value.is_zero() && !operation.is_scaled_by(argument))
            {
                match argument.producer.filter(|_| is_inner(operation, argument)) {
                    Some(at) if inner.insert(at) => pending.push(&self.operations[at]),
                    Some(_) => {}
                    None if may_end(argument) => {
                        leaves.insert(argument.value.magnitude(), *argument);
                    }
                    None => return None,
                }
            }
            if inner.len() > LARGEST_REGION {
                return None;
            }
        }
        Some(Region {
            head,
            others: inner.into_iter().map(|at| &self.operations[at]).collect(),
            leaves,
        })
    }

    /// The addresses at which a later call must stop to see all this again.
    pub fn addresses<'a>(sites: impl Iterator<Item = &'a Rc<Site>>) -> BTreeSet<u64> {
        sites
            .flat_map(|site| [Some(site.address), site.id().1])
            .flatten()
            .collect()
    }

    pub fn sites(&self) -> impl Iterator<Item = &Rc<Site>> {
        self.operations.iter().map(|operation| &operation.site)
    }
}

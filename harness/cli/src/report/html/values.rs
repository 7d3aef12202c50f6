//! The tensors that the page shows, laid end to end as one run of bytes.
//!
//! A kernel's output is stored as its exclusive or with the golden. That is mostly zeros, which
//! compress to nearly nothing.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use driftcheck::DType;
use driftcheck::internals::suite::Case;
use driftcheck::internals::trial::Trial;
use driftcheck_core::answer::Answer;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use crate::report::shared::Report;

/// The run is compressed in pieces of this size, so that the page unpacks only what it shows.
pub const CHUNK_SIZE: usize = 1 << 18;

/// How many MiB are kept, before compression, for the cases in which a result fails or differs.
const MIB_FOR_DIFFERING: usize = 24;
/// The same for the cases in which every result is the golden.
const MIB_FOR_EXACT: usize = 4;

/// The type in which the numbers of a block are stored. It holds each of them exactly.
const SLOT_TYPE: DType = DType::F32;

pub fn limit_in_words() -> String {
    format!(
        "This case's values are left out, to keep the report small. A report holds up to \
         {MIB_FOR_DIFFERING} MiB of values for cases that fail or differ, and {MIB_FOR_EXACT} MiB \
         for the rest. This command writes one that has them all:"
    )
}

/// Where one case's tensors start in the run.
#[derive(Default)]
pub struct Offsets<'a> {
    /// Empty unless the op is elementwise, since only then does an input belong beside an output.
    pub inputs: Vec<usize>,
    /// Empty if the golden has no outputs.
    pub golden: Vec<usize>,
    /// By profile and kernel. Equal outputs share an offset, with each other and with the golden.
    outputs: HashMap<(&'a str, &'a str), Vec<usize>>,
}

impl Offsets<'_> {
    pub fn of_trial<'t>(&'t self, trial: &'t Trial<'_>) -> &'t [usize] {
        let key = (trial.profile.name.as_str(), trial.kernel.as_str());
        self.outputs.get(&key).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Values<'a> {
    bytes: Vec<u8>,
    by_case: HashMap<&'a str, Offsets<'a>>,
}

/// In the order in which cases are given room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    AskedFor,
    Fails,
    Differs,
    Exact,
}

/// A case's trials, and the tensors that have to be stored for them.
struct Candidate<'a> {
    case: &'a Case,
    trials: Vec<&'a Trial<'a>>,
    /// For each output: the golden if there is one, and then each other result once.
    distinct: Vec<Vec<&'a Tensor>>,
}

fn golden_tensors(case: &Case) -> &[Tensor] {
    case.golden().map_or(&[], Answer::tensors)
}

fn given_tensors<'a>(trial: &'a Trial<'_>) -> &'a [Tensor] {
    trial.reply.answer().map_or(&[], Answer::tensors)
}

/// The type and the number of the values that are stored for an output.
pub fn stored_form(spec: &Spec) -> (DType, usize) {
    match spec.packed() {
        Some(format) => (SLOT_TYPE, spec.shape[0] * format.slots_in_a_block()),
        None => (spec.dtype, spec.element_count()),
    }
}

/// Blocks are unpacked into their codes and scales, so that the page needs to know no block format.
fn as_stored<'t>(spec: &Spec, tensor: &'t Tensor) -> Cow<'t, Tensor> {
    let Some(format) = spec.packed() else {
        return Cow::Borrowed(tensor);
    };
    let (dtype, length) = stored_form(spec);
    let value = |index| format.slot(index).value(tensor);
    Cow::Owned(Tensor::from_values(dtype, &[length], value))
}

impl<'a> Candidate<'a> {
    fn new(trials: Vec<&'a Trial<'a>>) -> Self {
        let case = trials[0].case;
        let mut distinct: Vec<Vec<&Tensor>> = vec![Vec::new(); case.outputs.len()];
        let given = trials.iter().map(|trial| given_tensors(trial));
        for tensors in [golden_tensors(case)].into_iter().chain(given) {
            for (known, tensor) in distinct.iter_mut().zip(tensors) {
                if !known.iter().any(|other| other.bytes() == tensor.bytes()) {
                    known.push(tensor);
                }
            }
        }
        Self {
            case,
            trials,
            distinct,
        }
    }

    fn interest(&self, whole_cases: &[String]) -> Interest {
        if whole_cases.contains(&self.case.id) {
            Interest::AskedFor
        } else if self
            .trials
            .iter()
            .any(|trial| !trial.verdict.status.passes())
        {
            Interest::Fails
        } else if self
            .trials
            .iter()
            .any(|trial| trial.verdict.mismatches() > 0)
        {
            Interest::Differs
        } else {
            Interest::Exact
        }
    }

    fn inputs(&self) -> &'a [Tensor] {
        let has_blocks = self.case.outputs.iter().any(|spec| spec.packed().is_some());
        if self.case.is_elementwise() && !has_blocks {
            &self.case.inputs
        } else {
            &[]
        }
    }

    /// In bytes.
    fn size(&self) -> usize {
        let mut size = self.inputs().iter().map(|input| input.bytes().len()).sum();
        for (spec, tensors) in self.case.outputs.iter().zip(&self.distinct) {
            let (dtype, length) = stored_form(spec);
            size += tensors.len() * length * dtype.size();
        }
        size
    }
}

impl<'a> Values<'a> {
    /// Keeps the values of the most interesting cases that fit, and among those the smallest first.
    pub fn of(report: &Report<'a>, whole_cases: &[String]) -> Self {
        let mut by_case: BTreeMap<&str, Vec<&Trial<'_>>> = BTreeMap::new();
        for trial in report.trials() {
            by_case.entry(&trial.case.id).or_default().push(trial);
        }
        let mut candidates: Vec<Candidate<'a>> =
            by_case.into_values().map(Candidate::new).collect();
        candidates
            .sort_by_cached_key(|candidate| (candidate.interest(whole_cases), candidate.size()));

        let mut values = Self::default();
        let mut room_for_asked = usize::MAX;
        let mut room_for_differing = MIB_FOR_DIFFERING << 20;
        let mut room_for_exact = MIB_FOR_EXACT << 20;
        for candidate in candidates {
            let room = match candidate.interest(whole_cases) {
                Interest::AskedFor => &mut room_for_asked,
                Interest::Fails | Interest::Differs => &mut room_for_differing,
                Interest::Exact => &mut room_for_exact,
            };
            if let Some(left) = room.checked_sub(candidate.size()) {
                *room = left;
                values.add(&candidate);
            }
        }
        values
    }

    fn add(&mut self, candidate: &Candidate<'a>) {
        let case = candidate.case;
        let mut offsets = Offsets::default();
        for input in candidate.inputs() {
            offsets.inputs.push(self.push(input, None));
        }
        for (output, (spec, tensors)) in case.outputs.iter().zip(&candidate.distinct).enumerate() {
            let has_golden = output < golden_tensors(case).len();
            let mut starts: Vec<usize> = Vec::new();
            for tensor in tensors {
                let golden = starts.first().copied().filter(|_| has_golden);
                starts.push(self.push(&as_stored(spec, tensor), golden));
            }
            if has_golden {
                offsets.golden.push(starts[0]);
            }
            for trial in &candidate.trials {
                let Some(given) = given_tensors(trial).get(output) else {
                    continue;
                };
                let same = tensors
                    .iter()
                    .position(|other| other.bytes() == given.bytes());
                let start = starts[same.expect("every result is among the distinct ones")];
                let key = (trial.profile.name.as_str(), trial.kernel.as_str());
                offsets.outputs.entry(key).or_default().push(start);
            }
        }
        self.by_case.insert(&case.id, offsets);
    }

    /// Returns where the tensor starts. `golden` is where the golden of a kernel's output does.
    fn push(&mut self, tensor: &Tensor, golden: Option<usize>) -> usize {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(tensor.bytes());
        if let Some(golden) = golden {
            let (earlier, added) = self.bytes.split_at_mut(start);
            for (byte, golden_byte) in added.iter_mut().zip(&earlier[golden..]) {
                *byte ^= golden_byte;
            }
        }
        start
    }

    /// `None` if the case's values were left out.
    pub fn of_case(&self, case: &Case) -> Option<&Offsets<'a>> {
        self.by_case.get(case.id.as_str())
    }

    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks(CHUNK_SIZE)
    }
}

//! Changing inputs, to see whether a wrong output moves with those that its definition reads.

use std::collections::HashSet;
use std::rc::Rc;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Content;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;
use serde::Serialize;

use super::marked::{Marked, way_of};
use super::region::{Axis, Layout, Region, Span, holding_every_error};
use super::{Finding, Shown};
use crate::lab::{Experiment, Lab, Provenance};
use crate::observation::Observation;
use crate::soundness::{Way, unsound_elements};
use crate::thresholds::OUTPUTS_FOR_A_CLAIM;

const MOST_WITNESSES: usize = 4;
/// How many of the elements that an output should read are changed, at each end of their list.
const SOURCES_AT_AN_END: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Element {
    pub tensor: String,
    /// In row-major order.
    pub index: usize,
    pub position: Vec<usize>,
}

impl Element {
    fn of(spec: &Spec, index: usize) -> Self {
        Self {
            tensor: spec.name.clone(),
            index,
            position: coordinates(index, &spec.shape),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependence {
    /// The output changes with an element that its definition does not read.
    Reads {
        output: Element,
        input: Element,
    },
    /// Besides, every wrong output is right for that input with its elements moved by `offset`.
    Misreads {
        output: Element,
        input: Element,
        offset: isize,
        /// Where in this case the wrong outputs lie, if that is simple to say.
        region: Option<Region>,
    },
    Ignores {
        output: Element,
        input: Element,
    },
}

/// A case with wrong outputs.
struct Witness {
    experiment: Rc<Experiment>,
    wrong: Vec<usize>,
    /// A sound kernel may lose small terms beside a hard input, so only there is ignoring one a fault.
    is_ordinary: bool,
}

pub(super) fn find(lab: &mut Lab<'_>) -> Option<Finding> {
    let way = way_of(&lab.observations());
    let mut ignoring = None;
    for witness in witnesses(lab, way) {
        let Experiment { id, case, .. } = &*witness.experiment;
        let Some(unchanged) = lab
            .ask(id, case)
            .filter(|answer| !answer.tensors().is_empty())
        else {
            continue;
        };
        let finding = |dependence| Finding::in_case(Shown::Dependence(dependence), id);
        let mut probe = Probe {
            lab,
            witness: &witness,
            unchanged,
            way,
        };
        let ends = [witness.wrong[0], witness.wrong[witness.wrong.len() - 1]];
        let inputs =
            (0..case.inputs.len()).filter(|&input| case.input_specs[input].packed().is_none());
        for (output, input) in ends.into_iter().dedup().cartesian_product(inputs) {
            let Some(sources) = case.reads(input, output) else {
                continue;
            };
            if let Some(dependence) = probe.stray_read(output, input, &sources) {
                return Some(finding(dependence));
            } else if ignoring.is_none()
                && witness.is_ordinary
                && !witness.experiment.observation().has_stray_outputs()
            {
                ignoring = probe.ignored(output, input, &sources).map(finding);
            }
        }
    }
    ignoring
}

/// The caller's own come first. A small case is easy to follow, but one with several wrong outputs
/// shows more.
fn witnesses(lab: &Lab<'_>, way: Way) -> Vec<Witness> {
    let mut witnesses = Vec::new();
    for experiment in &lab.experiments {
        let seen = experiment.observation();
        let (wrong, is_ordinary) = match Marked::of(seen, way) {
            Some(marked) => (marked.wrong, true),
            None => (spoiled_by_a_hard_input(&seen), false),
        };
        if !wrong.is_empty() {
            witnesses.push(Witness {
                experiment: experiment.clone(),
                wrong,
                is_ordinary,
            });
        }
    }
    witnesses.sort_by_key(|witness| {
        let Experiment {
            provenance, case, ..
        } = &*witness.experiment;
        let has_few = (witness.wrong.len() as u64) < OUTPUTS_FOR_A_CLAIM;
        (
            *provenance != Provenance::Given,
            !witness.is_ordinary,
            has_few,
            case.element_count(),
        )
    });
    let rest = witnesses.split_off(witnesses.len().min(MOST_WITNESSES / 2));
    // A case with a single row or term may hide what is misread, so larger ones get a turn too.
    let stride = rest.len().div_ceil(MOST_WITNESSES).max(1);
    witnesses.extend(rest.into_iter().step_by(stride).take(MOST_WITNESSES / 2));
    witnesses
}

/// The outputs that are not finite, though all that they should read is.
fn spoiled_by_a_hard_input(seen: &Observation<'_>) -> Vec<usize> {
    let ([golden, ..], [actual, ..]) = (seen.golden.tensors(), seen.actual.tensors()) else {
        return Vec::new();
    };
    let has_a_hard_input = || {
        seen.case
            .inputs
            .iter()
            .flat_map(Tensor::values)
            .any(|value| !value.is_finite())
    };
    let is_spoiled =
        |&index: &usize| golden.value(index).is_finite() && !actual.value(index).is_finite();
    let mut spoiled = Vec::from_iter(seen.differences(0, golden).filter(is_spoiled));
    spoiled.retain(|_| seen.case.reference.is_some());
    if spoiled.is_empty() || !has_a_hard_input() {
        return Vec::new();
    }
    spoiled
}

/// Another value for an element, well away from its own. `direction` is 1 or -1.
fn moved(tensor: &Tensor, index: usize, direction: f64) -> f64 {
    let value = tensor.value(index);
    // Elements that all moved alike could cancel.
    let share = 1.0 + (index % 7) as f64 / 8.0;
    let (lowest, highest) = tensor.dtype().finite_range();
    let step = match tensor.dtype().is_float() {
        true if !value.is_finite() => return direction,
        true => share * (1.0 + value.abs()),
        false if tensor.dtype().size() > 2 => (share * (4096.0 + value.abs() / 2.0)).round(),
        false => (share * (highest - lowest) / 4.0).round(),
    };
    let far = value + direction * step;
    if (lowest..=highest).contains(&far) {
        far
    } else {
        (value - direction * step).clamp(lowest, highest)
    }
}

struct Probe<'a, 'k> {
    lab: &'a mut Lab<'k>,
    witness: &'a Witness,
    /// The kernel's answer to the witness.
    unchanged: Answer,
    way: Way,
}

impl Probe<'_, '_> {
    fn case(&self) -> &Computation {
        &self.witness.experiment.case
    }

    /// The witness with new values for some elements of one input, if the op takes those.
    fn with(
        &self,
        input: usize,
        changes: impl IntoIterator<Item = (usize, f64)>,
    ) -> Option<Computation> {
        let mut tensor = self.case().inputs[input].clone();
        for (index, value) in changes {
            tensor.set_bits(index, tensor.dtype().encode(value));
        }
        let mut draft = self.witness.experiment.draft.clone();
        for (own, built) in draft.inputs.iter_mut().zip(&self.case().inputs) {
            own.content = Content::Given(built.clone());
        }
        draft.inputs[input].content = Content::Given(tensor);
        draft.build().ok()
    }

    /// Whether the kernel's element at `output` is another for `changed`. `None` if it has none.
    fn moves(&mut self, changed: &Computation, output: usize) -> Option<bool> {
        let answer = self.lab.ask(&self.witness.experiment.id, changed)?;
        Some(
            answer
                .tensors()
                .first()?
                .differs_at(&self.unchanged.tensors()[0], output),
        )
    }

    fn elements(&self, output: usize, input: usize, index: usize) -> (Element, Element) {
        let case = self.case();
        (
            Element::of(&case.outputs[0], output),
            Element::of(&case.input_specs[input], index),
        )
    }

    /// The first of `strangers` that the output changes with, when all before it are changed too.
    fn first_read(&mut self, output: usize, input: usize, strangers: &[usize]) -> Option<usize> {
        let tensor = self.case().inputs[input].clone();
        let mut moves_with = |count: usize| {
            let changes = strangers[..count]
                .iter()
                .map(|&index| (index, moved(&tensor, index, 1.0)));
            let changed = self.with(input, changes)?;
            self.moves(&changed, output)
        };
        let (mut still, mut moving) = (0, strangers.len());
        if moving == 0 || !moves_with(moving)? {
            return None;
        }
        while moving - still > 1 {
            let count = still.midpoint(moving);
            *if moves_with(count)? {
                &mut moving
            } else {
                &mut still
            } = count;
        }
        Some(strangers[still])
    }

    fn stray_read(&mut self, output: usize, input: usize, sources: &[usize]) -> Option<Dependence> {
        let own: HashSet<usize> = sources.iter().copied().collect();
        let mut strangers = Vec::from_iter(
            (0..self.case().inputs[input].len()).filter(|index| !own.contains(index)),
        );
        let first = self.first_read(output, input, &strangers)?;
        // A run of elements that is read too early shows at its start, and one read too late at its end.
        let offset = match sources.iter().minmax().into_option() {
            Some((&least, _)) if first < least => Some(first as isize - least as isize),
            Some((_, &most)) => {
                strangers.reverse();
                self.first_read(output, input, &strangers)
                    .map(|last| last as isize - most as isize)
            }
            None => None,
        };
        let offset = offset.filter(|&offset| self.is_read_at(input, offset));
        let (output, input) = self.elements(output, input, first);
        Some(match offset {
            Some(offset) => Dependence::Misreads {
                output,
                input,
                offset,
                region: self.region(),
            },
            None => Dependence::Reads { output, input },
        })
    }

    /// Whether every wrong output is right for `input` with each element taken from `offset` further.
    fn is_read_at(&self, input: usize, offset: isize) -> bool {
        let tensor = &self.case().inputs[input];
        let taken = |index: usize| {
            let from = index
                .checked_add_signed(offset)
                .filter(|&from| from < tensor.len())?;
            Some((index, tensor.value(from)))
        };
        let Some(shifted) = self.with(input, (0..tensor.len()).filter_map(taken)) else {
            return false;
        };
        let still_wrong = self.wrong_for(&shifted, &self.unchanged);
        let wrong = &self.witness.wrong;
        wrong.len() as u64 >= OUTPUTS_FOR_A_CLAIM
            && !wrong
                .iter()
                .any(|index| still_wrong.binary_search(index).is_ok())
    }

    /// The elements of `answer` that no sound kernel gives for `case`.
    fn wrong_for(&self, case: &Computation, answer: &Answer) -> Vec<usize> {
        let golden = case.compute(&Behaviours::NONE).expect("the op is built in");
        unsound_elements(&Observation::new("", case, &golden, answer), self.way)
    }

    /// The run of rows, columns or elements that the wrong outputs fill best.
    fn region(&self) -> Option<Region> {
        let marked = Marked::of(self.witness.experiment.observation(), self.way)?;
        let cases = [(&marked, Layout::of(self.case()))];
        let length = marked.golden().len();
        let size = |region: &Region| {
            (0..length)
                .filter(|&index| region.has(&cases[0].1, index))
                .count()
        };
        let is_a_run = |region: &Region| {
            matches!(
                region,
                Region::Along {
                    axis: Axis::Element | Axis::Row | Axis::Column,
                    span: Span::From(_) | Span::Last | Span::Below(_)
                }
            )
        };
        let best = holding_every_error(&cases)
            .into_iter()
            .filter(is_a_run)
            .min_by_key(size)?;
        (size(&best) < length && size(&best) <= 2 * marked.wrong.len()).then_some(best)
    }

    fn ignored(&mut self, output: usize, input: usize, sources: &[usize]) -> Option<Dependence> {
        let y = &self.unchanged.tensors()[0];
        let (lowest, highest) = y.dtype().finite_range();
        // A result that is clamped or not finite stays so whatever it reads.
        if !(y.value(output) > lowest && y.value(output) < highest) {
            return None;
        }
        let ends = sources
            .iter()
            .take(SOURCES_AT_AN_END)
            .interleave(sources.iter().rev().take(SOURCES_AT_AN_END));
        let index = ends
            .copied()
            .unique()
            .find(|&index| self.ignores(output, input, index) == Some(true))?;
        let (output, input) = self.elements(output, input, index);
        Some(Dependence::Ignores { output, input })
    }

    /// Whether the output stays as it is for every other value that is tried, though the right one
    /// moves far. A NaN shows a float that is read and then rounded away.
    fn ignores(&mut self, output: usize, input: usize, index: usize) -> Option<bool> {
        let tensor = &self.case().inputs[input];
        let mut values = vec![moved(tensor, index, 1.0), moved(tensor, index, -1.0)];
        values.extend(tensor.dtype().is_float().then_some(f64::NAN));
        let mut should_move = false;
        for value in values {
            let Some(changed) = self.with(input, [(index, value)]) else {
                continue;
            };
            if self.moves(&changed, output)? {
                return Some(false);
            }
            should_move = should_move
                || (value.is_finite()
                    && self
                        .wrong_for(&changed, &self.witness.experiment.golden)
                        .contains(&output));
        }
        Some(should_move)
    }
}

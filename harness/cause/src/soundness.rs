//! Whether a kernel's errors are of a size that a sound kernel makes.

use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Comparison, Gap, Limit, Limits, SumScales};
use driftcheck_core::number::{DType, Format};
use driftcheck_core::op::Unrounded;
use driftcheck_core::op::function::Form;
use driftcheck_core::op::leeway::{self, APPROXIMATION, Leeways, working_format};
use driftcheck_core::tensor::Tensor;

use crate::observation::Observation;
use crate::ordinary::Ordinary;
use crate::thresholds::{MOST_PLACES, SLACK_OF_A_CODE, SLACK_OF_A_MULTIPLIER};

/// What a sound kernel aims at. It keeps to one of these for all its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Definition,
    /// Another formula that is accepted for the function.
    Form(&'static Form),
    /// Codes that are rounded toward zero.
    Truncating,
    /// Codes that are rounded down.
    Flooring,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    #[default]
    Sound,
    /// No plain kernel of the type is that far off.
    Unsound,
    /// Nor is one that computes in bf16.
    Gross,
}

/// An output that is further off than a sound kernel's.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    pub case: String,
    pub input_shapes: Vec<Vec<usize>>,
    pub output: String,
    pub dtype: DType,
    /// The element's index, with the golden's bits and the kernel's. `None` if no one element is
    /// to blame, as when a softmax does not total one.
    pub element: Option<(usize, [u64; 2])>,
}

/// The worst grades of some outputs.
#[derive(Clone, Default)]
pub(crate) struct Assessment {
    pub ordinary: Grade,
    pub hard: Grade,
    /// An output that has the grade `ordinary`, unless that is sound.
    pub excess: Option<Excess>,
}

impl Assessment {
    pub fn is_sound(&self) -> bool {
        self.ordinary.max(self.hard) == Grade::Sound
    }

    fn note(&mut self, grade: Grade, is_ordinary: bool, excess: impl FnOnce() -> Excess) {
        if !is_ordinary {
            self.hard = self.hard.max(grade);
        } else if grade > self.ordinary {
            self.ordinary = grade;
            self.excess = Some(excess());
        }
    }
}

/// The way that suits the ordinary inputs best, and the worst of those under it. Each observation
/// comes with the answer that is expected of it, and outputs that equal those are not judged.
pub(crate) fn assess_all(observed: &[(Observation<'_>, &Answer)]) -> (Way, Assessment) {
    let mut best: Option<(Way, Assessment)> = None;
    for way in ways(observed.first().map(|(observation, _)| observation)) {
        let mut worst = Assessment::default();
        for (observation, expected) in observed {
            let assessment = assess(observation, expected, way);
            if assessment.ordinary > worst.ordinary {
                worst = assessment;
            }
            if worst.ordinary == Grade::Gross {
                break;
            }
        }
        if worst.ordinary == Grade::Sound {
            return (way, worst);
        }
        if best
            .as_ref()
            .is_none_or(|(_, best)| worst.ordinary < best.ordinary)
        {
            best = Some((way, worst));
        }
    }
    best.expect("every op has the way of its definition")
}

fn ways(observation: Option<&Observation<'_>>) -> Vec<Way> {
    let mut ways = vec![Way::Definition];
    let Some(Observation { case, .. }) = observation else {
        return ways;
    };
    if let Some(function) = case.function() {
        ways.extend(function.forms.iter().map(Way::Form));
    } else if case.outputs.iter().any(|spec| !spec.dtype.is_float()) {
        ways.extend([Way::Truncating, Way::Flooring]);
    }
    ways
}

pub(crate) fn assess(observation: &Observation<'_>, expected: &Answer, way: Way) -> Assessment {
    let mut assessment = Assessment::default();
    if observation.distance_from(expected) == 0 {
        return assessment;
    }
    if observation.is_decision() || expected.tensors().is_empty() {
        assessment.hard = Grade::Unsound;
        return assessment;
    }
    let Observation {
        case,
        golden,
        actual,
        ..
    } = observation;
    let ordinary = Ordinary::of(case, golden);
    for (output, spec) in case.outputs.iter().enumerate() {
        let judge = Judge::new(observation, &expected.tensors()[output], output, way);
        let excess = |index: Option<usize>| Excess {
            case: observation.id.to_string(),
            input_shapes: case
                .input_specs
                .iter()
                .map(|spec| spec.shape.clone())
                .collect(),
            output: spec.name.clone(),
            dtype: spec.dtype,
            element: index.map(|at| (at, [judge.golden.bits(at), judge.actual.bits(at)])),
        };
        let expected = &expected.tensors()[output];
        if spec.packed().is_some() {
            let grade = judge.blocks();
            assessment.note(grade, ordinary.is_everywhere(), || excess(None));
            continue;
        }
        for index in observation.differences(output, expected) {
            assessment.note(judge.element(index), ordinary.at(index), || {
                excess(Some(index))
            });
            if assessment.ordinary == Grade::Gross {
                return assessment;
            }
        }
        if output == 0
            && case
                .broken_law(actual, &|index| ordinary.at(index))
                .is_some()
        {
            assessment.note(Grade::Unsound, true, || excess(None));
        } else if output == 0
            && !ordinary.is_everywhere()
            && case.broken_law(actual, &|_| true).is_some()
        {
            assessment.note(Grade::Unsound, false, || excess(None));
        }
    }
    assessment
}

/// The indices, in rising order, at which the first output is further off than a sound kernel's.
pub(crate) fn unsound_elements(observation: &Observation<'_>, way: Way) -> Vec<usize> {
    let golden = &observation.golden.tensors()[0];
    let judge = Judge::new(observation, golden, 0, way);
    let differences = observation.differences(0, golden);
    differences
        .filter(|&index| judge.element(index) > Grade::Sound)
        .collect()
}

/// The leeways of one output, for kernels that compute in one format.
struct FormatLeeways<'a> {
    working: Format,
    leeways: Option<Leeways<'a>>,
}

struct Judge<'a> {
    observation: &'a Observation<'a>,
    output: usize,
    /// Or what takes its place, for a kernel that is granted some behaviours.
    golden: &'a Tensor,
    actual: &'a Tensor,
    way: Way,
    plain: FormatLeeways<'a>,
    coarse: FormatLeeways<'a>,
    sum_scales: Option<SumScales<'a>>,
    /// The root mean square of the finite goldens, for a custom op.
    usual: Option<f64>,
}

impl<'a> Judge<'a> {
    fn new(observation: &'a Observation<'a>, golden: &'a Tensor, output: usize, way: Way) -> Self {
        let case = observation.case;
        let kernel = |working| FormatLeeways {
            working,
            leeways: case.leeways(working).filter(|_| output == 0),
        };
        let root_mean_square = || {
            let finite = golden.values().filter(|value| value.is_finite());
            finite.fold(0.0, f64::hypot) / (golden.len() as f64).sqrt()
        };
        Self {
            observation,
            output,
            golden,
            actual: &observation.actual.tensors()[output],
            way,
            plain: kernel(working_format(golden.dtype())),
            coarse: kernel(DType::Bf16.format().expect("it is a float")),
            sum_scales: case.sum_scales(),
            usual: case.reference.is_none().then(root_mean_square),
        }
    }

    /// A block's codes may be off by a step, and its scales by two roundings.
    fn blocks(&self) -> Grade {
        let limits = Limits::default().with(Limit::Steps, 1.0);
        let limits = limits.with(Limit::Ulps, MOST_PLACES);
        let spec = &self.observation.case.outputs[self.output];
        let comparison = Comparison::of(spec, self.golden, self.actual, &(&limits).into());
        grade(comparison.meets(&limits), || true)
    }

    fn element(&self, index: usize) -> Grade {
        let case = self.observation.case;
        let gap = Gap::at(self.golden, self.actual, index);
        let dtype = self.golden.dtype();
        let grade = match (dtype.format(), case.before_rounding(self.output, index)) {
            _ if gap.error == 0.0 => Grade::Sound,
            _ if gap.error.is_infinite() => self.not_finite(index),
            (None, Some(unrounded)) => self.code(index, unrounded),
            (None, None) => self.integer(gap),
            // An fp8 element is a code too.
            (Some(_), _) if dtype.bits() == 8 && self.plain.leeways.is_none() => {
                let places = gap.places.abs();
                grade(places <= 1.0, || places <= MOST_PLACES)
            }
            (
                Some(_),
                Some(Unrounded {
                    value,
                    scale: Some(scale),
                    ..
                }),
            ) => level(gap.error.abs() / scale, value),
            (Some(format), _) => {
                let error = self.error_of_float(index, gap);
                let is_within = |kernel| error <= self.leeway(kernel, format, index);
                grade(is_within(&self.plain), || is_within(&self.coarse))
            }
        };
        // Nothing says how a custom op magnifies errors.
        match case.reference {
            Some(_) => grade,
            None => grade.min(Grade::Unsound),
        }
    }

    fn not_finite(&self, index: usize) -> Grade {
        let (golden, actual) = (self.golden.value(index), self.actual.value(index));
        let overflow = self
            .sum_scales
            .as_ref()
            .map(|scale_at| scale_at(index).overflow);
        let has_overflowed = overflow.is_some_and(|overflow| overflow.explains(golden, actual));
        grade(has_overflowed, || false)
    }

    /// A code is judged from the real value that it rounds.
    fn code(&self, index: usize, unrounded: Unrounded) -> Grade {
        let (lowest, highest) = self.observation.case.range_of(self.output);
        let aim = match self.way {
            Way::Truncating => -0.5 * unrounded.value.signum(),
            Way::Flooring => -0.5,
            Way::Definition | Way::Form(_) => 0.0,
        };
        let real = unrounded.with_zero_point();
        let error = (self.actual.value(index) - (real + aim).clamp(lowest, highest)).abs();
        let size = unrounded.value.abs().min(highest - lowest);
        let steps = (self.actual.value(index) - self.golden.value(index)).abs();
        let is_plain = error <= 0.5 + SLACK_OF_A_CODE + size * SLACK_OF_A_MULTIPLIER;
        let is_coarse = || steps <= MOST_PLACES + 2.0 * size * self.coarse.working.unit_roundoff();
        grade(is_plain && steps <= MOST_PLACES, is_coarse)
    }

    /// An integer that rounds no real value, such as a dot product or an index, has one right
    /// answer. A zero point or a custom op's code may still fall on the other side of a tie.
    fn integer(&self, gap: Gap) -> Grade {
        let outputs = &self.observation.case.outputs;
        let is_rounded = match self.observation.case.reference {
            Some(_) => outputs.len() > 1,
            None => outputs[self.output].quantization.is_some(),
        };
        let steps = gap.places.abs();
        grade(is_rounded && steps <= 1.0, || {
            is_rounded && steps <= MOST_PLACES
        })
    }

    fn error_of_float(&self, index: usize, gap: Gap) -> f64 {
        match self.way {
            Way::Form(form) => {
                let x = self.observation.case.inputs[0].value(index);
                (self.actual.value(index) - (form.value)(x)).abs()
            }
            _ => gap.error.abs(),
        }
    }

    fn leeway(&self, kernel: &FormatLeeways<'_>, format: Format, index: usize) -> f64 {
        if let Some(leeway_at) = &kernel.leeways {
            return leeway_at(index);
        }
        let y = self.golden.value(index);
        let of_computing = match self.usual {
            Some(usual) => y.abs().max(usual) * APPROXIMATION,
            None => y.abs() * 4.0 * kernel.working.unit_roundoff(),
        };
        of_computing + leeway::of_storing(format, y) + leeway::of_flushing(kernel.working)
    }
}

/// A float that stands for a whole number of steps, `error` steps from the golden. `value` is what
/// was rounded to that number.
fn level(error: f64, value: f64) -> Grade {
    /// Scaling a level back rounds it by far less than this share of a step.
    const OF_SCALING: f64 = 0.02;
    let is_near_a_tie = (value - value.floor() - 0.5).abs() <= SLACK_OF_A_CODE;
    let is_other_level = is_near_a_tie && (error - 1.0).abs() <= OF_SCALING;
    grade(error <= OF_SCALING || is_other_level, || {
        error <= MOST_PLACES + OF_SCALING
    })
}

fn grade(is_plain: bool, is_coarse: impl FnOnce() -> bool) -> Grade {
    if is_plain {
        Grade::Sound
    } else if is_coarse() {
        Grade::Unsound
    } else {
        Grade::Gross
    }
}

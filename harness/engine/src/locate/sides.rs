//! The two sides that are compared, as they run by themselves.

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::suite::{Case, Profile, Suite};
use driftcheck_core::answer::Answer;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::located::NamedSide;
use crate::drivers::{Driver, Launch, Session};
use crate::shrink::cut_shapes;

/// A kernel on a profile.
#[derive(Clone, Copy)]
pub struct Contender<'a> {
    pub profile: &'a Profile,
    pub kernel: &'a str,
}

impl Contender<'_> {
    pub(super) fn named(self) -> NamedSide {
        NamedSide {
            profile: self.profile.name.clone(),
            kernel: self.kernel.to_string(),
            label: self.profile.label(),
        }
    }
}

pub struct Sides<'a> {
    pub suite: &'a Suite,
    pub launch: Launch,
    pub case: &'a Case,
    pub contenders: [Contender<'a>; 2],
    pub sessions: [Session; 2],
    pub answers: [Answer; 2],
}

/// How many outputs differ. A different decision counts as one.
pub fn differing([first, second]: [&Answer; 2]) -> u64 {
    let pairs = first.tensors().iter().zip(second.tensors());
    let outputs: usize = pairs
        .map(|(ours, theirs)| ours.differences(theirs).count())
        .sum();
    outputs as u64 + u64::from(first.refusal() != second.refusal())
}

pub fn output_count(case: &Computation) -> u64 {
    case.outputs
        .iter()
        .map(|spec| spec.element_count() as u64)
        .sum()
}

/// `case` with each value moved by up to a half, differently for each `number`. Integers stay in their range, as they may be indices.
pub fn sibling(case: &Computation, number: u64) -> Option<Computation> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let mut turn = (number * case.element_count()) as f64;
    let mut draft = Draft::of(case);
    for (input, tensor) in draft.inputs.iter_mut().zip(&case.inputs) {
        let (lowest, highest) = tensor.values().minmax().into_option().unwrap_or_default();
        let moved = Tensor::from_values(tensor.dtype(), tensor.shape(), |index| {
            turn += 1.0;
            let value = tensor.value(index) * (0.5 + (turn * GOLDEN_RATIO).fract());
            if tensor.dtype().is_float() {
                value
            } else {
                value.round().clamp(lowest, highest)
            }
        });
        *input = Input::given(&input.spec, moved);
    }
    draft.build().ok()
}

impl<'a> Sides<'a> {
    /// It is an error if a side gives no answer, since nothing can be said of it then.
    pub fn start(
        suite: &'a Suite,
        launch: Launch,
        case: &'a Case,
        contenders: [Contender<'a>; 2],
    ) -> Result<Self> {
        let start = |Contender { profile, kernel }: Contender<'_>| {
            let mut session = launch.build(&suite.root, profile)?.start()?;
            session.require(kernel, &case.op).map_err(|error| {
                error.map_cause(|cause| format!("on {}, {cause}", profile.name))
            })?;
            let answer = session
                .run_case(case, kernel)
                .into_answer()
                .map_err(|why| {
                    Error::new(format!(
                        "`{kernel}` on {} has no answer to {} to compare: {why}",
                        profile.name, case.id
                    ))
                })?;
            Ok::<_, Error>((session, answer))
        };
        let (first, second) = (start(contenders[0])?, start(contenders[1])?);
        Ok(Self {
            suite,
            launch,
            case,
            contenders,
            sessions: [first.0, second.0],
            answers: [first.1, second.1],
        })
    }

    pub fn driver(&self, side: usize) -> &Driver {
        let offers = |driver: &&Driver| {
            driver
                .greeting
                .offers
                .has(self.contenders[side].kernel, &self.case.op)
        };
        self.sessions[side]
            .drivers
            .iter()
            .find(offers)
            .expect("the kernel has answered")
    }

    pub fn answer(&mut self, side: usize, case: &Computation) -> Option<Answer> {
        self.sessions[side]
            .run_case(case, self.contenders[side].kernel)
            .into_answer()
            .ok()
    }

    /// Whether a side gives its answer again.
    pub fn is_steady(&mut self, side: usize) -> bool {
        self.answer(side, self.case)
            .is_some_and(|again| again.equals(&self.answers[side]))
    }

    /// Cuts `case` down until it has no more than `elements`, or until the sides would agree on less.
    /// Its values stay as they are, since simple ones turn up in too many places to be followed.
    pub fn cut(&mut self, case: &Computation, elements: u64) -> Computation {
        let (mut draft, mut size) = (Draft::of(case), case.element_count());
        let mut best = self.differing_on(case);
        // Outputs that agree go first, so that as many places as possible still show.
        for must_keep_all in [true, false] {
            draft = cut_shapes(draft, |draft| {
                let Some(smaller) = (size > elements).then(|| draft.build().ok()).flatten() else {
                    return false;
                };
                let differing = self.differing_on(&smaller);
                let is_kept = differing > 0 && (differing >= best || !must_keep_all);
                if is_kept {
                    (size, best) = (smaller.element_count(), differing);
                }
                is_kept
            });
        }
        draft.build().expect("it was built before")
    }

    fn differing_on(&mut self, case: &Computation) -> u64 {
        match [0, 1].map(|side| self.answer(side, case)) {
            [Some(first), Some(second)] => differing([&first, &second]),
            _ => 0,
        }
    }
}

//! New inputs that are like a case which the kernel has accepted: other values, lengths and scales.

use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Content, Draft};
use driftcheck_core::generate::random::Random;
use driftcheck_core::generate::{Generator, Kind};
use driftcheck_core::params::Value;

use crate::reshape;

/// Lengths on each side of every vector width.
const LENGTHS: [usize; 24] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 129, 300,
];
/// Larger inputs tell no more, and take long under an emulator.
const MOST_ELEMENTS: usize = 1 << 14;
/// Powers of two keep ties exact. The others make products and quotients round.
const SCALE_FACTORS: [f64; 8] = [0.25, 0.5, 2.0, 16.0, 0.3, 0.7, 1.1, 3.0];

pub struct Variants(Random);

impl Variants {
    pub fn new() -> Self {
        Self(Random::new(0, 0))
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.whole(0.0, count as f64 - 1.0) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// A variant of `origin`, and the case that it builds. `None` if the op refuses the one that
    /// was drawn.
    pub fn of(&mut self, origin: &Draft) -> Option<(Draft, Computation)> {
        let mut draft = if self.one_in(3) {
            origin.clone()
        } else {
            self.resized(origin)?
        };
        if largest_input(&draft) > MOST_ELEMENTS {
            return None;
        }
        if self.one_in(2) {
            self.rescale_output(&mut draft);
        }
        let always_new = self.below(draft.inputs.len());
        for (position, input) in draft.inputs.iter_mut().enumerate() {
            if position == always_new || self.one_in(2) {
                let (_, kind) = self.0.pick(&Kind::NAMED);
                // Many behaviours differ only near ties.
                let kind = if position == always_new && self.one_in(3) {
                    Kind::Ties
                } else {
                    kind
                };
                input.content =
                    Content::Generated(Generator::new(kind, self.below(1 << 20) as u64));
            }
        }
        let case = draft.build().ok()?;
        (case.element_count() <= 4 * MOST_ELEMENTS as u64).then_some((draft, case))
    }

    fn resized(&mut self, draft: &Draft) -> Option<Draft> {
        let groups = reshape::axis_groups(draft);
        let group = groups
            .get(self.below(groups.len().max(1)))
            .filter(|group| group.length > 0)?;
        let length = self.0.pick(&LENGTHS);
        let largest = largest_input(draft);
        let places: Vec<usize> = (0..group.length).cycle().take(length).collect();
        (largest / group.length * length <= MOST_ELEMENTS)
            .then(|| reshape::select(draft, group, &places))
    }

    fn rescale_output(&mut self, draft: &mut Draft) {
        for (key, value) in &mut draft.params {
            if let ("output.scale", Value::Float(scale)) = (key.as_str(), value) {
                *scale = f64::from((*scale * self.0.pick(&SCALE_FACTORS)) as f32);
            }
        }
    }
}

fn largest_input(draft: &Draft) -> usize {
    let sizes = draft.inputs.iter().map(|input| input.spec.element_count());
    sizes.max().unwrap_or(0)
}

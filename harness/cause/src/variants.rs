//! New inputs that are like a case which the kernel has accepted: other values, lengths and scales.

use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::generate::random::Random;
use driftcheck_core::generate::{Generator, Kind};
use driftcheck_core::number::DType;
use driftcheck_core::params::Value;
use driftcheck_core::tensor::Tensor;

use crate::lab::Experiment;
use crate::observation::is_plain_sum;
use crate::ordinary::Ordinary;
use crate::reshape::{self, AxisGroup};
use crate::sums::{Site, Size, telling};

/// Lengths on each side of every vector width.
const LENGTHS: [usize; 24] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 129, 300,
];
/// Kernels often divide rows that are longer still.
const LONG_LENGTHS: [usize; 4] = [517, 1031, 2053, 4103];
/// Larger inputs tell no more, and take long under an emulator.
const MOST_ELEMENTS: usize = 1 << 14;
/// Powers of two keep ties exact. The others make products and quotients round.
const SCALE_FACTORS: [f64; 10] = [0.015625, 0.25, 0.5, 2.0, 16.0, 0.003, 0.3, 0.7, 1.1, 3.0];
/// The search for an order uses the trials of each length that come before this one.
const FIRST_FRESH_TRIAL: usize = 100;

/// A draft, and the case that it builds.
pub type Variant = (Draft, Computation);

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

    /// A variant of `origin` with any values, and with `length` along some axis if that is given.
    /// `None` if the op refuses the one that was drawn.
    pub fn any(&mut self, origin: &Experiment, length: Option<usize>) -> Option<Variant> {
        let keeps_values = self.one_in(4);
        let mut draft = match length {
            None if !keeps_values && self.one_in(3) => origin.draft.clone(),
            _ => self.resized(&origin.draft, length)?,
        };
        if is_plain_sum(&origin.case) && !keeps_values && self.one_in(2) {
            let site = Site::of(&draft, &origin.case, 0)?;
            let longest = (site.most_terms() / 16).clamp(1, 16 << self.below(9));
            let depth = length.unwrap_or_else(|| 1 + self.below(longest));
            return self.telling_sum(&site, depth);
        }
        if keeps_values {
            draft.inputs.iter_mut().for_each(|input| self.nudge(input));
            return built(draft);
        }
        if self.one_in(2) {
            let factor = self.0.pick(&SCALE_FACTORS);
            scale_output(&mut draft, factor);
        }
        self.regenerate(&mut draft);
        if self.one_in(3) {
            self.move_zero_points(&mut draft, &origin.case);
        }
        if self.one_in(3) {
            return self.with_unround_scales(draft);
        }
        built(draft)
    }

    /// A variant of `origin` whose values are like its ordinary ones. `None` if it has none.
    pub fn alike(&mut self, origin: &Experiment) -> Option<Variant> {
        let ordinary =
            Some(Ordinary::of(&origin.case, &origin.golden)).filter(Ordinary::is_anywhere)?;
        let draft = self.resized(&origin.draft, None)?;
        let mut draft = self.refilled(draft, origin, &ordinary)?;
        if self.one_in(4) {
            self.move_zero_points(&mut draft, &origin.case);
        }
        if self.one_in(2) {
            return self.with_unround_scales(draft);
        }
        built(draft)
    }

    /// The same, with the given length along each of some groups of axes. It may be large, and keeps
    /// its scales.
    pub fn alike_with(
        &mut self,
        origin: &Experiment,
        lengths: &[(&AxisGroup, usize)],
    ) -> Option<Variant> {
        let most = MOST_ELEMENTS.max(2 * largest_input(&origin.draft));
        let mut draft = origin.draft.clone();
        for &(group, length) in lengths {
            if group.length == 0 || largest_input(&draft) / group.length * length > most {
                return None;
            }
            let places: Vec<usize> = (0..group.length).cycle().take(length).collect();
            draft = reshape::select(&draft, group, &places);
        }
        let draft = self.refilled(draft, origin, &Ordinary::of(&origin.case, &origin.golden))?;
        let case = draft.build().ok()?;
        Some((draft, case))
    }

    /// `draft`, with values like the `ordinary` ones of `origin`.
    fn refilled(
        &mut self,
        mut draft: Draft,
        origin: &Experiment,
        ordinary: &Ordinary,
    ) -> Option<Draft> {
        let sums_exactly = is_plain_sum(&origin.case) && self.one_in(3);
        for (input, old) in draft.inputs.iter_mut().zip(&origin.case.inputs) {
            input.content = if sums_exactly {
                self.generated(Kind::ExactSums)
            } else if input.spec.packed().is_some() {
                self.generated(Kind::Normal)
            } else {
                let places = (0..old.len()).filter(|&at| ordinary.at(at));
                let values: Vec<f64> = places.map(|at| old.value(at)).collect();
                Content::Given(self.among(&values, input)?)
            };
        }
        Some(draft)
    }

    /// A sum of `depth` terms at `site`, whose result depends on how they are added.
    pub fn telling_sum(&mut self, site: &Site, depth: usize) -> Option<Variant> {
        let trial = FIRST_FRESH_TRIAL + self.below(1 << 20);
        let depth = depth.min(site.most_terms());
        site.case(&telling(site.format(), Size::Ordinary, depth, trial))
    }

    fn generated(&mut self, kind: Kind) -> Content {
        Content::Generated(Generator::new(kind, self.below(1 << 20) as u64))
    }

    fn regenerate(&mut self, draft: &mut Draft) {
        let always_new = self.below(draft.inputs.len());
        for (position, input) in draft.inputs.iter_mut().enumerate() {
            // Many behaviours differ only near ties.
            if position == always_new && self.one_in(3) {
                input.content = self.generated(Kind::Ties);
            } else if position == always_new || self.one_in(2) {
                let (_, kind) = self.0.pick(&Kind::NAMED);
                input.content = self.generated(kind);
            }
        }
    }

    /// Elements for `input`, each on the way from one of `values` to another.
    fn among(&mut self, values: &[f64], input: &Input) -> Option<Tensor> {
        let between = |_| {
            let [from, to] = [(); 2].map(|()| self.0.pick(values));
            if !(to - from).is_finite() {
                return from;
            }
            // Staying near the first keeps the spread of the values, and reaches their ends.
            from + (to - from) * self.0.fraction().powi(3)
        };
        let spec = &input.spec;
        (!values.is_empty()).then(|| Tensor::from_values(spec.dtype, &spec.shape, between))
    }

    /// Moves some floats a little, so that rare values such as subnormals stay rare in the same way.
    fn nudge(&mut self, input: &mut Input) {
        let Content::Given(values) = &mut input.content else {
            return;
        };
        let dtype = values.dtype();
        for index in (0..values.len()).filter(|_| dtype.is_float()) {
            if values.value(index).is_finite() && self.one_in(2) {
                let nudged = values.value(index) * (1.0 - self.0.fraction() / 64.0);
                values.set_bits(index, dtype.encode(nudged));
            }
        }
    }

    /// `draft`, with its places along some axes drawn again. An op of scalars stays as it is.
    fn resized(&mut self, draft: &Draft, length: Option<usize>) -> Option<Draft> {
        let groups = reshape::axis_groups(draft);
        if groups.is_empty() {
            return Some(draft.clone());
        }
        let group = &groups[self.below(groups.len())];
        let length = length.unwrap_or_else(|| match self.below(16) {
            0 => self.0.pick(&LONG_LENGTHS),
            1..4 => 1 + self.below(256),
            _ => self.0.pick(&LENGTHS),
        });
        if group.length == 0 || largest_input(draft) / group.length * length > MOST_ELEMENTS {
            return None;
        }
        let start = self.below(group.length);
        let places: Vec<usize> = (0..group.length).cycle().skip(start).take(length).collect();
        Some(reshape::select(draft, group, &places))
    }

    /// A zero point of 0 stays, since many kernels take only symmetric codes.
    fn move_zero_points(&mut self, draft: &mut Draft, origin: &Computation) {
        let mut moved = |dtype: DType| {
            let (lowest, highest) = dtype.finite_range();
            let quarter = (highest - lowest) / 4.0;
            self.0.whole(lowest + quarter, highest - quarter)
        };
        for Input { spec, .. } in &mut draft.inputs {
            let zero_points = spec
                .quantization
                .iter_mut()
                .flat_map(|known| &mut known.zero_points);
            for zero_point in zero_points.filter(|zero_point| **zero_point != 0) {
                *zero_point = moved(spec.dtype) as i64;
            }
        }
        for (key, value) in &mut draft.params {
            if let ("output.zero_point", Value::Integer(zero_point)) = (key.as_str(), value)
                && *zero_point != 0
            {
                *zero_point = moved(origin.outputs[0].dtype) as i128;
            }
        }
    }

    /// `draft` with scales as real layers have them: no powers of two, and an output that uses its
    /// range. Multipliers that round, and results that do not saturate, show what others hide.
    fn with_unround_scales(&mut self, mut draft: Draft) -> Option<Variant> {
        for input in &mut draft.inputs {
            for scale in input
                .spec
                .quantization
                .iter_mut()
                .flat_map(|known| &mut known.scales)
            {
                *scale *= (0.75 + self.0.fraction() / 2.0) as f32;
            }
        }
        let (mut draft, case) = built(draft)?;
        let Some(share) = share_of_range(&case) else {
            return Some((draft, case));
        };
        // An elementwise case has its values where its scale puts the codes.
        let fitting = if case.is_elementwise() {
            1.0
        } else {
            5.0 * share
        };
        scale_output(&mut draft, fitting * (0.75 + self.0.fraction() / 2.0));
        built(draft)
    }
}

/// The root mean square of the first few values that are rounded to codes, over the codes' range.
fn share_of_range(case: &Computation) -> Option<f64> {
    let output = case
        .outputs
        .first()
        .filter(|spec| spec.quantization.is_some())?;
    let count = output.element_count().min(32);
    let mut norm = 0.0_f64;
    for index in 0..count {
        norm = norm.hypot(case.before_rounding(0, index)?.value);
    }
    let (lowest, highest) = output.dtype.finite_range();
    let share = norm / (count as f64).sqrt() / (highest - lowest);
    share.is_normal().then_some(share)
}

fn scale_output(draft: &mut Draft, factor: f64) {
    let scale = |value: &mut Value| {
        if let Value::Float(scale) = value {
            *scale = f64::from((*scale * factor) as f32);
        }
    };
    for (_, value) in draft
        .params
        .iter_mut()
        .filter(|(key, _)| key == "output.scale")
    {
        match value {
            Value::List(per_channel) => per_channel.iter_mut().for_each(scale),
            single => scale(single),
        }
    }
}

fn built(draft: Draft) -> Option<Variant> {
    if largest_input(&draft) > MOST_ELEMENTS {
        return None;
    }
    let case = draft.build().ok()?;
    (case.element_count() <= 4 * MOST_ELEMENTS as u64).then_some((draft, case))
}

fn largest_input(draft: &Draft) -> usize {
    let sizes = draft.inputs.iter().map(|input| input.spec.element_count());
    sizes.max().unwrap_or(0)
}

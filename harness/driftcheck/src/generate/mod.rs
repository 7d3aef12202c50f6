//! Seeded inputs. Goldens depend on every bit of these, so a generator never changes: add another instead.
//!
//! They use only ChaCha's stream and exactly rounded arithmetic, so every target makes the same values.

mod edges;
mod random;
mod ties;

use self::random::Random;
use crate::document::Node;
use crate::error::Result;
use crate::number::{DType, power_of_two};
use crate::ops::{Grid, Reference, Spec};
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Uniform,
    Ramp,
    Ties,
    Edges,
    Extremes,
}

const KINDS: [(&str, Kind); 5] = [
    ("uniform", Kind::Uniform),
    ("ramp", Kind::Ramp),
    ("ties", Kind::Ties),
    ("edges", Kind::Edges),
    ("extremes", Kind::Extremes),
];

#[derive(Clone, Copy, Debug)]
pub struct Generator {
    kind: Kind,
    seed: u64,
    range: Option<(f64, f64)>,
}

/// One input of a case, being made.
struct Maker<'a> {
    spec: &'a Spec,
    /// Its position among the op's inputs.
    input: usize,
    reference: Option<&'a dyn Reference>,
    range: Option<(f64, f64)>,
    random: Random,
    left_out: usize,
}

impl Generator {
    pub fn read(table: Node<'_>, dtype: DType) -> Result<Self> {
        let range = table.optional("range", |node| {
            match node.list(|end| end.number(dtype))?[..] {
                [low, high] if low <= high && low.is_finite() && high.is_finite() => {
                    Ok((low, high))
                }
                _ => Err(node.error("`range` must be [low, high], finite and in that order")),
            }
        })?;
        Ok(Self {
            kind: table.require("generate")?.choice("generator", &KINDS)?,
            seed: table
                .optional("seed", |node| node.integer(0..=u64::MAX))?
                .unwrap_or(0),
            range,
        })
    }

    fn maker<'a>(
        self,
        spec: &'a Spec,
        input: usize,
        reference: Option<&'a dyn Reference>,
    ) -> Maker<'a> {
        Maker {
            spec,
            input,
            reference,
            range: self.range,
            random: Random::new(self.seed, input),
            left_out: 0,
        }
    }

    /// The tensor, and how many values were left out of it because the op does not cover them.
    pub fn make(
        self,
        spec: &Spec,
        input: usize,
        reference: Option<&dyn Reference>,
    ) -> Result<(Tensor, usize), String> {
        let mut maker = self.maker(spec, input, reference);
        let tensor = match self.kind {
            Kind::Ramp => maker.fill(Maker::ramp),
            Kind::Edges => maker.edges(),
            Kind::Extremes => maker.fill(Maker::extreme),
            Kind::Ties if maker.grid(0).is_some() => maker.ties(),
            // Without a grid, `aim` moves these towards ties once the other inputs are there.
            Kind::Uniform | Kind::Ties => maker.fill(Maker::uniform),
        }?;
        Ok((tensor, maker.left_out))
    }

    /// Finishes a `ties` input whose outputs depend on other elements too.
    pub fn aim(
        self,
        inputs: &mut [Tensor],
        spec: &Spec,
        input: usize,
        reference: Option<&dyn Reference>,
    ) -> Result<(), String> {
        let mut maker = self.maker(spec, input, reference);
        if self.kind == Kind::Ties && maker.grid(0).is_none() && spec.element_count() > 0 {
            maker.steer(inputs)
        } else {
            Ok(())
        }
    }
}

impl Maker<'_> {
    fn grid(&self, index: usize) -> Option<Grid> {
        self.reference
            .filter(|_| self.input == 0 && self.spec.element_count() > 0)?
            .grid(index)
    }

    fn nearest(&self, value: f64) -> f64 {
        self.spec.dtype.decode(self.spec.dtype.encode(value))
    }

    fn admits(&mut self, value: f64) -> bool {
        let in_range = self
            .range
            .is_none_or(|(low, high)| (low..=high).contains(&value));
        let covered = self
            .reference
            .is_none_or(|reference| reference.covers(self.input, value));
        self.left_out += usize::from(in_range && !covered);
        in_range && covered
    }

    /// Asks `draw` for each element until it gives one that is in range and covered.
    fn fill(&mut self, mut draw: impl FnMut(&mut Self, usize) -> f64) -> Result<Tensor, String> {
        const TRIES: usize = 200;
        let mut tensor = Tensor::junk(self.spec.dtype, &self.spec.shape);
        for index in 0..tensor.len() {
            let admitted = (0..TRIES).find_map(|attempt| {
                // A draw that is not random would give the same value for ever.
                let value = if attempt < TRIES / 2 {
                    draw(self, index)
                } else {
                    self.uniform(index)
                };
                Some(self.nearest(value)).filter(|&value| self.admits(value))
            });
            let value = admitted.ok_or(
                "the op covers too few of these values; set `range` to some that it covers",
            )?;
            tensor.set_bits(index, self.spec.dtype.encode(value));
        }
        Ok(tensor)
    }

    /// `range`; or else what reaches the op's outputs, with a step to spare at each end.
    fn span(&self, index: usize) -> (f64, f64) {
        let (min, max) = self.spec.dtype.limits();
        self.range.unwrap_or_else(|| match self.grid(index) {
            Some(Grid::Steps {
                origin,
                unit,
                low,
                high,
            }) => (
                (origin + (low - 1.0) * unit).max(min),
                (origin + (high + 1.0) * unit).min(max),
            ),
            _ if self.spec.dtype.is_float() => (-1.0, 1.0),
            _ => (min, max),
        })
    }

    fn uniform(&mut self, index: usize) -> f64 {
        let (low, high) = self.span(index);
        if self.spec.dtype.is_float() {
            between(low, high, self.random.fraction())
        } else {
            self.random.whole(low, high)
        }
    }

    fn ramp(&mut self, index: usize) -> f64 {
        let (low, high) = self.span(index);
        between(
            low,
            high,
            index as f64 / (self.spec.element_count() - 1).max(1) as f64,
        )
    }

    /// A run of the highest value, then for integers a run of the lowest, then a mixture.
    fn extreme(&mut self, index: usize) -> f64 {
        let (is_float, (min, max)) = (self.spec.dtype.is_float(), self.spec.dtype.limits());
        // From 2^24 on, adding 1 to an f32 does nothing.
        let large = max.min(power_of_two(24));
        let (low, high) = self.range.unwrap_or(if is_float {
            (-large, large)
        } else {
            (min, max)
        });
        match index * 4 / self.spec.element_count() {
            0 | 1 => high,
            _ if is_float => self
                .random
                .pick(&[low, low, high, 1.0_f64.clamp(low, high)]),
            2 => low,
            _ => self.random.pick(&[low, high]),
        }
    }
}

/// Written so that the widest range does not overflow.
fn between(low: f64, high: f64, fraction: f64) -> f64 {
    (low * (1.0 - fraction) + high * fraction)
        .max(low)
        .min(high)
}

//! Seeded inputs. Goldens depend on every bit of these, so a generator never changes: add another.
//!
//! They use only ChaCha's stream and exactly rounded arithmetic, so every target makes the same
//! values.

mod blocks;
mod edges;
mod exact_sums;
mod maker;
mod nans;
mod normal;
pub mod random;
mod ties;

use self::maker::Maker;
use self::random::Random;
use crate::number::DType;
use crate::op::Reference;
use crate::spec::Spec;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Uniform,
    Ramp,
    Ties,
    Edges,
    Extremes,
    Normal,
    Outliers,
    Nans,
    ExactSums,
}

impl Kind {
    pub const NAMED: [(&str, Self); 9] = [
        ("uniform", Self::Uniform),
        ("ramp", Self::Ramp),
        ("ties", Self::Ties),
        ("edges", Self::Edges),
        ("extremes", Self::Extremes),
        ("normal", Self::Normal),
        ("outliers", Self::Outliers),
        ("nans", Self::Nans),
        ("exact_sums", Self::ExactSums),
    ];

    pub fn name(self) -> &'static str {
        let row = Self::NAMED.iter().find(|(_, kind)| *kind == self);
        row.expect("every kind is named").0
    }

    /// Whether it takes a `mean` and a `deviation`.
    pub fn is_normal(self) -> bool {
        matches!(self, Self::Normal | Self::Outliers)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Generator {
    pub kind: Kind,
    pub seed: u64,
    /// The lowest and highest value that it may give.
    pub range: Option<(f64, f64)>,
    pub mean: Option<f64>,
    pub deviation: Option<f64>,
}

/// What a generator knows of the op that it makes inputs for.
#[derive(Clone, Copy)]
pub struct Aim<'a> {
    /// `None` for a custom op.
    pub reference: Option<&'a dyn Reference>,
    pub outputs: &'a [Spec],
}

pub struct Made {
    pub tensor: Tensor,
    /// How many values were left out because the op does not cover them.
    pub left_out: usize,
}

impl Generator {
    pub fn new(kind: Kind, seed: u64) -> Self {
        Self {
            kind,
            seed,
            range: None,
            mean: None,
            deviation: None,
        }
    }

    fn maker<'a>(self, spec: &'a Spec, input: usize, aim: Aim<'a>) -> Maker<'a> {
        Maker {
            spec,
            input,
            reference: aim.reference,
            outputs: aim.outputs,
            range: self.range,
            random: Random::new(self.seed, input),
            left_out: 0,
        }
    }

    /// Makes the input at position `input`.
    pub fn make(self, spec: &Spec, input: usize, aim: Aim<'_>) -> Result<Made, String> {
        let mut maker = self.maker(spec, input, aim);
        let tensor = match (spec.packed(), spec.blocks, self.kind) {
            (Some(format), _, Kind::Extremes) => maker.extreme_blocks(format),
            (Some(format), _, Kind::ExactSums) => maker.exact_blocks(format),
            (Some(format), _, _) => {
                let floats = Spec {
                    blocks: spec.blocks,
                    ..Spec::new(&spec.name, DType::F32, &[spec.shape[0] * format.values])
                };
                format.pack_all(&self.make(&floats, input, aim)?.tensor)
            }
            (None, Some(_), Kind::Ties | Kind::Edges) if self.range.is_some() => {
                return Err(format!(
                    "`{}` chooses its own values for blocks, so it takes no `range`",
                    self.kind.name()
                ));
            }
            (None, Some(format), Kind::Ties) => maker.block_ties(format),
            (None, Some(format), Kind::Edges) => maker.block_edges(format, self.seed),
            (None, _, _) => self.draw(&mut maker)?,
        };
        Ok(Made {
            tensor,
            left_out: maker.left_out,
        })
    }

    fn draw(self, maker: &mut Maker<'_>) -> Result<Tensor, String> {
        match self.kind {
            Kind::Ties if maker.tie_grid(0).is_some() => maker.ties(),
            // Without a grid, `steer` moves these towards ties once the other inputs are there.
            Kind::Uniform | Kind::Ties => maker.fill(Maker::uniform),
            Kind::Ramp => maker.fill(Maker::ramp),
            Kind::Edges => maker.edges(),
            Kind::Extremes => maker.fill(Maker::extreme),
            Kind::Normal | Kind::Outliers => maker.normal(self),
            Kind::Nans => maker.nans(),
            Kind::ExactSums => maker.exact_sums(),
        }
    }

    /// Finishes a `ties` input whose outputs depend on other elements too.
    pub(crate) fn steer(
        self,
        inputs: &mut [Tensor],
        spec: &Spec,
        input: usize,
        aim: Aim<'_>,
    ) -> Result<(), String> {
        if self.kind != Kind::Ties || spec.element_count() == 0 || spec.blocks.is_some() {
            return Ok(());
        }
        let mut maker = self.maker(spec, input, aim);
        if maker.tie_grid(0).is_some() {
            Ok(())
        } else {
            maker.steer(inputs)
        }
    }
}

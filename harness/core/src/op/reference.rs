//! An op's definition, as code.

use super::function::Function;
use super::grid::Grid;
use super::law::{BrokenLaw, Results};
use super::leeway::Leeways;
use super::unrounded::Unrounded;
use crate::answer::Answer;
use crate::behaviour::{Behaviour, Behaviours, Fact, Facts};
use crate::compare::SumScales;
use crate::number::{DType, Format};
use crate::spec::Spec;
use crate::tensor::Tensor;

/// Gives the stored bits of an output's element at any index.
pub type Elements<'a> = Box<dyn Fn(usize) -> u64 + 'a>;

/// An answer whose elements are computed only when asked for. That lets `explain` try thousands of
/// behaviours on a few elements of a large tensor.
pub enum Formula<'a> {
    Outputs(Vec<Elements<'a>>),
    Refused(&'static str),
}

impl<'a> From<Elements<'a>> for Formula<'a> {
    fn from(only_output: Elements<'a>) -> Self {
        Self::Outputs(vec![only_output])
    }
}

/// Elements of `dtype`, each rounded from what `value` gives.
pub fn floats<'a>(dtype: DType, value: impl Fn(usize) -> f64 + 'a) -> Elements<'a> {
    Box::new(move |index| dtype.encode(value(index)))
}

/// Elements of the integer type `dtype`.
pub fn codes<'a>(dtype: DType, code: impl Fn(usize) -> i128 + 'a) -> Elements<'a> {
    Box::new(move |index| dtype.encode_integer(code(index)))
}

pub fn fact(name: &str, value: impl Into<Fact>) -> (String, Fact) {
    (name.to_string(), value.into())
}

/// A change to a definition since a release, which moves the goldens that were blessed before it.
pub struct Correction {
    /// What the definition does now, and whose way that is.
    pub why: &'static str,
    /// It gives the earlier definition's answers.
    pub earlier: Behaviour,
}

/// Where the terms of an op's float sums lie in one of its inputs.
#[derive(Clone, Copy)]
pub enum Along {
    Axis(usize),
    LastAxis,
    /// All its elements are one sum, whatever its shape.
    Everything,
}

/// How to give a float sum more terms or fewer.
pub struct Summed {
    /// For each input.
    pub along: Vec<Along>,
    /// Whether the sum is divided by its count.
    pub is_mean: bool,
}

/// An op with its parameters, and the types and shapes of its inputs, settled.
pub trait Reference: Send + Sync {
    fn outputs(&self) -> Vec<Spec>;

    /// The definition, with the departures in `with`. The caller has left out every choice that is
    /// not among `behaviours`.
    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a>;

    /// The behaviours of the steps that the op uses, with the arguments that are worth trying.
    fn behaviours(&self) -> Vec<Behaviour>;

    /// Those of `behaviours` that only restate the definition, such as its own rounding.
    fn own_behaviours(&self) -> Vec<Behaviour> {
        Vec::new()
    }

    fn correction(&self) -> Option<Correction> {
        None
    }

    /// The whole answer, if there is a quicker way to it than through `formula`.
    fn fast_path(&self, _inputs: &[Tensor], _with: &Behaviours) -> Option<Answer> {
        None
    }

    /// Whether each output of an elementwise definition only ever moves one way, as its one input
    /// moves away from zero on either side.
    fn is_monotone(&self) -> bool {
        false
    }

    /// What a kernel of this op may choose a path by, beyond its tensors' types and its parameters.
    fn facts(&self) -> Facts {
        Vec::new()
    }

    /// How many terms are added up for one output.
    fn depth(&self) -> Option<usize> {
        None
    }

    /// Where its terms lie, if each output is a sum of floats along a single axis.
    fn summed(&self) -> Option<Summed> {
        None
    }

    /// Whether a whole row of outputs shares one sum, so that a tensor costs far less than `depth`
    /// for each.
    fn shares_sums(&self) -> bool {
        false
    }

    /// What `sum_ulps` measures by, if the op sums floats.
    fn sum_scales<'a>(&'a self, _inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        None
    }

    /// How far off a sound kernel that computes in `working` may be. An op need not say if that is
    /// only a rounding or two of each result.
    fn leeways<'a>(&'a self, _inputs: &'a [Tensor], _working: Format) -> Option<Leeways<'a>> {
        None
    }

    /// The first promise of the definition that `results` break by more than rounding can.
    fn broken_law(&self, _inputs: &[Tensor], _results: &Results<'_>) -> Option<BrokenLaw> {
        None
    }

    /// Whether `value`, in the input at position `input`, only takes an element out of its row, so
    /// that it is no hard input.
    fn is_a_mask(&self, _input: usize, _value: f64) -> bool {
        false
    }

    /// The real function that the op rounds, if it is one.
    fn function(&self) -> Option<&'static Function> {
        None
    }

    /// The first output's element at `index` before its last rounding.
    fn before_rounding(&self, _inputs: &[Tensor], _index: usize) -> Option<Unrounded> {
        None
    }

    /// The elements of the input at position `input` that the output at `index` is made from. An op
    /// need not say if that is all of them, or the one at the same index.
    fn sources(&self, _input: usize, _index: usize) -> Option<Vec<usize>> {
        None
    }

    /// Whether the definition covers `value` as an element of the input at position `input`.
    fn covers(&self, _input: usize, _value: f64) -> bool {
        true
    }

    /// The first element of `tensor` that `covers` rejects. For an op that covers every f32, the
    /// compiler removes the loop.
    fn first_uncovered(&self, input: usize, tensor: &Tensor) -> Option<usize> {
        if tensor.dtype() == DType::F32 {
            let mut values = tensor.elements::<f32>().iter();
            return values.position(|&value| !self.covers(input, value.into()));
        }
        tensor.values().position(|value| !self.covers(input, value))
    }

    /// Sees the case's finished inputs, and says why if the definition does not cover them
    /// together.
    fn accept(&mut self, _inputs: &[Tensor]) -> Result<(), String> {
        Ok(())
    }

    /// Where the ties lie for the element at `index` of the first input, if that element decides an
    /// output by itself.
    fn grid(&self, _index: usize) -> Option<Grid> {
        None
    }

    /// For an op with no grid: an element of the input at position `input` that moves the output at
    /// `index`, and that a generator can therefore use to steer that output to a tie.
    fn lever(&self, _input: usize, _index: usize) -> Option<usize> {
        None
    }
}

//! One output of an op, as a place to try sums of any length.

use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::number::{DType, Format};
use driftcheck_core::op::{Along, Summed};
use driftcheck_core::tensor::Tensor;

use super::terms::Term;
use crate::lab::Lab;

/// Larger inputs take long under an emulator.
const MOST_ELEMENTS: usize = 1 << 19;

/// It keeps a case's types and its other axes, since a kernel may choose its order by those.
#[derive(Clone)]
pub struct Site {
    origin: Draft,
    /// The axis of each input along which it is summed.
    axes: Vec<usize>,
    is_mean: bool,
    /// Of the output's element.
    pub index: usize,
}

impl Site {
    /// `None` unless the op sums along a single axis. `like` is a case that differs from `origin`
    /// at most in its values and its lengths.
    pub fn of(origin: &Draft, like: &Computation, index: usize) -> Option<Self> {
        let Summed { along, is_mean } = like.summed()?;
        let mut origin = origin.clone();
        let mut axes = Vec::new();
        for (input, along) in origin.inputs.iter_mut().zip(along) {
            let shape = &mut input.spec.shape;
            axes.push(match along {
                Along::Axis(axis) => axis,
                Along::LastAxis => shape.len() - 1,
                Along::Everything => {
                    *shape = vec![1];
                    0
                }
            });
        }
        Some(Self {
            origin,
            axes,
            is_mean,
            index,
        })
    }

    /// The same op with a single output, for when only the order is of interest and not a kernel.
    pub fn alone(mut self) -> Self {
        for input in &mut self.origin.inputs {
            input.spec.shape.fill(1);
        }
        Self { index: 0, ..self }
    }

    pub fn dtype(&self) -> DType {
        self.origin.inputs[0].spec.dtype
    }

    pub fn format(&self) -> Format {
        self.dtype()
            .format()
            .expect("only sums of floats have an order")
    }

    pub fn is_mean(&self) -> bool {
        self.is_mean
    }

    /// The most terms that a sum may have here.
    pub fn most_terms(&self) -> usize {
        let inputs = self.origin.inputs.iter().zip(&self.axes);
        let sums =
            inputs.map(|(input, &axis)| input.spec.element_count() / input.spec.shape[axis].max(1));
        MOST_ELEMENTS / sums.product::<usize>().max(1)
    }

    /// The case in which every output is the sum of `terms`, unless the op refuses it.
    pub fn case(&self, terms: &[Term]) -> Option<(Draft, Computation)> {
        let mut inputs = Vec::new();
        for (factor, (input, &axis)) in self.origin.inputs.iter().zip(&self.axes).enumerate() {
            let mut shape = input.spec.shape.clone();
            shape[axis] = terms.len();
            let stride: usize = shape[axis + 1..].iter().product();
            let value = |index: usize| terms[index / stride % terms.len()][factor];
            let values = Tensor::from_values(input.spec.dtype, &shape, value);
            inputs.push(Input::given(&input.spec, values));
        }
        let draft = Draft {
            op: self.origin.op.clone(),
            params: self.origin.params.clone(),
            inputs,
            outputs: Vec::new(),
        };
        let case = draft.build().ok()?;
        Some((draft, case))
    }

    /// The case that sums `terms`, and the kernel's result for it here.
    pub(crate) fn ask(&self, lab: &mut Lab<'_>, terms: &[Term]) -> Option<(Computation, f64)> {
        let (_, case) = self.case(terms)?;
        let answer = lab.ask(&format!("a sum of {} terms", terms.len()), &case)?;
        let result = answer.tensors().first()?.value(self.index);
        Some((case, result))
    }
}

//! An op that does IEEE arithmetic on inputs of one float type and shape.

use super::float::Float;
use crate::number::{DType, FLOATS};
use crate::ops::{Args, Behaviours, Built, Reference, Spec};
use crate::tensor::{Answer, Tensor};

pub fn build<const N: usize>(
    args: &Args<'_>,
    names: [&str; N],
    behaviours: fn(DType) -> Behaviours,
    formula: fn(Float, [f64; N]) -> f64,
) -> Built {
    let first = args.plain(names[0], &FLOATS)?;
    for name in &names[1..] {
        args.like(name, &first)?;
    }
    Ok(Box::new(Pointwise {
        y: Spec::new("y", first.dtype, &first.shape),
        behaviours: behaviours(first.dtype),
        formula,
    }))
}

struct Pointwise<const N: usize> {
    y: Spec,
    behaviours: Behaviours,
    formula: fn(Float, [f64; N]) -> f64,
}

impl<const N: usize> Reference for Pointwise<N> {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let float = Float::new(self.y.dtype, with);
        self.y
            .floats(|index| {
                (self.formula)(
                    float,
                    std::array::from_fn(|input| inputs[input].value(index)),
                )
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        self.behaviours
    }
}

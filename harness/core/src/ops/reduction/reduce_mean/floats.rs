//! The mean of floats.

use super::groups::Groups;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::op::{Formula, Reference};
use crate::spec::Spec;
use crate::steps::division::RECIPROCAL;
use crate::steps::float::{self, Float};
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::nan::{self, NanEncoder};
use crate::steps::terms;
use crate::tensor::Tensor;

pub struct FloatMean {
    pub y: Spec,
    pub groups: Groups,
}

impl Reference for FloatMean {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let x = &inputs[0];
        let count = self.groups.size();
        let float = Float::new(self.y.dtype, with);
        let running = float_sum::accumulator(with).map(|dtype| RunningSum::new(dtype, count, with));
        let kept = terms::kept(count, with);
        let (factor, divisor) = if float.uses_reciprocal() {
            (float.reciprocal(count as f64), 1.0)
        } else {
            (1.0, count as f64)
        };
        let encoder = NanEncoder::new(self.y.dtype, with);
        Formula::Outputs(vec![Box::new(move |index| {
            let members = self.groups.members(index);
            let value = |member| x.value(members(member));
            let mean = match &running {
                Some(running) => running.mean(count, value),
                None => {
                    float.exact_mean(kept.clone().map(|member| (value(member), factor)), divisor)
                }
            };
            encoder.encode(
                mean,
                kept.clone()
                    .map(|member| (x.dtype(), x.bits(members(member)))),
            )
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            vec![(&RECIPROCAL).into()],
            float::behaviours(self.y.dtype),
            float_sum::behaviours(),
            nan::behaviours(true),
        ]
        .concat()
    }

    fn facts(&self) -> Facts {
        self.groups.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.groups.size())
    }
}

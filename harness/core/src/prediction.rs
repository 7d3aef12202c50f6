//! What a kernel would answer, if it were as a `behaves_as` describes it.

use crate::answer::Answer;
use crate::behaviour::{BehavesAs, Behaviours};
use crate::computation::Computation;
use crate::number::DType;
use crate::steps::placement;
use crate::steps::some_order::{self, SOME_ORDER};
use crate::tensor::Tensor;

/// Of the results that a behaviour with these extreme `outcomes` allows, the one nearest to
/// `actual`.
pub fn nearest_allowed(dtype: DType, outcomes: &[u64], actual: u64) -> u64 {
    let &[first_end, second_end, ..] = outcomes else {
        return outcomes[0];
    };
    let value = dtype.decode(actual);
    let is_actual = |&bits: &u64| bits == actual || (value.is_nan() && dtype.decode(bits).is_nan());
    if outcomes.iter().any(is_actual) {
        return actual;
    }
    let (low, high) = if dtype.decode(first_end) <= dtype.decode(second_end) {
        (first_end, second_end)
    } else {
        (second_end, first_end)
    };
    if value > dtype.decode(low) && value < dtype.decode(high) {
        actual
    } else if value > dtype.decode(high) {
        high
    } else {
        low
    }
}

impl Computation {
    /// What a kernel that `behaves_as` describes would answer. A custom op has no prediction.
    ///
    /// Where a behaviour is known only as a bound, the prediction is the allowed value that is
    /// nearest to `actual`. With `block`, the kernel was called on that many elements at a time.
    pub fn predict(
        &self,
        behaves_as: &BehavesAs,
        actual: Option<&Answer>,
        block: Option<usize>,
    ) -> Option<Answer> {
        let (split, body, tail) = match behaves_as {
            BehavesAs::Whole(all) => return self.predict_loop(all, actual),
            BehavesAs::Split { split, body, tail } => (split, body, tail),
            BehavesAs::When { .. } => {
                let mut facts = self.facts();
                if let Some(block) = block {
                    facts.insert(0, ("length".to_string(), block.into()));
                }
                return self.predict(behaves_as.path_for(&facts), actual, block);
            }
        };
        let body = self.predict_loop(body, actual)?;
        if block.is_some_and(|block| block % split.lanes == 0) {
            return Some(body);
        }
        // A refusal has no elements, so it counts as part of the scalar tail.
        let mut outputs = match self.predict_loop(tail, actual)? {
            Answer::Outputs(outputs) => outputs,
            refusal => return Some(refusal),
        };
        for (output, body) in outputs.iter_mut().zip(body.tensors()) {
            let run_length = block.unwrap_or(split.run_length(output.shape())).max(1);
            let size = output.dtype().size();
            let body_bytes = (run_length - run_length % split.lanes) * size;
            let runs = output.bytes_mut().chunks_mut(run_length * size);
            for (run, body) in runs.zip(body.bytes().chunks(run_length * size)) {
                run[..body_bytes].copy_from_slice(&body[..body_bytes]);
            }
        }
        Some(Answer::Outputs(outputs))
    }

    /// If `some_order` is the only bound in `with`, one computation serves all its outcomes.
    fn predict_in_some_order(&self, with: &Behaviours, actual: &Tensor) -> Option<Tensor> {
        let others = with.filter(|behaviour| !behaviour.is(&SOME_ORDER));
        let misplaces = placement::CHOICES.iter().any(|choice| others.has(choice));
        if others.outcomes() > 1 || misplaces {
            return None;
        }
        let (scale_at, dtype) = (self.sum_scales()?, actual.dtype());
        let answer = self.compute(&others)?;
        let exact = answer.tensors().first()?;
        Some(Tensor::from_bits(dtype, actual.shape(), |index| {
            let extremes = some_order::extremes(exact.bits(index), dtype, &scale_at(index));
            nearest_allowed(dtype, &extremes, actual.bits(index))
        }))
    }

    fn predict_loop(&self, with: &Behaviours, actual: Option<&Answer>) -> Option<Answer> {
        let outcomes = with.outcomes();
        let Some(Answer::Outputs(actual)) = actual.filter(|_| outcomes > 1) else {
            return self.compute(with);
        };
        if let Some(predicted) = self.predict_in_some_order(with, &actual[0]) {
            return Some(predicted.into());
        }
        let extremes: Option<Vec<Answer>> = (0..outcomes)
            .map(|outcome| self.compute(&with.at_outcome(outcome)))
            .collect();
        let extremes = extremes?;
        let nearest = |(output, actual): (usize, &Tensor)| {
            let mut bits = Vec::new();
            Tensor::from_bits(actual.dtype(), actual.shape(), |index| {
                bits.clear();
                bits.extend(
                    extremes
                        .iter()
                        .map(|extreme| extreme.tensors()[output].bits(index)),
                );
                nearest_allowed(actual.dtype(), &bits, actual.bits(index))
            })
        };
        Some(Answer::Outputs(
            actual.iter().enumerate().map(nearest).collect(),
        ))
    }
}

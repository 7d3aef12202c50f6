//! Batches over which the definition gives one result throughout. Most f32 values are tiny or huge,
//! so in a sweep these are the rule, and their goldens need not be computed.

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::op::Formula;
use driftcheck_core::tensor::Tensor;

/// The golden of the last flat batch, which the next one usually shares.
#[derive(Default)]
pub struct FlatGolden(Option<(u64, Answer)>);

impl FlatGolden {
    /// The golden of `batch`, if it is flat. Its inputs must be in the order of their bit patterns.
    pub fn of(&mut self, batch: &Computation) -> Option<&Answer> {
        let bits = only_result(batch)?;
        if self.0.as_ref().is_none_or(|(known, _)| *known != bits) {
            let y = &batch.outputs[0];
            let golden = Tensor::from_bits(y.dtype, &y.shape, |_| bits);
            self.0 = Some((bits, golden.into()));
        }
        self.0.as_ref().map(|(_, golden)| golden)
    }
}

fn only_result(batch: &Computation) -> Option<u64> {
    let x = &batch.inputs[0];
    let last = x.len() - 1;
    let (first_input, last_input) = (x.value(0), x.value(last));
    let is_on_one_side = x.dtype().is_float()
        && !first_input.is_nan()
        && !last_input.is_nan()
        && first_input.is_sign_negative() == last_input.is_sign_negative();
    if !is_on_one_side || !batch.reference.as_ref()?.is_monotone() {
        return None;
    }
    let Formula::Outputs(outputs) = batch.formula(&Behaviours::NONE)? else {
        return None;
    };
    let [result] = &outputs[..] else { return None };
    let first = result(0);
    (first == result(last)).then_some(first)
}

#[cfg(test)]
mod tests {
    use driftcheck_core::draft::{Draft, Input};
    use driftcheck_core::number::DType;
    use driftcheck_core::spec::Spec;

    use super::*;

    fn batch(op: &str, start: u64, stride: u64) -> Computation {
        let spec = Spec::new("x", DType::F32, &[64]);
        let x = Tensor::from_bits(spec.dtype, &spec.shape, |index| {
            start + index as u64 * stride
        });
        let mut draft = Draft {
            op: op.to_string(),
            inputs: vec![Input::given(&spec, x)],
            ..Draft::default()
        };
        if op == "quantize" {
            draft.params = vec![
                ("output.dtype".to_string(), "i8".into()),
                ("output.scale".to_string(), 0.1.into()),
            ];
        }
        draft.build().unwrap()
    }

    #[test]
    fn a_flat_golden_is_what_the_reference_gives() {
        const STRIDE: u64 = 1 << 16;
        for op in ["quantize", "exp", "tanh", "sigmoid", "erf", "log"] {
            let mut flat = FlatGolden::default();
            let (mut flat_batches, mut others) = (0, 0);
            for start in (0..(1 << 32) - 64 * STRIDE).step_by(37 * STRIDE as usize) {
                let batch = batch(op, start, STRIDE);
                let Some(golden) = flat.of(&batch) else {
                    others += 1;
                    continue;
                };
                let computed = batch.compute(&Behaviours::NONE).unwrap();
                assert!(golden.equals(&computed), "{op} from {start:x}");
                flat_batches += 1;
            }
            assert!(flat_batches > 100 && others > 10, "{op}");
        }
    }
}

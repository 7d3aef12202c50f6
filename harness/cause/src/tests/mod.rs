//! Small kernels, with the cause and the rule that each must get. None calls a reference.

mod causes;
mod limits;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{Architecture, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::generate::{Generator, Kind};
use driftcheck_core::number::DType;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use crate::{
    Conclusions, Context, Effort, Investigation, Observation, Oracle, Response, find, investigate,
};

fn listed(name: &str, dtype: DType, values: &[f64]) -> Input {
    let tensor = Tensor::from_values(dtype, &[values.len()], |index| values[index]);
    Input::given(&Spec::new(name, dtype, &[]), tensor)
}

fn drawn(name: &str, dtype: DType, shape: &[usize], kind: Kind) -> Input {
    Input {
        spec: Spec::new(name, dtype, shape),
        content: Content::Generated(Generator::new(kind, shape.iter().sum::<usize>() as u64)),
    }
}

fn uniform(dtype: DType, shape: &[usize], low: f64, high: f64) -> Input {
    Input {
        spec: Spec::new("x", dtype, shape),
        content: Content::Generated(Generator {
            range: Some((low, high)),
            ..Generator::new(Kind::Uniform, 1)
        }),
    }
}

fn draft(op: &str, inputs: impl Into<Vec<Input>>) -> Draft {
    Draft {
        op: op.to_string(),
        inputs: inputs.into(),
        ..Draft::default()
    }
}

fn dots(dtype: DType, lengths: &[usize]) -> Vec<Draft> {
    let dot = |&length: &usize| {
        draft(
            "dot",
            ["a", "b"].map(|name| drawn(name, dtype, &[length], Kind::Normal)),
        )
    };
    lengths.iter().map(dot).collect()
}

/// An answer whose one output has `values`, each rounded to its type.
fn answer(case: &Computation, values: impl IntoIterator<Item = f64>) -> Response {
    let values: Vec<f64> = values.into_iter().collect();
    let spec = &case.outputs[0];
    Response::Answer(Tensor::from_values(spec.dtype, &spec.shape, |index| values[index]).into())
}

fn floats(case: &Computation, input: usize) -> Vec<f32> {
    case.inputs[input]
        .values()
        .map(|value| value as f32)
        .collect()
}

fn each(function: impl Fn(f32) -> f32) -> impl FnMut(&Computation) -> Response {
    move |case| {
        answer(
            case,
            floats(case, 0).into_iter().map(|x| function(x).into()),
        )
    }
}

fn by_row(mut kernel: impl FnMut(&[f32]) -> Vec<f32>) -> impl FnMut(&Computation) -> Response {
    move |case| {
        let (x, length) = (floats(case, 0), *case.inputs[0].shape().last().unwrap());
        answer(case, x.chunks(length).flat_map(&mut kernel).map(f64::from))
    }
}

fn dot(mut sum: impl FnMut(&[(f32, f32)]) -> f32) -> impl FnMut(&Computation) -> Response {
    move |case| {
        let pairs: Vec<(f32, f32)> = floats(case, 0).into_iter().zip(floats(case, 1)).collect();
        answer(case, [sum(&pairs).into()])
    }
}

fn rounded_to(dtype: DType, value: f64) -> f32 {
    dtype.decode(dtype.encode(value)) as f32
}

impl<F: FnMut(&Computation) -> Response> Oracle for F {
    fn run(&mut self, case: &Computation) -> Response {
        self(case)
    }
}

/// Cases with the ids `0`, `1` and so on, and what a kernel answered to them.
struct Recorded(Vec<(String, Computation, Answer, Answer)>);

const ON_X86: Context = Context {
    architecture: Architecture::X86,
    effort: Effort::Full,
};

impl Recorded {
    fn of(drafts: &[Draft], kernel: &mut dyn Oracle) -> Self {
        let mut recorded = Vec::new();
        for (number, draft) in drafts.iter().enumerate() {
            let case = draft.build().unwrap();
            if let Response::Answer(actual) = kernel.run(&case) {
                let golden = case.compute(&Behaviours::NONE).unwrap();
                recorded.push((number.to_string(), case, golden, actual));
            }
        }
        Self(recorded)
    }

    fn observations(&self) -> Vec<Observation<'_>> {
        let recorded = self.0.iter();
        recorded
            .map(|(id, case, golden, actual)| Observation::new(id, case, golden, actual))
            .collect()
    }
}

fn found(drafts: &[Draft], mut kernel: impl Oracle) -> Conclusions {
    find(&Recorded::of(drafts, &mut kernel).observations(), ON_X86)
}

fn investigated(drafts: &[Draft], mut kernel: impl Oracle) -> Investigation {
    let recorded = Recorded::of(drafts, &mut kernel);
    investigate(&recorded.observations(), &[], &mut kernel, false, ON_X86)
}

/// What each rule that allows anything says.
fn rules(investigation: &Investigation) -> Vec<String> {
    let rules = investigation
        .choices
        .rules
        .iter()
        .filter(|rule| !rule.allows_nothing());
    rules.map(|rule| rule.allows.to_string()).collect()
}

//! The float ops' errors, and the limits on their sums.

use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::{Comparison, Limit, Limits, Yardstick};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Invalid;
use driftcheck_core::generate::random::Random;
use driftcheck_core::number::{DType, power_of_two};
use driftcheck_core::params::Value;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

fn input(name: &str, dtype: DType, shape: &[usize], values: &[f64]) -> Input {
    let tensor = Tensor::from_values(dtype, shape, |index| values[index % values.len()]);
    Input::given(&Spec::new(name, dtype, shape), tensor)
}

fn build(op: &str, params: &[(&str, Value)], inputs: Vec<Input>) -> Result<Computation, Invalid> {
    let params = params
        .iter()
        .map(|(key, value)| (key.to_string(), value.clone()))
        .collect();
    Draft {
        op: op.to_string(),
        params,
        inputs,
        outputs: Vec::new(),
    }
    .build()
}

fn row(op: &str, values: &[f64]) -> Computation {
    build(
        op,
        &[],
        vec![input("x", DType::F32, &[values.len()], values)],
    )
    .unwrap()
}

fn allows(case: &Computation, limit: Limit, bound: f64, actual: &[f64]) -> bool {
    let (y, limits) = (&case.outputs[0], Limits::default().with(limit, bound));
    let golden = case.compute(&Behaviours::NONE).unwrap();
    let actual = Tensor::from_values(y.dtype, &y.shape, |index| actual[index]);
    Comparison::of(
        y,
        &golden.tensors()[0],
        &actual,
        &Yardstick::new(&limits, case),
    )
    .meets(&limits)
}

#[test]
fn what_has_no_meaning_is_refused() {
    let f32s = |name, shape| input(name, DType::F32, shape, &[1.0]);
    let negative = [("epsilon", Value::Float(-1e-5))];
    let to_f16 = [("output.dtype", Value::from("f16"))];
    for (op, params, inputs, cause) in [
        ("sum", &[][..], vec![f32s("x", &[3, 0])], "empty last axis"),
        ("softmax", &[], vec![f32s("x", &[])], "at least one axis"),
        ("rms_norm", &negative, vec![f32s("x", &[2])], "not negative"),
        (
            "layer_norm",
            &[("epsilon", Value::Float(f64::NAN))],
            vec![f32s("x", &[2])],
            "finite",
        ),
        (
            "matmul",
            &[],
            vec![f32s("a", &[2, 3]), f32s("b", &[4, 2])],
            "the shape [3, n]",
        ),
        (
            "matmul",
            &[],
            vec![f32s("a", &[2, 0]), f32s("b", &[0, 2])],
            "empty last axis",
        ),
        (
            "matmul",
            &[],
            vec![f32s("a", &[3]), f32s("b", &[3, 1])],
            "[m, k]",
        ),
        (
            "matmul",
            &[],
            vec![f32s("a", &[1 << 14, 1]), f32s("b", &[1, 1 << 14])],
            "over the limit",
        ),
        (
            "dot",
            &to_f16,
            vec![f32s("a", &[2]), f32s("b", &[2])],
            "cannot be f16",
        ),
        (
            "exp",
            &[],
            vec![input("x", DType::F64, &[1], &[1.0])],
            "cannot be f64",
        ),
    ] {
        let error = build(op, params, inputs).err().unwrap();
        assert!(error.cause.contains(cause), "{op}: {error}");
    }
}

#[test]
fn a_16_bit_dot_can_keep_its_result_in_f32() {
    let halves = |name| input(name, DType::F16, &[3], &[256.0, 256.0, 0.5]);
    let result = |params| {
        let case = build("dot", params, vec![halves("a"), halves("b")]).unwrap();
        case.compute(&Behaviours::NONE).unwrap().tensors()[0].value(0)
    };
    assert_eq!(result(&[]), f64::INFINITY);
    assert_eq!(result(&[("output.dtype", "f32".into())]), 131_072.25);
}

#[test]
fn sum_ulps_counts_spacings_at_the_sum_of_the_magnitudes() {
    // The magnitudes add up to 2^21, where neighbours are a quarter apart.
    let case = row("sum", &[1_048_576.0, -1_048_575.0, 1.0]);
    assert!(allows(&case, Limit::SumUlps, 4.0, &[3.0]));
    assert!(!allows(&case, Limit::SumUlps, 3.9, &[3.0]));
    assert!(!allows(
        &row("exp", &[0.0]),
        Limit::SumUlps,
        1e9,
        &[1.000_001]
    ));
}

#[test]
fn any_order_allows_only_the_overflows_that_some_order_has() {
    let (one_way, both_ways) = (
        row("sum", &[3e38, 3e38, -3e38]),
        row("sum", &[3e38, 3e38, -3e38, -3e38]),
    );
    assert!(allows(&one_way, Limit::AnyOrder, 1.0, &[f64::INFINITY]));
    assert!(allows(&both_ways, Limit::AnyOrder, 1.0, &[f64::NAN]));
    for wrong in [f64::NEG_INFINITY, f64::NAN, 0.0] {
        assert!(!allows(&one_way, Limit::AnyOrder, 1.0, &[wrong]));
    }
    assert!(!allows(&one_way, Limit::SumUlps, 1e30, &[f64::INFINITY]));
    assert!(!allows(
        &row("sum", &[1.0, 2.0]),
        Limit::AnyOrder,
        1.0,
        &[f64::INFINITY]
    ));
}

#[test]
fn any_order_is_nearly_reached() {
    // Each small term is lost to a tie.
    let mut terms = vec![power_of_two(-24); 101];
    terms[0] = 1.0;
    let case = row("sum", &terms);
    assert!(allows(&case, Limit::AnyOrder, 1.0, &[1.0]));
    assert!(!allows(
        &case,
        Limit::AnyOrder,
        1.0,
        &[1.0 - power_of_two(-22)]
    ));
}

fn plain_f32(op: &str, x: &[f32]) -> Vec<f32> {
    let mean = |values: &mut dyn Iterator<Item = f32>| values.sum::<f32>() / x.len() as f32;
    let (values, divisor): (Vec<f32>, f32) = if op == "softmax" {
        let largest = x.iter().copied().fold(f32::MIN, f32::max);
        let powers: Vec<f32> = x.iter().map(|x| (x - largest).exp()).collect();
        (powers.clone(), powers.iter().sum())
    } else {
        let centre = if op == "layer_norm" {
            mean(&mut x.iter().copied())
        } else {
            0.0
        };
        let mean_square = mean(&mut x.iter().map(|x| (x - centre) * (x - centre)));
        (
            x.iter().map(|x| x - centre).collect(),
            (mean_square + 1e-5).sqrt(),
        )
    };
    values.iter().map(|value| value * divisor.recip()).collect()
}

#[test]
fn the_worst_case_of_a_row_holds_for_plain_f32_and_not_for_a_small_fault() {
    let mut random = Random::new(1, 0);
    for op in ["softmax", "rms_norm", "layer_norm"] {
        for _ in 0..60 {
            let (offset, spread) = (
                random.pick(&[0.0, 0.0, 1e3]),
                random.pick(&[1e-3, 1.0, 60.0]),
            );
            let length = random.pick(&[2, 7, 100]);
            let x: Vec<f32> = (0..length)
                .map(|_| (offset + spread * (random.fraction() - 0.5)) as f32)
                .collect();
            let case = row(op, &Vec::from_iter(x.iter().map(|&x| f64::from(x))));
            let scaled = |factor: f64| {
                Vec::from_iter(plain_f32(op, &x).iter().map(|&y| f64::from(y) * factor))
            };
            assert!(
                allows(&case, Limit::AnyOrder, 1.0, &scaled(1.0)),
                "{op} {x:?}"
            );
            assert!(
                offset > 0.0 || !allows(&case, Limit::AnyOrder, 1.0, &scaled(1.0001)),
                "{op} {x:?}"
            );
        }
    }
}

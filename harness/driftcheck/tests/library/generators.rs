use driftcheck::internals::suite::Case;
use driftcheck_core::behaviour::Behaviours;

use crate::{assert_has, case, cases, set};

fn generated(op: &str, params: &str, input: &str) -> Case {
    case(&format!(
        "[[case]]\nname = 'a'\nop = '{op}'\nparams = {{ {params} }}\ninputs.x = {{ {input} }}"
    ))
}

fn quantize(input: &str) -> Case {
    generated(
        "quantize",
        "output = { dtype = 'i8', scale = 0.1, zero_point = -3 }",
        &format!("dtype = 'f32', {input}"),
    )
}

/// Users' goldens depend on these, on every target and in every release.
#[test]
fn generated_bits_never_change() {
    let kinds = [
        "uniform",
        "ramp",
        "ties",
        "edges",
        "extremes",
        "normal",
        "outliers",
        "nans",
        "exact_sums",
    ];
    let digests = kinds.map(|kind| {
        quantize(&format!("shape = [999], generate = '{kind}', seed = 7")).inputs[0].digest()
    });
    assert_eq!(
        digests.join(" "),
        "615b114afcfd6d92 e79ac079c178bdb2 c6995444cd82acea c1450878b863a1f6 31b4b8c6c9b2c9bc \
         fdd4f902e0ff28aa eeae36fb7f1d0979 06df0acd4820924e c7b6e4a817300f09"
    );
}

#[test]
fn seeds_and_operands_differ() {
    assert!(
        !quantize("shape = [9], generate = 'ties'").inputs[0]
            .equals(&quantize("shape = [9], generate = 'ties', seed = 1").inputs[0])
    );
    let operand = "{ dtype = 'f32', shape = [9], generate = 'uniform' }";
    let divide = case(&format!(
        "[[case]]\nname = 'a'\nop = 'divide'\ninputs = {{ a = {operand}, b = {operand} }}"
    ));
    assert!(!divide.inputs[0].equals(&divide.inputs[1]));
}

#[test]
fn hard_values_reach_a_body_and_its_tail() {
    for (kind, behaviours) in [
        ("ties", ["ties_away", "ties_up", "truncate"]),
        ("edges", ["wrap", "int32_overflow", "nan_to_zero"]),
    ] {
        let case = quantize(&format!("shape = [21], generate = '{kind}'"));
        for behaviour in behaviours {
            let [right, wrong] =
                [Behaviours::NONE, set(&[behaviour])].map(|with| case.compute(&with).unwrap());
            let places: Vec<usize> = right.tensors()[0]
                .differences(&wrong.tensors()[0])
                .collect();
            assert!(
                places[0] < 16 && places[places.len() - 1] >= 16,
                "{kind} {behaviour:?} {places:?}"
            );
        }
    }
}

#[test]
fn range_holds_for_every_generator() {
    for kind in ["uniform", "ramp", "ties", "edges", "extremes"] {
        let case = quantize(&format!(
            "shape = [200], generate = '{kind}', range = [1.5, 3]"
        ));
        assert!(
            case.inputs[0].values().all(|x| (1.5..=3.0).contains(&x)),
            "{kind}"
        );
        assert!(
            case.inputs[0]
                .values()
                .any(|x| x != case.inputs[0].value(0)),
            "{kind}"
        );
    }
}

#[test]
fn ties_are_steered_through_a_mean() {
    let params = "axes = [1], output = { dtype = 'i8', scale = 1 }";
    let case = generated(
        "reduce_mean",
        params,
        "dtype = 'i8', scale = 1, shape = [50, 6], generate = 'ties'",
    );
    assert!(
        (0..50).all(|index| (case.before_rounding(0, index).unwrap().value * 2.0).fract() == 0.0)
    );
}

#[test]
fn what_the_op_does_not_cover_is_left_out_and_counted() {
    let case = generated(
        "fake_quant",
        "min = -1, max = 1",
        "dtype = 'f32', shape = [99], generate = 'edges'",
    );
    assert!(case.left_out == 1 && !case.inputs[0].values().any(f64::is_nan));
}

#[test]
fn ties_need_a_rounding() {
    let error = cases("[[case]]\nname = 'a'\nop = 'abs'\ninputs.x = { dtype = 'f32', shape = [4], generate = 'ties' }")
        .err()
        .unwrap();
    assert_has(&error.to_string(), &["no rounding to aim at"]);
}

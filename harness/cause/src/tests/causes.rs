use driftcheck_core::behaviour::{BehavesAs, Behaviour};
use driftcheck_core::number::DType::{F16, F32};
use driftcheck_core::quantization::Quantization;

use super::*;
use crate::{Bug, Certainty, Domain};

fn quantize(x: Input, scale: f64) -> Draft {
    Draft {
        params: vec![
            ("output.dtype".into(), "i8".into()),
            ("output.scale".into(), scale.into()),
            ("output.zero_point".into(), 3.into()),
        ],
        ..draft("quantize", [x])
    }
}

fn ties(lengths: &[usize]) -> Vec<Draft> {
    let case = |&length: &usize| quantize(drawn("x", F32, &[length], Kind::Ties), 0.5);
    lengths.iter().map(case).collect()
}

/// `code` gets a quotient, the zero point and the tensor's length. Its result is clamped.
fn quantizer(code: impl Fn(f32, f32, usize) -> f32) -> impl FnMut(&Computation) -> Response {
    move |case| {
        let (x, y) = (floats(case, 0), &case.outputs[0]);
        let (scale, zero_point) = (y.scale(0) as f32, y.zero_point(0) as f32);
        let steps = x.iter().map(|x| if x.is_nan() { 0.0 } else { x / scale });
        answer(
            case,
            steps.map(|steps| code(steps, zero_point, x.len()).into()),
        )
    }
}

fn cause(conclusions: &Conclusions) -> (String, Certainty) {
    let causes = conclusions.causes();
    (
        causes.first().map_or(String::new(), ToString::to_string),
        conclusions.certainty(),
    )
}

fn effects(conclusions: &Conclusions) -> Vec<String> {
    let by_effect = &conclusions.parts[0].cause.as_ref().unwrap().by_effect;
    by_effect.iter().map(ToString::to_string).collect()
}

#[test]
fn records_make_a_cause_fit_and_only_new_inputs_confirm_it() {
    let truncating = || quantizer(|steps, zero, _| steps.trunc() + zero);
    let truncate = "[\"truncate\"]".to_string();
    assert_eq!(
        cause(&found(&ties(&[99]), truncating())),
        (truncate.clone(), Certainty::Fits)
    );
    let investigation = investigated(&ties(&[99]), truncating());
    assert_eq!(
        cause(&investigation.conclusions),
        (truncate, Certainty::Confirmed)
    );
    assert_eq!(rules(&investigation), ["behaves_as = [\"truncate\"]"]);
}

#[test]
fn a_fit_that_two_outputs_decide_is_unknown() {
    let cases = [quantize(listed("x", F32, &[0.25, 0.4, 0.75, 0.1]), 0.5)];
    let conclusions = found(&cases, quantizer(|steps, zero, _| steps.floor() + zero));
    assert_eq!(cause(&conclusions), (String::new(), Certainty::Unknown));
    assert_eq!(
        conclusions.parts[0]
            .diagnosis
            .doubt
            .as_ref()
            .unwrap()
            .outputs,
        2
    );
}

#[test]
fn a_cause_that_no_new_input_could_refute_is_not_confirmed() {
    let cases = ties(&[99]);
    let only = cases[0].build().unwrap().digest(&[]);
    let mut truncating = quantizer(|steps, zero, _| steps.trunc() + zero);
    let choosy = |case: &Computation| match case.digest(&[]) == only {
        true => truncating(case),
        false => Response::Declined,
    };
    let investigation = investigated(&cases, choosy);
    assert_eq!(investigation.conclusions.certainty(), Certainty::Fits);
    assert!(
        rules(&investigation)
            .iter()
            .all(|rule| !rule.contains("behaves_as"))
    );
}

#[test]
fn a_path_is_confirmed_where_it_really_starts() {
    let kernel = quantizer(|steps, zero, length| {
        zero + if length >= 75 {
            steps.round()
        } else {
            steps.round_ties_even()
        }
    });
    let investigation = investigated(&ties(&[40, 50, 60, 200, 210, 220]), kernel);
    let expected = "{ when = [\"length >= 75\"], then = [\"ties_away\"], otherwise = [] }";
    assert_eq!(
        cause(&investigation.conclusions),
        (expected.into(), Certainty::Confirmed)
    );
}

#[test]
fn a_path_that_only_the_cases_suggest_is_refuted() {
    // It has no path: what matters is the size of a value, and the long cases have the large ones.
    let kernel = || {
        quantizer(|steps, zero, _| {
            zero + if steps.abs() > 50.0 {
                steps.round()
            } else {
                steps.round_ties_even()
            }
        })
    };
    let case = |(length, from): (usize, f64)| {
        let values: Vec<f64> = (0..length)
            .map(|at| from + (at % 20) as f64 + 0.25)
            .collect();
        quantize(listed("x", F32, &values), 0.5)
    };
    let cases = [
        (20, 0.0),
        (21, 0.0),
        (22, 0.0),
        (70, 30.0),
        (71, 30.0),
        (72, 30.0),
    ]
    .map(case);
    assert!(matches!(
        found(&cases, kernel()).causes()[0],
        BehavesAs::When { .. }
    ));
    assert_eq!(
        investigated(&cases, kernel()).conclusions.certainty(),
        Certainty::Unknown
    );
    // With two cases on a side, it does not even fit.
    assert_eq!(
        found(&cases[1..5], kernel()).certainty(),
        Certainty::Unknown
    );
}

#[test]
fn an_estimate_is_named_only_where_the_cpu_has_it() {
    let case = draft("reciprocal", [uniform(F32, &[200], 1.0, 9.0)])
        .build()
        .unwrap();
    let estimate = Behaviours::of(["armv7_estimate(steps=1)"
        .parse::<driftcheck_core::behaviour::Behaviour>()
        .unwrap()]);
    let [golden, actual] = [&Behaviours::NONE, &estimate].map(|with| case.compute(with).unwrap());
    let named_on = |architecture| {
        let observation = Observation::new("0", &case, &golden, &actual);
        cause(&find(
            &[observation],
            Context {
                architecture,
                ..ON_X86
            },
        ))
        .0
    };
    assert_eq!(
        named_on(Architecture::Armv7),
        "[\"armv7_estimate(steps=1)\"]"
    );
    assert_eq!(named_on(Architecture::X86), "");
}

#[test]
fn a_fused_sum_is_told_with_its_accumulator_first() {
    for (dtype, accumulator) in [(F32, "f32_accumulate"), (F16, "f16_accumulate")] {
        let fused = move |sum: f32, &(a, b): &(f32, f32)| match dtype {
            F32 => a.mul_add(b, sum),
            _ => rounded_to(dtype, f64::from(a) * f64::from(b) + f64::from(sum)),
        };
        let kernel = || dot(move |pairs| pairs.iter().fold(0.0, fused));
        let cases = dots(dtype, &Vec::from_iter(20..60));
        let (fitted, confirmed) = (
            found(&cases, kernel()),
            investigated(&cases, kernel()).conclusions,
        );
        assert_eq!(effects(&fitted), [accumulator, "fused"]);
        assert_eq!(effects(&confirmed), effects(&fitted));
    }
}

#[test]
fn an_overflow_is_named_in_a_kernel_that_handles_nan_itself() {
    let kernel = quantizer(|steps, zero, _| match steps.abs() < 2_147_483_648.0 {
        true => steps.round_ties_even() + zero,
        false => -128.0,
    });
    let cases = [quantize(drawn("x", F32, &[99], Kind::Edges), 0.1)];
    let investigation = investigated(&cases, kernel);
    assert_eq!(
        rules(&investigation),
        ["behaves_as = [\"int32_overflow\", \"nan_to_zero_point\"]"]
    );
}

#[test]
fn what_a_kernel_makes_of_nan_does_not_hide_its_order() {
    let clamped = dot(|pairs| {
        pairs
            .iter()
            .fold(0.0, |sum, (a, b)| sum + a * b)
            .min(f32::INFINITY)
    });
    let mut cases = dots(F32, &[33, 100]);
    cases.push(draft(
        "dot",
        ["a", "b"].map(|name| listed(name, F32, &[f64::NAN])),
    ));
    let investigation = investigated(&cases, clamped);
    let part = &investigation.conclusions.parts[0];
    assert_ne!(part.cause.as_ref().unwrap().domain, Domain::Everything);
    assert_eq!(part.unexplained, ["2"]);
    assert_eq!(rules(&investigation), ["behaves_as = [\"f32_accumulate\"]"]);
    assert_eq!(investigation.choices.refusals[0].cases, ["2"]);
}

#[test]
fn a_bug_is_one_with_or_without_new_inputs_and_gets_no_rule() {
    type Code = fn(f32, f32, usize) -> f32;
    let forgets_zero_point: Code = |steps, _, _| steps.round_ties_even();
    let wraps: Code = |steps, zero, _| {
        f32::from(((steps.round_ties_even() as i32).wrapping_add(zero as i32)) as i8)
    };
    let scales: Code = |steps, zero, _| (steps * 1.1).round_ties_even() + zero;
    let cases = [quantize(uniform(F32, &[300], -70.0, 70.0), 0.5)];
    for (code, named) in [
        (forgets_zero_point, "[\"zero_point_ignored(operand=y)\"]"),
        (wraps, "[\"wrap\"]"),
        (scales, ""),
    ] {
        let (conclusions, investigation) = (
            found(&cases, quantizer(code)),
            investigated(&cases, quantizer(code)),
        );
        for conclusions in [&conclusions, &investigation.conclusions] {
            assert_eq!(
                (cause(conclusions).0.as_str(), conclusions.is_a_bug()),
                (named, true)
            );
        }
        assert_eq!(rules(&investigation), [""; 0]);
    }
}

#[test]
fn a_kernel_that_gives_only_zeros_has_no_arithmetic_cause() {
    let mut requantize = quantize(drawn("x", DType::I32, &[99], Kind::Uniform), 1000.0);
    requantize.op = "requantize".into();
    requantize.inputs[0].spec.quantization = Some(Quantization {
        scales: vec![0.3],
        zero_points: vec![0],
        axis: None,
    });
    // Keeping the product in 32 bits would give just the same.
    let zero_point = |case: &Computation| answer(case, vec![3.0; case.inputs[0].len()]);
    let part = &found(&[requantize], zero_point).parts[0];
    assert!(part.cause.is_none() && part.bug == Some(Bug::Blank));
}

#[test]
fn a_crash_on_a_new_length_is_a_bug() {
    let mut truncating = quantizer(|steps, zero, _| steps.trunc() + zero);
    let fragile = |case: &Computation| match case.inputs[0].len() {
        17 => Response::Crash("it was killed".into()),
        _ => truncating(case),
    };
    let investigation = investigated(&ties(&[99]), fragile);
    assert_eq!(
        investigation.conclusions.parts[0].bug,
        Some(Bug::Crash("it was killed".into()))
    );
    assert_eq!(rules(&investigation), [""; 0]);
}

#[test]
fn a_cause_that_fits_only_some_cases_is_not_stated() {
    // Any slightly wrong scale is some other rounding on a case or two.
    let cases: Vec<Draft> = [0.5, 0.1, 0.3, 0.007]
        .map(|scale| quantize(drawn("x", F32, &[300], Kind::Ties), scale))
        .into();
    let kernel = |case: &Computation| {
        let scale = rounded_to(F16, case.outputs[0].scale(0));
        answer(
            case,
            floats(case, 0)
                .iter()
                .map(|x| f64::from((x / scale).round_ties_even() + 3.0)),
        )
    };
    let part = &found(&cases, kernel).parts[0];
    assert!(part.cause.is_none() && part.partial.is_none());
}

#[test]
fn what_a_rule_states_is_a_cause_only_if_it_reproduces_the_outputs() {
    let in_lanes = |accumulators: usize| {
        let order = format!("in_lanes(lanes=4, accumulators={accumulators}, merge=halves)");
        let names = ["fused", "f32_accumulate", &order];
        Behaviours::of(names.map(|name| name.parse::<Behaviour>().unwrap()))
    };
    let mut kernel = |case: &Computation| Response::Answer(case.compute(&in_lanes(16)).unwrap());
    let lengths = Vec::from_iter((200..600).step_by(17));
    let recorded = Recorded::of(&dots(F32, &lengths), &mut kernel);
    let causes_given = |stated: Behaviours| {
        let stated = BehavesAs::Whole(stated);
        let observations = recorded.observations().into_iter();
        let observations = observations.map(|seen| seen.with_stated(Some(&stated)));
        cause(&find(&Vec::from_iter(observations), ON_X86)).0
    };
    assert!(causes_given(in_lanes(16)).contains("accumulators=16"));
    assert_eq!(causes_given(in_lanes(8)), "");
}

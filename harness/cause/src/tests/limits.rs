use std::collections::BTreeMap;

use driftcheck_core::compare::{Distances, Limit};
use driftcheck_core::number::DType::{Bf16, F16, F32, I64};

use super::*;
use crate::rules::{Objection, Reach, Spoiler, Swept, for_sweep};

/// An ordinary case, and one with values near zero and far from it.
fn function(op: &str, range: f64) -> [Draft; 2] {
    let hard = [
        1e-45, -4e-45, 1e-40, -1e-40, 1e-39, 1e-30, 1e-10, 20.0, -80.0, -90.0, -100.0,
    ];
    [uniform(F32, &[259], -range, range), listed("x", F32, &hard)].map(|x| draft(op, [x]))
}

fn rows(op: &str, dtype: DType) -> Vec<Draft> {
    [8, 67]
        .map(|length| draft(op, [drawn("x", dtype, &[3, length], Kind::Normal)]))
        .into()
}

#[track_caller]
fn limit(investigation: &Investigation, limit: Limit) -> f64 {
    investigation.choices.rules[0]
        .allows
        .limits
        .get(limit)
        .unwrap_or(0.0)
}

#[track_caller]
fn objection(investigation: &Investigation) -> &Objection {
    assert_eq!(rules(investigation), [""; 0]);
    &investigation.choices.refusals[0].why
}

fn gelu_with(cubic: f32) -> impl FnMut(&Computation) -> Response {
    each(move |x| 0.5 * x * (1.0 + (0.797_884_6 * (x + cubic * x * x * x)).tanh()))
}

fn softmax(total_of: impl Fn(&[f32]) -> f32) -> impl FnMut(&Computation) -> Response {
    by_row(move |row| {
        let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let powers: Vec<f32> = row.iter().map(|x| (x - largest).exp()).collect();
        let total = total_of(&powers);
        powers.iter().map(|power| power / total).collect()
    })
}

#[test]
fn the_usual_approximations_get_tight_limits() {
    let tanh = investigated(
        &function("tanh", 6.0),
        each(|x| 2.0 / (1.0 + (-2.0 * x).exp()) - 1.0),
    );
    assert!(
        limit(&tanh, Limit::Abs) <= 2.5e-7 && limit(&tanh, Limit::Ulps) <= 4.0,
        "{:?}",
        rules(&tanh)
    );
    let sigmoid = investigated(
        &function("sigmoid", 10.0),
        each(|x| 1.0 / (1.0 + (-x).exp())),
    );
    assert!(
        limit(&sigmoid, Limit::Abs) < 1e-38 && limit(&sigmoid, Limit::Ulps) <= 3.0,
        "{:?}",
        rules(&sigmoid)
    );
    let gelu = investigated(&function("gelu", 6.0), gelu_with(0.044_715));
    assert!(limit(&gelu, Limit::Abs) < 5e-4, "{:?}", rules(&gelu));
    for sound in [tanh, sigmoid, gelu] {
        assert_eq!(sound.choices.rules[0].cases, ["0", "1"]);
    }
}

#[test]
fn errors_that_no_sound_kernel_makes_get_no_limit() {
    let negative = each(|x| if x < -6.0 { -x.exp() } else { x.exp() });
    assert!(matches!(
        objection(&investigated(&function("exp", 20.0), negative)),
        Objection::Bug(_)
    ));
    let in_bf16 = |powers: &[f32]| {
        powers
            .iter()
            .fold(0.0, |sum, &power| rounded_to(Bf16, f64::from(sum + power)))
    };
    for investigation in [
        investigated(&function("gelu", 6.0), gelu_with(0.047)),
        investigated(&function("exp", 20.0), each(|x| x.exp() * 1.002)),
        // This is within the error of an approximate `exp`, but its rows do not total one.
        investigated(
            &rows("softmax", F32),
            softmax(|powers| 1e-4 + powers.iter().sum::<f32>()),
        ),
        investigated(&rows("softmax", Bf16), softmax(in_bf16)),
    ] {
        assert!(matches!(
            objection(&investigation),
            Objection::TooFar(_) | Objection::Bug(_)
        ));
    }
    let sound = investigated(&rows("softmax", F32), softmax(|powers| powers.iter().sum()));
    assert!((1.0..64.0).contains(&limit(&sound, Limit::SumUlps)));
}

#[test]
fn a_fault_that_only_new_lengths_show_gets_no_limit() {
    let drops_a_long_tail = by_row(|row| {
        let kept = if row.len() > 128 {
            row.len() / 8 * 8
        } else {
            row.len()
        };
        let mean_square = row[..kept].iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
        row.iter()
            .map(|x| x / (mean_square + 1e-5).sqrt())
            .collect()
    });
    let investigation = investigated(&rows("rms_norm", F32), drops_a_long_tail);
    assert!(matches!(
        objection(&investigation),
        Objection::TooFar(_) | Objection::Bug(_)
    ));
    assert!(
        investigation.conclusions.parts[0]
            .tried
            .as_ref()
            .unwrap()
            .counterexample
            .is_some()
    );
}

#[test]
fn a_hard_case_gets_a_rule_of_its_own_or_none() {
    let backward = || dot(|pairs| pairs.iter().rev().fold(0.0, |sum, (a, b)| sum + a * b));
    let mut cases = dots(F32, &[7, 100]);
    cases.push(draft(
        "dot",
        [
            listed("a", F32, &[-3e38, 3e38, 3e38]),
            listed("b", F32, &[1.0; 3]),
        ],
    ));
    let investigation = investigated(&cases, backward());
    let [ordinary, hard] = &investigation.choices.rules[..] else {
        panic!("{:?}", rules(&investigation));
    };
    assert!(ordinary.reach == Reach::Types && limit(&investigation, Limit::SumUlps) < 4.0);
    assert_eq!(
        (hard.reach, hard.allows.to_string()),
        (Reach::Cases, "sum_ulps = \"any_order\"".into())
    );

    let one_pass = by_row(|row| {
        let [mean, square] =
            [1, 2].map(|power| row.iter().map(|x| x.powi(power)).sum::<f32>() / row.len() as f32);
        row.iter()
            .map(|x| (x - mean) / (square - mean * mean + 1e-5).sqrt())
            .collect()
    });
    let mut cases = rows("layer_norm", F32);
    cases.push(draft(
        "layer_norm",
        [listed("x", F32, &[10000.1, 10000.2, 9999.7, 10000.4])],
    ));
    let investigation = investigated(&cases, one_pass);
    let is_passed = |rule: &crate::rules::Rule| rule.cases.contains(&"2".to_string());
    assert!(!investigation.choices.rules.iter().any(is_passed));
}

#[test]
fn a_kernel_that_adds_wider_than_it_stores_gets_one_ulp() {
    let truncating = dot(|pairs| {
        let sum: f32 = pairs.iter().map(|(a, b)| a * b).sum();
        f32::from_bits(sum.to_bits() & 0xffff_0000)
    });
    let investigation = investigated(&dots(Bf16, &[7, 33, 100, 131]), truncating);
    assert_eq!(
        limit(&investigation, Limit::Ulps),
        1.0,
        "{:?}",
        rules(&investigation)
    );
    assert!(limit(&investigation, Limit::SumUlps) < 0.01);
}

#[test]
fn a_limit_that_would_pass_a_lost_term_is_refused() {
    let backward = || {
        by_row(|row| {
            vec![
                row.iter()
                    .rev()
                    .fold(0.0, |sum, &x| rounded_to(F16, f64::from(sum + x))),
            ]
        })
    };
    let long = draft("sum", [uniform(F16, &[2, 1000], 1.0, 2.0)]);
    let only_long = investigated(std::slice::from_ref(&long), backward());
    assert_eq!(
        objection(&only_long),
        &Objection::WouldPass(Spoiler::ShortOfATerm)
    );
    let with_short_ones = investigated(&rows("sum", F16), backward());
    assert!(limit(&with_short_ones, Limit::SumUlps) > 0.0);
}

#[test]
fn a_flush_is_named_only_where_the_limit_would_not_pass_it_anyway() {
    let tiny = listed("x", F32, &[-88.0, -89.0, -90.0, -91.0, -92.0, -93.0]);
    let cases = [uniform(F32, &[99], -9.0, 9.0), tiny].map(|x| draft("exp", [x]));
    let approximate = |x: f32| (x.exp() * 3.0) * (1.0 / 3.0);
    let flushing = each(|x| {
        if x.exp().is_subnormal() {
            0.0
        } else {
            approximate(x.min(80.0)) * (x - x.min(80.0)).exp()
        }
    });
    let rule = &rules(&investigated(&cases, flushing))[0];
    assert!(
        rule.starts_with("behaves_as = [\"flush_subnormals\"], ulps") && !rule.contains("abs"),
        "{rule}"
    );

    // This loses every tiny input to cancellation, subnormal or not.
    let cancelling = each(|x| (1.0 - 2.0 / ((2.0 * x.abs()).exp() + 1.0)).copysign(x));
    let rule = &rules(&investigated(&function("tanh", 6.0), cancelling))[0];
    assert!(!rule.contains("behaves_as"), "{rule}");
}

#[test]
fn an_order_that_varies_gets_a_limit_that_the_next_run_meets() {
    let mut calls = 0;
    let racing = dot(move |pairs| {
        calls += 7;
        let terms = pairs
            .iter()
            .cycle()
            .skip(calls % pairs.len())
            .take(pairs.len());
        terms.fold(0.0, |sum, (a, b)| sum + a * b)
    });
    let investigation = investigated(&dots(F32, &[100, 259]), racing);
    assert_eq!(investigation.repetition, crate::Repetition::Varies);
    assert_eq!(rules(&investigation), ["sum_ulps = \"any_order\""]);
}

#[test]
fn a_kernel_that_fails_on_new_inputs_gets_no_limit() {
    let cases = function("tanh", 6.0);
    let mut tanh = each(|x| 2.0 / (1.0 + (-2.0 * x).exp()) - 1.0);
    let known = cases
        .each_ref()
        .map(|draft| draft.build().unwrap().digest(&[]));
    let failing = |case: &Computation| match known.contains(&case.digest(&[])) {
        true => tanh(case),
        false => Response::Error("no".into()),
    };
    assert_eq!(
        objection(&investigated(&cases, failing)),
        &Objection::Untried
    );
}

#[test]
fn a_wrong_index_gets_no_limit() {
    let argmax = Draft {
        outputs: vec![Spec::new("y", I64, &[])],
        ..draft("custom.argmax", [listed("x", F32, &[1.0, 3.0, 2.0])])
    };
    let case = argmax.build().unwrap();
    let [golden, actual] =
        [1.0, 2.0].map(|index| Answer::from(Tensor::from_values(I64, &[], |_| index)));
    let mut kernel = |_: &Computation| Response::Answer(actual.clone());
    let given = [Observation::new("0", &case, &golden, &actual)];
    let investigation = investigate(&given, &[], &mut kernel, false, ON_X86);
    assert!(matches!(objection(&investigation), Objection::TooFar(_)));
}

#[test]
fn a_sweep_gets_the_limit_that_cases_would() {
    let tanh = draft("tanh", [listed("x", F32, &[1.0])])
        .build()
        .unwrap()
        .function()
        .unwrap();
    let format = F32.format().unwrap();
    // Every result up to the exponent `last` is `error` off, or is lost altogether.
    let swept = |error: f64, last: u64| {
        let size = |exponent: u64| format.decode(exponent << 23);
        let ulps = |exponent| error.min(size(exponent)) / format.spacing(size(exponent));
        let distances = |exponent| Distances {
            ulps: ulps(exponent) as u64,
            abs: error.min(size(exponent)),
        };
        let by_exponent: BTreeMap<u64, Distances> = (1..=last)
            .map(|exponent| (exponent, distances(exponent)))
            .collect();
        let worst = (1..=last)
            .map(|exponent| (exponent << 23, ulps(exponent)))
            .collect();
        for_sweep(&Swept {
            function: tanh,
            dtype: F32,
            worst,
            by_exponent: &by_exponent,
        })
    };
    let limits = swept(1.2e-7, 126).unwrap();
    assert!(
        limits.get(Limit::Abs) == Some(1.2e-7) && limits.get(Limit::Ulps) <= Some(2.0),
        "{limits:?}"
    );
    assert!(matches!(swept(0.01, 126), Err(Objection::TooFar(_))));
    assert_eq!(
        swept(1.2e-7, 100),
        Err(Objection::WouldPass(Spoiler::Scaled))
    );
}

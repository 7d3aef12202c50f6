//! Sums from ordinary f32 loops, whose order is known.

use driftcheck::DType;
use driftcheck_cause::Observation;
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{Architecture, Behaviours};
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::generate::random::Random;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::{ConvolutionTerms, Description, Walk, find};

fn values(count: usize, seed: usize) -> Vec<f32> {
    let mut random = Random::new(0, seed);
    let value = |_| (random.fraction() - 0.5) as f32;
    (0..count).map(value).collect()
}

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_values(DType::F32, shape, |index| values[index].into())
}

fn draft(op: &str, inputs: &[(&str, Tensor)]) -> Draft {
    let input = |(name, tensor): &(&str, Tensor)| {
        Input::given(&Spec::new(name, DType::F32, &[]), tensor.clone())
    };
    Draft {
        op: op.to_string(),
        inputs: inputs.iter().map(input).collect(),
        ..Draft::default()
    }
}

/// The order that is found for some cases and their answers.
fn found(sample: &[(Draft, Answer)], convolution: Option<ConvolutionTerms>) -> Option<Description> {
    let cases = sample
        .iter()
        .map(|entry| entry.0.build().unwrap())
        .collect_vec();
    let goldens = cases
        .iter()
        .map(|case| case.compute(&Behaviours::NONE).unwrap());
    let goldens = goldens.collect_vec();
    let observation =
        |at: usize| Observation::new("sample", &cases[at], &goldens[at], &sample[at].1);
    let observations = (0..sample.len()).map(observation).collect_vec();
    let order = find(
        &sample[0].0,
        &observations,
        convolution,
        Architecture::Other,
    )?;
    order.describe(&observations, convolution)
}

fn order_of_sums(x: &[f32], length: usize, kernel: impl Fn(&[f32]) -> f32) -> Option<String> {
    let sums = x.chunks(length).map(kernel).collect_vec();
    let case = draft("sum", &[("x", tensor(&[sums.len(), length], x))]);
    let order = found(&[(case, tensor(&[sums.len()], &sums).into())], None)?;
    Some(order.behaves_as().to_string())
}

fn in_blocks_of_64(row: &[f32]) -> f32 {
    row.chunks(64).map(|block| block.iter().sum::<f32>()).sum()
}

#[test]
fn a_plain_loop_and_its_blocks_are_named() {
    let x = values(64 * 300, 0);
    assert_eq!(
        order_of_sums(&x, 300, |row| row.iter().sum()).unwrap(),
        r#"["f32_accumulate"]"#
    );
    assert_eq!(
        order_of_sums(&x, 300, in_blocks_of_64).unwrap(),
        r#"["f32_accumulate", "in_blocks(terms=64)"]"#
    );
}

#[test]
fn a_tail_is_told_only_if_the_sums_have_one() {
    let in_lanes = |row: &[f32]| {
        let (vectors, tail) = row.as_chunks::<4>();
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|lane| vectors.iter().map(|vector| vector[lane]).sum::<f32>());
        tail.iter().fold((a + b) + (c + d), |sum, term| sum + term)
    };
    let order = |length| order_of_sums(&values(64 * length, 0), length, in_lanes).unwrap();
    assert_eq!(
        order(200),
        r#"["f32_accumulate", "in_lanes(lanes=4, fold=neighbours)"]"#
    );
    assert_eq!(
        order(203),
        r#"["f32_accumulate", "in_lanes(lanes=4, fold=neighbours, tail=scalar)"]"#
    );
}

/// Two accumulators of four lanes, as Eigen has with SSE. The length is a multiple of four.
fn in_two_vectors(row: &[f32]) -> f32 {
    let (rounds, spare) = row.as_chunks::<8>();
    let running = |place: usize| rounds.iter().map(|round| round[place]).sum::<f32>();
    let lane = |lane: usize| running(lane) + running(lane + 4) + spare.get(lane).unwrap_or(&0.0);
    (lane(0) + lane(2)) + (lane(1) + lane(3))
}

#[test]
fn a_spare_vector_is_not_told_as_a_tail() {
    assert_eq!(
        order_of_sums(&values(64 * 300, 0), 300, in_two_vectors).unwrap(),
        r#"["f32_accumulate", "in_lanes(lanes=4, accumulators=2, fold=halves, spare=merged)"]"#
    );
}

#[test]
fn a_long_sum_leaves_time_for_the_vector_loops() {
    assert_eq!(
        order_of_sums(&values(48 * 8192, 0), 8192, in_two_vectors).unwrap(),
        r#"["f32_accumulate", "in_lanes(lanes=4, accumulators=2, fold=halves)"]"#
    );
}

#[test]
fn an_order_that_is_not_a_candidate_is_not_mistaken_for_one() {
    let backwards = |row: &[f32]| row.iter().rev().sum();
    assert_eq!(order_of_sums(&values(64 * 300, 0), 300, backwards), None);
}

#[test]
fn a_few_sums_are_not_enough() {
    assert_eq!(
        order_of_sums(&values(20 * 300, 0), 300, in_blocks_of_64),
        None
    );
}

#[test]
fn no_order_is_named_if_zeros_hide_where_a_block_ends() {
    let mut x = values(64 * 100, 0);
    assert!(order_of_sums(&x, 100, in_blocks_of_64).is_some());
    for row in x.chunks_mut(100) {
        row[56..64].fill(0.0);
    }
    assert_eq!(order_of_sums(&x, 100, in_blocks_of_64), None);
}

#[test]
fn a_convolution_whose_last_group_of_channels_is_short_is_named() {
    const LAYOUT: ConvolutionTerms = ConvolutionTerms {
        taps: 9,
        tap_columns: 3,
        channels: 20,
        has_bias: true,
        has_addend: true,
    };
    let output = |seed: usize| {
        let (mut patch, filter) = (values(182, 2 * seed), values(182, 2 * seed + 1));
        patch[180..].fill(1.0);
        let (bias, addend) = (filter[180], filter[181]);
        let mut total = 0.0;
        for channels in [0..8, 8..16, 16..20] {
            let places = (0..9).cartesian_product(channels);
            let places = places.map(|(tap, channel)| tap * 20 + channel);
            total += places.map(|at| patch[at] * filter[at]).sum::<f32>();
        }
        let inputs = [
            ("a", tensor(&[182], &patch)),
            ("b", tensor(&[182], &filter)),
        ];
        (
            draft("dot", &inputs),
            tensor(&[], &[total + bias + addend]).into(),
        )
    };
    assert_eq!(
        found(&(0..64).map(output).collect_vec(), Some(LAYOUT)).unwrap(),
        Description::Convolution {
            walk: Walk {
                channels_together: 8,
                is_by_columns: false,
                running_sums: 1,
                block: 72,
                is_fused: false,
                is_addend_last: true,
                starts_at_bias: false,
            },
            layout: LAYOUT
        }
    );
}

//! Prints the seconds that comparing two large, nearly equal f32 tensors takes. `ci/bench` sets NumPy beside it.

use std::hint::black_box;
use std::time::Instant;

use driftcheck::DType;
use driftcheck_core::compare::Comparison;
use driftcheck_core::compare::{Limit, Limits};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

const ELEMENTS: usize = 1 << 24;
const DIFFERENCE_EVERY: usize = 10_000;

fn main() {
    let golden = Tensor::from_values(DType::F32, &[ELEMENTS], |index| index as f64 + 1.0);
    let actual = Tensor::from_bits(DType::F32, &[ELEMENTS], |index| {
        golden.bits(index) + u64::from(index % DIFFERENCE_EVERY == 0)
    });
    let (spec, limits) = (
        Spec::new("y", DType::F32, &[ELEMENTS]),
        Limits::default().with(Limit::Rel, 1e-6),
    );
    let time = |_| {
        let start = Instant::now();
        let found = Comparison::of(
            &spec,
            black_box(&golden),
            black_box(&actual),
            &(&limits).into(),
        );
        assert!(
            found.meets(&limits)
                && found.mismatches as usize == ELEMENTS.div_ceil(DIFFERENCE_EVERY)
        );
        start.elapsed().as_secs_f64()
    };
    println!("{}", (0..5).map(time).fold(f64::INFINITY, f64::min));
}

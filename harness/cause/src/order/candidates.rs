//! The orders that a kernel may have, built up one group of parameters at a time.

use driftcheck_core::behaviour::{Architecture, Behaviour, Behaviours, Choice};
use driftcheck_core::number::DType;
use driftcheck_core::steps::division::RECIPROCAL;
use driftcheck_core::steps::float::{F32_PRODUCTS, FLUSHING, FUSED};
use driftcheck_core::steps::float_sum::blocks::{IN_BLOCKS, IN_HALVES};
use driftcheck_core::steps::float_sum::lanes::IN_LANES;
use driftcheck_core::steps::float_sum::{ACCUMULATORS, BF16_PAIRS, accumulator, terms_per_lane};
use itertools::iproduct;

use crate::sums::Site;

const LANES: [i32; 6] = [2, 4, 8, 16, 32, 64];
const ACCUMULATOR_COUNTS: [i32; 8] = [1, 2, 3, 4, 5, 6, 8, 16];
const WIDEST: i32 = 256;

/// The lanes of one accumulator, and the number of accumulators. A plain loop has one of each.
pub fn shape(order: &Behaviours) -> (usize, usize) {
    order.get(&IN_LANES).map_or((1, 1), |lanes| {
        (lanes.argument("lanes"), lanes.argument("accumulators"))
    })
}

/// The terms that one round of the loop takes.
pub fn width(order: &Behaviours) -> usize {
    let (lanes, accumulators) = shape(order);
    lanes * accumulators * terms_per_lane(order)
}

/// Whether each accumulator's lanes are folded before the accumulators are merged.
pub fn folds_first(order: &Behaviours) -> bool {
    let lanes = order.get(&IN_LANES);
    lanes.is_some_and(|lanes| lanes.argument("first") > 0)
}

/// Whether a vector loop leaves some of `depth` terms to its tail.
pub fn has_tail(order: &Behaviours, depth: usize) -> bool {
    let (lanes, _) = shape(order);
    let takes_spare_vectors = order
        .get(&IN_LANES)
        .is_some_and(|lanes| lanes.argument("spare") > 0);
    !depth.is_multiple_of(if takes_spare_vectors {
        lanes * terms_per_lane(order)
    } else {
        width(order)
    })
}

/// The most terms that are added up as one part, if the sum is divided.
pub fn block(order: &Behaviours) -> Option<usize> {
    let division = order.get(&IN_BLOCKS).or(order.get(&IN_HALVES))?;
    Some(division.argument("terms"))
}

/// Each of `orders`, with each word for one parameter of `choice`. An order without that choice
/// stays as it is.
fn vary(orders: Vec<Behaviours>, choice: &Choice, parameter: &str) -> Vec<Behaviours> {
    let mut varied = Vec::new();
    for order in orders {
        let Some(chosen) = order.get(choice) else {
            varied.push(order);
            continue;
        };
        for variant in chosen.with_each(parameter) {
            varied.push(order.preferring(variant));
        }
    }
    varied
}

/// Each of `orders`, and each again with every one of `extras`.
fn also_with(orders: Vec<Behaviours>, extras: &[Behaviour]) -> Vec<Behaviours> {
    let extended = extras
        .iter()
        .flat_map(|&extra| orders.iter().map(move |order| order.preferring(extra)));
    orders.iter().cloned().chain(extended).collect()
}

/// Whether `parameter` of the order's lanes names no type, or one that is wider than the
/// accumulators'.
fn widens(order: &Behaviours, parameter: &str) -> bool {
    // The parameter's words stand for no type, f32 and f64.
    let word = order
        .get(&IN_LANES)
        .map_or(0, |lanes| lanes.argument(parameter));
    let named_bits = [u32::MAX, 32, 64][word];
    accumulator(order).is_some_and(|dtype| named_bits > dtype.bits())
}

/// Every way to add a whole number of rounds. `offered` has the behaviours of the site's op.
pub fn bodies(site: &Site, offered: &[Behaviour]) -> Vec<Behaviours> {
    let input = site.dtype();
    let mut arithmetics = Vec::new();
    for &(choice, dtype) in ACCUMULATORS {
        if dtype == input || (dtype.bits() > input.bits() && dtype.bits() >= 32) {
            let fusing = if dtype == DType::F64 && input != DType::F64 {
                &F32_PRODUCTS
            } else {
                &FUSED
            };
            let mut extras = vec![fusing.into(), (&RECIPROCAL).into()];
            extras.extend((dtype == DType::F32).then(|| Behaviour::from(&BF16_PAIRS)));
            extras.retain(|extra| offered.contains(extra));
            arithmetics.extend(also_with(vec![Behaviours::of([choice])], &extras));
        }
    }
    let mut bodies = vary(also_with(arithmetics, &vector_loops()), &IN_LANES, "finish");
    bodies.retain(|order| widens(order, "finish"));
    bodies
}

fn vector_loops() -> Vec<Behaviour> {
    let mut loops = Vec::new();
    for (lanes, accumulators) in iproduct!(LANES, ACCUMULATOR_COUNTS) {
        if lanes * accumulators > WIDEST {
            continue;
        }
        let mut merges = vec![IN_LANES.with(&[lanes, accumulators])];
        if accumulators > 2 {
            merges = merges[0].with_each("merge");
        }
        if accumulators > 1 {
            merges = merges
                .iter()
                .flat_map(|merge| merge.with_each("first"))
                .collect();
        }
        // AVX adds its two halves first, and then folds four lanes as SSE does.
        for halve_to in [0, 4, 8].into_iter().filter(|&to| to < lanes as usize) {
            for merge in &merges {
                loops.extend(merge.setting("halve_to", halve_to).with_each("fold"));
            }
        }
    }
    loops
}

/// `body`, divided into parts in each way that first shows at about `depth` terms.
pub fn in_parts(body: &Behaviours, depth: usize) -> Vec<Behaviours> {
    let width = width(body);
    // People choose a small size, a small multiple of a power of two, or a multiple of 100.
    let is_round = |&terms: &usize| {
        let odd_factor = terms >> terms.trailing_zeros();
        terms <= 64 || odd_factor < 8 || terms.is_multiple_of(100)
    };
    let sizes = (width..depth)
        .step_by(width)
        .filter(|&terms| terms >= depth / 4)
        .filter(is_round);
    let mut parts = Vec::new();
    for terms in sizes.map(|terms| terms as i32) {
        parts.extend(IN_BLOCKS.with(&[terms]).with_each("join"));
        parts.extend([1, width as i32].map(|multiple| IN_HALVES.with(&[terms, multiple])));
    }
    let orders = parts
        .into_iter()
        .map(|part| body.preferring(part))
        .collect();
    // The parts are joined in the tail's type.
    let mut orders = vary(orders, &IN_LANES, "tail_in");
    orders.retain(|order| widens(order, "tail_in"));
    orders
}

/// `orders`, with every way to add what is left after the last whole round.
pub fn with_tails(orders: Vec<Behaviours>, offered: &[Behaviour]) -> Vec<Behaviours> {
    let mut orders = vary(orders, &IN_BLOCKS, "rest");
    for parameter in ["spare", "tail", "tail_in"] {
        orders = vary(orders, &IN_LANES, parameter);
    }
    let has_idle_spare =
        |lanes: &Behaviour| lanes.argument("accumulators") == 1 && lanes.argument("spare") > 0;
    orders.retain(|order| {
        widens(order, "tail_in") && !order.get(&IN_LANES).is_some_and(has_idle_spare)
    });
    if offered.contains(&(&FUSED).into()) {
        orders = vary(orders, &IN_LANES, "tail_products");
    }
    orders
}

/// `order`, with every way to treat subnormals, plainest first.
pub(crate) fn with_flushing(order: &Behaviours) -> Vec<Behaviours> {
    let flushing = also_with(vec![order.clone()], &FLUSHING.map(Behaviour::from));
    vary(flushing, &IN_LANES, "scalar_from")
}

/// Lower is more likely. Orders that add alike cannot be told apart, so this picks one by the
/// target's registers.
pub fn rank(order: &Behaviours, architecture: Architecture) -> impl Ord + use<> {
    let register_bits = if architecture == Architecture::X86 && order.has(&FUSED) {
        256
    } else {
        128
    };
    let usual_lanes = (register_bits / accumulator(order).map_or(32, DType::bits)) as usize;
    let (lanes, _) = shape(order);
    let arguments: usize = order.iter().map(Behaviour::spelled_arguments).sum();
    (
        block(order).is_some(),
        folds_first(order),
        lanes > 1 && lanes != usual_lanes,
        order.len() + arguments,
        order.clone(),
    )
}

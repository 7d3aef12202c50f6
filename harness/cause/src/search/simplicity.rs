//! Which of several descriptions of a kernel is the simplest.

use driftcheck_core::behaviour::{BehavesAs, Behaviour};
use driftcheck_core::steps::catalogue;

/// Lower is simpler. The fields count in the order in which they stand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Complexity {
    behaviours: usize,
    conditions: usize,
    /// The behaviours of a body and of its tail, counted apart. One loop for everything has 0.
    in_split_loops: usize,
    /// Behaviours, vector widths and loops over rows that real kernels seldom have.
    rarities: usize,
}

fn is_rare(behaviour: &Behaviour) -> bool {
    // A plain bug is never less likely than an arithmetic that happens to give the same outputs.
    !behaviour.is_common() && behaviour.choice.is_arithmetic
}

fn complexity(behaves_as: &BehavesAs) -> Complexity {
    let behaviours = behaves_as.behaviours();
    let mut total = Complexity {
        behaviours: behaviours.len(),
        conditions: 0,
        in_split_loops: 0,
        rarities: behaviours.filter(is_rare).len(),
    };
    match behaves_as {
        BehavesAs::Whole(_) => {}
        BehavesAs::Split { split, body, tail } => {
            total.in_split_loops = body.len() + tail.len();
            total.rarities +=
                usize::from(split.per_row) + usize::from(!(4..=32).contains(&split.lanes));
        }
        BehavesAs::When {
            conditions,
            then,
            otherwise,
        } => {
            let [then, otherwise] = [then, otherwise].map(|path| complexity(path));
            total.conditions = conditions.len();
            total.in_split_loops = then.in_split_loops + otherwise.in_split_loops;
            total.rarities = then.rarities + otherwise.rarities;
        }
    }
    total
}

/// Orders equally simple fits: a tail that was never computed first, and then as the catalogue
/// does.
fn tie_breaker(behaves_as: &BehavesAs) -> (bool, Vec<usize>) {
    let has_faulty_tail = match behaves_as {
        BehavesAs::Split { tail, .. } => {
            tail.iter().any(|behaviour| !behaviour.choice.is_arithmetic)
        }
        _ => false,
    };
    let behaviours = behaves_as.behaviours().in_order();
    let positions = behaviours.iter().map(catalogue::position).collect();
    (!has_faulty_tail, positions)
}

/// Divides `fits` into the simplest, and those that differ from the simplest only in being rarer.
pub fn simplest_first(mut fits: Vec<BehavesAs>) -> (Vec<BehavesAs>, Vec<BehavesAs>) {
    fits.sort_by_cached_key(|fit| (complexity(fit), tie_breaker(fit)));
    let Some(lowest) = fits.first().map(complexity) else {
        return (Vec::new(), Vec::new());
    };
    fits.retain(|fit| {
        let apart_from_rarity = Complexity {
            rarities: lowest.rarities,
            ..complexity(fit)
        };
        apart_from_rarity == lowest
    });
    fits.into_iter().partition(|fit| complexity(fit) == lowest)
}

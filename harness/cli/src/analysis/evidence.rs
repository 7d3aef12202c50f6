//! Whether the outputs really speak for a fit, or it may be chance.

use driftcheck_core::behaviour::{BehavesAs, Behaviour};
use driftcheck_core::number::Format;
use driftcheck_core::steps::estimate::x86_bound;
use driftcheck_core::steps::float_sum::is_an_order;
use driftcheck_core::steps::some_order::SOME_ORDER;
use driftcheck_core::tensor::Tensor;

use super::observation::Observation;

/// Some behaviour or other will mend fewer outputs than this by luck.
pub const CONVINCING: u64 = 4;
/// Two orders of a float sum often round alike, so an order needs more.
const CONVINCING_FOR_AN_ORDER: u64 = 12;

/// A behaviour of a fit that few outputs speak for.
#[derive(Clone)]
pub struct Doubt {
    pub behaviour: Behaviour,
    /// How many outputs the fit would miss without it.
    pub outputs: u64,
    /// The fit without it.
    pub lesser: BehavesAs,
}

/// The behaviour of `fit` that the fewest outputs depend on, if those are too few to convince.
pub fn doubt(fit: &BehavesAs, observations: &[Observation<'_>]) -> Option<Doubt> {
    let mut doubts = Vec::new();
    for (position, set) in fit.sets().into_iter().enumerate() {
        // `some_order` claims nothing that could be chance.
        for &behaviour in set.iter().filter(|it| !it.is(&SOME_ORDER)) {
            let mut positions = 0..;
            let lesser = fit.map_sets(&mut |set| {
                let is_this_set = positions.next() == Some(position);
                set.filter(|kept| !(is_this_set && *kept == behaviour))
            });
            let convincing = if is_an_order(&behaviour) {
                CONVINCING_FOR_AN_ORDER
            } else {
                CONVINCING
            };
            let mut outputs = 0;
            for observation in observations {
                outputs += observation.misses(&lesser);
                if outputs >= convincing {
                    break;
                }
            }
            if outputs < convincing {
                doubts.push(Doubt {
                    behaviour,
                    outputs,
                    lesser,
                });
            }
        }
    }
    doubts.into_iter().min_by_key(|doubt| doubt.outputs)
}

/// How many wrong outputs look as if they were never computed.
#[derive(Clone, Copy, Default)]
pub struct Blanks {
    pub wrong: u64,
    /// They still hold what the buffer was filled with.
    pub unwritten: u64,
    pub zero: u64,
    /// Those of `zero` whose golden is subnormal, which flushing accounts for.
    flushed: u64,
}

impl Blanks {
    pub fn count(observations: &[Observation<'_>]) -> Self {
        let mut blanks = Self::default();
        for (golden, actual, index) in observations.iter().flat_map(Observation::wrong_elements) {
            let (bits, dtype) = (actual.bits(index), actual.dtype());
            let is_tiny = |format: Format| golden.value(index).abs() < format.min_normal();
            blanks.wrong += 1;
            blanks.unwritten += u64::from(bits == Tensor::unwritten_bits(dtype));
            blanks.zero += u64::from(bits == 0);
            blanks.flushed += u64::from(bits == 0 && dtype.format().is_some_and(is_tiny));
        }
        blanks
    }

    /// Whether no wrong output was written at all. Arithmetic gives the filler only by accident.
    pub fn are_all_unwritten(self) -> bool {
        self.wrong >= CONVINCING && self.unwritten == self.wrong
    }

    /// Whether nearly every wrong output is blank.
    pub fn dominate(self) -> bool {
        self.wrong >= CONVINCING && 10 * (self.unwritten + self.zero) >= 9 * self.wrong
    }

    /// Whether nearly every wrong output is blank, and not mostly because subnormals are flushed.
    pub fn suggest_a_bug(self) -> bool {
        self.dominate() && 2 * self.flushed < self.wrong
    }
}

/// Whether the errors look like those of x86's estimate with `newton_steps`, and not merely small.
///
/// The estimate is known only as a bound, and any small error is within a bound.
pub fn looks_like_x86_estimate(newton_steps: i32, observations: &[Observation<'_>]) -> bool {
    let (mut lowest, mut highest) = (0.0_f64, 0.0_f64);
    let (mut finite, mut special) = (0, 0);
    for (golden, actual, index) in observations.iter().flat_map(Observation::wrong_elements) {
        let (golden, actual) = (golden.value(index) as f32, actual.value(index) as f32);
        if golden.is_normal() && actual.is_normal() {
            let error = f64::from(actual) / f64::from(golden) - 1.0;
            (lowest, highest) = (lowest.min(error), highest.max(error));
            finite += 1;
        } else if !actual.is_normal() && !actual.is_subnormal() {
            special += 1;
        }
    }
    if newton_steps == 0 {
        // A table errs in both directions, and uses much of its bound.
        let much = x86_bound(0) / 8.0;
        return lowest < -much && highest > much;
    }
    // Refined errors are a ULP or two, like many others. Only the estimate's flushing gives it
    // away.
    finite >= CONVINCING && special > 0
}

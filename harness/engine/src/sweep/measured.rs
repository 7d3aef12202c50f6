//! What a sweep has measured of a function's accuracy, and the limit that this earns.

use driftcheck::DType;
use driftcheck::internals::sweep::{Accuracy, Binade};
use driftcheck_cause::rules::{Objection, Swept, for_sweep};
use driftcheck_core::compare::Limits;
use driftcheck_core::op::function::Function;

#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub accuracy: &'a Accuracy,
    pub function: &'static Function,
    pub dtype: DType,
    /// The bits of the lowest and the highest input, if the sweep had a range.
    pub range: Option<[u64; 2]>,
}

/// Which rule a function may have, after its sweep.
pub enum Earned {
    /// Every result is correctly rounded.
    NoneNeeded,
    /// It gave a wrong NaN or infinity, which no limit allows.
    BeyondLimits,
    Refused(Objection),
    Limits(Limits),
}

impl<'a> Measured<'a> {
    /// The bits of the swept inputs nearest to zero and furthest from it, in the binade `key`.
    pub fn ends(self, key: u64) -> [u64; 2] {
        let format = self.dtype.format().expect("a function takes floats");
        let fraction_bits = format.digits - 1;
        let ends = [key << fraction_bits, ((key + 1) << fraction_bits) - 1];
        let Some([low, high]) = self.range else {
            return ends;
        };
        ends.map(|end| match format.decode(end) {
            value if value < format.decode(low) => low,
            value if value > format.decode(high) => high,
            _ => end,
        })
    }

    pub fn finite_binades(self) -> impl Iterator<Item = (u64, &'a Binade)> {
        let binades = self
            .accuracy
            .binades
            .iter()
            .map(|(&key, binade)| (key, binade));
        binades.filter(move |&(key, _)| self.dtype.decode(self.ends(key)[0]).is_finite())
    }

    pub fn earned(self) -> Earned {
        if self.accuracy.mismatches() == 0 {
            return Earned::NoneNeeded;
        } else if self.accuracy.beyond_limits > 0 {
            return Earned::BeyondLimits;
        }
        let binades = self.finite_binades();
        let worst = binades.map(|(_, binade)| (binade.worst_input, binade.largest_error));
        let swept = Swept {
            function: self.function,
            dtype: self.dtype,
            worst: worst.collect(),
            by_exponent: &self.accuracy.distances,
        };
        match for_sweep(&swept) {
            Ok(mut limits) => {
                limits.ignore_zero_sign =
                    self.accuracy.zero_signs > 0 && limits.given().next().is_none();
                Earned::Limits(limits)
            }
            Err(objection) => Earned::Refused(objection),
        }
    }
}

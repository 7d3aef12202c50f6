//! The limit for a function, from what a sweep has measured.

use std::collections::BTreeMap;

use driftcheck_core::compare::{Distances, Limit, Limits};
use driftcheck_core::number::DType;
use driftcheck_core::op::function::Function;
use driftcheck_core::op::leeway::working_format;

use super::tightest::{lowest_of, tightest_limits};
use super::{Objection, Spoiler};
use crate::ordinary::is_ordinary_result;
use crate::soundness::Excess;
use crate::thresholds::SPOILING_FACTOR;

/// The errors of a sweep in which every result is finite where it should be.
pub struct Swept<'a> {
    pub function: &'static Function,
    pub dtype: DType,
    /// For each binade of the inputs, the bits of the worst one, and its error in ULPs.
    pub worst: Vec<(u64, f64)>,
    /// The largest errors among the goldens with each exponent, keyed by its bits.
    pub by_exponent: &'a BTreeMap<u64, Distances>,
}

/// As for cases, the errors have to be a sound kernel's, and the limit has to reject spoiled results.
/// An excess names the input, in place of a case.
pub fn for_sweep(swept: &Swept<'_>) -> Result<Limits, Objection> {
    let Swept {
        function, dtype, ..
    } = *swept;
    let format = dtype.format().expect("a function takes floats");
    for &(bits, ulps) in &swept.worst {
        let x = dtype.decode(bits);
        let y = (function.estimate)(x);
        // A sweep keeps no signs of errors, so any form's own error may be among them.
        let of_forms = function
            .forms
            .iter()
            .map(|form| ((form.value)(x) - y).abs());
        let leeway =
            function.leeway(x, working_format(dtype), format) + of_forms.fold(0.0, f64::max);
        if ulps * format.spacing(y) > leeway {
            return Err(Objection::TooFar(Excess {
                case: format!("x = {}", driftcheck_core::number::text::show(bits, dtype)),
                input_shapes: Vec::new(),
                output: "y".to_string(),
                dtype,
                element: None,
            }));
        }
    }
    let limits = tightest_limits(swept.by_exponent, format);
    // `ulps` is never loose enough to pass a spoiled result, and `abs` matters most to small ones.
    let mut sizes = swept
        .by_exponent
        .keys()
        .map(|&exponent| lowest_of(exponent, format));
    let is_usual = |size: &f64| *size <= 1.0 && is_ordinary_result(format, *size);
    let usual = sizes
        .clone()
        .rfind(is_usual)
        .or(sizes.next_back())
        .unwrap_or(0.0);
    match limits.get(Limit::Abs) {
        Some(abs) if abs >= (SPOILING_FACTOR - 1.0) * usual => {
            Err(Objection::WouldPass(Spoiler::Scaled))
        }
        _ => Ok(limits),
    }
}

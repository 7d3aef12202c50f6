//! Holding a kernel's results for ordinary inputs to its op's laws.

use driftcheck_core::op::law::{BrokenLaw, Law};
use driftcheck_core::symptom::FindingKind;

use crate::observation::Observation;
use crate::ordinary::Ordinary;
use crate::soundness::{Way, unsound_elements};

pub(super) fn broken(seen: &Observation<'_>) -> Option<BrokenLaw> {
    let is_judged = seen.case.reference.is_some() && !seen.excuses.contains(&FindingKind::Range);
    if !is_judged || seen.is_decision() || !seen.differs() {
        return None;
    }
    let ordinary = Ordinary::with_masks(seen.case, seen.golden);
    if !ordinary.is_anywhere() {
        return None;
    }
    let y = &seen.actual.tensors()[0];
    let is_lost = |&index: &usize| ordinary.at(index) && !y.value(index).is_finite();
    if (0..y.len()).any(|index| is_lost(&index))
        && let Some(index) = unsound_elements(seen, Way::Definition)
            .into_iter()
            .find(is_lost)
    {
        return Some(Law::Finite.broken_at(index, y.value(index)));
    }
    seen.case
        .broken_law(seen.actual, &|index| ordinary.at(index))
}

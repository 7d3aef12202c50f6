//! Probing a kernel on one kind of case. Sums of floats are probed for each type of output apart,
//! since kernels have different code for each.

use std::collections::BTreeMap;

use driftcheck::DType;
use driftcheck_core::behaviour::{BehavesAs, Condition};
use driftcheck_core::compare::{Allowance, Limits};
use driftcheck_core::draft::Draft;
use itertools::Itertools;

use super::bound::Bound;
use super::investigation::{Eliminated, Findings, investigate};
use super::lab::Lab;
use super::order::{Revealed, reveal};

pub struct Part {
    /// The types of output that the kernel gave.
    pub dtypes: Vec<DType>,
    /// What picks its cases, if the kernel's paths were probed apart.
    pub path: Vec<Condition>,
    /// No cause fits blocks with a NaN, so the rest is about other blocks.
    pub left_out_nans: bool,
    pub inputs: usize,
    /// How many of those inputs the kernel answered otherwise than the definition.
    pub differing: usize,
    /// What reproduces every answer, simplest first. No input was found that tells these apart.
    pub survivors: Vec<BehavesAs>,
    /// The first survivor gets the sign of some zeros wrong.
    pub(super) misses_zero_signs: bool,
    /// How many new inputs the survivors reproduced after they had been found.
    pub confirmed_on: usize,
    /// Each new input that ruled candidates out, with those.
    pub telling: Vec<(Draft, Vec<BehavesAs>)>,
    pub was_cut_short: bool,
    /// Only for a sum along one axis.
    pub revealed: Option<Revealed>,
    /// Only for a sum that nothing reproduces.
    pub bound: Option<Bound>,
}

impl Part {
    /// `lab` has run at least one case.
    pub fn probe(lab: &mut Lab<'_>, is_x86: bool) -> Self {
        let origins = lab.experiments.len();
        let sums_floats = lab.experiments[0].case.sum_scales().is_some();
        let revealed = sums_floats.then(|| reveal(lab, is_x86)).flatten();
        let mut findings = Findings::default();
        if let Some(Revealed {
            description: Ok(description),
            confirmed_on,
            ..
        }) = &revealed
        {
            findings.survivors.push(description.clone());
            findings.confirmed_on = *confirmed_on;
        } else {
            // A fault such as a dropped term is no order, and the cases are enough to find it.
            let sums = lab.experiments.split_off(origins);
            findings = investigate(lab, is_x86);
            let searched = lab.experiments.len();
            lab.experiments.extend(sums);
            findings
                .survivors
                .retain(|it| lab.first_refuting(it, searched).is_none());
        }

        let mut telling: BTreeMap<usize, Vec<BehavesAs>> = BTreeMap::new();
        for Eliminated { candidate, by } in findings.eliminated {
            telling.entry(by).or_default().push(candidate);
        }
        let with_draft =
            |(by, ruled_out): (usize, _)| (lab.experiments[by].draft.clone(), ruled_out);
        let outputs = lab.experiments.iter().flat_map(|it| &it.case.outputs);
        let dtypes = outputs.map(|it| it.dtype).unique_by(|it| it.name());
        let observations = lab.observations();
        let first = findings.survivors.first();
        Self {
            dtypes: dtypes.collect(),
            path: Vec::new(),
            left_out_nans: false,
            inputs: lab.experiments.len(),
            differing: observations.iter().filter(|it| it.mismatches() > 0).count(),
            misses_zero_signs: first.is_some_and(|it| lab.first_refuting(it, 0).is_some()),
            bound: (sums_floats && first.is_none()).then(|| Bound::of(lab)),
            confirmed_on: findings.confirmed_on,
            telling: telling.into_iter().map(with_draft).collect(),
            was_cut_short: findings.diagnosis.extent.was_cut_short,
            survivors: findings.survivors,
            revealed,
        }
    }

    pub fn is_explained(&self) -> bool {
        self.differing == 0 || !self.survivors.is_empty()
    }

    /// What a rule has to allow. `None` if the kernel needs no rule, or none is known to hold.
    pub fn allowance(&self) -> Option<Allowance> {
        if self.differing == 0 {
            return None;
        }
        let behaves_as = self.survivors.first().cloned();
        let mut limits = match &self.bound {
            Some(bound) if bound.holds_for_ordinary_values => Bound::limits(),
            _ if behaves_as.is_some() => Limits::default(),
            _ => return None,
        };
        limits.ignore_zero_sign = self.misses_zero_signs;
        Some(Allowance {
            limits,
            behaves_as,
            ..Allowance::default()
        })
    }
}

//! Probing one block format, or one type of a sum's inputs, at a time. Kernels have different code
//! for each.

use std::collections::BTreeMap;

use driftcheck::DType;
use driftcheck_core::behaviour::{BehavesAs, Behaviours, Condition, Test};
use driftcheck_core::compare::{Allowance, Limits};
use driftcheck_core::computation::Computation;
use driftcheck_core::steps::some_order::SOME_ORDER;

use super::lab::{Experiment, Lab};
use super::part::Part;

fn output_is(dtype: DType) -> Condition {
    Condition::new("output", Test::Is(dtype.name().into()))
}

/// The conditions that pick the case's block formats, or the types of its float sum. Other cases
/// have none.
fn path_of(case: &Computation) -> Vec<Condition> {
    let facts = case.facts().into_iter();
    let formats: Vec<Condition> = facts
        .filter(|(name, _)| name.ends_with("format"))
        .map(|(name, format)| Condition::new(&name, Test::Is(format)))
        .collect();
    if !formats.is_empty() || case.sum_scales().is_none() {
        return formats;
    }
    let input = &case.input_specs[0];
    vec![
        Condition::new(&input.name, Test::Is(input.dtype.name().into())),
        output_is(case.outputs[0].dtype),
    ]
}

/// One part for all of the lab's cases, unless no cause fits them all and one fits some path.
pub fn probe_parts(lab: &mut Lab<'_>, is_x86: bool) -> Vec<Part> {
    let origins = lab.experiments.len();
    let whole = Part::probe(lab, is_x86);
    if whole.is_explained() {
        return vec![whole];
    }
    let mut by_path: BTreeMap<Vec<Condition>, Vec<Experiment>> = BTreeMap::new();
    for experiment in lab.experiments.drain(..origins) {
        let path = path_of(&experiment.case);
        by_path.entry(path).or_default().push(experiment);
    }
    if by_path.len() == 1 {
        return vec![whole];
    }
    let mut parts = Vec::new();
    for (path, experiments) in by_path {
        lab.experiments = experiments;
        parts.push(Part {
            path,
            ..probe_path(lab, is_x86)
        });
    }
    if parts.iter().any(Part::is_explained) {
        parts
    } else {
        vec![whole]
    }
}

/// What a search for the peak makes of a NaN can depend on its position, which no behaviour models.
/// That should not hide what the kernel does with other blocks.
fn probe_path(lab: &mut Lab<'_>, is_x86: bool) -> Part {
    let origins = lab.experiments.len();
    let with_nans = Part::probe(lab, is_x86);
    let finds_peaks = lab.experiments[0].case.outputs[0].blocks.is_some();
    let had_nans = || lab.experiments.iter().any(|it| has_nan(&it.case));
    if with_nans.is_explained() || !finds_peaks || !had_nans() {
        return with_nans;
    }
    lab.experiments.truncate(origins);
    lab.experiments.retain(|it| !has_nan(&it.case));
    if lab.experiments.is_empty() {
        return with_nans;
    }
    lab.leaves_out_nans = true;
    let without_nans = Part::probe(lab, is_x86);
    lab.leaves_out_nans = false;
    if !without_nans.is_explained() {
        return with_nans;
    }
    Part {
        left_out_nans: true,
        ..without_nans
    }
}

pub fn has_nan(case: &Computation) -> bool {
    let mut inputs = case.inputs.iter();
    inputs.any(|input| input.values().any(f64::is_nan))
}

/// One allowance with a path for each part that needs one. `None` if none does.
pub fn allowance_by_path(parts: &[Part]) -> Option<Allowance> {
    let mut behaves_as = BehavesAs::DEFINITION;
    let mut limits = Limits::default();
    for part in parts.iter().rev() {
        let Some(allows) = part.allowance() else {
            continue;
        };
        limits.ignore_zero_sign |= allows.limits.ignore_zero_sign;
        // As a limit, the bound would cover the other paths too.
        let bound = BehavesAs::Whole(Behaviours::of([&SOME_ORDER]));
        behaves_as = BehavesAs::When {
            conditions: if part.path.is_empty() {
                vec![output_is(part.dtypes[0])]
            } else {
                part.path.clone()
            },
            then: Box::new(allows.behaves_as.unwrap_or(bound)),
            otherwise: Box::new(behaves_as),
        };
    }
    (behaves_as != BehavesAs::DEFINITION).then(|| Allowance {
        limits,
        behaves_as: Some(behaves_as),
        ..Allowance::default()
    })
}

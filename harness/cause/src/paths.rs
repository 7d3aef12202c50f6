//! Telling cases apart by their types and block formats, since kernels have different code for each.

use std::collections::BTreeSet;

use driftcheck_core::behaviour::{BehavesAs, Condition, Fact, Test};
use driftcheck_core::computation::Computation;

/// The conditions that pick the cases of one combination of types.
pub type Path = Vec<Condition>;

/// A condition for each tensor: its block format if it has one, and otherwise its type.
fn types_of(case: &Computation) -> Path {
    let is_format = |name: &str| {
        let value = case.params.iter().find(|(key, _)| key == name);
        let formats = case.input_specs.iter().chain(&case.outputs);
        let mut names = formats.filter_map(|spec| Some(spec.blocks?.name));
        value.is_some_and(|(_, value)| names.any(|format| *value == format.into()))
    };
    let is_tensor =
        |name: &str| name == "output" || case.input_specs.iter().any(|spec| spec.name == name);
    let is_type = |(name, _): &(String, Fact)| is_format(name) || is_tensor(name);
    let facts = case.facts().into_iter().filter(is_type);
    facts
        .map(|(name, fact)| Condition::new(&name, Test::Is(fact)))
        .collect()
}

/// One path for each combination of types among `cases`, with no condition that it can do without.
pub fn paths_of<'a>(cases: impl Iterator<Item = &'a Computation>) -> Vec<Path> {
    let mut paths: BTreeSet<Path> = cases.map(types_of).collect();
    let facts = paths.first().cloned().unwrap_or_default();
    for Condition { fact, .. } in facts.iter().rev() {
        let without_fact = |path: &Path| {
            let others = path.iter().filter(|condition| condition.fact != *fact);
            others.cloned().collect()
        };
        let shorter: BTreeSet<Path> = paths.iter().map(without_fact).collect();
        if shorter.len() == paths.len() {
            paths = shorter;
        }
    }
    paths.into_iter().collect()
}

pub fn takes_any(case: &Computation, paths: &[Path]) -> bool {
    let facts = case.facts();
    let takes = |path: &Path| path.iter().all(|condition| condition.holds(&facts));
    paths.iter().any(takes)
}

/// One description that has each cause on its own paths, and the definition on any others.
pub fn by_path<'a>(causes: impl IntoIterator<Item = (&'a [Path], &'a BehavesAs)>) -> BehavesAs {
    let causes: Vec<(&[Path], &BehavesAs)> = causes.into_iter().collect();
    if let [(_, first), others @ ..] = &causes[..]
        && others.iter().all(|(_, other)| other == first)
    {
        return (*first).clone();
    }
    let mut behaves_as = BehavesAs::DEFINITION;
    let departures = causes
        .iter()
        .filter(|(_, cause)| **cause != BehavesAs::DEFINITION);
    for &(paths, cause) in departures.rev() {
        for path in paths.iter().rev() {
            behaves_as = BehavesAs::When {
                conditions: path.clone(),
                then: Box::new(cause.clone()),
                otherwise: Box::new(behaves_as),
            };
        }
    }
    behaves_as
}

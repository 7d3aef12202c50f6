//! Finding the conditions that tell a kernel's paths apart.

use std::collections::BTreeSet;

use driftcheck_core::behaviour::{BehavesAs, Condition, Fact, Facts, Test};
use driftcheck_core::number::parse_dtype;
use itertools::Itertools;

use crate::observation::Observation;
use crate::thresholds::{CASES_FOR_A_PATH, MOST_PATHS};

/// The facts whose exact value kernels branch on. Any other number is only compared with a
/// threshold.
const COUNTS: [&str; 4] = ["rows", "columns", "length", "depth"];
/// No kernel branches on the size of this, and any two cases differ in it.
const NEVER_A_PATH: &str = "multiplier";

/// A description with no conditions, and whether it reproduces each case.
pub struct Candidate {
    pub behaves_as: BehavesAs,
    pub reproduces: Vec<bool>,
}

impl Candidate {
    pub fn tried_on(behaves_as: BehavesAs, observations: &[Observation<'_>]) -> Self {
        let reproduces = observations
            .iter()
            .map(|seen| seen.is_reproduced_by(&behaves_as));
        Self {
            reproduces: reproduces.collect(),
            behaves_as,
        }
    }

    fn misses(&self, among: &[usize]) -> Vec<usize> {
        among
            .iter()
            .copied()
            .filter(|&case| !self.reproduces[case])
            .collect()
    }
}

/// The descriptions with the fewest paths, each one of `candidates`, that reproduce every case.
pub fn join(candidates: &[&Candidate], facts: &[Facts]) -> Vec<BehavesAs> {
    let everything: Vec<usize> = (0..facts.len()).collect();
    let with_paths = |paths| joined(candidates, facts, &everything, paths);
    let fewest = (1..=MOST_PATHS.min(candidates.len()))
        .map(with_paths)
        .find(|found| !found.is_empty());
    let mut found: Vec<BehavesAs> = fewest
        .into_iter()
        .flatten()
        .map(|found| found.behaves_as)
        .collect();
    // Read the other way round, the same conditions would only be told twice.
    let best_reading = found.iter().map(awkwardness).min();
    found.retain(|description| Some(awkwardness(description)) == best_reading);
    // The types of an op's tensors go together, so naming another of them is no other cause.
    let is_about_types = |condition: &&Condition| match &condition.test {
        Test::Is(Fact::Word(word)) | Test::IsNot(Fact::Word(word)) => parse_dtype(word).is_ok(),
        _ => false,
    };
    let gist = |description: &BehavesAs| {
        let others = conditions_of(description)
            .into_iter()
            .filter(|condition| !is_about_types(condition));
        let paths = facts
            .iter()
            .map(|facts| description.path_for(facts).clone());
        (others.cloned().collect_vec(), paths.collect_vec())
    };
    found.into_iter().unique_by(gist).collect()
}

/// Descriptions of just `paths` paths that reproduce the cases at the positions `among`.
fn joined(
    candidates: &[&Candidate],
    facts: &[Facts],
    among: &[usize],
    paths: usize,
) -> Vec<Candidate> {
    let facts_of = |cases: &[usize]| cases.iter().map(|&case| facts[case].clone()).collect_vec();
    let mut found = Vec::new();
    for first in candidates {
        let outside = first.misses(among);
        if paths == 1 && outside.is_empty() {
            found.push(Candidate {
                behaves_as: first.behaves_as.clone(),
                reproduces: first.reproduces.clone(),
            });
        }
        if paths == 1 || outside.is_empty() {
            continue;
        }
        for rest in joined(candidates, facts, &outside, paths - 1) {
            let inside = rest.misses(among);
            for conditions in separators(&facts_of(&inside), &facts_of(&outside)) {
                let holds = |facts| conditions.iter().all(|condition| condition.holds(facts));
                let path_of = |case: usize| if holds(&facts[case]) { *first } else { &rest };
                found.push(Candidate {
                    reproduces: (0..facts.len())
                        .map(|case| path_of(case).reproduces[case])
                        .collect(),
                    behaves_as: BehavesAs::When {
                        then: Box::new(first.behaves_as.clone()),
                        otherwise: Box::new(rest.behaves_as.clone()),
                        conditions,
                    },
                });
            }
        }
    }
    found
}

/// Lower reads better: fewer conditions, then the departure first, and then direct tests.
fn awkwardness(description: &BehavesAs) -> [usize; 3] {
    let BehavesAs::When {
        conditions,
        then,
        otherwise,
    } = description
    else {
        return [0; 3];
    };
    let starts_with_definition = **then == BehavesAs::DEFINITION;
    let indirectness = |condition: &Condition| match condition.test {
        Test::Is(_) => 0,
        Test::AtLeast(_) => 1,
        Test::Below(_) | Test::IsNot(_) => 2,
    };
    // With the definition as one path, there is only one way round to read it.
    let indirect = match **otherwise == BehavesAs::DEFINITION {
        true => 0,
        false => conditions.iter().map(indirectness).sum(),
    };
    let [more_conditions, more_definitions, more_indirect] = awkwardness(otherwise);
    [
        conditions.len() + more_conditions,
        usize::from(starts_with_definition) + more_definitions,
        indirect + more_indirect,
    ]
}

/// The size at which `condition` starts or stops to hold, if it compares one.
pub fn threshold(condition: &Condition) -> Option<i64> {
    match condition.test {
        Test::AtLeast(size) | Test::Below(size) => Some(size),
        Test::Is(_) | Test::IsNot(_) => None,
    }
}

/// Every condition of `description`.
pub fn conditions_of(description: &BehavesAs) -> Vec<&Condition> {
    let BehavesAs::When {
        conditions,
        then,
        otherwise,
    } = description
    else {
        return Vec::new();
    };
    [
        conditions.iter().collect(),
        conditions_of(then),
        conditions_of(otherwise),
    ]
    .concat()
}

pub fn has_a_threshold(description: &BehavesAs) -> bool {
    let mut conditions = conditions_of(description).into_iter();
    conditions.any(|condition| threshold(condition).is_some())
}

/// The shortest lists of conditions that all hold for each of `inside`, and for none of `outside`.
fn separators(inside: &[Facts], outside: &[Facts]) -> Vec<Vec<Condition>> {
    if inside.len() < CASES_FOR_A_PATH || outside.is_empty() {
        return Vec::new();
    }
    let conditions = conditions_true_of(inside, outside);
    let separates = |list: &Vec<Condition>| {
        let all_hold = |facts| list.iter().all(|condition| condition.holds(facts));
        !outside.iter().any(all_hold)
    };
    let singles: Vec<Vec<Condition>> = conditions.iter().map(|one| vec![one.clone()]).collect();
    if singles.iter().any(separates) {
        return singles.into_iter().filter(separates).collect();
    }
    let pairs = longer(singles, &conditions);
    if pairs.iter().any(separates) {
        return pairs.into_iter().filter(separates).collect();
    }
    // A path for one pair of types takes two conditions by itself.
    let names_word = |condition: &&Condition| matches!(condition.test, Test::Is(Fact::Word(_)));
    let triples = longer(pairs, &conditions).into_iter();
    triples
        .filter(|list| list.iter().filter(names_word).count() >= 2)
        .filter(separates)
        .collect()
}

/// Each of `lists`, with each of the `conditions` that come after its last.
fn longer(lists: Vec<Vec<Condition>>, conditions: &[Condition]) -> Vec<Vec<Condition>> {
    let mut longer = Vec::new();
    for list in lists {
        let later = conditions
            .iter()
            .rev()
            .take_while(|&next| list.last() != Some(next));
        // Two bounds on one number would fence in any few cases.
        let on_other_facts = later.filter(|next| list.iter().all(|known| known.fact != next.fact));
        longer.extend(on_other_facts.map(|next| [&list[..], std::slice::from_ref(next)].concat()));
    }
    longer
}

fn values<'a>(cases: &'a [Facts], name: &str) -> BTreeSet<&'a Fact> {
    let facts = cases.iter().flatten().filter(|(known, _)| known == name);
    facts.map(|(_, value)| value).collect()
}

/// Conditions that hold for all of `inside`, with thresholds that leave out what they can of
/// `outside`.
fn conditions_true_of(inside: &[Facts], outside: &[Facts]) -> Vec<Condition> {
    let mut conditions = Vec::new();
    for (name, _) in inside[0].iter().filter(|(name, _)| name != NEVER_A_PATH) {
        let (ours, theirs) = (values(inside, name), values(outside, name));
        let tests = match (ours.first(), ours.last()) {
            (Some(Fact::Number(1)), Some(Fact::Number(1))) if COUNTS.contains(&name.as_str()) => {
                vec![Test::Is(Fact::Number(1))]
            }
            (Some(Fact::Number(lowest)), Some(Fact::Number(highest))) => {
                thresholds(*lowest, *highest, &theirs)
            }
            (Some(&only), _) if ours.len() == 1 => vec![Test::Is(only.clone())],
            _ => theirs
                .difference(&ours)
                .map(|&other| Test::IsNot(other.clone()))
                .collect(),
        };
        conditions.extend(tests.into_iter().map(|test| Condition::new(name, test)));
    }
    conditions.retain(|condition| inside.iter().all(|facts| condition.holds(facts)));
    conditions
}

/// Bounds on each side of `lowest` to `highest`, where some of `others` lie beyond.
fn thresholds(lowest: i64, highest: i64, others: &BTreeSet<&Fact>) -> Vec<Test> {
    let mut numbers = BTreeSet::new();
    for fact in others {
        if let Fact::Number(number) = fact {
            numbers.insert(*number);
        }
    }
    let mut tests = Vec::new();
    if let Some(below) = numbers.range(..lowest).next_back() {
        let threshold = power_of_two_in(below + 1, lowest).unwrap_or(lowest);
        tests.push(Test::AtLeast(threshold));
    }
    if let Some(&above) = numbers.iter().find(|&&number| number > highest) {
        let threshold = power_of_two_in(highest + 1, above).unwrap_or(highest + 1);
        tests.push(Test::Below(threshold));
    }
    tests
}

/// Kernels usually branch at a power of two, so one is preferred where the cases leave a choice.
fn power_of_two_in(low: i64, high: i64) -> Option<i64> {
    (1..32)
        .map(|exponent| 1 << exponent)
        .find(|power| (low..=high).contains(power))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(inside: &[(usize, &str)], outside: &[(usize, &str)]) -> Vec<String> {
        let facts = |&(rows, a): &(usize, &str)| {
            vec![
                ("rows".to_string(), rows.into()),
                ("a".to_string(), a.into()),
            ]
        };
        let [inside, outside] =
            [inside, outside].map(|cases| cases.iter().map(facts).collect::<Vec<Facts>>());
        let spell = |list: Vec<Condition>| {
            list.iter()
                .map(Condition::to_string)
                .collect::<Vec<_>>()
                .join(" and ")
        };
        separators(&inside, &outside)
            .into_iter()
            .map(spell)
            .collect()
    }

    #[test]
    fn the_shortest_conditions_are_found() {
        assert_eq!(
            found(&[(1, "u8"), (1, "i8")], &[(2, "u8"), (5, "i8")]),
            ["rows == 1"]
        );
        assert_eq!(
            found(&[(17, "u8"), (40, "i8")], &[(2, "u8"), (13, "i8")]),
            ["rows >= 16"]
        );
        assert_eq!(
            found(&[(1, "u8"), (1, "u8")], &[(2, "u8"), (1, "i8")]),
            ["rows == 1 and a == u8"]
        );
    }

    #[test]
    fn one_case_or_a_range_of_sizes_is_no_path() {
        assert!(found(&[(1, "u8")], &[(2, "u8")]).is_empty());
        assert!(found(&[(5, "u8"), (6, "u8")], &[(2, "u8"), (9, "u8")]).is_empty());
    }
}

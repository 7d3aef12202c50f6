//! Finding the conditions that tell a kernel's two paths apart.

use std::collections::BTreeSet;

use driftcheck_core::behaviour::{Condition, Fact, Facts, Test};

/// A condition that singles out one case says nothing about a path.
const FEWEST_CASES: usize = 2;

/// The facts whose exact value kernels branch on. Any other number is only compared with a
/// threshold.
const COUNTS: [&str; 4] = ["rows", "columns", "length", "depth"];
/// No kernel branches on the size of this, and any two cases differ in it.
const NEVER_A_PATH: &str = "multiplier";

/// The shortest lists of conditions that all hold for each of `inside`, and for none of `outside`.
pub fn separators(inside: &[Facts], outside: &[Facts]) -> Vec<Vec<Condition>> {
    if inside.len() < FEWEST_CASES || outside.is_empty() {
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

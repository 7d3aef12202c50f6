//! Which sets of behaviours reproduce which outputs. Each set is computed once for a case, whoever ran it.

use std::collections::HashMap;

use driftcheck::internals::ops::{BehavesAs, Behaviours};
use driftcheck::internals::suite::{Case, in_parallel};
use driftcheck::internals::tensor::Answer;
use driftcheck::internals::trial::Trial;

const LANES: [usize; 4] = [4, 8, 16, 32];

/// The parts of an answer that one set of behaviours reproduces: a bit for the whole, and one for each body and tail.
type Parts = u16;
const WHOLE: Parts = 1;
const EVERY_PART: Parts = (1 << (1 + 2 * LANES.len())) - 1;

/// Lanes, and the bits of their body and their tail.
fn splits() -> impl Iterator<Item = (usize, Parts, Parts)> {
    LANES
        .into_iter()
        .enumerate()
        .map(|(at, lanes)| (lanes, 2 << (2 * at), 4 << (2 * at)))
}

fn reproduced(modelled: &Answer, actual: &Answer) -> Parts {
    if modelled.tensors().is_empty() || actual.tensors().is_empty() {
        // A decision is made by the scalar code.
        let bodies = splits().fold(0, |parts, (_, body, _)| parts | body);
        return if modelled.equals(actual) {
            EVERY_PART
        } else {
            bodies
        };
    }
    let mut parts = EVERY_PART;
    for (modelled, actual) in modelled.tensors().iter().zip(actual.tensors()) {
        let Some(first) = modelled.differences(actual).next() else {
            continue;
        };
        parts &= !WHOLE;
        for (lanes, body, tail) in splits() {
            let boundary = actual.len() - actual.len() % lanes;
            parts &= !(body * Parts::from(first < boundary));
            parts &= !(tail
                * Parts::from(
                    (boundary..actual.len()).any(|index| modelled.differs_at(actual, index)),
                ));
        }
    }
    parts
}

/// Lower is simpler: fewer behaviours, then one loop rather than two.
fn cost(model: BehavesAs) -> (usize, usize) {
    match model {
        BehavesAs::Whole(all) => (all.len(), 0),
        BehavesAs::Split { body, tail, .. } => (body.union(tail).len(), body.len() + tail.len()),
    }
}

fn simplest(mut models: Vec<BehavesAs>) -> Vec<BehavesAs> {
    let lowest = models.iter().map(|&model| cost(model)).min();
    models.retain(|&model| Some(cost(model)) == lowest);
    models.sort();
    models
}

struct Observed<'a> {
    case: &'a Case,
    /// The distinct answers that kernels gave.
    answers: Vec<&'a Answer>,
    /// For each set tried, what it reproduces of each answer.
    parts: Vec<Vec<Parts>>,
}

/// A trial, as the positions of its case and its answer.
pub type Key = (usize, usize);

/// The search for one op.
pub struct Fits<'a> {
    candidates: Behaviours,
    /// Smallest first.
    sets: Vec<Behaviours>,
    cases: Vec<Observed<'a>>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Fits<'a> {
    pub fn new() -> Self {
        Self {
            candidates: Behaviours::NONE,
            sets: Vec::new(),
            cases: Vec::new(),
            positions: HashMap::new(),
        }
    }

    pub fn observe(&mut self, trial: &'a Trial<'a>, answer: &'a Answer) -> Key {
        let case = trial.case;
        self.candidates = self.candidates.union(case.behaviours().with_own_rounding());
        let position = *self.positions.entry(&case.id).or_insert_with(|| {
            self.cases.push(Observed {
                case,
                answers: Vec::new(),
                parts: Vec::new(),
            });
            self.cases.len() - 1
        });
        let answers = &mut self.cases[position].answers;
        let known = answers.iter().position(|known| known.equals(answer));
        answers.extend(known.is_none().then_some(answer));
        (position, known.unwrap_or(answers.len() - 1))
    }

    fn sets_of(&self, size: usize) -> Vec<Behaviours> {
        let grow = |set: &Behaviours| {
            let fits = |new| set.iter().all(|old| old < new && !old.excludes(new));
            self.candidates
                .iter()
                .filter(|&new| fits(new))
                .map(|new| set.and([new]))
                .collect::<Vec<_>>()
        };
        if size == 0 {
            vec![Behaviours::NONE]
        } else {
            self.sets
                .iter()
                .filter(|set| set.len() == size - 1)
                .flat_map(grow)
                .collect()
        }
    }

    /// Tries every set of `size`, the next larger, on the cases of `keys`; unless that is more than `budget` elements.
    pub fn deepen(&mut self, size: usize, keys: impl Iterator<Item = Key>, budget: u64) -> bool {
        let mut wanted: Vec<usize> = keys.map(|(case, _)| case).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let new_sets = self.sets_of(size);
        let elements: usize = wanted
            .iter()
            .flat_map(|&at| &self.cases[at].case.inputs)
            .map(|input| input.len())
            .sum();
        if size > 1 && elements as u64 * new_sets.len() as u64 > budget {
            return false;
        }
        let earlier: HashMap<Behaviours, usize> = self
            .sets
            .iter()
            .enumerate()
            .map(|(at, &set)| (set, at))
            .collect();
        let found = in_parallel(&wanted, |&at| {
            let Observed {
                case,
                answers,
                parts,
            } = &self.cases[at];
            let try_set = |&set: &Behaviours| match earlier.get(&case.relevant(set)) {
                Some(&smaller) => parts[smaller].clone(),
                None => match case.compute(set) {
                    Some(modelled) => answers
                        .iter()
                        .map(|actual| reproduced(&modelled, actual))
                        .collect(),
                    None => vec![0; answers.len()],
                },
            };
            new_sets.iter().map(try_set).collect::<Vec<_>>()
        });
        wanted
            .into_iter()
            .zip(found)
            .for_each(|(at, parts)| self.cases[at].parts.extend(parts));
        self.sets.extend(new_sets);
        true
    }

    fn has(&self, (case, answer): Key, set: usize, part: Parts) -> bool {
        self.cases[case].parts[set][answer] & part != 0
    }

    /// The simplest models that reproduce every one of `keys`.
    pub fn complete(&self, keys: &[Key]) -> Vec<BehavesAs> {
        // A set that holds a smaller fitting one has nothing to add.
        let minimal = |part: Parts| {
            let mut sets: Vec<Behaviours> = Vec::new();
            for (at, &set) in self.sets.iter().enumerate() {
                if !sets.iter().any(|&smaller| set.includes(smaller))
                    && keys.iter().all(|&key| self.has(key, at, part))
                {
                    sets.push(set);
                }
            }
            sets
        };
        let mut models: Vec<BehavesAs> = minimal(WHOLE).into_iter().map(BehavesAs::Whole).collect();
        for (lanes, body, tail) in splits() {
            let tails = minimal(tail);
            models.extend(minimal(body).into_iter().flat_map(|body| {
                tails
                    .iter()
                    .map(move |&tail| BehavesAs::Split { lanes, body, tail })
            }));
        }
        simplest(models)
    }

    /// The positions in `keys` that one model reproduces, for the model that reproduces the most weight.
    pub fn best_cover(&self, keys: &[Key], weights: &[u64]) -> Vec<usize> {
        /// Pairs of bodies and tails grow as the square.
        const STRONGEST: usize = 64;
        let weigh = |cover: &[bool]| {
            cover
                .iter()
                .zip(weights)
                .filter(|(fits, _)| **fits)
                .map(|(_, weight)| weight)
                .sum::<u64>()
        };
        let covers = |part: Parts| {
            let mut seen = std::collections::HashSet::new();
            let all = self.sets.iter().enumerate().map(|(at, &set)| {
                (
                    set,
                    keys.iter().map(|&key| self.has(key, at, part)).collect(),
                )
            });
            let mut covers: Vec<(Behaviours, Vec<bool>)> = all
                .filter(|(_, cover): &(_, Vec<bool>)| seen.insert(cover.clone()))
                .collect();
            covers.sort_by_cached_key(|(_, cover)| std::cmp::Reverse(weigh(cover)));
            covers.truncate(STRONGEST);
            covers
        };
        let mut options: Vec<(BehavesAs, Vec<bool>)> = covers(WHOLE)
            .into_iter()
            .map(|(set, cover)| (BehavesAs::Whole(set), cover))
            .collect();
        for (lanes, body, tail) in splits() {
            let tails = covers(tail);
            let pairs = covers(body).into_iter().flat_map(|(body, in_body)| {
                let both = move |in_tail: &[bool]| {
                    in_body.iter().zip(in_tail).map(|(a, b)| *a && *b).collect()
                };
                tails.iter().map(move |(tail, in_tail)| {
                    (
                        BehavesAs::Split {
                            lanes,
                            body,
                            tail: *tail,
                        },
                        both(in_tail),
                    )
                })
            });
            options.extend(pairs.max_by_key(|(model, cover): &(BehavesAs, Vec<bool>)| {
                (weigh(cover), std::cmp::Reverse(cost(*model)))
            }));
        }
        let best = options
            .into_iter()
            .max_by_key(|(model, cover)| (weigh(cover), std::cmp::Reverse(cost(*model))));
        best.map_or(Vec::new(), |(_, cover)| {
            (0..keys.len()).filter(|&at| cover[at]).collect()
        })
    }
}

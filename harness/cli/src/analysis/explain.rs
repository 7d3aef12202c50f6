//! Naming the behaviours that reproduce a kernel's outputs. It works from outputs alone, so on any kernel.

use std::collections::BTreeMap;

use driftcheck::internals::error::count;
use driftcheck::internals::ops::{BehavesAs, Behaviour, Behaviours};
use driftcheck::internals::params::Value;
use driftcheck::internals::trial::{Status, Trial};

use super::fits::{Fits, Key};
use super::spread::Spread;
use crate::records::Run;

const MOST_BEHAVIOURS: usize = 4;
const MOST_PARTIAL_FITS: usize = 6;
/// Some behaviour or other will mend fewer outputs than this by luck.
const CONVINCING: usize = 4;
const MOST_LISTED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only what failed, and only for a second or so.
    Failures,
    Full,
}

impl Effort {
    /// Input elements to compute for one op and one size of set.
    fn budget(self) -> u64 {
        if self == Self::Full {
            2_000_000_000
        } else {
            100_000_000
        }
    }
}

/// Models that are exact for some of a kernel's trials, and not for all.
pub struct Partial {
    pub models: Vec<BehavesAs>,
    pub cases: Vec<String>,
    doubt: Option<Doubt>,
}

/// A behaviour that few outputs speak for.
#[derive(Clone, Copy)]
struct Doubt {
    behaviour: Behaviour,
    outputs: usize,
}

pub struct Explanation {
    pub profile: String,
    pub kernel: String,
    pub op: String,
    pub trials: usize,
    pub outputs: u64,
    pub mismatches: u64,
    /// The simplest models that reproduce every output of every trial.
    pub causes: Vec<BehavesAs>,
    pub partial: Vec<Partial>,
    /// The cases that nothing reproduces, and their errors.
    pub unexplained: Vec<String>,
    pub spread: Spread,
    /// The largest sets that were tried.
    pub searched: usize,
    doubt: Option<Doubt>,
    declines_some: bool,
}

/// The answered trials of one profile, kernel and op.
struct Subject<'a> {
    trials: Vec<&'a Trial<'a>>,
    keys: Vec<Key>,
    explanation: Explanation,
    is_settled: bool,
}

pub fn explain<'a>(runs: &'a [Run<'a>], effort: Effort) -> Vec<Explanation> {
    let mut by_op: BTreeMap<&str, (Fits<'a>, Vec<Subject<'a>>)> = BTreeMap::new();
    for group in super::groups(runs) {
        let is_wanted = |trial: &&Trial<'_>| {
            trial.verdict.mismatches() > 0
                && (effort == Effort::Full || !trial.verdict.status.passes())
        };
        if group.iter().any(is_wanted) {
            let (fits, subjects) = by_op
                .entry(&group[0].case.op)
                .or_insert_with(|| (Fits::new(), Vec::new()));
            subjects.push(Subject::new(group, fits));
        }
    }
    by_op
        .into_values()
        .flat_map(|(fits, subjects)| search(fits, subjects, effort))
        .collect()
}

fn search(mut fits: Fits<'_>, mut subjects: Vec<Subject<'_>>, effort: Effort) -> Vec<Explanation> {
    for size in 0..=MOST_BEHAVIOURS {
        let mut open: Vec<&mut Subject<'_>> = subjects
            .iter_mut()
            .filter(|subject| !subject.is_settled)
            .collect();
        if open.is_empty()
            || !fits.deepen(
                size,
                open.iter().flat_map(|subject| subject.keys.clone()),
                effort.budget(),
            )
        {
            break;
        }
        for Subject {
            keys,
            explanation,
            is_settled,
            ..
        } in &mut open
        {
            (explanation.causes, explanation.searched) = (fits.complete(keys), size);
            // Two small sets in a split may yet lose to one larger set for the whole loop.
            *is_settled = explanation
                .causes
                .first()
                .is_some_and(|cause| cause.behaviours().len() <= size);
        }
    }
    subjects
        .into_iter()
        .map(|subject| subject.conclude(&fits))
        .collect()
}

impl<'a> Subject<'a> {
    fn new(group: Vec<&'a Trial<'a>>, fits: &mut Fits<'a>) -> Self {
        let answered = group
            .iter()
            .filter(|trial| trial.case.golden().is_ok())
            .filter_map(|&trial| Some((trial, trial.reply.answer()?)));
        let (trials, keys): (Vec<&Trial<'_>>, _) = answered
            .map(|(trial, answer)| (trial, fits.observe(trial, answer)))
            .unzip();
        let outputs = |trial: &&Trial<'_>| {
            trial
                .verdict
                .checks
                .iter()
                .map(|check| check.from_golden.elements)
                .reduce(|a, b| a + b)
                .unwrap_or(1)
        };
        let explanation = Explanation {
            profile: group[0].profile.name.clone(),
            kernel: group[0].kernel.clone(),
            op: group[0].case.op.clone(),
            trials: trials.len(),
            outputs: trials.iter().map(outputs).sum(),
            mismatches: trials.iter().map(|trial| trial.verdict.mismatches()).sum(),
            causes: Vec::new(),
            partial: Vec::new(),
            unexplained: Vec::new(),
            spread: Spread::default(),
            searched: 0,
            doubt: None,
            declines_some: group
                .iter()
                .any(|trial| trial.verdict.status == Status::Unsupported),
        };
        Self {
            trials,
            keys,
            explanation,
            is_settled: false,
        }
    }

    fn conclude(self, fits: &Fits<'_>) -> Explanation {
        let Self {
            trials,
            keys,
            mut explanation,
            ..
        } = self;
        if let Some(&cause) = explanation.causes.first() {
            explanation.doubt = doubt(cause, &trials);
            return explanation;
        }
        let mut rest: Vec<(&Trial<'_>, Key)> = trials
            .into_iter()
            .zip(keys)
            .filter(|(trial, _)| trial.verdict.mismatches() > 0)
            .collect();
        while explanation.partial.len() < MOST_PARTIAL_FITS {
            let (weights, keys): (Vec<u64>, Vec<Key>) = rest
                .iter()
                .map(|&(trial, key)| (trial.verdict.mismatches(), key))
                .unzip();
            let cover = fits.best_cover(&keys, &weights);
            if cover.is_empty() {
                break;
            }
            let (covered, keys): (Vec<&Trial<'_>>, Vec<Key>) =
                cover.iter().map(|&at| rest[at]).unzip();
            let (models, cases) = (
                fits.complete(&keys),
                covered.iter().map(|trial| trial.case.id.clone()).collect(),
            );
            explanation.partial.push(Partial {
                doubt: models.first().and_then(|&model| doubt(model, &covered)),
                models,
                cases,
            });
            rest = rest
                .into_iter()
                .enumerate()
                .filter(|(at, _)| cover.binary_search(at).is_err())
                .map(|(_, left)| left)
                .collect();
        }
        for (trial, _) in rest {
            explanation.unexplained.push(trial.case.id.clone());
            explanation.spread.add(trial);
        }
        explanation
    }
}

/// The behaviour of `model` that the fewest outputs of `trials` depend on, if those are too few to convince.
fn doubt(model: BehavesAs, trials: &[&Trial<'_>]) -> Option<Doubt> {
    let without =
        |set: Behaviours, dropped| Behaviours::of(set.iter().filter(|&kept| kept != dropped));
    let lesser: Vec<(Behaviour, BehavesAs)> = match model {
        BehavesAs::Whole(all) => all
            .iter()
            .map(|one| (one, BehavesAs::Whole(without(all, one))))
            .collect(),
        BehavesAs::Split { lanes, body, tail } => {
            (body.iter().map(|one| (one, without(body, one), tail)))
                .chain(tail.iter().map(|one| (one, body, without(tail, one))))
                .map(|(one, body, tail)| (one, BehavesAs::Split { lanes, body, tail }))
                .collect()
        }
    };
    let wrong_outputs = |model, trial: &Trial<'_>| {
        let (modelled, actual) = (trial.case.modelled(model, None)?, trial.reply.answer()?);
        let elements = modelled
            .tensors()
            .iter()
            .zip(actual.tensors())
            .map(|(ours, theirs)| ours.differences(theirs).count());
        Some(elements.sum::<usize>() + usize::from(modelled.refusal() != actual.refusal()))
    };
    let support = |(behaviour, model)| Doubt {
        behaviour,
        outputs: trials
            .iter()
            .filter_map(|trial| wrong_outputs(model, trial))
            .sum(),
    };
    lesser
        .into_iter()
        .map(support)
        .min_by_key(|doubt| doubt.outputs)
        .filter(|doubt| doubt.outputs < CONVINCING)
}

fn caution(doubt: Option<Doubt>) -> String {
    doubt.map_or(String::new(), |Doubt { behaviour, outputs }| {
        format!(
            " (but `{}` decides just {}, so this may be chance)",
            behaviour.name(),
            count(outputs, "output")
        )
    })
}

fn some_of<T: ToString>(items: &[T], separator: &str) -> String {
    let listed = items
        .iter()
        .take(MOST_LISTED)
        .map(T::to_string)
        .collect::<Vec<_>>()
        .join(separator);
    if items.len() > MOST_LISTED {
        format!("{listed}, and {} more", items.len() - MOST_LISTED)
    } else {
        listed
    }
}

impl Explanation {
    /// Every behaviour that the kernel may have.
    pub fn suspects(&self) -> Behaviours {
        let models = self.causes.iter().chain(
            self.partial
                .iter()
                .filter(|it| it.doubt.is_none())
                .flat_map(|it| &it.models),
        );
        models.fold(Behaviours::NONE, |all, model| all.union(model.behaviours()))
    }

    /// Whether the first cause may be chance.
    pub fn is_doubtful(&self) -> bool {
        self.doubt.is_some()
    }

    /// One line.
    pub fn summary(&self) -> String {
        let all = format!(
            "all {} of {}",
            count(self.outputs, "output"),
            count(self.trials, "case")
        );
        match (&self.causes[..], self.partial.len(), self.unexplained.len()) {
            ([cause], ..) => format!("{cause} reproduces {all}{}", caution(self.doubt)),
            ([_, ..], ..) => {
                format!(
                    "{} each reproduce {all}{}; the cases cannot tell them apart",
                    some_of(&self.causes, " or "),
                    caution(self.doubt)
                )
            }
            ([], 0, _) => {
                format!(
                    "unexplained: no set of up to {} reproduces its outputs",
                    count(self.searched, "behaviour")
                )
            }
            ([], _, 0) => "partial: no one set of behaviours fits every case".to_string(),
            ([], _, left) => {
                format!(
                    "partial: no set of behaviours fits every case, and {} unexplained",
                    count(left, "case")
                )
            }
        }
    }

    /// The rule for the first cause. Adding it is left to a person.
    pub fn rule(&self) -> Option<String> {
        let (cause, text) = (self.causes.first()?, |text: &str| {
            Value::from(text).to_toml()
        });
        let reason = format!(
            "This reproduces all {} of {}.",
            count(self.outputs, "output"),
            count(self.trials, "case")
        );
        let declines = if self.declines_some {
            "unsupported = true\n"
        } else {
            ""
        };
        let (kernel, op, reason) = (text(&self.kernel), text(&self.op), text(&reason));
        Some(format!(
            "[[tolerance]]\nkernel = {kernel}\nop = {op}\nbehaves_as = {cause}\n{declines}reason = {reason}"
        ))
    }

    /// What follows the summary.
    pub fn details(&self) -> Vec<String> {
        let partial = |Partial {
                           models,
                           cases,
                           doubt,
                       }: &Partial| {
            let (models, number) = (some_of(models, " or "), count(cases.len(), "case"));
            format!(
                "partial: {models} is exact only for {number}{}: {}",
                caution(*doubt),
                some_of(cases, ", ")
            )
        };
        let mut lines: Vec<String> = self.partial.iter().map(partial).collect();
        lines.extend(
            (!self.unexplained.is_empty())
                .then(|| format!("unexplained: {}", some_of(&self.unexplained, ", "))),
        );
        lines.extend(self.spread.lines());
        if self.causes.is_empty() && self.searched < MOST_BEHAVIOURS {
            lines.push(
                "these cases are too large to try bigger sets; `driftcheck explain` with a filter goes further"
                    .to_string(),
            );
        }
        lines
    }
}

//! Finding out what a kernel does by experiment: building inputs that could refute a guess, and
//! running it on them.

use std::collections::BTreeMap;
use std::rc::Rc;

use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::symptom::Symptom;

use crate::conclusions::{Conclusions, Tried};
use crate::confirm::Trying;
use crate::context::Context;
use crate::diagnosis::{Diagnosis, diagnose};
use crate::evidence::Blanks;
use crate::finder::{Settled, Source, conclusions, is_accounted_for};
use crate::findings::{self, Finding};
use crate::lab::{Experiment, Fault, Lab, Oracle, Provenance, Repetition, by_output_types, models};
use crate::observation::{Observation, is_plain_sum};
use crate::order::Revealing;
use crate::ordinary::Domain;
use crate::paths::{Path, paths_of, takes_any};
use crate::rules::{self, Choices};
use crate::search::Budget;
use crate::soundness::{Grade, assess_all};
use crate::thresholds::{INPUTS_FOR_A_LIMIT, INPUTS_TO_CONFIRM, SUMS_TO_CONFIRM};
use crate::variants::Variants;

/// A kernel whose answers vary is run this many more times on its cases, to see how far they go.
const REPEATS: usize = 8;

pub struct Investigation {
    pub conclusions: Conclusions,
    pub choices: Choices,
    pub repetition: Repetition,
    /// How many inputs the kernel declined.
    pub declined: usize,
    pub faults: Vec<Fault>,
}

/// Runs the kernel on new inputs, to confirm a cause and to choose its rules.
///
/// It has answered `given` already. `built_in` has further cases of the op, each with its id, and
/// `nan_bits` says whether the bits of NaNs count in those.
pub fn investigate(
    given: &[Observation<'_>],
    built_in: &[(&str, &Computation)],
    oracle: &mut dyn Oracle,
    nan_bits: bool,
    context: Context,
) -> Investigation {
    let mut inquiry = Inquiry {
        lab: Lab::new(oracle, given, nan_bits),
        variants: Variants::new(),
        context,
        repetition: Repetition::Same,
        orderless: Vec::new(),
    };
    for &(id, case) in built_in {
        let draft = Draft::of(case);
        let copy = draft.build().expect("the draft of a case builds it again");
        inquiry
            .lab
            .run(id.to_string(), Provenance::BuiltIn, draft, copy);
    }
    inquiry.run_alike_inputs();
    inquiry.check_repetition();
    let groups = inquiry.groups();
    let mut conclusions = conclusions(&mut inquiry, &groups);
    let Inquiry {
        mut lab,
        mut variants,
        repetition,
        ..
    } = inquiry;
    for part in &mut conclusions.parts {
        let worst = part.excess.as_ref().map(|excess| &excess.case);
        let is_worst = |known: &&Rc<Experiment>| Some(&known.id) == worst && !known.is_an_origin();
        if let Some(tried) = &mut part.tried {
            tried.counterexample = lab
                .archive
                .iter()
                .find(is_worst)
                .map(|known| known.draft.clone());
        }
    }
    for finding in &mut conclusions.findings {
        let shows_it = |known: &&Rc<Experiment>| {
            Some(&known.id) == finding.case.as_ref() && known.provenance != Provenance::Given
        };
        finding.witness = lab
            .archive
            .iter()
            .find(shows_it)
            .map(|known| Draft::of(&known.case));
    }
    let choices = rules::choose(&mut lab, &mut variants, &conclusions, repetition, context);
    Investigation {
        conclusions,
        choices,
        repetition,
        declined: lab.declined,
        faults: lab.faults,
    }
}

struct Inquiry<'a> {
    lab: Lab<'a>,
    variants: Variants,
    context: Context,
    repetition: Repetition,
    /// The paths on which no order of adding was found even for plain terms.
    orderless: Vec<Vec<Path>>,
}

impl Inquiry<'_> {
    /// Runs ordinary inputs with other values and lengths than the cases have, for each type.
    fn run_alike_inputs(&mut self) {
        /// Many variants have a shape that the op refuses.
        const DRAWS: usize = 30 * INPUTS_FOR_A_LIMIT;
        for of_types in by_output_types(&self.lab.origins()) {
            if of_types[0].case.reference.is_none() {
                continue;
            }
            let (models, mut answered) = (models(&of_types), 0);
            for draw in 0..DRAWS {
                if answered == INPUTS_FOR_A_LIMIT || self.lab.has_given_up() {
                    break;
                }
                // The caller's cases may all be hard ones.
                let models = if 2 * draw < DRAWS { &models } else { &of_types };
                let origin = &models[self.variants.below(models.len())];
                if let Some((draft, case)) = self.variants.alike(origin) {
                    // A far longer sum still has to be sound, but would only widen the limit.
                    let is_longer = case.depth() > origin.case.depth().map(|depth| 2 * depth);
                    let provenance = if is_longer {
                        Provenance::Drawn
                    } else {
                        Provenance::Alike
                    };
                    answered += usize::from(self.lab.run_new(provenance, draft, case));
                }
            }
        }
    }

    fn check_repetition(&mut self) {
        let cases = self.lab.origins();
        if self.lab.has_symptom(Symptom::may_be_rounding) {
            self.repetition = Repetition::Varies;
            self.lab.repeat_elsewhere(&cases);
        } else if self.lab.has_symptom(Symptom::accounts_for_outputs) {
            // A given answer may be from another surrounding than the usual one.
            return;
        } else {
            self.repetition = self.lab.repeat(&self.lab.archive.clone());
        }
        if self.repetition == Repetition::Varies {
            for _ in 0..REPEATS {
                self.lab.repeat(&cases);
            }
        }
    }

    /// The paths that may share a cause. Float sums of each type have an order of their own.
    fn groups(&self) -> Vec<Vec<Path>> {
        let cases = || self.lab.archive.iter().map(|known| &known.case);
        let mut groups: BTreeMap<Option<&str>, Vec<Path>> = BTreeMap::new();
        for path in paths_of(cases()) {
            let case = cases().find(|case| takes_any(case, std::slice::from_ref(&path)));
            let sum = case.filter(|case| is_plain_sum(case));
            groups
                .entry(sum.map(|case| case.outputs[0].dtype.name()))
                .or_default()
                .push(path);
        }
        groups.into_values().collect()
    }
}

impl Source for Inquiry<'_> {
    fn context(&self) -> Context {
        self.context
    }

    fn given(&self, paths: &[Path]) -> Vec<Observation<'_>> {
        let given = self
            .lab
            .on_paths(paths)
            .filter(|known| known.provenance == Provenance::Given);
        given.map(|known| known.observation()).collect()
    }

    fn known(&self, paths: &[Path]) -> Vec<Observation<'_>> {
        self.lab
            .on_paths(paths)
            .map(|known| known.observation())
            .collect()
    }

    fn crash(&self, paths: &[Path]) -> Option<String> {
        self.lab.crash_on(paths).map(String::from)
    }

    fn look_into(&mut self, paths: &[Path]) -> Vec<Finding> {
        self.lab.focus(paths, Domain::Everything);
        findings::by_experiment(&mut self.lab, &mut self.variants)
    }

    fn settle(&mut self, paths: &[Path], domain: Domain, budget: &Budget) -> Settled {
        self.lab.focus(paths, domain);
        let observations = self.lab.observations();
        let observed: Vec<_> = observations
            .iter()
            .map(|seen| (*seen, seen.golden))
            .collect();
        let grade = assess_all(&observed).1.ordinary;
        let mut diagnosis = Diagnosis {
            blanks: Blanks::count(&observations),
            ..Diagnosis::default()
        };
        let is_built_in = observations
            .iter()
            .any(|seen| seen.case.reference.is_some());
        let is_accounted_for = is_accounted_for(&observations);
        let has_stray_outputs = observations.iter().any(Observation::has_stray_outputs);
        let repeats = self.repetition == Repetition::Same && !is_accounted_for;
        let context = self.context;

        let mut trying = Trying::new(&mut self.lab, &mut self.variants);
        let (mut survivors, mut revealed) = (None, None);
        if grade < Grade::Gross
            && !has_stray_outputs
            && !self.orderless.iter().any(|known| known == paths)
            && let Some(mut revealing) = Revealing::start(&mut trying, context.architecture)
        {
            if repeats {
                survivors = trying.confirm(SUMS_TO_CONFIRM, &mut |lab| revealing.guess(lab));
            }
            let found = survivors
                .as_ref()
                .map(|survivors| survivors.fits[0].clone());
            let finished = revealing.finish(trying.lab, found, repeats);
            if finished.order.is_none() {
                self.orderless.push(paths.to_vec());
            }
            revealed = Some(finished);
        }
        // The search knows fewer orders than have just been tried, so it can only add a fault.
        let has_tried_orders =
            revealed.is_some() || self.orderless.iter().any(|known| known == paths);
        let is_only_rounding = has_tried_orders && grade == Grade::Sound;
        if survivors.is_none() && is_built_in && repeats && !is_only_rounding {
            let mut guess = |lab: &mut Lab<'_>| -> Vec<BehavesAs> {
                let observations = lab.observations();
                // A kernel that is far off gets no rule, so its cause is worth less work.
                let own_budget = Budget::for_search(&observations, context.effort);
                let budget = if grade == Grade::Gross {
                    budget
                } else {
                    &own_budget
                };
                diagnosis = diagnose(&observations, context, budget);
                [&diagnosis.fits[..], &diagnosis.alternatives].concat()
            };
            survivors = trying.confirm(INPUTS_TO_CONFIRM, &mut guess);
            // Whatever new inputs have refuted is no longer worth telling.
            let stands = |fit: &BehavesAs| trying.lab.first_refuting(fit, 0).is_none();
            if survivors.is_none() {
                diagnosis.fits.retain(stands);
                diagnosis.alternatives.retain(stands);
            }
        }
        let telling = trying.into_telling();
        let observations = self.lab.observations();
        let tried = Tried {
            inputs: observations.len(),
            differing: observations.iter().filter(|seen| seen.differs()).count(),
            telling,
            counterexample: None,
            revealed,
        };
        if survivors.is_some() || diagnosis.fits.is_empty() {
            (diagnosis.fits, diagnosis.doubt) = (Vec::new(), None);
        }
        if survivors.is_some() {
            diagnosis.alternatives.clear();
        }
        Settled {
            confirmed_on: survivors
                .as_ref()
                .and_then(|survivors| survivors.confirmed_on),
            fits: survivors.map_or(Vec::new(), |survivors| survivors.fits),
            diagnosis,
            tried: Some(tried),
        }
    }
}

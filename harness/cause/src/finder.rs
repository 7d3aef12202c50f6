//! The one finder of causes: for all of a kernel's cases if it can, and otherwise for each
//! combination of types, or for the inputs that are not hard.

use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::symptom::{FindingKind, Symptom};
use itertools::Itertools;

use crate::conclusions::{Bug, Cause, Conclusions, Part, Tried};
use crate::context::Context;
use crate::diagnosis::{Diagnosis, diagnose};
use crate::effect::by_effect;
use crate::findings::{self, Finding};
use crate::observation::{Observation, shares_sums};
use crate::ordinary::Domain;
use crate::partial::partial_cause;
use crate::paths::{Path, paths_of, takes_any};
use crate::search::Budget;
use crate::soundness::{Grade, assess_all};

/// Where the evidence comes from: recorded answers, or a kernel that can be run.
pub(crate) trait Source {
    fn context(&self) -> Context;

    /// The answers on `paths` that the caller gave.
    fn given(&self, paths: &[Path]) -> Vec<Observation<'_>>;

    /// Those, and every other answer on `paths` so far.
    fn known(&self, paths: &[Path]) -> Vec<Observation<'_>> {
        self.given(paths)
    }

    /// Looks for what reproduces the answers on `paths` that lie in `domain`.
    fn settle(&mut self, paths: &[Path], domain: Domain, budget: &Budget) -> Settled;

    /// What can be said of where the errors on `paths` lie, and of what they follow.
    fn look_into(&mut self, paths: &[Path]) -> Vec<Finding> {
        findings::in_records(&self.given(paths))
    }

    /// What happened when the kernel crashed or hung on an ordinary input on `paths`, if it did.
    fn crash(&self, _paths: &[Path]) -> Option<String> {
        None
    }
}

#[derive(Default)]
pub(crate) struct Settled {
    /// Each reproduces every answer, and enough of those speak for the first.
    pub fits: Vec<BehavesAs>,
    pub confirmed_on: Option<usize>,
    pub diagnosis: Diagnosis,
    pub tried: Option<Tried>,
}

/// What can be said from `observations` alone, which are all of one kernel and op.
pub fn find(observations: &[Observation<'_>], context: Context) -> Conclusions {
    let paths = paths_of(observations.iter().map(|seen| seen.case));
    let mut records = Records {
        observations,
        context,
    };
    conclusions(&mut records, &[paths])
}

struct Records<'a> {
    observations: &'a [Observation<'a>],
    context: Context,
}

impl Source for Records<'_> {
    fn context(&self) -> Context {
        self.context
    }

    fn given(&self, paths: &[Path]) -> Vec<Observation<'_>> {
        let on_paths = self
            .observations
            .iter()
            .filter(|seen| takes_any(seen.case, paths));
        on_paths.copied().collect()
    }

    fn settle(&mut self, paths: &[Path], domain: Domain, budget: &Budget) -> Settled {
        let observations = within(domain, self.given(paths));
        if is_accounted_for(&observations) {
            return Settled::default();
        }
        let diagnosis = diagnose(&observations, self.context, budget);
        Settled {
            fits: diagnosis.sure_fits().to_vec(),
            diagnosis,
            ..Settled::default()
        }
    }
}

/// Whether the surroundings move some answer, so that no arithmetic can be its cause.
pub(crate) fn is_accounted_for(observations: &[Observation<'_>]) -> bool {
    observations
        .iter()
        .flat_map(Observation::symptoms)
        .any(Symptom::accounts_for_outputs)
}

fn within(domain: Domain, mut observations: Vec<Observation<'_>>) -> Vec<Observation<'_>> {
    observations.retain(|seen| domain.admits(seen.case, seen.golden));
    observations
}

/// Each of `groups` has the paths that may share one cause.
pub(crate) fn conclusions(source: &mut dyn Source, groups: &[Vec<Path>]) -> Conclusions {
    let mut parts: Vec<Part> = Vec::new();
    for paths in groups.iter().filter(|paths| !paths.is_empty()) {
        for part in parts_of(source, paths) {
            match parts.iter_mut().find(|known| is_alike(known, &part)) {
                Some(known) => absorb(known, part),
                None => parts.push(part),
            }
        }
    }
    let mut findings: Vec<Finding> = Vec::new();
    for part in &mut parts {
        for finding in findings_of(source, part) {
            if finding.is_a_bug() && part.bug != Some(Bug::Named) {
                part.bug = Some(Bug::Found);
            }
            if !findings.iter().any(|known| known.is_like(&finding)) {
                findings.push(finding);
            }
        }
    }
    // A pattern that was found for some types only must not be told as if it held for all.
    if parts.iter().filter(|part| part.excess.is_some()).count() > 1 {
        findings.retain(|finding| finding.case.is_some());
    }
    findings.sort_by_key(Finding::kind);
    Conclusions { findings, parts }
}

fn findings_of(source: &mut dyn Source, part: &Part) -> Vec<Finding> {
    let mut findings = findings::in_single_cases(&source.known(&part.paths));
    // A way to round says all that there is to say of its errors.
    let is_only_arithmetic = |cause: &Cause| {
        cause
            .behaves_as
            .behaviours()
            .iter()
            .all(|own| own.choice.is_arithmetic)
    };
    let is_explained = part.is_explained() && part.cause.as_ref().is_some_and(is_only_arithmetic);
    // An answer that moves by itself would seem to follow any input or shape.
    let is_steady = findings
        .iter()
        .all(|finding| finding.kind() != FindingKind::EarlierCall);
    if is_steady && !is_explained && (part.excess.is_some() || !part.unexplained.is_empty()) {
        findings.extend(source.look_into(&part.paths));
    }
    findings
}

fn parts_of(source: &mut dyn Source, paths: &[Path]) -> Vec<Part> {
    let context = source.context();
    let budget = Budget::for_search(&source.known(paths), context.effort);
    let whole = source.settle(paths, Domain::Everything, &budget);
    if !whole.fits.is_empty() {
        return vec![part(source, paths, Domain::Everything, whole)];
    }
    // The narrower searches share as much work again.
    let budget = Budget::for_search(&source.known(paths), context.effort);
    if paths.len() == 1 {
        return vec![in_narrower_domains(source, paths, whole, &budget)];
    }
    let mut parts = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        let path = std::slice::from_ref(path);
        parts.push(budget.with_share((paths.len() - position) as u64, |share| {
            let settled = source.settle(path, Domain::Everything, share);
            in_narrower_domains(source, path, settled, share)
        }));
    }
    // A doubtful fit for all the types says more than none for each.
    let has_news = |part: &Part| part.departure().is_some() || !part.diagnosis.fits.is_empty();
    if !whole.diagnosis.fits.is_empty() && !parts.iter().any(has_news) {
        return vec![part(source, paths, Domain::Everything, whole)];
    }
    parts
}

/// What a kernel makes of a NaN or a huge value often fits no behaviour. That should not hide what
/// it does with other inputs.
fn in_narrower_domains(
    source: &mut dyn Source,
    paths: &[Path],
    everywhere: Settled,
    budget: &Budget,
) -> Part {
    let widest = part(source, paths, Domain::Everything, everywhere);
    // A kernel that is far off is worth a further search only where there are few behaviours to try.
    let is_hopeless = widest.bug.is_some()
        && !source
            .known(paths)
            .iter()
            .any(|seen| shares_sums(seen.case));
    if widest.cause.is_some() || is_hopeless || !widest.diagnosis.fits.is_empty() {
        return widest;
    }
    let differing = |source: &dyn Source, domain| {
        let known = within(domain, source.known(paths));
        known.iter().filter(|seen| seen.differs()).count()
    };
    for [wider, domain] in [0, 1].map(|at| [at, at + 1].map(|at| Domain::WIDEST_FIRST[at])) {
        let left = differing(source, domain);
        if left == 0 || left == differing(source, wider) {
            continue;
        }
        let settled = source.settle(paths, domain, budget);
        if !settled.fits.is_empty() {
            return part(source, paths, domain, settled);
        }
    }
    widest
}

fn part(source: &dyn Source, paths: &[Path], domain: Domain, settled: Settled) -> Part {
    let (given, known) = (source.given(paths), source.known(paths));
    let observed: Vec<_> = known.iter().map(|seen| (*seen, seen.golden)).collect();
    let (_, assessment) = assess_all(&observed);
    let is_gross = assessment.ordinary == Grade::Gross;

    let mut fits = settled.fits;
    // Where nothing tells a bug from a way to round, and nothing is far off, it is the latter.
    if !is_gross {
        fits.sort_by_key(BehavesAs::has_a_bug);
    }
    let mut fits = fits.into_iter();
    let cause = fits.next().map(|behaves_as| Cause {
        by_effect: by_effect(&behaves_as, &within(domain, known.clone())),
        behaves_as,
        rivals: fits.collect(),
        confirmed_on: settled.confirmed_on,
        domain,
        outputs: within(domain, given.clone())
            .iter()
            .map(Observation::outputs)
            .sum(),
    });
    let partial = match cause {
        Some(_) => None,
        None if is_accounted_for(&known) => None,
        None => partial_cause(&given, source.context()),
    };
    let is_explained = |seen: &Observation<'_>| match (&cause, &partial) {
        _ if !seen.differs() && cause.is_none() => true,
        (Some(cause), _) => {
            domain == Domain::Everything || seen.is_reproduced_by(&cause.behaves_as)
        }
        (None, Some(partial)) => partial.cases.iter().any(|id| id == seen.id),
        (None, None) => false,
    };
    let unexplained = given.iter().filter(|seen| !is_explained(seen));
    let unexplained = unexplained.map(|seen| seen.id.to_string()).collect();

    let bug = if cause
        .as_ref()
        .is_some_and(|cause| cause.behaves_as.has_a_bug())
    {
        Some(Bug::Named)
    } else if cause.is_none()
        && assessment.excess.is_some()
        && settled.diagnosis.blanks.suggest_a_bug()
    {
        Some(Bug::Blank)
    } else if is_gross {
        assessment.excess.clone().map(Bug::TooFar)
    } else {
        source.crash(paths).map(Bug::Crash)
    };
    let outputs = known.iter().flat_map(|seen| &seen.case.outputs);
    Part {
        paths: paths.to_vec(),
        dtypes: outputs
            .map(|spec| spec.dtype)
            .unique_by(|dtype| dtype.name())
            .collect(),
        cases: given.iter().map(|seen| seen.id.to_string()).collect(),
        cause,
        partial,
        unexplained,
        bug,
        excess: assessment.excess,
        diagnosis: settled.diagnosis,
        tried: settled.tried,
    }
}

/// Whether two parts would be told in the same words.
fn is_alike(ours: &Part, theirs: &Part) -> bool {
    let has_a_lead = |part: &Part| {
        let revealed = part
            .tried
            .as_ref()
            .and_then(|tried| tried.revealed.as_ref());
        part.partial.is_some() || !part.diagnosis.fits.is_empty() || revealed.is_some()
    };
    let has_same_cause = match (&ours.cause, &theirs.cause) {
        (Some(ours), Some(theirs)) => {
            (&ours.behaves_as, ours.domain, ours.certainty())
                == (&theirs.behaves_as, theirs.domain, theirs.certainty())
        }
        (None, None) => !has_a_lead(ours) && !has_a_lead(theirs),
        _ => false,
    };
    has_same_cause
        && ours.bug.is_some() == theirs.bug.is_some()
        && ours.excess.is_some() == theirs.excess.is_some()
}

fn absorb(part: &mut Part, other: Part) {
    part.paths.extend(other.paths);
    let dtypes = part.dtypes.iter().copied().chain(other.dtypes);
    part.dtypes = dtypes.unique_by(|dtype| dtype.name()).collect();
    part.cases.extend(other.cases);
    part.unexplained.extend(other.unexplained);
    part.diagnosis.extent.was_cut_short |= other.diagnosis.extent.was_cut_short;
    if let (Some(cause), Some(other)) = (&mut part.cause, other.cause) {
        cause.outputs += other.outputs;
        cause.confirmed_on = cause
            .confirmed_on
            .zip(other.confirmed_on)
            .map(|(a, b)| a + b);
        cause.rivals.retain(|rival| other.rivals.contains(rival));
    }
    if let (Some(tried), Some(other)) = (&mut part.tried, other.tried) {
        tried.inputs += other.inputs;
        tried.differing += other.differing;
        tried.telling.extend(other.telling);
    }
}

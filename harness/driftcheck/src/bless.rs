//! Regenerating goldens. Nothing here writes a tolerance, and no limit has a say in a golden.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Comparison, Limits};
use driftcheck_core::max_size::TOML_BYTES;
use driftcheck_core::number::text::show_bits;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use serde::Serialize;

use crate::error::{Error, Place, Result, all};
use crate::files::Lock;
use crate::suite::golden::{self, Goldens, Stored, Summary, Values};
use crate::suite::{Case, Listing, Suite};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Added,
    Changed,
    Removed,
    /// The case pins something else, or there is no answer. Its golden is left as it was.
    Failed,
}

/// What blessing does to one case's golden.
#[derive(Debug, Serialize)]
pub struct Change {
    pub case: String,
    pub kind: Kind,
    pub detail: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Added => "added",
            Kind::Changed => "changed",
            Kind::Removed => "removed",
            Kind::Failed => "FAILED",
        };
        write!(f, "{kind:8}{}", self.case)?;
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail)?;
        }
        Ok(())
    }
}

pub struct Blessing<'a> {
    pub suite: &'a Suite,
    /// Which cases to bless. `None` blesses every case, and removes the goldens that have none.
    pub only: Option<&'a dyn Fn(&Case) -> bool>,
    /// Write nothing.
    pub check: bool,
}

/// A case's new golden, or why there is none.
pub type Attempt = Result<Answer, String>;

/// Calls a case's `golden_from` kernel or registered reference. It returns `None` if that is not at
/// hand.
pub type Ask<'a> = &'a mut dyn FnMut(&Case) -> Result<Option<Attempt>>;

/// The attempt for each chosen case, by the stem of its file.
pub struct Attempts<'a>(BTreeMap<String, Vec<(&'a Case, Attempt)>>);

/// What is to become of one golden file.
struct FilePlan {
    path: PathBuf,
    action: Action,
    changes: Vec<Change>,
}

enum Action {
    Keep,
    Write(String),
    Remove,
}

pub fn is_under_ci() -> bool {
    std::env::var_os("CI").is_some_and(|value| !value.is_empty())
}

pub fn refuse_under_ci() -> Result<()> {
    if is_under_ci() {
        return Err(Error::new(
            "refusing to bless while CI is set: goldens are for people to review; \
             `bless` with `--check` previews",
        ));
    }
    Ok(())
}

impl<'a> Blessing<'a> {
    pub fn run(&self, ask: Ask<'_>) -> Result<Vec<Change>> {
        self.store(self.attempt(ask)?)
    }

    /// The first half of `run`, which touches no file.
    pub fn attempt(&self, ask: Ask<'_>) -> Result<Attempts<'a>> {
        let mut by_stem: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for case in &self.suite.cases {
            if case.included_from.is_none() && self.only.is_none_or(|only| only(case)) {
                let in_file = by_stem.entry(case.stem().to_string()).or_default();
                in_file.push((case, attempt(case, ask)?));
            }
        }
        Ok(Attempts(by_stem))
    }

    /// The second half of `run`. Every file is read and planned before any is written, so bad input
    /// changes nothing.
    pub fn store(&self, Attempts(mut by_stem): Attempts<'_>) -> Result<Vec<Change>> {
        // The files are read under the lock, since another process may have just blessed their
        // other cases.
        let lock = if self.check {
            None
        } else {
            Some(Lock::folder(&self.suite.root.join("golden"))?)
        };
        if self.only.is_none() {
            for stem in self.stems_to_tidy()? {
                by_stem.entry(stem).or_default();
            }
        }
        let plans = all(by_stem.iter().map(|(stem, cases)| self.plan(stem, cases)))?;

        let mut changes = Vec::new();
        for plan in plans {
            let done = match (&lock, plan.action) {
                (Some(lock), Action::Write(text)) => lock.write(&plan.path, text),
                (Some(lock), Action::Remove) => lock.remove(&plan.path),
                _ => Ok(()),
            };
            done.map_err(|error| with_changes_made(error, &changes))?;
            changes.extend(plan.changes);
        }
        Ok(changes)
    }

    /// Every golden file, except those whose case file has only been set aside.
    fn stems_to_tidy(&self) -> Result<Vec<String>> {
        let root = &self.suite.root;
        let set_aside = Listing::of(root, Path::new("cases"))?.set_aside;
        let mut stems = Listing::of(root, Path::new("golden"))?.stems;
        stems.retain(|stem| !set_aside.iter().any(|(aside, _)| aside == stem));
        Ok(stems)
    }

    /// The bits of a NaN differ between machines, so they move a golden only if a rule looks at them.
    fn compares_nan_bits(&self, case: &Case) -> bool {
        let mut rules = self
            .suite
            .profiles
            .iter()
            .flat_map(|profile| profile.rules.iter());
        !case.has_built_in_golden()
            && rules.any(|rule| rule.allows.limits.nan_bits && rule.concerns_case(case))
    }

    fn plan(&self, stem: &str, attempts: &[(&Case, Attempt)]) -> Result<FilePlan> {
        let file = Path::new("golden").join(format!("{stem}.toml"));
        let mut goldens = golden::read(&self.suite.root, &file)?;
        let mut changes = Vec::new();
        for (case, attempt) in attempts {
            changes.extend(update(
                &mut goldens,
                case,
                attempt,
                self.compares_nan_bits(case),
            ));
        }
        if self.only.is_none() {
            changes.extend(remove_orphans(&mut goldens, stem, attempts));
        }
        let action = if changes.iter().all(|change| change.kind == Kind::Failed) {
            Action::Keep
        } else if goldens.is_empty() {
            Action::Remove
        } else {
            Action::Write(readable_text(&file, &goldens)?)
        };
        Ok(FilePlan {
            path: self.suite.root.join(file),
            action,
            changes,
        })
    }
}

/// A write can still fail part way through the files, as on a full disk. The error then tells what
/// was done before it.
fn with_changes_made(mut error: Error, changes: &[Change]) -> Error {
    for change in changes.iter().filter(|change| change.kind != Kind::Failed) {
        let made = Error::new(format!("already done before that error: {change}"));
        error.problems.extend(made.problems);
    }
    error
}

fn attempt(case: &Case, ask: Ask<'_>) -> Result<Attempt> {
    let (attempt, source) = best_source(case, ask)?;
    Ok(attempt.and_then(|answer| case.check_pins(&answer, source).map(|()| answer)))
}

/// The answer of the best source that is at hand, and what to call that source.
fn best_source(case: &Case, ask: Ask<'_>) -> Result<(Attempt, &'static str)> {
    let needs = if let Some(from) = &case.golden_from {
        if let Some(attempt) = ask(case)? {
            return Ok((attempt, "the kernel"));
        }
        let (kernel, profile) = (&from.kernel, &from.profile);
        let command = case.bless_command();
        format!("kernel `{kernel}` on profile {profile}, which `{command}` can run")
    } else {
        if case.reference.is_none()
            && let Some(attempt) = ask(case)?
        {
            return Ok((attempt, "the reference"));
        }
        if let Some(own) = case.own_answer() {
            return Ok((Ok(own), "the reference"));
        }
        let op = &case.op;
        format!("`data` in its outputs, `golden_from`, or a registered reference for {op}")
    };
    // A golden that was recorded elsewhere stands for as long as the case is unchanged.
    match case.golden() {
        Ok(golden) => Ok((Ok(golden.clone()), "the golden")),
        Err(_) => {
            let cause = format!("the golden of `{}` needs {needs}", case.id);
            Err(case.place.error(cause))
        }
    }
}

/// Stores the attempt in `goldens`. Returns `None` if the golden was up to date.
fn update(
    goldens: &mut Goldens,
    case: &Case,
    attempt: &Attempt,
    compares_nan_bits: bool,
) -> Option<Change> {
    let change = |kind, detail| {
        Some(Change {
            case: case.id.clone(),
            kind,
            detail,
        })
    };
    let answer = match attempt {
        Ok(answer) => answer,
        Err(cause) => return change(Kind::Failed, format!("{}: {cause}", case.place)),
    };
    let is_current = |old: &Stored| {
        old.case_digest == case.digest()
            && old.holds(case, answer)
            && (!compares_nan_bits || old.holds_bits(case, answer))
    };
    if goldens.get(&case.name).is_some_and(is_current) {
        return None;
    }
    match goldens.insert(case.name.clone(), Stored::new(case, answer)) {
        Some(old) => change(Kind::Changed, what_moved(case, &old, answer)),
        None => change(Kind::Added, String::new()),
    }
}

fn remove_orphans(goldens: &mut Goldens, stem: &str, attempts: &[(&Case, Attempt)]) -> Vec<Change> {
    let names: HashSet<&String> = attempts.iter().map(|(case, _)| &case.name).collect();
    let mut changes = Vec::new();
    for name in goldens.keys().filter(|name| !names.contains(name)) {
        changes.push(Change {
            case: format!("{stem}::{name}"),
            kind: Kind::Removed,
            detail: "it has no case".to_string(),
        });
    }
    goldens.retain(|name, _| names.contains(name));
    changes
}

fn what_moved(case: &Case, old: &Stored, new: &Answer) -> String {
    let mut parts = Vec::from_iter(old.correction(case));
    if old.case_digest != case.digest() {
        parts.push("the case has changed".to_string());
    }
    if old.refusal.as_deref() != new.refusal() {
        let before = match &old.refusal {
            Some(kind) => format!("refused {kind}"),
            None => "accepted".to_string(),
        };
        parts.push(format!("{before} -> {}", new.decision()));
    }
    for (spec, tensor) in case.outputs.iter().zip(new.tensors()) {
        let moved = how_output_moved(spec, old.outputs.get(&spec.name), tensor);
        let moved = moved.or_else(|| how_nans_moved(case, old.outputs.get(&spec.name)?, tensor));
        let moved = moved.as_deref().unwrap_or("no value moved");
        parts.push(format!("{}: {moved}", spec.name));
    }
    for name in old.outputs.keys() {
        if !case.outputs.iter().any(|spec| spec.name == *name) {
            parts.push(format!("{name}: no longer an output"));
        }
    }
    parts.join("; ")
}

/// `None` if it holds the same values.
fn how_output_moved(spec: &Spec, old: Option<&Values>, new: &Tensor) -> Option<String> {
    match old {
        Some(Values::Whole(old)) if old.is_like(new) => {
            let first = old.differences(new).next()?;
            let summary =
                Comparison::of(spec, old, new, &(&Limits::default()).into()).summary(spec);
            if spec.packed().is_some() {
                return Some(summary);
            }
            let (before, after) = (old.show(first), new.show(first));
            Some(format!("{summary} ([{first}] {before} -> {after})"))
        }
        Some(Values::Summary(old)) => {
            let new = Summary::of(new);
            (new != *old).then(|| format!("{} -> {}", old.figures, new.figures))
        }
        _ => Some(format!("now {} {:?}", spec.dtype, spec.shape)),
    }
}

/// `None` if no NaN that the golden keeps has other bits.
fn how_nans_moved(case: &Case, old: &Values, new: &Tensor) -> Option<String> {
    let (Values::Whole(old), false) = (old, case.has_built_in_golden()) else {
        return None;
    };
    let first = old.bit_differences(new).next()?;
    let [before, after] = [old, new].map(|tensor| show_bits(tensor.bits(first), tensor.dtype()));
    Some(format!("the bits of a NaN ([{first}] {before} -> {after})"))
}

/// A golden that is too large to be read again must not replace one that can be.
fn readable_text(file: &Path, goldens: &Goldens) -> Result<String> {
    let text = golden::to_toml(goldens);
    if text.len() as u64 > TOML_BYTES {
        return Err(Place::file(file.display()).error(format!(
            "this would be over the limit of {} MiB; shrink its cases, or split their file",
            TOML_BYTES >> 20
        )));
    }
    Ok(text)
}

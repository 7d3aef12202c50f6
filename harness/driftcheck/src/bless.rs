//! Regenerating goldens. Nothing here reads or writes a tolerance.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::compare::Comparison;
use crate::error::{Error, Place, Result};
use crate::files::{Lock, toml_stems};
use crate::max_size::TOML_BYTES;
use crate::suite::golden::{self, Goldens, Stored, Summary, Values};
use crate::suite::{Case, Limits, Suite};
use crate::tensor::Answer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Added,
    Changed,
    Removed,
    /// The case pins something else, or there is no answer. Its golden is left as it was.
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub case: String,
    pub kind: Kind,
    pub detail: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = ["added", "changed", "removed", "FAILED"][self.kind as usize];
        write!(
            f,
            "{kind:8}{}{}{}",
            self.case,
            if self.detail.is_empty() { "" } else { ": " },
            self.detail
        )
    }
}

pub struct Blessing<'a> {
    pub suite: &'a Suite,
    /// `None` blesses every case, and removes the goldens that have none.
    pub only: Option<&'a dyn Fn(&Case) -> bool>,
    /// Write nothing.
    pub check: bool,
}

/// The answer of a case's `golden_from` kernel or registered reference; `None` if that is not at hand.
pub type Ask<'a> = &'a mut dyn FnMut(&Case) -> Result<Option<Result<Answer, String>>>;

/// A case, with its new golden or why there is none.
type Answered<'a> = (&'a Case, Result<Answer, String>);

pub fn refuse_under_ci() -> Result<()> {
    match std::env::var_os("CI") {
        Some(value) if !value.is_empty() => Err(Error::new(
            "refusing to bless while CI is set: goldens are for people to review; `driftcheck bless --check` previews",
        )),
        _ => Ok(()),
    }
}

fn answer_for(case: &Case, ask: Ask<'_>) -> Result<Result<Answer, String>> {
    let asked = if case.golden_from.is_some() || case.reference.is_none() {
        ask(case)?
    } else {
        None
    };
    let (answer, source) = match (asked, &case.golden_from) {
        (Some(answer), from) => (
            answer,
            if from.is_some() {
                "the kernel"
            } else {
                "the reference"
            },
        ),
        // What was recorded elsewhere stands for as long as the case does.
        (None, from) => match (
            from.is_none().then(|| case.own_answer()).flatten(),
            case.golden(),
        ) {
            (Some(own), _) => (Ok(own), "the reference"),
            (None, Ok(golden)) => (Ok(golden.clone()), "the golden"),
            (None, Err(_)) => {
                let needs = from.as_ref().map_or_else(
                    || format!("`data` in its outputs, `golden_from`, or a registered reference for {}", case.op),
                    |from| {
                        format!(
                            "kernel `{}` on profile {}, which `driftcheck bless` can run",
                            from.kernel, from.profile
                        )
                    },
                );
                return Err(case
                    .place
                    .error(format!("the golden of `{}` needs {needs}", case.id)));
            }
        },
    };
    Ok(answer.and_then(|answer| case.check_pins(&answer, source).map(|()| answer)))
}

fn what_moved(case: &Case, old: &Stored, new: &Answer) -> String {
    let mut parts = Vec::from_iter(
        (old.case_digest != case.digest()).then(|| "the case has changed".to_string()),
    );
    if old.refusal.as_deref() != new.refusal() {
        let before = old
            .refusal
            .as_ref()
            .map_or("accepted".to_string(), |kind| format!("refused {kind}"));
        parts.push(format!("{before} -> {}", new.decision()));
    }
    for (spec, tensor) in case.outputs.iter().zip(new.tensors()) {
        let moved = match old.outputs.get(&spec.name) {
            Some(Values::Whole(before)) if before.is_like(tensor) => {
                before.differences(tensor).next().map(|first| {
                    let summary = Comparison::of(spec, before, tensor, &Limits::default())
                        .summary(spec.dtype);
                    format!(
                        "{summary} ([{first}] {} -> {})",
                        before.show(first),
                        tensor.show(first)
                    )
                })
            }
            Some(Values::Summary(before)) => Some(Summary::of(tensor))
                .filter(|after| after != before)
                .map(|after| format!("{} -> {}", before.figures, after.figures)),
            _ => Some(format!("now {} {:?}", spec.dtype, spec.shape)),
        };
        parts.push(format!(
            "{}: {}",
            spec.name,
            moved.as_deref().unwrap_or("no value moved")
        ));
    }
    parts.join("; ")
}

/// A golden that is too large to be read again must not replace one that can be.
fn readable_text(file: &Path, goldens: &Goldens) -> Result<String> {
    let (text, limit) = (golden::to_toml(goldens), TOML_BYTES >> 20);
    if text.len() as u64 > TOML_BYTES {
        let cause = format!(
            "this would be over the limit of {limit} MiB; shrink its cases, or split their file"
        );
        return Err(Place::file(file.display()).error(cause));
    }
    Ok(text)
}

impl Blessing<'_> {
    pub fn run(&self, ask: Ask<'_>) -> Result<Vec<Change>> {
        // Every answer comes first, so that an error leaves every file as it was.
        let mut files: BTreeMap<String, Vec<Answered<'_>>> = BTreeMap::new();
        for case in
            self.suite.cases.iter().filter(|case| {
                case.included_from.is_none() && self.only.is_none_or(|only| only(case))
            })
        {
            files
                .entry(case.stem().to_string())
                .or_default()
                .push((case, answer_for(case, ask)?));
        }
        let folder = self.suite.root.join("golden");
        let lock = (!self.check).then(|| Lock::folder(&folder)).transpose()?;
        if self.only.is_none() {
            for stem in toml_stems(&folder)? {
                files.entry(stem).or_default();
            }
        }

        let mut changes = Vec::new();
        for (stem, answers) in &files {
            // Read under the lock: another process may have just blessed the file's other cases.
            let file = Path::new("golden").join(format!("{stem}.toml"));
            let mut goldens = golden::read(&self.suite.root, &file)?;
            let in_file = self.update(stem, &mut goldens, answers);
            match &lock {
                Some(_) if in_file.iter().all(|change| change.kind == Kind::Failed) => {}
                Some(lock) if goldens.is_empty() => lock.remove(&self.suite.root.join(file))?,
                Some(lock) => lock.write(
                    &self.suite.root.join(&file),
                    readable_text(&file, &goldens)?,
                )?,
                None => {}
            }
            changes.extend(in_file);
        }
        Ok(changes)
    }

    fn update(&self, stem: &str, goldens: &mut Goldens, answers: &[Answered<'_>]) -> Vec<Change> {
        let mut changes = Vec::new();
        for (case, answer) in answers {
            let (kind, detail) = match (answer, goldens.get(&case.name)) {
                (Err(cause), _) => (Kind::Failed, format!("{}: {cause}", case.place)),
                (Ok(answer), Some(old))
                    if old.case_digest == case.digest() && old.holds(case, answer) =>
                {
                    continue;
                }
                (Ok(answer), Some(old)) => (Kind::Changed, what_moved(case, old, answer)),
                (Ok(_), None) => (Kind::Added, String::new()),
            };
            goldens.extend(
                answer
                    .iter()
                    .map(|answer| (case.name.clone(), Stored::new(case, answer))),
            );
            changes.push(Change {
                case: case.id.clone(),
                kind,
                detail,
            });
        }
        if self.only.is_none() {
            let names: std::collections::HashSet<&String> =
                answers.iter().map(|(case, _)| &case.name).collect();
            let removed = |name| Change {
                case: format!("{stem}::{name}"),
                kind: Kind::Removed,
                detail: "it has no case".to_string(),
            };
            changes.extend(
                goldens
                    .keys()
                    .filter(|name| !names.contains(name))
                    .map(removed),
            );
            goldens.retain(|name, _| names.contains(name));
        }
        changes
    }
}

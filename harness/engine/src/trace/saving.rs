//! Leaving origins behind as cases, whose goldens are the first profile's answers.

use std::collections::BTreeMap;
use std::path::Path;

use driftcheck::internals::bless::{Blessing, Change, Kind, refuse_under_ci};
use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::kernel::written_answer;
use driftcheck::internals::suite::{Case, GoldenFrom, NewCase, Suite, to_npy};
use driftcheck_core::draft::Draft;
use driftcheck_core::wording::unknown;
use itertools::Itertools;
use serde::Serialize;

use super::Trace;
use super::pairing::FIRST;
use crate::progress::{Activity, Ongoing};
use crate::save;

/// An input with more elements goes into a `.npy` file.
const MOST_SPELLED_OUT: usize = 64;
const FOLDER: &str = "traced";

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Saved {
    pub node: String,
    /// `None` if the node does not differ in the same way apart from its model.
    pub case: Option<String>,
    /// Goldens are not written under CI.
    pub has_golden: bool,
    pub golden_conflict: Option<GoldenConflict>,
}

/// A golden was there already, and is not the first profile's answer. Each has how they differ.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum GoldenConflict {
    /// It is this case's, so it stays.
    Kept(String),
    /// It was left over from another case of the same name.
    Replaced(String),
}

impl Trace<'_> {
    /// Saves the `nodes`, or if none is named, the largest origin of each kind.
    pub fn save(&mut self, nodes: &[String], root: &Path) -> Result<Vec<Saved>> {
        let steps = if nodes.is_empty() {
            self.largest_origins.clone()
        } else {
            all(nodes.iter().map(|name| self.origin_named(name)))?
        };
        let mut saved = Vec::new();
        for step in steps.into_iter().unique() {
            let node = self.comparison.name_of(&self.comparison.steps[step]);
            let node = node.to_string();
            let _ongoing = Ongoing::begin(Activity::CuttingDown { node: &node });
            let draft = self.comparison.reproduce(step)?;
            let mut entry = Saved {
                node,
                case: None,
                has_golden: false,
                golden_conflict: None,
            };
            if let Some(draft) = draft {
                // Another trace may be saving the same case, so the suite is read again under a lock.
                let _lock = Lock::folder(&root.join("cases").join(FOLDER))?;
                let id = self.append(&entry.node, draft, &Suite::load_part(root, None)?)?;
                (entry.has_golden, entry.golden_conflict) = self.bless(&id, root)?;
                entry.case = Some(id);
            }
            saved.push(entry);
        }
        Ok(saved)
    }

    /// The step of an origin, by the name of any node whose work it does.
    fn origin_named(&self, name: &str) -> Result<usize> {
        let comparison = &self.comparison;
        let names_in = |step: usize| {
            let nodes = comparison.nodes(&comparison.steps[step], FIRST).into_iter();
            let names =
                nodes.flat_map(|node| node.covers.iter().chain([&node.name, &node.runtime_name]));
            names.map(String::as_str).filter(|name| !name.is_empty())
        };
        let steps = 0..comparison.steps.len();
        let named = steps.clone().filter(|&step| names_in(step).contains(&name));
        let named = named.collect_vec();
        let is_origin = |&&step: &&usize| comparison.steps[step].own_distance.differs();
        match named.iter().find(is_origin) {
            Some(&step) => Ok(step),
            None if named.is_empty() => {
                let known = steps.flat_map(names_in).unique();
                Err(Error::new(unknown("node", name, known)))
            }
            None => Err(Error::new(format!(
                "`{name}` is no origin: given identical inputs, both profiles give the same outputs, so a case of it would show no difference"
            ))),
        }
    }

    /// Returns the case's id. A case that the suite has already is not added again.
    fn append(&self, node: &str, draft: Draft, suite: &Suite) -> Result<String> {
        let [first, second] = &self.findings.profiles;
        let golden_from = Some(GoldenFrom {
            kernel: first.kernel.clone(),
            profile: first.name.clone(),
        });
        let source = [first.kernel.as_str(), first.name.as_str()];
        let digest = draft.build().ok().map(|case| case.digest(&source));
        let is_the_same = |case: &&Case| Some(case.digest()) == digest.as_deref();
        if let Some(case) = suite.cases.iter().find(is_the_same) {
            return Ok(case.id.clone());
        }
        let model = Path::new(&self.findings.model);
        let file_name = model.file_name().unwrap_or_default().to_string_lossy();
        let stem = plain(&model.file_stem().unwrap_or_default().to_string_lossy());
        let case = NewCase {
            name: plain(node),
            about: Some(format!(
                "The node {node} on its real inputs, where {} and {} differ.",
                first.name, second.name
            )),
            source: Some(format!("a trace of {file_name}")),
            kernels: Some(vec![first.kernel.clone()]),
            golden_from,
            files: write_large_inputs(&draft, &suite.root.join("cases").join(FOLDER), &stem)?,
            draft,
            ..NewCase::default()
        };
        save::append(suite, &format!("{FOLDER}/{stem}"), &case)
    }

    /// Gives the case a golden, unless it has one. Returns whether it has one now.
    fn bless(&mut self, id: &str, root: &Path) -> Result<(bool, Option<GoldenConflict>)> {
        let suite = &Suite::load_part(root, None)?;
        let is_chosen = |case: &Case| case.id == id;
        let had_golden = suite
            .cases
            .iter()
            .any(|case| is_chosen(case) && case.golden().is_ok());
        if !had_golden && refuse_under_ci().is_err() {
            return Ok((false, None));
        }
        let blessing = Blessing {
            suite,
            only: Some(&is_chosen),
            check: had_golden,
        };
        let runtime = &mut self.comparison.sides[FIRST].runner.runtime;
        let kernel = runtime.kernel();
        let changes =
            blessing.run(&mut |case| Ok(Some(written_answer(runtime.kernels(), case, kernel))))?;
        let Some(Change { kind, detail, .. }) = changes.into_iter().next() else {
            return Ok((true, None));
        };
        Ok(match kind {
            _ if had_golden => (true, Some(GoldenConflict::Kept(detail))),
            Kind::Changed => (true, Some(GoldenConflict::Replaced(detail))),
            _ => (kind == Kind::Added, None),
        })
    }
}

/// A node's or a file's name, as part of a case's id.
fn plain(name: &str) -> String {
    const LONGEST: usize = 100;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut words = name.split(|c| !is_plain(c)).filter(|word| !word.is_empty());
    match words.join("-") {
        nothing if nothing.is_empty() => "unnamed".to_string(),
        plain => plain.chars().take(LONGEST).collect(),
    }
}

/// Writes them under `subfolder`, and returns their paths from `folder`, by the inputs' names.
fn write_large_inputs(
    draft: &Draft,
    folder: &Path,
    subfolder: &str,
) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for input in &draft.inputs {
        if let Some(tensor) = input
            .tensor()
            .filter(|tensor| tensor.len() > MOST_SPELLED_OUT)
            && let Some(bytes) = to_npy(tensor)
        {
            // Named by its content, it replaces no file that another case reads.
            let file = format!("{subfolder}/{}.npy", tensor.digest());
            Lock::folder(&folder.join(subfolder))?.write(&folder.join(&file), bytes)?;
            files.insert(input.spec.name.clone(), file);
        }
    }
    Ok(files)
}

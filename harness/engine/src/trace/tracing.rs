//! One whole trace: reading the model and its inputs, tracing it, and storing what was found.

use std::path::Path;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::suite::{Profile, Suite};
use itertools::Itertools;

use super::Trace;
use super::description::Wording;
use super::findings::Findings;
use super::inputs::{Inputs, Sources};
use super::model::Model;
use super::onnx::OnnxModel;
use super::saving::Saved;
use super::stored::StoredTrace;
use crate::records::{self, FileDigests};

pub struct Tracing<'a> {
    pub model: &'a Path,
    pub sources: Sources<'a>,
    /// Nodes are replayed on the inputs of the first.
    pub profiles: [&'a Profile; 2],
    pub max_difference: Option<f64>,
    /// The origins to add to the suite as cases. An empty list stands for the largest of each kind.
    pub nodes_to_save: Option<&'a [String]>,
    /// The command that traces the same again.
    pub command: String,
    pub wording: Wording,
}

pub struct Traced {
    pub findings: Findings,
    pub saved: Option<Vec<Saved>>,
}

impl Tracing<'_> {
    pub fn run(self, suite: &Suite) -> Result<Traced> {
        let root = &suite.root;
        let model = OnnxModel::read(self.model)?;
        let inputs = Inputs::gather(&model, &self.sources)?;
        let read = [model.files(), inputs.paths.clone()].concat();
        let mut files = FileDigests::named_by(read.iter().flat_map(std::path::absolute), root);

        let mut trace = Trace::run(&model, &inputs, self.profiles, root, self.wording)?;
        trace.findings.max_difference = self.max_difference;
        require_compared_outputs(&trace.findings)?;
        let saved = self.nodes_to_save.map(|nodes| trace.save(nodes, root));
        let (findings, mut used) = trace.finish()?;
        used.drop_vanished(root);
        files.merge(&used);

        let stored = StoredTrace::new(findings, self.command, self.profiles, files);
        stored.save(&records::folder(suite))?;
        Ok(Traced {
            findings: stored.findings,
            saved: saved.transpose()?,
        })
    }
}

/// With no `names`, the suite must have just two.
pub fn two_profiles<'a>(suite: &'a Suite, names: &[String]) -> Result<[&'a Profile; 2]> {
    let mut chosen = all(names.iter().map(|name| suite.profile(name)))?;
    if chosen.is_empty() {
        // The profile that runs natively is the one that people know the results of.
        let is_emulated = |profile: &&Profile| !profile.target.starts_with(std::env::consts::ARCH);
        chosen.extend(suite.profiles.iter().sorted_by_key(is_emulated));
    }
    match chosen[..] {
        [first, second] if first.name != second.name => Ok([first, second]),
        _ => Err(Error::new(format!(
            "trace compares two different profiles; give --profile twice. This suite has: {}",
            suite
                .profiles
                .iter()
                .map(|profile| &profile.name)
                .join(", ")
        ))),
    }
}

/// A limit must not pass on an output that nobody looked at.
fn require_compared_outputs(findings: &Findings) -> Result<()> {
    let mut outputs = findings.outputs.iter();
    let uncompared = outputs.find(|output| output.difference.is_none());
    match uncompared.filter(|_| findings.max_difference.is_some()) {
        Some(output) => Err(Error::new(format!(
            "--max-difference cannot be checked, because the output `{}` is not a tensor of NumPy's numbers within the limits",
            output.name
        ))),
        None => Ok(()),
    }
}

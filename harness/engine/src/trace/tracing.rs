//! One whole trace: reading the model and its samples, tracing the worst, and storing what was found.

use std::path::Path;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::suite::{Profile, Suite};
use driftcheck_core::wording::unknown;
use itertools::Itertools;

use super::contest::{Contrast, Runner, side_by_side};
use super::decoder::Decoder;
use super::description::Wording;
use super::driver::ModelDriver;
use super::findings::Findings;
use super::format::Format;
use super::gate::Limits;
use super::inputs::Sources;
use super::model::Model;
use super::remedies::Options;
use super::runtime::Runtime;
use super::samples::Samples;
use super::saving::Saved;
use super::stored::StoredTrace;
use super::surveying::Surveying;
use super::{Trace, batch};
use crate::drivers::Launch;
use crate::hosts::Host;
use crate::progress::{Activity, Ongoing};
use crate::records::{self, FileDigests};

pub struct Tracing<'a> {
    pub model: &'a Path,
    /// Another form of the model, which the second side runs.
    pub against: Option<&'a Path>,
    /// The second side runs each sample as the first of this many.
    pub batch: Option<usize>,
    /// What each side's runtime is given, on top of what its profile says.
    pub options: [Options; 2],
    /// Variables for the drivers' builds, on top of the profiles' own.
    pub build_env: Vec<(&'static str, String)>,
    pub sources: Sources<'a>,
    /// The most tokens that a decoder is asked for.
    pub steps: usize,
    /// The output that holds the model's decisions, if the user names it.
    pub deciding: Option<&'a str>,
    /// Nodes are replayed on the inputs of the first.
    pub profiles: [&'a Profile; 2],
    pub limits: Limits,
    pub tries_remedies: bool,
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

impl<'a> Tracing<'a> {
    pub fn run(self, suite: &Suite) -> Result<Traced> {
        let root = &suite.root;
        let read = |path| Format::of(path)?.read(path, self.against.is_some());
        let (model, other) = (read(self.model)?, self.against.map(read).transpose()?);
        let (model, other) = (model.as_ref(), other.as_deref());
        let models = [model, other.unwrap_or(model)];
        self.check(models)?;
        let mut samples = Samples::gather(model, &self.sources)?;
        let read = [models[0].files(), models[1].files(), samples.paths.clone()].concat();
        let mut files = FileDigests::named_by(read.iter().flat_map(std::path::absolute), root);

        let launch = Launch::default();
        let to_build = self.profiles.map(|profile| {
            let mut profile = profile.clone();
            profile.env.extend(
                self.build_env
                    .iter()
                    .map(|(key, value)| (key.to_string(), value.clone())),
            );
            profile
        });
        let built = [
            launch.build(root, &to_build[0])?,
            launch.build(root, &to_build[1])?,
        ];
        let progress = Ongoing::begin(Activity::StartingRuntimes);
        let mut runners = side_by_side(self.names_of_sides(), |name, own| {
            let (profile, model) = (self.profiles[own], models[own]);
            let driver = ModelDriver::new(
                model.format(),
                profile,
                &self.options[own],
                built[own].start()?,
            )?;
            let mut runtime = Runtime::new(driver, model)?;
            // A driver that takes no options is to fail now, and not after the whole trace.
            if self.tries_remedies {
                runtime.configure(None, None)?;
            }
            Ok(Runner {
                name,
                profile,
                model,
                runtime,
            })
        })?;
        samples.tokenize(&mut runners[0])?;
        let mut surveying = Surveying {
            samples: &samples,
            contrast: self.contrast(),
            outputs: model.outputs(),
            decoder: Decoder::of(model),
            steps: self.steps,
            deciding: self.deciding.map(String::from),
            scratch: &root.join("target"),
        };
        let surveyed = surveying.run(&mut runners, &progress)?;
        if self.limits.max_changed.is_some() && surveying.deciding.is_none() {
            return Err(Error::new(
                "--max-changed cannot be checked, because no output looks like scores or labels; name it with --decision",
            ));
        }
        let mut trace = Trace::run(runners, &surveying, surveyed, self.wording, &progress)?;
        trace.findings.against = other.map(|other| other.place().file);
        trace.findings.batch = self.batch;
        trace.findings.options = self.options.clone();
        trace.findings.limits = self.limits.clone();
        require_compared_outputs(&trace.findings)?;
        if self.tries_remedies {
            trace.try_remedies(&surveying, &progress)?;
        }
        drop(progress);
        let saved = self.nodes_to_save.map(|nodes| trace.save(nodes, root));
        let (findings, mut used) = trace.finish()?;
        used.drop_vanished(root);
        files.merge(&used);

        let stored = StoredTrace::new(findings, self.command, self.profiles, files, samples.folder);
        stored.save(&records::folder(suite))?;
        Ok(Traced {
            findings: stored.findings,
            saved: saved.transpose()?,
        })
    }

    fn contrast(&self) -> Contrast {
        match (self.against, self.batch) {
            (Some(_), _) => Contrast::Model,
            (_, Some(size)) => Contrast::Batch(size),
            _ => Contrast::Nothing,
        }
    }

    fn names_of_sides(&self) -> [String; 2] {
        let profiles = self.profiles.map(|profile| profile.name.clone());
        match self.against {
            _ if profiles[0] != profiles[1] => profiles,
            None if self.batch.is_some() => ["the sample alone", "the batch"].map(String::from),
            None => {
                let [usual, changed] = &self.options;
                let further = changed
                    .iter()
                    .filter(|&(key, value)| usual.get(key) != Some(value));
                [
                    profiles[0].clone(),
                    further
                        .map(|(key, value)| format!("{key}={value}"))
                        .join(" "),
                ]
            }
            Some(other) => {
                let paths = [self.model, other];
                let names = paths.map(|path| Path::new(path.file_name().unwrap_or_default()));
                let distinct = if names[0] == names[1] { paths } else { names };
                distinct.map(|path| path.display().to_string())
            }
        }
    }

    /// What can be seen to be wrong before any driver starts.
    fn check(&self, [model, other]: [&dyn Model; 2]) -> Result<()> {
        if model.format() != other.format() {
            let (ours, theirs) = (model.format().name(), other.format().name());
            return Err(other.place().error(format!(
                "this is a {theirs} model, and --against takes another form of the {ours} one"
            )));
        }
        let outputs = model.outputs();
        let named = self.limits.output_limits.keys().map(String::as_str);
        if let Some(name) = named
            .chain(self.deciding)
            .find(|name| !outputs.iter().any(|own| own == name))
        {
            let known = outputs.iter().map(String::as_str);
            return Err(model.place().error(unknown("output", name, known)));
        }
        if self.batch.is_some() && !model.inputs().iter().any(batch::has_batch_axis) {
            return Err(model
                .place()
                .error("--batch needs an input whose first axis is dynamic"));
        }
        let required = |model: &dyn Model| {
            let required = model.inputs().iter().filter(|input| !input.is_optional);
            required
                .map(|input| format!("`{}`", input.name))
                .sorted()
                .join(", ")
        };
        let file = model.place().file;
        if required(model) != required(other) {
            let (ours, theirs) = (required(model), required(other));
            return Err(other
                .place()
                .error(format!("this takes {theirs}, and {file} takes {ours}")));
        }
        match outputs.iter().find(|name| !other.outputs().contains(name)) {
            Some(name) => Err(other
                .place()
                .error(format!("this lacks the output `{name}` of {file}"))),
            None => Ok(()),
        }
    }
}

/// With no `names`, the suite must have just two. If something else sets the sides apart, one
/// profile serves both, and by default that is the native one.
pub fn choose_profiles<'a>(
    suite: &'a Suite,
    names: &[String],
    may_be_one: bool,
) -> Result<[&'a Profile; 2]> {
    let mut chosen = all(names.iter().map(|name| suite.profile(name)))?;
    if chosen.is_empty() {
        // The profile that runs natively is the one that people know the results of.
        let host = Host::this();
        let can_run = |profile: &&Profile| host.obstacle(profile, Launch::default()).is_none();
        let order = |profile: &&Profile| (profile.target != host.triple, !profile.is_default);
        let profiles = suite.profiles.iter().filter(can_run).sorted_by_key(order);
        chosen.extend(profiles.take(if may_be_one { 1 } else { usize::MAX }));
    }
    match chosen[..] {
        [only] if may_be_one => Ok([only; 2]),
        [first, second] if may_be_one || first.name != second.name => Ok([first, second]),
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
    let mut limited = findings
        .outputs
        .iter()
        .filter(|output| findings.limits.of(&output.name).is_some());
    match limited.find(|output| output.difference.is_none()) {
        Some(output) => Err(Error::new(format!(
            "--max-difference cannot be checked, because the output `{}` is not a tensor of NumPy's numbers within the limits",
            output.name
        ))),
        None => Ok(()),
    }
}

//! `driftcheck trace`.

use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Profile, Suite};
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, Outcome};
use crate::records;
use crate::report::trace::screen;
use crate::trace::Trace;
use crate::trace::findings::Findings;
use crate::trace::inputs::{Inputs, Sources};
use crate::trace::onnx::OnnxModel;
use crate::trace::stored::StoredTrace;

/// Run an ONNX model under two profiles, and find the nodes at which they part, and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck trace model.onnx --input x=x.npy --profile x86_64 --profile aarch64
  driftcheck trace model.onnx --input inputs.npz --max-difference 1e-3
  driftcheck trace model.onnx --seed 0 --shape input_ids=1,12 --save")]
pub struct Args {
    /// The model's file
    model: PathBuf,
    /// NAME=FILE.npy for one input, or FILE.npz for all that it holds; may be repeated
    #[arg(long = "input", value_name = "[NAME=]FILE")]
    inputs: Vec<String>,
    /// Generate the inputs that are not given, from this seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The shape of a generated input, such as x=1,3,224,224; may be repeated
    #[arg(long = "shape", value_name = "NAME=LENGTHS", value_parser = shape, requires = "seed")]
    shapes: Vec<(String, Vec<usize>)>,
    /// Give this twice. Nodes are replayed on the inputs of the first [default: the suite's only two]
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// Exit 1 if an element of the outputs differs by more than this
    #[arg(long, value_name = "LIMIT", value_parser = limit)]
    max_difference: Option<f64>,
    /// Add this origin to cases/traced/, or with no name, the largest of each kind; may be repeated
    #[arg(long, value_name = "NODE", num_args = 0..=1)]
    save: Option<Vec<String>>,
}

fn shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let form = "write a name and lengths, such as x=1,3,224,224";
    let (name, lengths) = text.rsplit_once('=').ok_or(form)?;
    let lengths = lengths.split_terminator(',').map(|it| it.trim().parse());
    let lengths: Result<Vec<usize>, _> = lengths.collect();
    Ok((name.to_string(), lengths.map_err(|_| form)?))
}

fn limit(text: &str) -> Result<f64, String> {
    let limit = text
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0);
    limit.ok_or_else(|| "a limit is a finite number, and not negative".to_string())
}

impl Args {
    fn two_profiles<'a>(&self, suite: &'a Suite) -> Result<[&'a Profile; 2]> {
        let mut chosen = all(self.profiles.iter().map(|name| suite.profile(name)))?;
        if chosen.is_empty() {
            // The profile that runs natively is the one that people know the results of.
            let is_emulated = |it: &&Profile| !it.target.starts_with(std::env::consts::ARCH);
            chosen.extend(suite.profiles.iter().sorted_by_key(is_emulated));
        }
        match chosen[..] {
            [first, second] if first.name != second.name => Ok([first, second]),
            _ => Err(Error::new(format!(
                "trace compares two different profiles; give --profile twice. This suite has: {}",
                suite.profiles.iter().map(|it| &it.name).join(", ")
            ))),
        }
    }

    /// The command that traces the same again.
    fn invocation(&self, [first, second]: [&Profile; 2]) -> Invocation {
        let inputs = self.inputs.iter().map(|it| ("--input", it.clone()));
        let shape = |(name, lengths): &(_, Vec<_>)| format!("{name}={}", lengths.iter().join(","));
        let options = inputs
            .chain(self.seed.map(|it| ("--seed", it.to_string())))
            .chain(self.shapes.iter().map(|it| ("--shape", shape(it))))
            .chain(
                self.max_difference
                    .map(|it| ("--max-difference", it.to_string())),
            );
        let command = Invocation::new("trace").operand(&self.model.to_string_lossy());
        let command = options.fold(command, |command, (flag, value)| {
            command.option(flag, &value)
        });
        command.profile(&first.name).profile(&second.name)
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    // A suite that only traces needs no cases.
    let suite = Suite::load_part(&context.folder()?, None)?;
    let profiles = args.two_profiles(&suite)?;
    let model = OnnxModel::read(&args.model)?;
    let sources = Sources {
        files: &args.inputs,
        seed: args.seed,
        shapes: &args.shapes,
    };
    let inputs = Inputs::gather(&model, &sources)?;

    let mut trace = Trace::run(&model, &inputs, profiles, &suite.root)?;
    trace.findings.max_difference = args.max_difference;
    require_compared_outputs(&trace.findings)?;
    let saved = args.save.as_ref().map(|nodes| trace.save(nodes, &suite));
    let findings = trace.finish()?;

    let read = [vec![args.model.clone()], inputs.paths].concat();
    let command = args.invocation(profiles).to_string();
    let stored = StoredTrace::new(findings, command, profiles, &read, &suite.root);
    stored.save(&records::folder(&suite))?;
    let saved = saved.transpose()?;
    let findings = &stored.findings;
    let mut json = json!(findings);
    json["is_past_limit"] = findings.is_past_limit().into();
    json["saved"] = json!(saved.as_deref().unwrap_or_default());
    Ok(Outcome {
        lines: screen::lines(findings, saved.as_deref()),
        json,
        passed: !findings.is_past_limit(),
    })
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

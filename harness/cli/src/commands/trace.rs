//! `driftcheck trace`.

use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Profile, Suite};
use driftcheck_engine::json::other::TraceJson;
use driftcheck_engine::trace::inputs::Sources;
use driftcheck_engine::trace::{Traced, Tracing, two_profiles};
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, Outcome};
use crate::report::trace::{description, screen};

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
    /// Exit 1 if an element of the outputs differs by more than this, or an index or a label changes
    #[arg(long, value_name = "LIMIT", value_parser = limit)]
    max_difference: Option<f64>,
    /// Add this origin to cases/traced/, or with no name, the largest of each kind; may be repeated
    #[arg(long, value_name = "NODE", num_args = 0..=1)]
    save: Option<Vec<String>>,
}

fn shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let form = "write a name and lengths, such as x=1,3,224,224";
    let (name, lengths) = text.rsplit_once('=').ok_or(form)?;
    let lengths = lengths
        .split_terminator(',')
        .map(|length| length.trim().parse());
    let lengths: Result<Vec<usize>, _> = lengths.collect();
    Ok((name.to_string(), lengths.map_err(|_| form)?))
}

fn limit(text: &str) -> Result<f64, String> {
    let limit = text
        .parse()
        .ok()
        .filter(|limit: &f64| limit.is_finite() && *limit >= 0.0);
    limit.ok_or_else(|| "a limit is a finite number, and not negative".to_string())
}

impl Args {
    /// The command that traces the same again.
    fn invocation(&self, [first, second]: [&Profile; 2]) -> Invocation {
        let inputs = self.inputs.iter().map(|input| ("--input", input.clone()));
        let shape = |(name, lengths): &(_, Vec<_>)| format!("{name}={}", lengths.iter().join(","));
        let options = inputs
            .chain(self.seed.map(|seed| ("--seed", seed.to_string())))
            .chain(self.shapes.iter().map(|given| ("--shape", shape(given))))
            .chain(
                self.max_difference
                    .map(|limit| ("--max-difference", limit.to_string())),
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
    let profiles = two_profiles(&suite, &args.profiles)?;
    let tracing = Tracing {
        model: &args.model,
        sources: Sources {
            files: &args.inputs,
            seed: args.seed,
            shapes: &args.shapes,
        },
        profiles,
        max_difference: args.max_difference,
        nodes_to_save: args.save.as_deref(),
        command: args.invocation(profiles).to_string(),
        wording: description::in_words,
    };
    let Traced { findings, saved } = &tracing.run(&suite)?;
    let json = json!(TraceJson {
        findings,
        is_past_limit: findings.is_past_limit(),
        saved: saved.as_deref().unwrap_or_default(),
    });
    Ok(Outcome {
        lines: screen::lines(findings, saved.as_deref()),
        json,
        passed: !findings.is_past_limit(),
    })
}

//! `driftcheck trace`.

use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::shell::{self, Invocation};
use driftcheck::internals::suite::{Profile, Suite, find_root};
use driftcheck_engine::chosen::ChosenProfiles;
use driftcheck_engine::drivers::Launch;
use driftcheck_engine::hosts::Host;
use driftcheck_engine::json::other::TraceJson;
use driftcheck_engine::trace::format::Format;
use driftcheck_engine::trace::gate::Limits;
use driftcheck_engine::trace::inputs::Sources;
use driftcheck_engine::trace::remedies::Options;
use driftcheck_engine::trace::{Traced, Tracing, choose_profiles};
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, Outcome};
use super::init::cache;
use crate::report::trace::{description, screen};
use crate::terminal;

const USUAL_STEPS: u16 = 16;

/// Say whether an ONNX, TFLite or GGUF model drifts, which node is to blame, and what to change
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck trace model.onnx --input samples/ --remedies
  driftcheck trace model.gguf --prompt 'Once upon a time' --profile x86_64-avx2 --profile x86_64-avx512
  driftcheck trace model.tflite --against-option delegate=none
  driftcheck trace model.onnx --input x=x.npy --profile x86_64 --profile aarch64
  driftcheck trace model.onnx --input samples/ --max-difference logits=1e-3 --max-changed 0.01
  driftcheck trace int8.onnx --input samples/ --against float.onnx
  driftcheck trace model.onnx --seed 0 --shape input_ids=1,12 --save")]
pub struct Args {
    /// A .onnx, .tflite or .gguf file
    model: PathBuf,
    /// NAME=FILE.npy for one input, FILE.npz for all that it holds, or a folder with an .npz for each sample; may be repeated
    #[arg(long = "input", value_name = "[NAME=]FILE")]
    inputs: Vec<String>,
    /// For a GGUF model: a prompt, or a file with one on each line; may be repeated
    #[arg(
        long = "prompt",
        value_name = "TEXT",
        allow_hyphen_values = true,
        conflicts_with = "seed"
    )]
    prompts: Vec<String>,
    /// Generate the inputs that are not given, from this seed [default: 0, if there is no --input]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The shape of a generated input, such as x=1,3,224,224; may be repeated
    #[arg(long = "shape", value_name = "NAME=LENGTHS", value_parser = shape, requires = "seed")]
    shapes: Vec<(String, Vec<usize>)>,
    /// Give this twice, and the faster first [default: the suite's only two; outside a suite, this machine and aarch64-a76, or x86_64 on Arm]
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// Compare with another form of the model, such as its float original. One profile will do
    #[arg(long, value_name = "MODEL", conflicts_with = "save")]
    against: Option<PathBuf>,
    /// Give both sides' runtime this option, such as threads=4; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE", value_parser = option, conflicts_with = "save")]
    options: Vec<(String, String)>,
    /// Give it to the second side alone, such as delegate=none. One profile will do
    #[arg(long = "against-option", value_name = "KEY=VALUE", value_parser = option, conflicts_with = "save")]
    against_options: Vec<(String, String)>,
    /// Build llama.cpp from this source tree [default: a pinned source package]
    #[arg(long, value_name = "FOLDER")]
    llama_cpp: Option<PathBuf>,
    /// Compare each sample alone with the same sample in a batch of N. One profile will do
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=1024), conflicts_with_all = ["against", "save"])]
    batch: Option<u16>,
    /// For a decoder with a KV cache: the most tokens to decode
    #[arg(long, value_name = "N", default_value_t = USUAL_STEPS, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// The output whose top entries or labels are the model's decisions [default: by its name and shape]
    #[arg(long, value_name = "OUTPUT")]
    decision: Option<String>,
    /// Try the runtime's switches and higher precision, and say what difference each leaves
    #[arg(long)]
    remedies: bool,
    /// Exit 1 if an element of the outputs, or of that one, differs by more than this, or an index or a label changes; may be repeated
    #[arg(long, value_name = "[OUTPUT=]LIMIT", value_parser = limit)]
    max_difference: Vec<(Option<String>, f64)>,
    /// Exit 1 if more than this share of the decisions changes, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_changed: Option<f64>,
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

fn option(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write a key and a value, such as delegate=none")?;
    Ok((key.to_string(), value.to_string()))
}

fn limit(text: &str) -> Result<(Option<String>, f64), String> {
    let named = text.rsplit_once('=');
    let limit = named.map_or(text, |(_, limit)| limit).parse().ok();
    let limit = limit.filter(|limit: &f64| limit.is_finite() && *limit >= 0.0);
    let limit = limit.ok_or("a limit is a finite number, and not negative")?;
    Ok((named.map(|(output, _)| output.to_string()), limit))
}

fn share(text: &str) -> Result<f64, String> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "a share is from 0 to 1, such as 0.01 for one in a hundred".to_string())
}

impl Args {
    fn seed(&self) -> Option<u64> {
        self.seed
            .or((self.inputs.is_empty() && self.prompts.is_empty()).then_some(0))
    }

    fn has_contrast(&self) -> bool {
        self.against.is_some() || self.batch.is_some() || !self.against_options.is_empty()
    }

    fn options(&self) -> Result<[Options; 2]> {
        let of_second = self
            .options
            .iter()
            .chain(&self.against_options)
            .cloned()
            .collect();
        let sides = [self.options.iter().cloned().collect(), of_second];
        if sides[0] == sides[1] && !self.against_options.is_empty() {
            return Err(Error::new(
                "--against-option changes nothing, since --option gives both sides the same",
            ));
        }
        Ok(sides)
    }

    fn build_env(&self, format: Format) -> Result<Vec<(&'static str, String)>> {
        match &self.llama_cpp {
            None => Ok(Vec::new()),
            Some(_) if format != Format::Gguf => Err(Error::new("--llama-cpp is for GGUF models")),
            Some(tree) => Ok(vec![(
                "LLAMA_CPP",
                tree.canonicalize()
                    .map_err(io_error(tree))?
                    .display()
                    .to_string(),
            )]),
        }
    }

    fn limits(&self) -> Result<Limits> {
        let mut limits = Limits {
            max_changed: self.max_changed,
            ..Limits::default()
        };
        for (output, limit) in &self.max_difference {
            let earlier = match output {
                Some(output) => limits.output_limits.insert(output.clone(), *limit),
                None => limits.max_difference.replace(*limit),
            };
            if earlier.is_some() {
                let what = output
                    .as_ref()
                    .map_or("every output".to_string(), |name| format!("`{name}`"));
                return Err(Error::new(format!(
                    "--max-difference gives two limits for {what}"
                )));
            }
        }
        Ok(limits)
    }

    /// The command that traces the same again.
    fn invocation(&self, profiles: [&Profile; 2]) -> Invocation {
        fn each<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
            values.into_iter().map(|value| value.to_string()).collect()
        }
        let shape = |(name, lengths): &(_, Vec<_>)| format!("{name}={}", lengths.iter().join(","));
        let limit = |(output, limit): &(Option<String>, f64)| match output {
            Some(output) => format!("{output}={limit}"),
            None => limit.to_string(),
        };
        let option = |(key, value): &(String, String)| format!("{key}={value}");
        Invocation::new("trace")
            .operand(&self.model.to_string_lossy())
            .options("--input", &self.inputs)
            .options("--prompt", &self.prompts)
            .options("--option", &each(self.options.iter().map(option)))
            .options(
                "--against-option",
                &each(self.against_options.iter().map(option)),
            )
            .options(
                "--llama-cpp",
                &each(self.llama_cpp.iter().map(|path| path.display())),
            )
            .options("--seed", &each(self.seed))
            .options("--shape", &each(self.shapes.iter().map(shape)))
            .options(
                "--against",
                &each(self.against.iter().map(|path| path.display())),
            )
            .options("--batch", &each(self.batch))
            .options(
                "--steps",
                &each(Some(self.steps).filter(|&steps| steps != USUAL_STEPS)),
            )
            .options("--decision", self.decision.as_slice())
            .flags(self.remedies.then_some("--remedies").as_slice())
            .options(
                "--max-difference",
                &each(self.max_difference.iter().map(limit)),
            )
            .options("--max-changed", &each(self.max_changed))
            .options(
                "--profile",
                &each(profiles.iter().map(|profile| &profile.name).dedup()),
            )
    }
}

/// Whether a suite that we merely stand in is one for such models. Most suites test kernels.
fn is_for_models(suite: &Suite, format: Format) -> bool {
    let drivers = suite.profiles.iter().flat_map(|profile| &profile.drivers);
    let mut words = drivers.flat_map(|driver| &driver.command);
    suite
        .root
        .join(format!("{}_models.py", format.kernel()))
        .is_file()
        || words.any(|word| word.contains(format.language()))
}

/// The user's own suite, if they have one that can trace. It needs no cases.
fn own_suite(args: &Args, format: Format, context: &Context) -> Result<Option<Suite>> {
    if context.root.is_some() {
        return Suite::load_part(&context.folder()?, None).map(Some);
    }
    let Ok(root) = find_root() else {
        return Ok(None);
    };
    // Many a folder has a cases/ of its own.
    if !root.join("arch-configs").is_dir() {
        return Ok(None);
    }
    let suite = Suite::load_part(&root, None)?;
    let has_drivers = |name: &String| {
        suite
            .profile(name)
            .is_ok_and(|profile| !profile.drivers.is_empty())
    };
    let is_named = !args.profiles.is_empty() && args.profiles.iter().all(has_drivers);
    let is_for_others = Format::ALL
        .into_iter()
        .any(|other| is_for_models(&suite, other));
    Ok((is_for_models(&suite, format) || (is_named && !is_for_others)).then_some(suite))
}

/// Also returns the profiles to compare, since that suite has many.
fn cached_suite(args: &Args, format: Format, context: &Context) -> Result<(Suite, Vec<String>)> {
    if args.save.is_some() {
        let language = format.language();
        return Err(Error::new(format!(
            "--save needs a suite to save into; `driftcheck init --lang {language}` starts one"
        )));
    }
    let root = cache::suite(format)?;
    if !context.json {
        terminal::note(format!(
            "no suite for {} models here, so the runtimes and the trace are kept in {}",
            format.name(),
            root.display()
        ));
    }
    let host = Host::this().native_name().to_string();
    let names = match &args.profiles[..] {
        [] if !args.has_contrast() => vec![host, cache::usual_other().to_string()],
        [only] if !args.has_contrast() => vec![host, only.clone()],
        names => names.to_vec(),
    };
    Ok((Suite::load_part(&root, None)?, names))
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (limits, format) = (args.limits()?, Format::of(&args.model)?);
    let own = own_suite(args, format, context)?;
    let is_cached = own.is_none();
    let (suite, names) = match own {
        Some(suite) => (suite, args.profiles.clone()),
        None => cached_suite(args, format, context)?,
    };
    let profiles = choose_profiles(&suite, &names, args.has_contrast())?;
    let names = profiles.map(|profile| profile.name.clone());
    context.runnable(
        &suite,
        ChosenProfiles::among(&suite, &names)?,
        Launch::default(),
    )?;
    let tracing = Tracing {
        model: &args.model,
        against: args.against.as_deref(),
        batch: args.batch.map(usize::from),
        options: args.options()?,
        build_env: args.build_env(format)?,
        sources: Sources {
            prompts: &args.prompts,
            files: &args.inputs,
            seed: args.seed(),
            shapes: &args.shapes,
        },
        steps: args.steps.into(),
        deciding: args.decision.as_deref(),
        profiles,
        limits,
        tries_remedies: args.remedies,
        nodes_to_save: args.save.as_deref(),
        command: args.invocation(profiles).to_string(),
        wording: description::in_words,
    };
    let Traced { findings, saved } = &tracing.run(&suite)?;
    if is_cached {
        shell::repeat_root(&suite.root);
    }
    let json = json!(TraceJson {
        findings,
        is_past_limit: findings.is_past_limit(),
        saved: saved.as_deref().unwrap_or_default(),
        cache: is_cached.then(|| suite.root.display().to_string()),
    });
    Ok(Outcome {
        lines: screen::lines(findings, saved.as_deref(), is_cached),
        json,
        passed: !findings.is_past_limit(),
    })
}

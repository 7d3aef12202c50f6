//! `driftcheck probe`.

use driftcheck::internals::error::Result;
use driftcheck_engine::inquiry::Probed;
use driftcheck_engine::json::probe::ProbeJson;
use driftcheck_engine::probing::Probing;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{LaunchArgs, ProfileArgs};
use crate::report::probe::{self, Differences};
use crate::terminal::{RED, paint};

/// Run a kernel on inputs that tell possible causes apart, and print the rule that holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck probe --kernel simd --op quantize --profile armv7
  driftcheck probe --kernel mine --op requantize --save
  driftcheck probe --kernel simd --op dot --op sum --profile x86_64 --profile aarch64")]
pub struct Args {
    /// A kernel to run; may be repeated
    #[arg(long = "kernel", value_name = "KERNEL", required = true)]
    kernels: Vec<String>,
    /// A built-in op that the kernel offers; may be repeated
    #[arg(long = "op", value_name = "OP", required = true)]
    ops: Vec<String>,
    #[command(flatten)]
    profiles: ProfileArgs,
    /// Add the inputs that ruled a cause out, or that show a bug, to cases/probed/OP.toml
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let probing = Probing {
        kernels: &args.kernels,
        ops: &args.ops,
        launch: args.launch.get(),
        save: args.save,
    };
    probing.require_built_in_ops()?;
    let suite = context.suite()?;
    let probes = probing.run(
        &suite,
        &args.profiles.to_run(&suite, args.launch.get(), context)?,
    )?;
    let not_probed: Vec<String> = probes.not_probed.iter().map(ToString::to_string).collect();

    let mut lines = Vec::new();
    let mut all_differences = Vec::new();
    for (kernel, op) in probing.pairs() {
        let is_of_pair = |probed: &&Probed| probed.kernel == *kernel && probed.op == *op;
        let of_pair: Vec<&Probed> = probes.probed.iter().filter(is_of_pair).collect();
        lines.extend(of_pair.iter().flat_map(|probed| probe::lines(probed)));
        for differences in Differences::among(&of_pair) {
            lines.extend(differences.lines());
            all_differences.extend(differences.whole_sentences());
        }
    }
    lines.extend(
        not_probed
            .iter()
            .map(|why| paint(RED, format!("FAIL {why}"))),
    );
    Ok(Outcome {
        lines,
        json: json!(ProbeJson {
            probes: probes.probed.iter().map(probe::to_json).collect(),
            differences: all_differences,
            not_probed,
        }),
        passed: probes.passes(),
    })
}

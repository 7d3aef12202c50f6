//! `driftcheck sweep`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::sweep::BATCH;
use driftcheck_engine::json::sweep::SweepJson;
use driftcheck_engine::sweep::{Shard, SweepOptions, Sweeping, sweepable_cases};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::LaunchArgs;
use super::test_args::TestArgs;
use crate::report::swept;

const LONGEST_BLOCK: i64 = 1 << 20;

/// Run a case's op and parameters on every input value
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck sweep quantize::ties --kernel simd --profile x86_64
  driftcheck sweep quantize::ties --kernel simd --range -13..13 --block 7 --save
  driftcheck sweep exp::uniform log::ends --kernel simd
  driftcheck sweep quantize::ties --kernel simd --shard 2/8
  driftcheck sweep quantize::ties --kernel simd --merge")]
pub struct Args {
    #[command(flatten)]
    test: TestArgs,
    /// Only the I-th of N equal runs of bit patterns
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only the inputs from LOW to HIGH
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    range: Option<String>,
    /// The length of the tensors that the kernel gets; a short one sweeps its scalar tail
    #[arg(long, value_name = "N", default_value_t = BATCH as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=LONGEST_BLOCK))]
    block: u32,
    /// Append the simplest failing inputs to the case's file, as a new case
    #[arg(long)]
    save: bool,
    /// Start over instead of resuming
    #[arg(long)]
    restart: bool,
    /// How many workers [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run nothing, and add up the shards in DIR [default: target/driftcheck/sweeps]
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["shard", "range", "block", "save", "restart"])]
    merge: Option<Option<PathBuf>>,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = args.test.load(context)?;
    let kernel = args.test.kernel(&suite, &args.launch, context)?;
    let options = SweepOptions {
        shard: args.shard,
        range: args.range.clone(),
        block: args.block as usize,
        save: args.save,
        restart: args.restart,
        jobs: args.jobs,
    };
    let cases = sweepable_cases(&kernel, &args.test.cases, options.block)?;
    let outcome = args.test.for_each(&cases, context, "sweeps", |case| {
        let sweeping = Sweeping::new(&kernel, case, &options);
        let results = match &args.merge {
            Some(folder) => sweeping.merge_shards(folder.as_deref())?,
            None => sweeping.run()?,
        };
        Ok(Some(Outcome {
            lines: results.iter().flat_map(swept::lines).collect(),
            json: json!(SweepJson {
                case: &case.id,
                op: &case.op,
                kernel: kernel.name,
                profiles: results.iter().map(swept::to_json).collect(),
            }),
            passed: results.iter().all(|swept| swept.verdict().status.passes()),
        }))
    })?;
    outcome.ok_or_else(|| Error::new("none of these cases can be swept, so nothing was checked"))
}

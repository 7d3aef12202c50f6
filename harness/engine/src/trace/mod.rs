//! Tracing a model under two profiles, down to the nodes at which they part, and why.
//!
//! Each profile runs the optimised graph in pieces, and keeps every tensor (`side`). The tensors of
//! the two graphs are paired (`pairing`), and the second profile runs again on the first's inputs
//! (`steps`). Origins and amplifiers are then restated as our own ops (`restate`), judged
//! (`judge`) and sorted into kinds (`kinds`). Only `onnx` knows a format or a runtime; it stands behind `Model` and `Runtime`.

mod accuracy;
mod cause;
mod crossings;
mod cut_down;
pub mod description;
pub mod distance;
mod examine;
pub mod findings;
pub mod gate;
mod graph;
pub mod inputs;
mod judge;
mod kinds;
mod layout;
mod model;
mod onnx;
mod order;
mod outputs;
mod pairing;
mod reproduce;
mod restate;
mod runtime;
pub mod saving;
mod seeded;
mod side;
mod steps;
mod store;
pub mod stored;
mod summary;
mod tracing;

use std::path::Path;

use driftcheck::internals::error::{Result, both};
use driftcheck::internals::suite::Profile;

use self::description::Wording;
use self::findings::{Findings, Role, TracedProfile};
use self::inputs::Inputs;
use self::model::Model;
use self::side::{Job, Side};
use self::steps::Comparison;
pub use self::tracing::{Traced, Tracing, two_profiles};
use crate::drivers::Launch;
use crate::progress::{Activity, Ongoing};
use crate::records::FileDigests;

/// A finished trace, whose drivers are still running.
struct Trace<'a> {
    pub findings: Findings,
    comparison: Comparison<'a>,
    /// The step of the first node of each kind of origin.
    largest_origins: Vec<usize>,
}

impl<'a> Trace<'a> {
    /// `root` is the suite's folder.
    pub fn run(
        model: &dyn Model,
        inputs: &Inputs,
        profiles: [&'a Profile; 2],
        root: &Path,
        wording: Wording,
    ) -> Result<Self> {
        let launch = Launch::default();
        let built = [
            launch.build(root, profiles[0])?,
            launch.build(root, profiles[1])?,
        ];
        let job = Job {
            model,
            inputs: &inputs.tensors,
            scratch: &root.join("target"),
        };
        let progress = Ongoing::begin(Activity::StartingRuntimes);
        let record = |own: usize| -> Result<_> {
            let runtime = model.load(profiles[own], built[own].start()?)?;
            let mut side = Side::record(&job, profiles[own], runtime, &progress)?;
            Ok((side.verify(&job)?, side))
        };
        let (first, second) = std::thread::scope(|scope| {
            let first = scope.spawn(|| record(0));
            let second = record(1);
            let first = first.join();
            both(
                first.unwrap_or_else(|payload| std::panic::resume_unwind(payload)),
                second,
            )
        })?;
        let unfaithful = first.0.into_iter().chain(second.0).collect();
        let mut comparison = Comparison::of([first.1, second.1], &job, &progress)?;

        progress.turn_to(Activity::ExplainingNodes);
        let origins = comparison.kinds(Role::Origin, wording)?;
        let amplifiers = comparison.kinds(Role::Amplifier, wording)?;
        let largest_origins = origins.iter().map(|found| found.step).collect();
        let findings = Findings {
            model: model.place().file,
            profiles: comparison.sides.each_ref().map(traced_profile),
            inputs: inputs.described.clone(),
            outputs: comparison.traced_outputs(model.outputs())?,
            unfaithful,
            seeded_nodes: model.seeded_nodes(),
            graph_differences: comparison.graph_differences(),
            origins: origins.into_iter().map(|found| found.kind).collect(),
            amplifiers: amplifiers.into_iter().map(|found| found.kind).collect(),
            nodes: comparison.traced_nodes(),
            max_difference: None,
        };
        Ok(Self {
            findings,
            comparison,
            largest_origins,
        })
    }

    /// Ends the drivers, and returns the files that they used too. The findings stand only if they
    /// ended well.
    pub fn finish(self) -> Result<(Findings, FileDigests)> {
        let [first, second] = self.comparison.sides.map(|side| side.runtime.finish());
        let (mut files, of_second) = both(first, second)?;
        files.merge(&of_second);
        Ok((self.findings, files))
    }
}

fn traced_profile(side: &Side<'_>) -> TracedProfile {
    TracedProfile {
        name: side.profile.name.clone(),
        label: side.profile.label(),
        runtime: side.runtime.version(),
        kernel: side.runtime.kernel().to_string(),
        nodes: side.graph.nodes.len(),
    }
}

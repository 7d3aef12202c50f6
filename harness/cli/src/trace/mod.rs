//! Tracing a model under two profiles, down to the nodes at which they part, and why.
//!
//! Each profile runs the optimised graph in pieces, and keeps every tensor (`side`). The tensors of
//! the two graphs are paired (`pairing`), and the second profile runs again on the first's inputs
//! (`steps`). Origins and amplifiers are then restated as our own ops (`restate`) and judged
//! (`cause`). Only `onnx` knows a format or a runtime; it stands behind `Model` and `Runtime`.

mod cause;
mod crossings;
mod cut_down;
pub mod distance;
mod examine;
pub mod findings;
mod graph;
pub mod inputs;
mod layout;
pub mod model;
pub mod onnx;
mod operation;
mod order;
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

use std::path::Path;

use driftcheck::internals::error::{Result, both};
use driftcheck::internals::suite::Profile;

use self::findings::{Findings, TracedProfile};
use self::inputs::Inputs;
use self::model::Model;
use self::side::{Job, Side};
use self::steps::Comparison;
use crate::drivers::Launch;
use crate::terminal;

/// A finished trace, whose drivers are still running.
pub struct Trace<'a> {
    pub findings: Findings,
    comparison: Comparison<'a>,
}

impl<'a> Trace<'a> {
    /// `root` is the suite's folder.
    pub fn run(
        model: &dyn Model,
        inputs: &Inputs,
        profiles: [&'a Profile; 2],
        root: &Path,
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
        let progress = terminal::progress("starting the runtimes".to_string(), None);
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
                first.unwrap_or_else(|it| std::panic::resume_unwind(it)),
                second,
            )
        })?;
        let unfaithful = first.0.into_iter().chain(second.0).collect();
        let mut comparison = Comparison::of([first.1, second.1], &job, &progress)?;

        progress.set_message("looking for causes");
        let [origins, amplifiers] = comparison.kinds()?;
        let findings = Findings {
            model: model.place().file,
            profiles: comparison.sides.each_ref().map(traced_profile),
            inputs: inputs.described.clone(),
            outputs: comparison.traced_outputs(model.outputs())?,
            unfaithful,
            seeded_nodes: model.seeded_nodes(),
            graph_differences: comparison.graph_differences(),
            origins,
            amplifiers,
            nodes: comparison.traced_nodes(),
            max_difference: None,
        };
        Ok(Self {
            findings,
            comparison,
        })
    }

    /// Ends the drivers. The findings stand only if they ended well.
    pub fn finish(self) -> Result<Findings> {
        let [first, second] = self.comparison.sides.map(|side| side.runtime.finish());
        both(first, second)?;
        Ok(self.findings)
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

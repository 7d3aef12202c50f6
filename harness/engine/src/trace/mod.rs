//! Tracing a model under two profiles, down to the nodes at which they part, and why.
//!
//! Both sides run every sample (`surveying`), and the worst one is traced.
//! Each profile runs the optimised graph in pieces, and keeps every tensor (`side`). The tensors of
//! the two graphs are paired (`pairing`), and the second profile runs again on the first's inputs
//! (`steps`). Origins and amplifiers are then restated as our own ops (`restate`), judged
//! (`judge`), sorted into kinds (`kinds`) and ranked (`influence`).
//! Only `onnx`, `litert` and `llama` know a format or a runtime; they stand behind `Model` and `Replay`.

mod accuracy;
mod batch;
mod cause;
mod coarse;
mod contest;
mod crossings;
mod cut_down;
mod decisions;
mod decoder;
pub mod description;
pub mod distance;
mod driver;
mod examine;
pub mod findings;
pub mod format;
pub mod gate;
mod graph;
mod influence;
pub mod inputs;
mod judge;
mod kinds;
mod layout;
mod litert;
mod llama;
mod model;
mod onnx;
mod order;
mod outputs;
mod pairing;
mod prompts;
pub mod remedies;
mod replay;
mod reproduce;
mod restate;
mod runtime;
mod samples;
pub mod saving;
mod scaling;
mod seeded;
mod side;
mod spreads;
mod steps;
mod store;
pub mod stored;
mod summary;
pub mod survey;
mod surveying;
mod tracing;
mod verdict;

use driftcheck::internals::error::{Result, both};

use self::contest::{Runner, side_by_side};
use self::description::Wording;
use self::findings::{Findings, Role, TracedProfile};
use self::kinds::KindOfSteps;
use self::pairing::FIRST;
use self::remedies::{Suspects, Trying};
use self::runtime::Named;
use self::side::{Job, Side};
use self::steps::Comparison;
use self::surveying::{Surveyed, Surveying};
pub use self::tracing::{Traced, Tracing, choose_profiles};
use crate::progress::Ongoing;
use crate::records::FileDigests;

/// A finished trace, whose drivers are still running.
struct Trace<'a> {
    pub findings: Findings,
    comparison: Comparison<'a>,
    /// What each side was given in the traced run.
    inputs: [Named; 2],
    /// The step of the first node of each kind of origin.
    largest_origins: Vec<usize>,
    suspects: Suspects,
}

impl<'a> Trace<'a> {
    pub fn run(
        runners: [Runner<'a>; 2],
        surveying: &Surveying<'_>,
        Surveyed {
            scores,
            texts,
            worst,
        }: Surveyed,
        wording: Wording,
        progress: &Ongoing,
    ) -> Result<Self> {
        let model = runners[FIRST].model;
        let job = |own: usize| Job {
            inputs: &worst.inputs[own],
            scratch: surveying.scratch,
        };
        let ([first, second], [ours, theirs]) = (runners, worst.outputs);
        let record = |(runner, untraced), own: usize| {
            let mut side = Side::record(&job(own), runner, untraced, progress)?;
            Ok((side.verify(&job(own))?, side))
        };
        let [first, second] = side_by_side([(first, ours), (second, theirs)], record)?;
        let unfaithful = first.0.into_iter().chain(second.0).collect();
        let mut comparison = Comparison::of(
            [first.1, second.1],
            surveying,
            &worst.inputs[FIRST],
            progress,
        )?;

        let origins = comparison.kinds(Role::Origin, wording, progress)?;
        let amplifiers = comparison.kinds(Role::Amplifier, wording, progress)?;
        let covered =
            |kinds: &[KindOfSteps]| comparison.covered(kinds.iter().flat_map(|found| &found.steps));
        let suspects = Suspects {
            most_influential: covered(&origins[..origins.len().min(1)]),
            origins: covered(&origins),
            amplifiers: covered(&amplifiers),
        };
        let largest_origins = origins.iter().map(|found| found.steps[0]).collect();
        let holds = comparison.what_outputs_hold(&surveying.outputs);
        let findings = Findings {
            model: model.place().file,
            profiles: comparison.sides.each_ref().map(traced_profile),
            inputs: worst.described,
            samples: scores.len(),
            survey: Some(surveying.survey(&scores, texts, &holds, (worst.sample, worst.step))),
            outputs: comparison.traced_outputs(model.outputs())?,
            unfaithful,
            seeded_nodes: model.seeded_nodes(),
            graph_differences: comparison.graph_differences(),
            origins: origins.into_iter().map(|found| found.kind).collect(),
            amplifiers: amplifiers.into_iter().map(|found| found.kind).collect(),
            nodes: comparison.traced_nodes(),
            against: None,
            batch: None,
            options: Default::default(),
            limits: gate::Limits::default(),
            remedies: None,
        };
        Ok(Self {
            findings,
            comparison,
            inputs: worst.inputs,
            largest_origins,
            suspects,
        })
    }

    pub(crate) fn try_remedies(
        &mut self,
        surveying: &Surveying<'_>,
        progress: &Ongoing,
    ) -> Result<()> {
        let mut remedies = Vec::new();
        if self.findings.outputs_differ() {
            let model = self.comparison.sides[FIRST].runner.model;
            let outputs = self.findings.outputs.iter();
            let trying = Trying {
                has_numbers: outputs.map(|output| output.finite() > 0).collect(),
                runners: self
                    .comparison
                    .sides
                    .each_mut()
                    .map(|side| &mut side.runner),
                surveying,
                inputs: &self.inputs,
            };
            remedies = trying.run(model.settings_to_try(&self.suspects)?, progress)?;
        }
        self.findings.remedies = Some(remedies);
        Ok(())
    }

    /// Ends the drivers, and returns the files that they used too. The findings stand only if they
    /// ended well.
    pub fn finish(self) -> Result<(Findings, FileDigests)> {
        let [first, second] = self
            .comparison
            .sides
            .map(|side| side.runner.runtime.finish());
        let (mut files, of_second) = both(first, second)?;
        files.merge(&of_second);
        Ok((self.findings, files))
    }
}

fn traced_profile(side: &Side<'_>) -> TracedProfile {
    let Runner {
        name,
        profile,
        runtime,
        ..
    } = &side.runner;
    TracedProfile {
        name: profile.name.clone(),
        side: (*name != profile.name).then(|| name.clone()),
        label: profile.label(),
        runtime: runtime.version(),
        kernel: runtime.kernel().to_string(),
        nodes: side.graph.nodes.len(),
    }
}

//! Trying settings on both sides, and measuring the difference that each leaves.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use driftcheck::internals::error::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::contest::{Runner, side_by_side};
use super::runtime::Named;
use super::surveying::Surveying;
use crate::json_values::any_float;
use crate::progress::{Activity, Ongoing};

/// A time is the best of at least three runs, and of as many more as fit in this.
const TIMING: Duration = Duration::from_millis(200);

/// For the runtime, as a profile's `runtime` has them.
pub type Options = BTreeMap<String, String>;

/// Something that an application could change.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Setting {
    /// As a profile's `runtime` has it.
    Option { key: String, value: String },
    /// Several of those, which help only together.
    Options { values: Options },
    /// On every node of the op, in the model's file.
    Attribute {
        op: String,
        name: String,
        value: i64,
    },
    /// The user's nodes compute in the type `to`, between casts.
    Widen { nodes: Vec<String>, to: String },
    /// The user's integer products take their activations unquantized.
    FloatActivations { nodes: Vec<String> },
}

impl Setting {
    pub(super) fn of(options: &[(&str, &str)]) -> Self {
        let owned = |&(key, value): &(&str, &str)| (key.to_string(), value.to_string());
        match options.iter().map(owned).exactly_one() {
            Ok((key, value)) => Self::Option { key, value },
            Err(all) => Self::Options {
                values: all.collect(),
            },
        }
    }

    /// It is empty for a change to the model's file.
    pub fn options(&self) -> Options {
        match self {
            Self::Option { key, value } => [(key.clone(), value.clone())].into(),
            Self::Options { values } => values.clone(),
            _ => Options::new(),
        }
    }
}

/// The user's nodes whose work was found to matter.
pub struct Suspects {
    pub most_influential: Vec<String>,
    pub origins: Vec<String>,
    pub amplifiers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Remedy {
    /// `None` for the model as it is, which the others are held against.
    pub setting: Option<Setting>,
    /// The runtime's reason, if it would not run the model so.
    pub refusal: Option<String>,
    /// In the traced run.
    pub remaining: Option<Remaining>,
    /// Only the best remedy is tried on every sample.
    pub over_all_samples: Option<Remaining>,
    /// For each side that runs natively, the seconds that the traced run takes.
    pub seconds: [Option<f64>; 2],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Remaining {
    /// In any output but a cache. It is infinite if an output has no number to compare any more.
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub largest: f64,
    pub changed_decisions: u64,
}

pub(super) struct Trying<'a, 'r> {
    pub runners: [&'a mut Runner<'r>; 2],
    pub surveying: &'a Surveying<'a>,
    pub inputs: &'a [Named; 2],
    /// For each output, whether the model as it is gives numbers there.
    pub has_numbers: Vec<bool>,
}

impl Trying<'_, '_> {
    /// The model as it is comes first, and then the remedies that leave least.
    pub fn run(mut self, settings: Vec<Setting>, progress: &Ongoing) -> Result<Vec<Remedy>> {
        let of = settings.len();
        let mut remedies = Vec::new();
        for setting in [None].into_iter().chain(settings.into_iter().map(Some)) {
            let remedy = remedies.len().max(1);
            progress.turn_to(Activity::TryingRemedy { remedy, of });
            remedies.push(self.try_one(setting)?);
        }
        let left = |remedy: &Remedy| remedy.remaining.map_or(f64::INFINITY, |left| left.largest);
        remedies[1..].sort_by(|a, b| left(a).total_cmp(&left(b)));
        if let [as_it_is, best, ..] = &mut remedies[..]
            && left(best) < left(as_it_is)
            && self.surveying.samples.len() > 1
        {
            self.configure(best.setting.as_ref())?;
            best.over_all_samples = self.over_all_samples()?;
        }
        self.configure(None)?;
        Ok(remedies)
    }

    fn configure(&mut self, setting: Option<&Setting>) -> Result<()> {
        for runner in &mut self.runners {
            let edited = setting
                .map(|setting| runner.model.edited(setting))
                .transpose()?;
            runner.runtime.configure(setting, edited.flatten())?;
        }
        Ok(())
    }

    fn measure(&mut self, inputs: &[Named; 2]) -> Result<Result<Remaining, String>> {
        let run = |runner: &mut &mut Runner<'_>, own: usize| runner.try_run(&inputs[own]);
        let outputs = match side_by_side(self.runners.each_mut(), run)? {
            [Ok(first), Ok(second)] => [first, second],
            [Err(why), _] | [_, Err(why)] => return Ok(Err(why)),
        };
        let mut score = self.surveying.new_score(0);
        self.surveying.compare(&outputs, &mut score);
        // Two sides that both give NaN agree, and that is no remedy.
        let mut tallies = score.tallies.iter().zip(&self.has_numbers);
        let is_spoiled = tallies.any(|(tally, &had)| had && tally.lacks_numbers);
        Ok(Ok(Remaining {
            largest: if is_spoiled {
                f64::INFINITY
            } else {
                self.surveying.largest(&score)
            },
            changed_decisions: score.changed,
        }))
    }

    fn try_one(&mut self, setting: Option<Setting>) -> Result<Remedy> {
        self.configure(setting.as_ref())?;
        let measured = self.measure(self.inputs)?;
        let mut seconds = [None; 2];
        for (own, runner) in self.runners.iter_mut().enumerate() {
            if measured.is_ok() && runner.runtime.is_native() {
                seconds[own] = Some(best_time(runner)?);
            }
        }
        Ok(Remedy {
            setting,
            remaining: measured.as_ref().ok().copied(),
            refusal: measured.err(),
            over_all_samples: None,
            seconds,
        })
    }

    fn over_all_samples(&mut self) -> Result<Option<Remaining>> {
        let mut all = Remaining::default();
        for sample in 0..self.surveying.samples.len() {
            let runners = self.runners.each_ref().map(|runner| &**runner);
            let (_, inputs) = self.surveying.inputs(runners, sample)?;
            let Ok(own) = self.measure(&inputs)? else {
                return Ok(None);
            };
            all.largest = all.largest.max(own.largest);
            all.changed_decisions += own.changed_decisions;
        }
        Ok(Some(all))
    }
}

fn best_time(runner: &mut Runner<'_>) -> Result<f64> {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed() < TIMING {
        times.push(runner.runtime.time_again()?);
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

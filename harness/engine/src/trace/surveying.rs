//! Running every sample on both sides, and keeping the worst one for the trace.

use std::path::Path;

use driftcheck::internals::error::{Error, Result};
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::contest::{Contrast, Outputs, Runner, side_by_side};
use super::decoder::Decoder;
use super::distance::{Distance, root_mean_square};
use super::findings::TracedInput;
use super::runtime::Named;
use super::samples::Samples;
use super::store::Store;
use super::survey::{Text, Words};
use super::{batch, decisions};
use crate::progress::{Activity, Ongoing};

/// What became of one output in one sample, over all its steps.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub largest: f64,
    pub root_mean_square: f64,
    pub differs: bool,
    /// Whether one whole number became another, as a label would.
    pub whole_numbers_differ: bool,
    pub has_numbers: bool,
    pub lacks_numbers: bool,
}

/// What became of one sample.
pub struct Score {
    pub sample: Option<String>,
    /// For each output of the model.
    pub tallies: Vec<Tally>,
    pub decisions: u64,
    pub changed: u64,
    integers_differ: bool,
}

/// One run of both sides, kept for the trace.
pub struct Kept {
    pub sample: usize,
    pub step: usize,
    pub described: Vec<TracedInput>,
    pub inputs: [Named; 2],
    pub outputs: [Store; 2],
}

pub struct Surveying<'a> {
    pub samples: &'a Samples<'a>,
    pub contrast: Contrast,
    /// Those of the first side's model.
    pub outputs: Vec<String>,
    pub decoder: Option<Decoder>,
    /// The most tokens that a decoder is asked for.
    pub steps: usize,
    /// The output that holds the model's decisions. Unless it is given, the first run settles it.
    pub deciding: Option<String>,
    pub scratch: &'a Path,
}

pub struct Surveyed {
    pub scores: Vec<Score>,
    pub texts: Vec<Text>,
    pub worst: Kept,
}

impl Tally {
    fn take_in(&mut self, [first, second]: &[Tensor; 2]) {
        let distance = Distance::between(first, second);
        self.largest = self.largest.max(distance.largest);
        self.root_mean_square = self.root_mean_square.max(root_mean_square(first));
        self.differs |= distance.differs();
        let is_another_whole_number = |index: usize| {
            let (ours, theirs) = (first.value(index), second.value(index));
            ours != theirs && ours.fract() == 0.0 && theirs.fract() == 0.0
        };
        self.whole_numbers_differ |=
            distance.shapes_differ || first.differences(second).any(is_another_whole_number);
        let has_numbers = first.values().chain(second.values()).any(f64::is_finite);
        self.has_numbers |= has_numbers;
        self.lacks_numbers |= !has_numbers && !first.is_empty();
    }
}

impl Score {
    pub fn differs(&self) -> bool {
        self.tallies.iter().any(|tally| tally.differs)
    }
}

impl Surveying<'_> {
    pub fn is_cache(&self, output: &str) -> bool {
        let decoder = self.decoder.as_ref();
        decoder.is_some_and(|decoder| decoder.gives_as_cache(output))
    }

    /// The outputs that an application goes by.
    pub fn results(&self) -> Vec<String> {
        let results = self.outputs.iter().filter(|name| !self.is_cache(name));
        results.cloned().collect()
    }

    /// The largest difference in those.
    pub fn largest(&self, score: &Score) -> f64 {
        let tallies = score.tallies.iter().zip(&self.outputs);
        let results = tallies.filter(|(_, name)| !self.is_cache(name));
        results.fold(0.0, |largest, (tally, _)| tally.largest.max(largest))
    }

    /// The worst sample is the greatest by this.
    fn rank(&self, score: &Score) -> impl Ord + use<> {
        let with_numbers = score.tallies.iter().filter(|tally| tally.has_numbers);
        (
            score.changed > 0 || score.integers_differ,
            self.largest(score).to_bits(),
            score.differs(),
            with_numbers.count(),
        )
    }

    /// What each side is given for a sample.
    pub fn inputs(
        &self,
        runners: [&Runner<'_>; 2],
        sample: usize,
    ) -> Result<(Vec<TracedInput>, [Named; 2])> {
        let own = self.samples.read(sample)?;
        let mut together = vec![runners[1].adapt(&own.tensors)];
        let second = if let Contrast::Batch(size) = self.contrast {
            for other in (sample + 1..).take(size - 1) {
                together.push(self.samples.read(other % self.samples.len())?.tensors);
            }
            batch::stack(&together, runners[1].model).map_err(Error::new)?
        } else {
            together.remove(0)
        };
        Ok((own.described, [own.tensors, second]))
    }

    pub fn new_score(&self, sample: usize) -> Score {
        Score {
            sample: self.samples.name(sample),
            tallies: vec![Tally::default(); self.outputs.len()],
            decisions: 0,
            changed: 0,
            integers_differ: false,
        }
    }

    /// Adds one run to `score`. Returns what each side decided.
    pub fn compare(&self, outputs: &[Outputs; 2], score: &mut Score) -> [Vec<Option<i64>>; 2] {
        let mut decided = [Vec::new(), Vec::new()];
        for (name, tally) in self.outputs.iter().zip(&mut score.tallies) {
            let [Some(first), Some(second)] = outputs.each_ref().map(|own| own.get(name)) else {
                tally.lacks_numbers = true;
                continue;
            };
            let pair = self.contrast.comparable(first.clone(), second.clone());
            tally.take_in(&pair);
            score.integers_differ |= tally.differs && !first.dtype().is_float();
            if self.deciding.as_ref() == Some(name) {
                decided = pair.each_ref().map(decisions::of);
            }
        }
        let (made, changed) = decisions::compare(&decided);
        score.decisions += made;
        score.changed += changed;
        decided
    }

    pub fn run(&mut self, runners: &mut [Runner<'_>; 2], progress: &Ongoing) -> Result<Surveyed> {
        let (mut scores, mut texts) = (Vec::new(), Vec::new());
        let mut worst = None;
        for sample in 0..self.samples.len() {
            let (score, text, kept) = self.run_sample(runners, sample, progress)?;
            let rank = self.rank(&score);
            if worst.as_ref().is_none_or(|(highest, _)| rank > *highest) {
                worst = Some((rank, kept));
            }
            scores.push(score);
            texts.extend(text);
        }
        let (_, worst) = worst.expect("there is at least one sample");
        Ok(Surveyed {
            scores,
            texts,
            worst,
        })
    }

    /// The run that is kept is the first that differs, in which both sides still have the same inputs.
    fn run_sample(
        &mut self,
        runners: &mut [Runner<'_>; 2],
        sample: usize,
        progress: &Ongoing,
    ) -> Result<(Score, Option<Text>, Kept)> {
        let (described, mut inputs) = self.inputs(runners.each_ref(), sample)?;
        let (mut score, mut kept) = (self.new_score(sample), None);
        let decoder = self.decoder.as_ref().filter(|_| !self.contrast.is_batch());
        let is_prompt = decoder.is_some_and(|decoder| decoder.starts_a_text(&inputs[0]));
        let (mut step, mut written) = (0, Vec::new());
        let text = loop {
            step += 1;
            progress.turn_to(Activity::RunningSample {
                sample: sample + 1,
                of: self.samples.len(),
            });
            let run = |runner: &mut Runner<'_>, own: usize| {
                runner.run(&inputs[own], score.sample.as_deref())
            };
            let outputs = side_by_side(runners.each_mut(), run)?;
            if sample == 0 && step == 1 {
                self.settle_deciding(&outputs[0])?;
            }
            let differed = score.differs();
            let decided = self.compare(&outputs, &mut score);
            if kept.is_none() || score.differs() != differed {
                let stored = |own: usize| Store::holding(self.scratch, &outputs[own]);
                kept = Some(Kept {
                    sample,
                    step,
                    described: described.iter().zip(&inputs[0]).map(with_shape).collect(),
                    inputs: inputs.clone(),
                    outputs: [stored(0)?, stored(1)?],
                });
            }
            let scores = self.deciding.as_ref().and_then(|name| outputs[0].get(name));
            let scores = scores.filter(|scores| is_prompt && !scores.is_empty());
            let Some((decoder, scores)) = self.decoder.as_ref().zip(scores) else {
                break None;
            };
            let [ours, theirs] = decided.map(|rows| last_of_each_text(&rows, scores));
            let parting = ours
                .iter()
                .zip(&theirs)
                .find(|(ours, theirs)| ours != theirs);
            let parting_tokens = parting.map(|(&ours, &theirs)| [ours, theirs]);
            let words = spell(runners, [ours[0], theirs[0]], &mut written)?;
            let has_ended = words.as_ref().is_some_and(|words| words.has_ended);
            match Option::<Vec<i64>>::from_iter(ours) {
                Some(tokens) if parting_tokens.is_none() && !has_ended && step < self.steps => {
                    for (inputs, outputs) in inputs.iter_mut().zip(&outputs) {
                        *inputs = decoder.next_inputs(std::mem::take(inputs), outputs, &tokens);
                    }
                }
                _ => {
                    break Some(Text {
                        sample: score.sample.clone(),
                        steps: step,
                        parting_tokens,
                        words,
                    });
                }
            }
        };
        Ok((score, text, kept.expect("the first step is kept")))
    }

    fn settle_deciding(&mut self, outputs: &Outputs) -> Result<()> {
        match &self.deciding {
            None => self.deciding = decisions::likeliest_output(&self.results(), outputs),
            Some(name) if !outputs.get(name).is_some_and(decisions::can_decide) => {
                return Err(Error::new(format!(
                    "--decision: the output `{name}` holds neither labels nor rows of scores"
                )));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

/// The text once each side has chosen its next token. `written` has the bytes that both have written,
/// since a token need not be whole characters.
fn spell(
    runners: &mut [Runner<'_>; 2],
    tokens: [Option<i64>; 2],
    written: &mut Vec<u8>,
) -> Result<Option<Words>> {
    let mut spelled = Vec::new();
    for (runner, token) in runners.iter_mut().zip(tokens) {
        spelled.extend(
            token
                .map(|token| runner.runtime.spell(token))
                .transpose()?
                .flatten(),
        );
    }
    let [(ours, ends), (theirs, _)] = &spelled[..] else {
        return Ok(None);
    };
    let (text, agree) = (
        |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned(),
        tokens[0] == tokens[1],
    );
    if agree && !ends {
        written.extend(ours);
    }
    Ok(Some(Words {
        shared: text(written),
        parting: (!agree).then(|| [text(ours), text(theirs)]),
        has_ended: agree && *ends,
    }))
}

/// A decoder's inputs grow from step to step.
fn with_shape((input, (_, value)): (&TracedInput, &(String, Tensor))) -> TracedInput {
    TracedInput {
        shape: value.shape().to_vec(),
        ..input.clone()
    }
}

/// The first axis of `scores` is over the texts.
fn last_of_each_text(rows: &[Option<i64>], scores: &Tensor) -> Vec<Option<i64>> {
    let texts = scores.shape().first().copied().unwrap_or(1);
    let each = rows.chunks((rows.len() / texts).max(1));
    each.map(|text| text[text.len() - 1]).collect_vec()
}

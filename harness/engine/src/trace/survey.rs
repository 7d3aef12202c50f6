//! How much the outputs differ over all the samples. This is the answer to "does it matter?".

use serde::{Deserialize, Serialize};

use crate::json_values::any_float;

/// From untraced runs of every sample.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Survey {
    /// The worst sample's file or prompt, if there are several.
    pub traced: Option<String>,
    /// The step of decoding that was traced, from 1. It is a later one only if the prompt showed no
    /// difference.
    pub traced_step: usize,
    /// In how many samples any output differs.
    pub differing: usize,
    pub spreads: Vec<Spread>,
    pub decisions: Option<Decisions>,
    /// For a decoder, one for each sample.
    pub texts: Vec<Text>,
    pub suggestion: Option<Suggestion>,
}

/// The largest difference in one output, over the samples.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Spread {
    pub output: String,
    /// Whether it is a decoder's cache.
    pub is_cache: bool,
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub smallest: f64,
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub median: f64,
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub largest: f64,
    /// The file of the sample with the largest.
    pub worst: Option<String>,
    /// In how many samples an index or a label changed.
    pub changed_labels: usize,
    /// In how many a finite number was compared.
    pub with_numbers: usize,
    /// In how many it is not empty, and yet none was.
    pub without_numbers: usize,
}

/// The top entries of an output's rows, or its labels.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Decisions {
    pub output: String,
    pub made: u64,
    pub changed: u64,
    /// In how many samples any changed.
    pub samples: usize,
}

/// Greedy decoding from one prompt, up to the step at which the two sides part.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Text {
    pub sample: Option<String>,
    /// How many steps were taken. The prompt's own run is the first.
    pub steps: usize,
    /// If they parted in the last of those: the token of each side.
    pub parting_tokens: Option<[Option<i64>; 2]>,
    /// `None` if the model has no tokenizer.
    pub words: Option<Words>,
}

/// A text's tokens, spelled out.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Words {
    /// What both sides wrote after the prompt.
    pub shared: String,
    /// What each wrote next, if they parted.
    pub parting: Option<[String; 2]>,
    /// Whether both ended the text.
    pub has_ended: bool,
}

/// Limits that were chosen from half of the samples, and checked on the others.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Suggestion {
    pub chosen_from: usize,
    pub checked_on: usize,
    pub limits: Vec<SuggestedLimit>,
    /// A limit on the share of changed decisions, and whether the other samples keep within it.
    pub max_changed: Option<(f64, bool)>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SuggestedLimit {
    pub output: String,
    /// `None` if a limit that passed would check next to nothing, or none would pass.
    pub limit: Option<f64>,
    /// How many of the other samples go past it.
    pub exceeded: usize,
}

impl Decisions {
    pub fn share(&self) -> f64 {
        self.changed as f64 / self.made.max(1) as f64
    }
}

impl Survey {
    pub fn spread(&self, output: &str) -> Option<&Spread> {
        self.spreads.iter().find(|spread| spread.output == output)
    }
}

//! A case, ready to run.

use std::sync::OnceLock;

use super::golden::Stored;
use crate::digest::Digest;
use crate::error::Place;
use crate::ops::{Behaviours, Reference, Spec};
use crate::params::Params;
use crate::tensor::{Answer, Tensor};

#[derive(Clone, Debug)]
pub struct GoldenFrom {
    pub kernel: String,
    pub profile: String,
}

pub struct Case {
    pub id: String,
    pub name: String,
    pub place: Place,
    pub op: String,
    pub about: Option<String>,
    /// The op's own; the inputs' quantization is in `input_specs`.
    pub params: Params,
    pub input_specs: Vec<Spec>,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Spec>,
    /// Values known from elsewhere, for each output.
    pub pinned: Vec<Option<Tensor>>,
    pub pinned_refusal: Option<String>,
    pub kernels: Option<Vec<String>>,
    pub golden_from: Option<GoldenFrom>,
    /// `None` for a custom op.
    pub reference: Option<Box<dyn Reference>>,
    /// Values that generators left out because the op does not cover them.
    pub left_out: usize,
    /// The other suite that the case and its golden belong to.
    pub included_from: Option<String>,
    pub stored: Option<Stored>,
    pub(super) digest: OnceLock<String>,
    pub(super) golden: OnceLock<Result<Answer, String>>,
}

impl Case {
    /// The file's path under `cases/`, without `.toml`.
    pub fn stem(&self) -> &str {
        &self.id[..self.id.len() - self.name.len() - "::".len()]
    }

    pub fn is_for(&self, kernel: &str) -> bool {
        self.kernels
            .as_ref()
            .is_none_or(|kernels| kernels.iter().any(|listed| listed == kernel))
    }

    /// Whether each output element depends on the input elements at its own index alone.
    pub fn is_elementwise(&self) -> bool {
        crate::ops::find(&self.op).is_ok_and(|op| op.is_some_and(|op| op.elementwise))
    }

    /// Every parameter that a kernel gets, as words.
    pub fn param_words(&self) -> Vec<(String, Vec<String>)> {
        let quantization = self.input_specs.iter().flat_map(|spec| {
            let params = spec
                .quantization
                .iter()
                .flat_map(|quantization| quantization.params());
            params.map(|(key, value)| (format!("{}.{key}", spec.name), value.words()))
        });
        self.params
            .iter()
            .map(|(key, value)| (key.clone(), value.words()))
            .chain(quantization)
            .collect()
    }

    /// Changes with whatever could change the golden, and with nothing else.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let mut digest = Digest::default().with(&self.op);
            for (key, words) in self.param_words() {
                digest = digest.with(key).with(words.join(" "));
            }
            for spec in self.input_specs.iter().chain(&self.outputs) {
                digest = digest.with(format!("{} {} {:?}", spec.name, spec.dtype, spec.shape));
            }
            if let Some(GoldenFrom { kernel, profile }) = &self.golden_from {
                digest = digest.with(kernel).with(profile);
            }
            self.inputs
                .iter()
                .fold(digest, |digest, input| digest.with(input.bytes()))
                .finish()
        })
    }

    pub fn behaviours(&self) -> Behaviours {
        self.reference
            .as_ref()
            .map_or(Behaviours::NONE, |reference| reference.behaviours())
    }

    /// The part of `with` that can matter to this case.
    pub fn relevant(&self, with: Behaviours) -> Behaviours {
        with.among(self.behaviours().with_own_rounding())
    }

    /// The built-in reference's answer under `with`.
    pub fn compute(&self, with: Behaviours) -> Option<Answer> {
        Some(
            self.reference
                .as_ref()?
                .compute(&self.inputs, self.relevant(with)),
        )
    }

    /// The answer that needs no kernel: the built-in reference's, or else the one that the case pins in full.
    pub fn own_answer(&self) -> Option<Answer> {
        self.compute(Behaviours::NONE)
            .or_else(|| match &self.pinned_refusal {
                Some(kind) => Some(Answer::Refused(kind.clone())),
                None => self
                    .pinned
                    .iter()
                    .cloned()
                    .collect::<Option<_>>()
                    .map(Answer::Outputs),
            })
    }

    pub fn before_rounding(&self, output: usize, index: usize) -> Option<f64> {
        self.reference
            .as_ref()
            .filter(|_| output == 0)?
            .before_rounding(&self.inputs, index)
    }

    /// Says how `answer`, which `source` gave, contradicts what the case pins.
    pub fn check_pins(&self, answer: &Answer, source: &str) -> Result<(), String> {
        let pins_something =
            self.pinned_refusal.is_some() || self.pinned.iter().any(Option::is_some);
        if pins_something && answer.refusal() != self.pinned_refusal.as_deref() {
            let pinned = self
                .pinned_refusal
                .as_ref()
                .map_or("outputs".to_string(), |kind| format!("refused {kind}"));
            return Err(format!(
                "the case pins {pinned}, but {source} has {}",
                answer.decision()
            ));
        }
        for ((spec, pinned), given) in self.outputs.iter().zip(&self.pinned).zip(answer.tensors()) {
            let Some(pinned) = pinned else { continue };
            if let Some(index) = pinned.differences(given).next() {
                let (name, count) = (&spec.name, pinned.differences(given).count());
                let (pinned, given, all) = (pinned.show(index), given.show(index), given.len());
                return Err(format!(
                    "the case pins {name}[{index}] = {pinned}, but {source} gives {given} ({count} of {all} differ)"
                ));
            }
        }
        Ok(())
    }
}

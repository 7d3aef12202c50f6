//! What an op answers with.

use crate::digest::Digest;
use crate::tensor::Tensor;

/// What a reference or a kernel makes of a case.
#[derive(Clone, Debug)]
pub enum Answer {
    /// In the order of the case's outputs. An op that only validates accepts with none.
    Outputs(Vec<Tensor>),
    Refused(String),
}

impl From<Tensor> for Answer {
    fn from(tensor: Tensor) -> Self {
        Self::Outputs(vec![tensor])
    }
}

impl Answer {
    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Outputs(tensors) => tensors,
            Self::Refused(_) => &[],
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::Outputs(_) => None,
            Self::Refused(kind) => Some(kind),
        }
    }

    /// "accepted", or "refused" and the kind.
    pub fn decision(&self) -> String {
        self.refusal()
            .map_or("accepted".to_string(), |kind| format!("refused {kind}"))
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.refusal() == other.refusal()
            && self.tensors().len() == other.tensors().len()
            && self
                .tensors()
                .iter()
                .zip(other.tensors())
                .all(|(ours, theirs)| ours.equals(theirs))
    }

    pub fn digest(&self) -> String {
        let start = Digest::default().with(self.decision());
        self.tensors()
            .iter()
            .fold(start, |digest, tensor| digest.with(tensor.digest()))
            .finish()
    }
}

//! What comes back from a kernel.

use driftcheck_core::answer::Answer;
use driftcheck_core::number::DType;
use driftcheck_core::spec::Spec;
use driftcheck_core::symptom::Symptom;
use driftcheck_core::tensor::Tensor;

#[derive(Clone, Debug)]
pub enum Reply {
    Answer(Answer),
    Unsupported(String),
    /// The kernel reported an error, panicked, or wrote a code that its output's type does not
    /// have.
    Error(String),
    Crashed(String),
    TimedOut(String),
}

/// What comes back from one request.
pub struct Returns {
    pub first: Reply,
    /// One for each later surrounding that the kernel got to. `None` is the same as the first.
    pub others: Vec<Option<Reply>>,
    pub breaches: Vec<Symptom>,
}

impl From<Reply> for Returns {
    fn from(first: Reply) -> Self {
        Self {
            first,
            others: Vec::new(),
            breaches: Vec::new(),
        }
    }
}

impl Returns {
    /// Whether every surrounding gave the first reply, and nothing else happened.
    pub fn is_uneventful(&self) -> bool {
        self.breaches.is_empty() && self.others.iter().all(Option::is_none)
    }

    pub fn into_reply(self) -> Reply {
        for breach in self.breaches {
            if let Symptom::WritesOutside { tensor, side } = breach {
                return Reply::Error(format!("the kernel wrote {side} {tensor}"));
            }
        }
        self.first
    }
}

impl Reply {
    /// The reply of a kernel that finished, and left `outputs` for the tensors that `specs`
    /// describe.
    pub fn of_outputs(specs: &[Spec], outputs: Vec<Tensor>) -> Self {
        match invalid_code(specs, &outputs) {
            Some(cause) => Self::Error(cause),
            None => Self::Answer(Answer::Outputs(outputs)),
        }
    }

    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Answer(answer) => Some(answer),
            _ => None,
        }
    }

    /// Whether both are the same answer, or the same kind of reply without one.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Answer(ours), Self::Answer(theirs)) => ours.equals(theirs),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn has_outputs(&self) -> bool {
        matches!(self, Self::Answer(Answer::Outputs(_)))
    }

    /// Like `is_like`, but down to the bits of NaNs.
    pub fn has_bytes_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Answer(Answer::Outputs(ours)), Self::Answer(Answer::Outputs(theirs))) => ours
                .iter()
                .map(Tensor::bytes)
                .eq(theirs.iter().map(Tensor::bytes)),
            _ => self.is_like(other),
        }
    }

    /// The answer, or what happened instead.
    pub fn into_answer(self) -> Result<Answer, String> {
        match self {
            Self::Answer(answer) => Ok(answer),
            other => Err(other.account()),
        }
    }

    /// What happened, in words.
    pub fn account(&self) -> String {
        match self {
            Self::Answer(answer) => answer.decision(),
            Self::Unsupported(why) => format!("the kernel declined: {why}"),
            Self::Error(why) => format!("the kernel failed: {why}"),
            Self::Crashed(why) | Self::TimedOut(why) => why.clone(),
        }
    }
}

/// Describes the first element that is outside its type. Only a 4-bit element can be, as it travels
/// in a whole byte.
pub fn invalid_code(specs: &[Spec], outputs: &[Tensor]) -> Option<String> {
    specs.iter().zip(outputs).find_map(|(spec, output)| {
        let codes = match spec.dtype {
            DType::I4 => -8..=7,
            DType::U4 => 0..=15,
            _ => return None,
        };
        let index = (0..output.len()).find(|&index| !codes.contains(&output.integer(index)))?;
        Some(format!(
            "{}[{index}] is {}, which is outside the range of {}, {} to {}",
            spec.name,
            output.integer(index),
            spec.dtype,
            codes.start(),
            codes.end()
        ))
    })
}

//! A whole kernel, described by behaviours: what `behaves_as` states and `explain` looks for.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Behaviour, Behaviours};
use crate::document::Node;
use crate::error::Result;
use crate::max_size::TENSOR_ELEMENTS;
use crate::tensor::Answer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum BehavesAs {
    Whole(Behaviours),
    /// A vector loop over the first `n − n % lanes` outputs, and a scalar loop over the rest.
    Split {
        lanes: usize,
        body: Behaviours,
        tail: Behaviours,
    },
}

impl BehavesAs {
    pub fn read(node: Node<'_>) -> Result<Self> {
        if !node.raw().is_table() {
            return Behaviours::read(node).map(Self::Whole);
        }
        let part = |key| {
            Ok::<_, crate::error::Error>(node.optional(key, Behaviours::read)?.unwrap_or_default())
        };
        let lanes = node
            .table(&["lanes", "body", "tail"])?
            .require("lanes")?
            .integer(1..=TENSOR_ELEMENTS)?;
        Ok(Self::Split {
            lanes,
            body: part("body")?,
            tail: part("tail")?,
        })
    }

    /// Every behaviour that it names.
    pub fn behaviours(self) -> Behaviours {
        match self {
            Self::Whole(all) => all,
            Self::Split { body, tail, .. } => body.union(tail),
        }
    }

    #[must_use]
    pub fn preferring(self, behaviour: Behaviour) -> Self {
        match self {
            Self::Whole(all) => Self::Whole(all.preferring(behaviour)),
            Self::Split { lanes, body, tail } => Self::Split {
                lanes,
                body: body.preferring(behaviour),
                tail: tail.preferring(behaviour),
            },
        }
    }

    /// What such a kernel answers. With `block`, it was called on that many elements at a time.
    pub fn answer(self, block: Option<usize>, compute: impl Fn(Behaviours) -> Answer) -> Answer {
        let (lanes, body, tail) = match self {
            Self::Whole(all) => return compute(all),
            Self::Split { lanes, body, .. } if block.is_some_and(|block| block % lanes == 0) => {
                return compute(body);
            }
            Self::Split { lanes, body, tail } => (lanes, compute(body), compute(tail)),
        };
        let Answer::Outputs(mut outputs) = tail else {
            return tail;
        };
        for (output, body) in outputs.iter_mut().zip(body.tensors()) {
            let (length, size) = (block.unwrap_or(output.len()).max(1), output.dtype().size());
            let in_body = (length - length % lanes) * size;
            for (piece, body) in output
                .bytes_mut()
                .chunks_mut(length * size)
                .zip(body.bytes().chunks(length * size))
            {
                piece[..in_body].copy_from_slice(&body[..in_body]);
            }
        }
        Answer::Outputs(outputs)
    }
}

/// As a rule spells it.
impl fmt::Display for BehavesAs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(all) => write!(f, "{all}"),
            Self::Split { lanes, body, tail } => {
                write!(f, "{{ lanes = {lanes}, body = {body}, tail = {tail} }}")
            }
        }
    }
}

//! The one seam between trials and kernels. Rust closures and driver processes both stand behind it.

mod call;
mod element;
pub mod protocol;
mod registry;

use std::collections::{BTreeMap, BTreeSet};

pub use self::call::{Call, Outcome, Stop};
pub use self::element::{Element, F8E4M3Fn, F8E5M2, I4, U4};
pub use self::registry::Registry;
use crate::ops::Spec;
use crate::suite::Case;
use crate::tensor::{Answer, Tensor};

/// The kernel name under which a custom op's reference is called.
pub const REFERENCE: &str = "@reference";

/// Something that offers kernels.
pub trait Kernels {
    fn offers(&self) -> &Offers;
    fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply;
}

/// For each op, the kernels that have it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Offers(BTreeMap<String, BTreeSet<String>>);

impl Offers {
    /// False if it was there already.
    pub fn add(&mut self, kernel: &str, op: &str) -> bool {
        self.0
            .entry(op.to_string())
            .or_default()
            .insert(kernel.to_string())
    }

    pub fn has(&self, kernel: &str, op: &str) -> bool {
        self.0
            .get(op)
            .is_some_and(|kernels| kernels.contains(kernel))
    }

    /// Kernel and op, references included.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(op, kernels)| {
            kernels
                .iter()
                .map(move |kernel| (kernel.as_str(), op.as_str()))
        })
    }

    /// The kernels that run `case`.
    pub fn for_case<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a str> {
        let kernels = self
            .0
            .get(&case.op)
            .into_iter()
            .flatten()
            .map(String::as_str);
        kernels.filter(|&kernel| kernel != REFERENCE && case.is_for(kernel))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub kernel: String,
    pub op: String,
    /// Each key, with its values as percent-encoded words.
    pub params: Vec<(String, Vec<String>)>,
    pub inputs: Vec<Spec>,
    pub outputs: Vec<Spec>,
    /// Call the kernel on this many elements at a time. Only for elementwise ops, and only Rust kernels know it.
    pub block: Option<usize>,
}

impl Request {
    pub fn new(case: &Case, kernel: &str) -> Self {
        let plain = |specs: &[Spec]| {
            specs
                .iter()
                .map(|spec| Spec::new(&spec.name, spec.dtype, &spec.shape))
                .collect()
        };
        Self {
            kernel: kernel.to_string(),
            op: case.op.clone(),
            params: case.param_words(),
            inputs: plain(&case.input_specs),
            outputs: plain(&case.outputs),
            block: None,
        }
    }

    pub fn junk_outputs(&self) -> Vec<Tensor> {
        self.outputs
            .iter()
            .map(|spec| Tensor::junk(spec.dtype, &spec.shape))
            .collect()
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Answer(Answer),
    Unsupported(String),
    /// The kernel reported an error, or panicked.
    Error(String),
    Crashed(String),
    TimedOut(String),
}

impl Reply {
    pub fn answer(&self) -> Option<&Answer> {
        if let Self::Answer(answer) = self {
            Some(answer)
        } else {
            None
        }
    }

    /// The same answer, or the same kind of reply without one.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Answer(ours), Self::Answer(theirs)) => ours.equals(theirs),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// The answer, or what happened instead.
    pub fn into_answer(self) -> Result<Answer, String> {
        match self {
            Self::Answer(answer) => Ok(answer),
            other => Err(other.account()),
        }
    }

    pub fn account(&self) -> String {
        match self {
            Self::Answer(answer) => answer.decision(),
            Self::Unsupported(why) => format!("the kernel declined: {why}"),
            Self::Error(why) => format!("the kernel failed: {why}"),
            Self::Crashed(why) | Self::TimedOut(why) => why.clone(),
        }
    }
}

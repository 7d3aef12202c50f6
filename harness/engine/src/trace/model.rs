//! What tracing needs to know of a model's file, whatever its format.

use std::fmt;
use std::path::PathBuf;

use driftcheck::DType;
use driftcheck::internals::error::{Place, Result};
use itertools::Itertools;

use super::driver::ModelDriver;
use super::format::Format;
use super::remedies::{Setting, Suspects};
use super::replay::Replay;

pub trait Model: Sync {
    fn format(&self) -> Format;

    fn place(&self) -> Place;

    /// Its own file, and those of its external weights.
    fn files(&self) -> Vec<PathBuf>;

    /// Its size, with that of its external weights.
    fn bytes(&self) -> u64;

    fn inputs(&self) -> &[ModelInput];

    fn outputs(&self) -> Vec<String>;

    /// How many nodes draw random numbers, and were given a seed so that both profiles draw the
    /// same.
    fn seeded_nodes(&self) -> usize {
        0
    }

    fn settings_to_try(&self, suspects: &Suspects) -> Result<Vec<Setting>>;

    /// The model's file with the setting made in it. `None` if it is one of the runtime's.
    fn edited(&self, _setting: &Setting) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Hands the model to its runtime. Returns the name of its file there, and how its nodes are run.
    fn load(&self, driver: &mut ModelDriver) -> Result<(String, Box<dyn Replay>)>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementType {
    Number(DType),
    Boolean,
}

pub enum Dimension {
    Fixed(usize),
    /// Dimensions of one name are meant to have one length. The name may be empty.
    Dynamic(String),
}

pub struct ModelInput {
    pub name: String,
    pub element: ElementType,
    /// `None` if even the rank is left open.
    pub shape: Option<Vec<Dimension>>,
    /// The model has a value for it, which serves unless another is given.
    pub is_optional: bool,
    /// If it picks rows of a table, such as tokens' embeddings: how many rows there are.
    pub table_rows: Option<usize>,
    /// If it is a cache of keys or values: the length of its last axis, which it need not declare.
    pub head_size: Option<usize>,
}

impl ElementType {
    pub fn held_as(self) -> DType {
        match self {
            Self::Number(dtype) => dtype,
            Self::Boolean => DType::U8,
        }
    }
}

/// NumPy's name, since that is what wrote the user's file.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Boolean => f.write_str("bool"),
            Self::Number(dtype) if dtype.is_float() => write!(f, "float{}", dtype.bits()),
            Self::Number(dtype) if dtype.codes().0 < 0 => write!(f, "int{}", dtype.bits()),
            Self::Number(dtype) => write!(f, "uint{}", dtype.bits()),
        }
    }
}

impl ModelInput {
    /// Such as "int64 [batch, 12]".
    pub fn expectation(&self) -> String {
        let shown = |dimension: &Dimension| match dimension {
            Dimension::Fixed(length) => length.to_string(),
            Dimension::Dynamic(name) if name.is_empty() => "?".to_string(),
            Dimension::Dynamic(name) => name.clone(),
        };
        match &self.shape {
            Some(shape) => format!("{} [{}]", self.element, shape.iter().map(shown).join(", ")),
            None => format!("{} of any shape", self.element),
        }
    }

    pub fn takes_shape(&self, lengths: &[usize]) -> bool {
        let fits = |(dimension, &length): (&Dimension, &usize)| match dimension {
            Dimension::Fixed(fixed) => *fixed == length,
            Dimension::Dynamic(_) => true,
        };
        let shape = self.shape.as_ref();
        shape
            .is_none_or(|known| known.len() == lengths.len() && known.iter().zip(lengths).all(fits))
    }
}

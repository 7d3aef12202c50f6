//! A case's parameters, as plain values under dotted keys such as `output.scale`.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::number::text::show_f64;

/// The characters that would break a word of the driver protocol.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

pub type Params = Vec<(String, Value)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Integer(i128),
    Float(f64),
    /// A float as a file spells it. Keeping the text lets an op round it once, to the type it
    /// needs.
    Decimal(String),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    /// One word for each value, as the driver protocol has them.
    pub fn words(&self) -> Vec<String> {
        let word = match self {
            Self::List(items) => return items.iter().flat_map(Self::words).collect(),
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => show_f64(*float),
            Self::Decimal(text) => text.clone(),
            Self::Bool(flag) => flag.to_string(),
            Self::Text(text) => utf8_percent_encode(text, ESCAPED).to_string(),
        };
        vec![word]
    }

    pub fn list(values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(i32 => Integer, i64 => Integer, f32 => Float, f64 => Float, bool => Bool, &str => Text);

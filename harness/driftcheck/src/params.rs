//! A case's parameters as kernels get them: flat, under dotted keys, with the defaults filled in.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toml_writer::ToTomlValue;

use crate::number::text::show_f64;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    Float(f64),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    /// One word for each value, as the driver protocol has them.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::List(items) => items.iter().flat_map(Self::words).collect(),
            Self::Text(text) => vec![utf8_percent_encode(text, ESCAPED).to_string()],
            number => vec![number.to_toml()],
        }
    }

    pub fn to_toml(&self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => show_f64(*float),
            Self::Bool(flag) => flag.to_string(),
            Self::Text(text) => text.to_toml_value(),
            Self::List(items) => format!(
                "[{}]",
                items
                    .iter()
                    .map(Self::to_toml)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        }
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

pub type Params = Vec<(String, Value)>;

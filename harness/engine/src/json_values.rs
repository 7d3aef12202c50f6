//! Numbers, tensors and behaviours as JSON.

use driftcheck::DType;
use driftcheck::internals::error::Place;
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::number::text::show_f64;
use driftcheck_core::tensor::Tensor;
use serde::Serialize;

/// JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Number {
    Integer(i128),
    Finite(f64),
    NotFinite(String),
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        if value.is_finite() {
            Self::Finite(value)
        } else {
            Self::NotFinite(show_f64(value))
        }
    }
}

impl Number {
    pub fn of_bits(dtype: DType, bits: u64) -> Self {
        Self::at(&Tensor::from_bits(dtype, &[], |_| bits), 0)
    }

    pub fn at(tensor: &Tensor, index: usize) -> Self {
        if tensor.dtype().is_float() {
            tensor.value(index).into()
        } else {
            Self::Integer(tensor.integer(index))
        }
    }
}

/// For `#[serde(with)]`: a float as a [`Number`].
pub mod any_float {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        super::Number::from(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse().map_err(D::Error::custom),
            number => f64::deserialize(number).map_err(D::Error::custom),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TensorJson {
    dtype: &'static str,
    shape: Vec<usize>,
    data: Vec<Number>,
}

impl From<&Tensor> for TensorJson {
    fn from(tensor: &Tensor) -> Self {
        Self {
            dtype: tensor.dtype().name(),
            shape: tensor.shape().to_vec(),
            data: (0..tensor.len())
                .map(|index| Number::at(tensor, index))
                .collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PlaceJson<'a> {
    file: &'a str,
    line: Option<usize>,
}

impl<'a> From<&'a Place> for PlaceJson<'a> {
    fn from(Place { file, line }: &'a Place) -> Self {
        Self { file, line: *line }
    }
}

/// Shaped like a rule's `behaves_as`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum BehavesAsJson {
    Whole(Vec<String>),
    Split {
        lanes: usize,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        per_row: bool,
        body: Vec<String>,
        tail: Vec<String>,
    },
    When {
        when: Vec<String>,
        then: Box<BehavesAsJson>,
        otherwise: Box<BehavesAsJson>,
    },
}

impl From<&Behaviours> for BehavesAsJson {
    fn from(behaviours: &Behaviours) -> Self {
        Self::Whole(behaviours.names())
    }
}

impl From<&BehavesAs> for BehavesAsJson {
    fn from(description: &BehavesAs) -> Self {
        match description {
            BehavesAs::Whole(all) => all.into(),
            BehavesAs::Split { split, body, tail } => Self::Split {
                lanes: split.lanes,
                per_row: split.per_row,
                body: body.names(),
                tail: tail.names(),
            },
            BehavesAs::When {
                conditions,
                then,
                otherwise,
            } => Self::When {
                when: spelled(conditions),
                then: Box::new(then.as_ref().into()),
                otherwise: Box::new(otherwise.as_ref().into()),
            },
        }
    }
}

pub fn spelled<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

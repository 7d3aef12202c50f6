//! Values as `--json` shows them.

use driftcheck::DType;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::number::text::show_f64;
use driftcheck_core::tensor::Tensor;
use serde_json::{Value, json};

/// JSON has no NaN or infinity, so those are strings.
pub fn float(value: f64) -> Value {
    if value.is_finite() {
        value.into()
    } else {
        show_f64(value).into()
    }
}

/// For `#[serde(with)]`: a float as [`float`] writes it.
pub mod any_float {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        super::float(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse().map_err(D::Error::custom),
            number => f64::deserialize(number).map_err(D::Error::custom),
        }
    }
}

pub fn element(dtype: DType, bits: u64) -> Value {
    in_tensor(&Tensor::from_bits(dtype, &[], |_| bits), 0)
}

pub fn in_tensor(tensor: &Tensor, index: usize) -> Value {
    if tensor.dtype().is_float() {
        float(tensor.value(index))
    } else {
        json!(tensor.integer(index))
    }
}

pub fn tensor(tensor: &Tensor) -> Value {
    let data: Vec<Value> = (0..tensor.len())
        .map(|index| in_tensor(tensor, index))
        .collect();
    json!({ "dtype": tensor.dtype().name(), "shape": tensor.shape(), "data": data })
}

/// Shaped like `behaves_as`.
pub fn behaves_as(description: &BehavesAs) -> Value {
    match description {
        BehavesAs::Whole(all) => json!(all.names()),
        BehavesAs::Split { split, body, tail } => {
            let mut json =
                json!({ "lanes": split.lanes, "body": body.names(), "tail": tail.names() });
            if split.per_row {
                json["per_row"] = true.into();
            }
            json
        }
        BehavesAs::When {
            conditions,
            then,
            otherwise,
        } => json!({
            "when": Vec::from_iter(conditions.iter().map(ToString::to_string)),
            "then": behaves_as(then),
            "otherwise": behaves_as(otherwise),
        }),
    }
}

//! ONNX's operators as our ops.

use std::collections::HashMap;

use driftcheck::DType;
use driftcheck::internals::error::Place;
use driftcheck::internals::suite::NewCase;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Fields;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::obstacle::Obstacle;
use super::{proto, tensors};

type Result<T> = std::result::Result<T, Obstacle>;
/// Gives the op, its parameters, its inputs and its pinned outputs.
pub type Translate = fn(&Example<'_>) -> Result<NewCase>;

/// A node, and the values of one data set by name.
pub struct Example<'a> {
    pub model: Place,
    pub node: &'a proto::Node,
    pub values: HashMap<String, Tensor>,
}

pub fn find(node: &proto::Node) -> Result<Translate> {
    let unsupported = |cause| Err(Obstacle::Unsupported(cause));
    if !["", "ai.onnx"].contains(&node.domain.as_str()) {
        return unsupported(format!("its operator is from the domain {}", node.domain));
    }
    let (translate, attributes): (Translate, &[&str]) = match node.op_type.as_str() {
        "QuantizeLinear" => (
            quantize,
            &[
                "axis",
                "block_size",
                "output_dtype",
                "precision",
                "saturate",
            ],
        ),
        "DequantizeLinear" => (dequantize, &["axis", "block_size", "output_dtype"]),
        "DynamicQuantizeLinear" => (dynamic_quantize, &[]),
        "QLinearMatMul" => (qlinear_matmul, &[]),
        other => {
            return unsupported(format!(
                "{other} is not one of the operators that are imported"
            ));
        }
    };
    match node
        .attributes
        .iter()
        .find(|attribute| !attributes.contains(&attribute.name.as_str()))
    {
        Some(unknown) => unsupported(format!("the attribute `{}` is not known", unknown.name)),
        None => Ok(translate),
    }
}

fn is_narrow(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::Bf16)
}

/// The ops take no 16-bit floats, and every one of those is an f32 too.
fn named(name: &str, tensor: &Tensor) -> (Spec, Tensor) {
    let tensor = if is_narrow(tensor.dtype()) {
        Tensor::from_values(DType::F32, tensor.shape(), |index| tensor.value(index))
    } else {
        tensor.clone()
    };
    (Spec::new(name, tensor.dtype(), tensor.shape()), tensor)
}

impl Example<'_> {
    /// Whether ONNX does this node's arithmetic in 16-bit floats.
    pub fn is_narrow(&self) -> bool {
        let precision = self
            .attribute("precision")
            .and_then(|number| tensors::dtype(number).ok());
        self.values
            .values()
            .map(Tensor::dtype)
            .chain(precision)
            .any(is_narrow)
    }

    /// Zero means "not set" for all but `axis` and `saturate`.
    fn attribute(&self, name: &str) -> Option<i64> {
        self.node.integer(name)
    }

    fn value(&self, kind: &str, names: &[String], position: usize) -> Result<&Tensor> {
        let value = names.get(position).and_then(|name| self.values.get(name));
        value.ok_or_else(|| {
            self.model
                .error(format!(
                    "{kind} {position} of {} has no value",
                    self.node.op_type
                ))
                .into()
        })
    }

    fn input(&self, position: usize) -> Result<&Tensor> {
        self.value("input", &self.node.inputs, position)
    }

    fn optional_input(&self, position: usize) -> Result<Option<&Tensor>> {
        self.node
            .inputs
            .get(position)
            .filter(|name| !name.is_empty())
            .map(|_| self.input(position))
            .transpose()
    }

    /// The scale at `position` and the zero point after it, under a case file's keys. Several scales lie along `axis`.
    fn quantization(&self, position: usize, axis: i64) -> Result<Params> {
        let (scales, block_size) = (self.input(position)?, self.attribute("block_size"));
        let one_or_list = |values: Vec<Value>| {
            if values.len() == 1 {
                values[0].clone()
            } else {
                Value::List(values)
            }
        };
        // A zero point that is not whole stays so, and is refused when the case is read.
        let code = |value: f64| {
            if value.fract() == 0.0 {
                Value::from(value as i64)
            } else {
                value.into()
            }
        };
        let zero_points = self.optional_input(position + 1)?;
        let settings = [
            (
                "scale",
                Some(one_or_list(scales.values().map(Value::from).collect())),
            ),
            (
                "zero_point",
                zero_points
                    .map(|zero_points| one_or_list(zero_points.values().map(code).collect())),
            ),
            (
                "axis",
                (scales.len() != 1 || block_size.is_some()).then(|| axis.into()),
            ),
            ("block_size", block_size.map(Value::from)),
        ];
        Ok(settings
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_string(), value?)))
            .collect())
    }

    /// The input at `position`, with the scale and zero point that follow it.
    fn quantized(&self, name: &str, position: usize, axis: i64) -> Result<(Spec, Tensor)> {
        let (spec, tensor) = named(name, self.input(position)?);
        let settings = self.quantization(position + 1, axis)?;
        let read = Quantization::read(Fields::new(&[], &settings), spec.dtype, &spec.shape);
        let quantization = read.map_err(|invalid| Obstacle::Unsupported(invalid.cause))?;
        Ok((
            Spec {
                quantization,
                ..spec
            },
            tensor,
        ))
    }

    fn output_params(&self, dtype: DType, scale_position: usize, axis: i64) -> Result<Params> {
        let settings = std::iter::once(("dtype".to_string(), dtype.name().into()));
        let settings = settings.chain(self.quantization(scale_position, axis)?);
        Ok(settings
            .map(|(key, value)| (format!("output.{key}"), value))
            .collect())
    }

    fn case(
        &self,
        op: &str,
        params: Params,
        inputs: Vec<(Spec, Tensor)>,
        outputs: &[&str],
    ) -> Result<NewCase> {
        let output = |(position, name): (usize, &&str)| {
            Ok(named(
                name,
                self.value("output", &self.node.outputs, position)?,
            ))
        };
        let inputs = inputs
            .into_iter()
            .map(|(spec, tensor)| Input::given(&spec, tensor));
        Ok(NewCase {
            draft: Draft {
                op: op.to_string(),
                params,
                inputs: inputs.collect(),
                outputs: Vec::new(),
            },
            pinned: outputs
                .iter()
                .enumerate()
                .map(output)
                .collect::<Result<_>>()?,
            ..NewCase::default()
        })
    }
}

/// `precision` names the type that ONNX divides in. Ours divides in f32, which can also stand in
/// for a 16-bit float when the results agree.
fn check_precision(data_type: i64) -> Result<()> {
    match tensors::dtype(data_type) {
        Ok(DType::F32 | DType::F16 | DType::Bf16) => Ok(()),
        _ => Err(Obstacle::Unsupported(format!(
            "its `precision` is {}, and quantize divides in f32",
            tensors::type_name(data_type)
        ))),
    }
}

fn quantize(example: &Example<'_>) -> Result<NewCase> {
    let dtype = match (
        example.optional_input(2)?,
        example.attribute("output_dtype"),
    ) {
        (Some(zero_point), _) => zero_point.dtype(),
        (None, Some(number)) => tensors::dtype(number)?,
        (None, None) => DType::U8,
    };
    if dtype.is_float() && example.attribute("saturate") == Some(0) {
        return Err(Obstacle::Unsupported(
            "it has `saturate` off, and quantize always saturates".to_string(),
        ));
    }
    if let Some(precision) = example.attribute("precision") {
        check_precision(precision)?;
    }
    let params = example.output_params(dtype, 1, example.attribute("axis").unwrap_or(1))?;
    example.case(
        "quantize",
        params,
        vec![named("x", example.input(0)?)],
        &["y"],
    )
}

fn dequantize(example: &Example<'_>) -> Result<NewCase> {
    let x = example.quantized("x", 0, example.attribute("axis").unwrap_or(1))?;
    example.case("dequantize", Params::new(), vec![x], &["y"])
}

fn dynamic_quantize(example: &Example<'_>) -> Result<NewCase> {
    example.case(
        "dynamic_quantize",
        Params::new(),
        vec![named("x", example.input(0)?)],
        &["y", "scale", "zero_point"],
    )
}

fn qlinear_matmul(example: &Example<'_>) -> Result<NewCase> {
    let (rows, columns) = (-2, -1);
    let params = example.output_params(example.input(7)?.dtype(), 6, rows)?;
    let inputs = vec![
        example.quantized("a", 0, rows)?,
        example.quantized("b", 3, columns)?,
    ];
    example.case("qlinear_matmul", params, inputs, &["y"])
}

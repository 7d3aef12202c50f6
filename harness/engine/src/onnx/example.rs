//! One data set of a node test, as a case.

use std::collections::HashMap;

use driftcheck::DType;
use driftcheck::internals::error::Place;
use driftcheck::internals::suite::{NewCase, Within};
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Fields;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::{operations, proto, tensors};
use crate::no_case::NoCase;
use crate::operation::whole::{Whole, param};
use crate::operation::{Activations, Codes, Grid, Operation, Sums};

type Result<T> = std::result::Result<T, NoCase>;

/// Any other attribute might change the result.
const ATTRIBUTES: &str = "alpha antialias approximate auto_pad axes axis beta block_size ceil_mode \
    coordinate_transformation_mode count_include_pad cubic_coeff_a dilations epsilon exclude_outside group \
    interleaved is_causal keep_aspect_ratio_policy keepdims kernel_shape kv_num_heads mode nearest_mode \
    noop_with_empty_axes num_heads output_dtype pads precision q_num_heads qk_matmul_output_mode \
    rotary_embedding_dim saturate scale select_last_index softcap stash_type storage_order strides to transA transB";

/// What ONNX's own test runner allows.
const ONNX_TOLERANCE: Within = Within {
    abs: 1e-7,
    rel: 1e-3,
};

/// A node, and the values of one data set by name.
pub struct Example<'a> {
    pub model: Place,
    pub node: &'a proto::Node,
    pub values: HashMap<String, Tensor>,
}

/// What `node` computes, if that is one of our ops as it stands.
pub fn operation_of(node: &proto::Node, opset: i64) -> Result<Operation> {
    let unsupported = |cause| Err(NoCase::Unsupported(cause));
    if !["", "ai.onnx"].contains(&node.domain.as_str()) {
        return unsupported(format!("its operator is from the domain {}", node.domain));
    }
    let Some(operation) = operations::of(node, opset) else {
        let name = &node.op_type;
        return unsupported(format!(
            "{name} is not one of our ops, with these attributes"
        ));
    };
    let mut names = node
        .attributes
        .iter()
        .map(|attribute| attribute.name.as_str());
    match names.find(|&name| !ATTRIBUTES.split(' ').any(|known| known == name)) {
        Some(unknown) => unsupported(format!("the attribute `{unknown}` is not known")),
        None => Ok(operation),
    }
}

fn is_narrow(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::Bf16)
}

/// The quantizing ops take no 16-bit floats, and every one of those is an f32 too.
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

    /// Zero means "not set".
    fn attribute(&self, name: &str) -> Option<i64> {
        self.node.integer(name).filter(|&value| value != 0)
    }

    fn value(&self, name: Option<&String>) -> Result<&Tensor> {
        name.and_then(|name| self.values.get(name)).ok_or_else(|| {
            let (name, operator) = (
                name.map_or("an operand", String::as_str),
                &self.node.op_type,
            );
            self.model
                .error(format!("{name} of {operator} has no value"))
                .into()
        })
    }

    fn zero_points(&self, grid: &Grid) -> Result<Option<&Tensor>> {
        let name = grid.zero_point.as_ref();
        name.map(|name| self.value(Some(name))).transpose()
    }

    /// `grid` under a case file's keys. Several scales lie along `axis`.
    fn quantization(&self, grid: &Grid, axis: i64, block_size: Option<i64>) -> Result<Params> {
        let scales = self.value(grid.scale.as_ref())?;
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
        let zero_points = self.zero_points(grid)?;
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

    fn quantized(
        &self,
        name: &str,
        codes: &Codes,
        axis: i64,
        block_size: Option<i64>,
    ) -> Result<(Spec, Tensor)> {
        let (spec, tensor) = named(name, self.value(Some(&codes.codes))?);
        let settings = self.quantization(&codes.grid, axis, block_size)?;
        let read = Quantization::read(Fields::new(&[], &settings), spec.dtype, &spec.shape);
        let quantization = read.map_err(|invalid| NoCase::Unsupported(invalid.cause))?;
        Ok((
            Spec {
                quantization,
                ..spec
            },
            tensor,
        ))
    }

    fn output_params(&self, grid: &Grid, axis: i64, block_size: Option<i64>) -> Result<Params> {
        let dtype = match (self.zero_points(grid)?, self.attribute("output_dtype")) {
            (Some(zero_points), _) => zero_points.dtype(),
            (None, Some(number)) => tensors::dtype(number)?,
            (None, None) => DType::U8,
        };
        if dtype.is_float() && self.node.integer("saturate") == Some(0) {
            let cause = "it has `saturate` off, and quantize always saturates";
            return Err(NoCase::Unsupported(cause.to_string()));
        }
        let settings = std::iter::once(("dtype".to_string(), dtype.name().into()));
        let settings = settings.chain(self.quantization(grid, axis, block_size)?);
        Ok(settings
            .map(|(key, value)| (format!("output.{key}"), value))
            .collect())
    }

    /// Gives the op, its parameters, its inputs and its pinned outputs.
    pub fn to_case(&self, operation: &Operation) -> Result<NewCase> {
        let floats = |x| self.value(Some(x)).map(|x| vec![named("x", x)]);
        match operation {
            Operation::Quantize {
                x,
                grid,
                axis,
                block_size,
            } => {
                let params = self.output_params(grid, *axis, *block_size)?;
                self.attribute("precision")
                    .map_or(Ok(()), check_precision)?;
                self.case("quantize", params, floats(x)?, &["y"])
            }
            Operation::Dequantize {
                x,
                axis,
                block_size,
            } => {
                let x = self.quantized("x", x, *axis, *block_size)?;
                self.case("dequantize", Params::new(), vec![x], &["y"])
            }
            Operation::DynamicQuantize { x } => {
                let outputs = ["y", "scale", "zero_point"];
                self.case("dynamic_quantize", Params::new(), floats(x)?, &outputs)
            }
            Operation::IntegerProduct {
                a: Activations::Codes(a),
                b,
                sums: Sums::AsCodes { grid, .. },
                ..
            } => {
                let (rows, columns) = (-2, -1);
                let params = self.output_params(grid, rows, None)?;
                let inputs = vec![
                    self.quantized("a", a, rows, None)?,
                    self.quantized("b", b, columns, None)?,
                ];
                self.case("qlinear_matmul", params, inputs, &["y"])
            }
            other => self.of_floats(other),
        }
    }

    /// Only the first output is pinned, as any others are what the node keeps on the way to it.
    fn of_floats(&self, operation: &Operation) -> Result<NewCase> {
        for name in self.node.inputs.iter().filter(|name| !name.is_empty()) {
            self.value(Some(name))?;
        }
        let y = self.value(self.node.outputs.first())?;
        let Whole { mut draft, output } =
            Whole::of(operation, &self.values, y).map_err(NoCase::Unsupported)?;
        let is_cast = matches!(operation, Operation::Cast { .. });
        if is_cast && y.dtype().bits() == 8 && self.node.integer("saturate") != Some(0) {
            draft.params.push(param("saturate", true));
        }
        let built = draft
            .build()
            .map_err(|invalid| NoCase::Unsupported(invalid.cause))?;
        let pinned = output
            .apply(y, &built.outputs[0].shape)
            .map_err(NoCase::Disagrees)?;
        Ok(NewCase {
            draft,
            pinned_within: (y.dtype().is_float() && !is_cast).then_some(ONNX_TOLERANCE),
            pinned: vec![(Spec::new("y", y.dtype(), pinned.shape()), pinned)],
            ..NewCase::default()
        })
    }

    fn case(
        &self,
        op: &str,
        params: Params,
        inputs: Vec<(Spec, Tensor)>,
        outputs: &[&str],
    ) -> Result<NewCase> {
        let output = |(position, name): (usize, &&str)| {
            Ok(named(name, self.value(self.node.outputs.get(position))?))
        };
        let inputs = inputs
            .into_iter()
            .map(|(spec, tensor)| Input::given(&spec, tensor));
        Ok(NewCase {
            about: self
                .is_narrow()
                .then(|| "Its 16-bit floats are widened, exactly, to f32.".to_string()),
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
        _ => Err(NoCase::Unsupported(format!(
            "its `precision` is {}, and quantize divides in f32",
            tensors::type_name(data_type)
        ))),
    }
}

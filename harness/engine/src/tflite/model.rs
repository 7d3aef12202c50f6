//! A `.tflite` file's graphs, read by the field numbers of its schema.

use std::collections::HashMap;

use driftcheck::DType::{self, *};
use driftcheck_core::fields::Fields;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};

use super::flatbuffer::{Damage, Table};
use crate::operation::whole::param;

/// In the order of their codes.
const OPERATORS: &str = "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR \
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC \
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX \
    SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD \
    UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE \
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE \
    BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL \
    LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT \
    RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT \
    UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR \
    LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK \
    ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 \
    NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER CUMSUM CALL_ONCE \
    BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE \
    REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL \
    BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1";

const TYPES: [(i8, DType); 14] = [
    (0, F32),
    (1, F16),
    (2, I32),
    (3, U8),
    (4, I64),
    (6, U8),
    (7, I16),
    (9, I8),
    (10, F64),
    (12, U64),
    (15, U32),
    (16, U16),
    (17, I4),
    (18, Bf16),
];

pub struct Graph<'a> {
    pub tensors: Vec<Variable<'a>>,
    pub operators: Vec<Operator<'a>>,
    /// Positions among its tensors.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

/// A tensor of a graph. Its table is read when it is needed, since many may share one.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    table: Table<'a>,
    /// Empty unless it is a constant.
    pub data: &'a [u8],
}

pub struct Operator<'a> {
    /// As the schema spells it, or a custom operator's own.
    pub name: String,
    /// Positions among the graph's tensors. `None` is an input that is left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Table<'a>,
}

/// The first graph is the model's own, and the others are the bodies of its loops and branches.
pub fn read(bytes: &[u8]) -> Result<Vec<Graph<'_>>, Damage> {
    if bytes.get(4..8) != Some(b"TFL3") {
        return Err("this is not a TFLite model: it lacks the mark TFL3".to_string());
    }
    let model = Table::root(bytes)?;
    let names: Vec<String> = model
        .tables(1)?
        .into_iter()
        .map(operator_name)
        .collect::<Result<_, _>>()?;
    let buffers: Vec<&[u8]> = model
        .tables(4)?
        .into_iter()
        .map(|buffer| data_of(buffer, bytes))
        .collect::<Result<_, _>>()?;
    // Tables may share their lists, so a small file could otherwise stand for a vast graph.
    let mut entries_left = bytes.len();
    let graphs = model
        .tables(2)?
        .into_iter()
        .map(|graph| Graph::read(graph, &names, &buffers, &mut entries_left));
    match graphs.collect::<Result<Vec<_>, _>>()? {
        graphs if graphs.is_empty() => Err("this model has no graph".to_string()),
        graphs => Ok(graphs),
    }
}

/// What the signature of the first graph calls its inputs and outputs, by their positions.
pub fn signature_names(bytes: &[u8]) -> Result<HashMap<usize, String>, Damage> {
    let mut names = HashMap::new();
    for signature in Table::root(bytes)?.tables(7)? {
        if signature.scalar(4, 0_u32)? == 0 {
            for entry in [signature.tables(0)?, signature.tables(1)?].concat() {
                names.insert(entry.scalar(1, 0_u32)? as usize, entry.text(0)?);
            }
            break;
        }
    }
    Ok(names)
}

fn operator_name(code: Table<'_>) -> Result<String, Damage> {
    let number = code.scalar(3, 0_i32)?.max(code.scalar(0, 0_i8)?.into());
    Ok(match OPERATORS.split(' ').nth(number as usize) {
        Some("CUSTOM") => String::from_utf8_lossy(code.bytes(1)?)
            .chars()
            .filter(|c| !c.is_control())
            .take(80)
            .collect(),
        Some(name) => name.to_string(),
        None => format!("OPERATOR_{number}"),
    })
}

/// A large model keeps its weights after the FlatBuffer.
fn data_of<'a>(buffer: Table<'a>, file: &'a [u8]) -> Result<&'a [u8], Damage> {
    match (
        buffer.scalar(1, 0_u64)? as usize,
        buffer.scalar(2, 0_u64)? as usize,
    ) {
        (0 | 1, _) => buffer.bytes(0),
        (offset, size) => {
            let data = file.get(offset..).and_then(|rest| rest.get(..size));
            data.ok_or_else(|| {
                format!("it is truncated: some weights lie at byte {offset} and beyond")
            })
        }
    }
}

impl<'a> Graph<'a> {
    fn read(
        graph: Table<'a>,
        names: &[String],
        buffers: &[&'a [u8]],
        entries_left: &mut usize,
    ) -> Result<Self, Damage> {
        let damaged = |what: &str, number: i64| format!("it is damaged: it has no {what} {number}");
        let mut spend = |entries: usize| {
            *entries_left = entries_left
                .checked_sub(entries + 1)
                .ok_or("it is damaged: it lists more than it has room for")?;
            Ok::<_, Damage>(())
        };
        let mut tensors = Vec::new();
        for table in graph.tables(0)? {
            spend(0)?;
            let buffer = table.scalar(2, 0_u32)?;
            let data = buffers
                .get(buffer as usize)
                .copied()
                .or((buffer == 0).then_some(&[]));
            tensors.push(Variable {
                table,
                data: data.ok_or_else(|| damaged("buffer", buffer.into()))?,
            });
        }
        let position = |number: i32| {
            usize::try_from(number)
                .ok()
                .filter(|&at| at < tensors.len())
                .ok_or_else(|| damaged("tensor", number.into()))
        };
        let mut operators = Vec::new();
        for table in graph.tables(3)? {
            let (code, inputs, outputs) = (
                table.scalar(0, 0_u32)?,
                table.list::<i32>(1)?,
                table.list::<i32>(2)?,
            );
            spend(inputs.len() + outputs.len())?;
            let input = |number| (number != -1).then(|| position(number)).transpose();
            operators.push(Operator {
                name: names
                    .get(code as usize)
                    .ok_or_else(|| damaged("operator code", code.into()))?
                    .clone(),
                inputs: inputs.into_iter().map(input).collect::<Result<_, _>>()?,
                outputs: outputs
                    .into_iter()
                    .map(position)
                    .collect::<Result<_, _>>()?,
                options: table.table(4)?,
            });
        }
        let mut positions = |field| {
            let numbers = graph.list::<i32>(field)?;
            spend(numbers.len())?;
            numbers.into_iter().map(position).collect::<Result<_, _>>()
        };
        Ok(Self {
            inputs: positions(1)?,
            outputs: positions(2)?,
            tensors,
            operators,
        })
    }
}

/// Why a tensor or a layer cannot be used: the file is at fault, or we have nothing for it.
pub enum Hindrance {
    Damage(Damage),
    Unfit(String),
}

impl From<Damage> for Hindrance {
    fn from(damage: Damage) -> Self {
        Self::Damage(damage)
    }
}

impl Variable<'_> {
    pub fn name(self) -> Result<String, Damage> {
        self.table.text(3)
    }

    pub fn is_boolean(self) -> Result<bool, Damage> {
        Ok(self.table.scalar(1, 0_i8)? == 6)
    }

    /// For each axis, whether it may be given another length. It is empty if none may.
    pub fn open_axes(self) -> Result<Vec<bool>, Damage> {
        Ok(self
            .table
            .list::<i32>(7)?
            .into_iter()
            .map(|length| length < 0)
            .collect())
    }

    /// Its type and shape, under the name `name`.
    pub fn unquantized(self, name: &str) -> Result<Spec, Hindrance> {
        let number = self.table.scalar(1, 0_i8)?;
        let dtype = TYPES
            .iter()
            .find(|(known, _)| *known == number)
            .map(|(_, dtype)| *dtype);
        let dtype = dtype.ok_or_else(|| {
            Hindrance::Unfit(format!("it has a tensor of TFLite's type {number}"))
        })?;
        let shape: Result<Vec<usize>, _> = self
            .table
            .list::<i32>(0)?
            .into_iter()
            .map(usize::try_from)
            .collect();
        let shape = shape.map_err(|_| {
            Hindrance::Unfit("it has a tensor whose shape is not fixed".to_string())
        })?;
        element_count(&shape).map_err(Hindrance::Unfit)?;
        if self.table.has(6)? {
            return Err(Hindrance::Unfit("its weights are sparse".to_string()));
        }
        Ok(Spec::new(name, dtype, &shape))
    }

    pub fn spec(self, name: &str) -> Result<Spec, Hindrance> {
        let spec = self.unquantized(name)?;
        let settings = if spec.dtype.is_float() {
            Params::new()
        } else {
            self.quantization()?
        };
        let quantization = Quantization::read(Fields::new(&[], &settings), spec.dtype, &spec.shape);
        Ok(Spec {
            quantization: quantization.map_err(|invalid| Hindrance::Unfit(invalid.cause))?,
            ..spec
        })
    }

    /// Under a case file's keys.
    fn quantization(self) -> Result<Params, Hindrance> {
        let table = self.table.table(4)?;
        if table.has(5)? {
            return Err(Hindrance::Unfit(
                "it has a quantization of its own kind".to_string(),
            ));
        }
        let (scales, zero_points) = (table.list::<f32>(2)?, table.list::<i64>(3)?);
        let mut params = match scales[..] {
            [] => return Ok(Params::new()),
            [scale] => vec![param("scale", scale)],
            _ => vec![
                param("scale", Value::list(scales)),
                param("axis", table.scalar(6, 0_i32)?),
            ],
        };
        params.extend(match zero_points[..] {
            [] => None,
            [first, ..] if zero_points.iter().all(|&other| other == first) => {
                Some(param("zero_point", first))
            }
            _ => Some(param("zero_point", Value::list(zero_points))),
        });
        Ok(params)
    }

    /// Its elements, if it is a constant.
    pub fn constant(self, spec: &Spec) -> Result<Option<Tensor>, Damage> {
        if self.data.is_empty() {
            return Ok(None);
        }
        let needed = stored_bytes(spec);
        let Some(data) = self.data.get(..needed) else {
            return Err(format!(
                "it is damaged: `{}` has {} bytes, and needs {needed}",
                self.name()?,
                self.data.len()
            ));
        };
        Ok(elements(spec, data))
    }
}

pub fn stored_bytes(spec: &Spec) -> usize {
    (spec.element_count() * spec.dtype.bits() as usize).div_ceil(8)
}

/// `data` has the `stored_bytes` of a constant.
pub fn elements(spec: &Spec, data: &[u8]) -> Option<Tensor> {
    match spec.dtype {
        I4 => Some(crate::onnx::tensors::unpack_nibbles(I4, &spec.shape, data)),
        _ => Tensor::from_bytes(spec.dtype, &spec.shape, data),
    }
}

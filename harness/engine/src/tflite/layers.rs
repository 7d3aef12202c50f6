//! Which of our ops each TFLite operator is.

use driftcheck::DType;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::flatbuffer::Table;
use super::model::{Graph, Hindrance, Operator};
use crate::operation::whole::param;

const ONLY_MOVING: &str = "BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CALL_ONCE CONCATENATION DENSIFY DEPTH_TO_SPACE \
    DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EXPAND_DIMS FILL GATHER GATHER_ND IF MIRROR_PAD PACK PAD PADV2 RANK \
    RESHAPE REVERSE_V2 SELECT SELECT_V2 SHAPE SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE \
    STRIDED_SLICE TILE TRANSPOSE UNPACK WHILE ZEROS_LIKE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE";

/// The operators that are a function of ours, when they take floats.
const FUNCTIONS: [(&str, &str); 10] = [
    ("ABS", "abs"),
    ("COS", "cos"),
    ("EXP", "exp"),
    ("GELU", "gelu"),
    ("LOG", "log"),
    ("LOGISTIC", "sigmoid"),
    ("RSQRT", "rsqrt"),
    ("SIN", "sin"),
    ("SQRT", "sqrt"),
    ("TANH", "tanh"),
];

type Result<T> = std::result::Result<T, Hindrance>;

/// An operator as one of our ops.
#[derive(Clone)]
pub struct Layer {
    pub op: &'static str,
    pub params: Params,
    pub inputs: Vec<(Spec, Source)>,
}

#[derive(Clone)]
pub enum Source {
    /// A position among the graph's tensors.
    Tensor(usize),
    /// What the op takes where the operator has something else or nothing, such as a bias of zeros.
    Made(Tensor),
}

fn unfit<T>(why: impl Into<String>) -> Result<T> {
    Err(Hindrance::Unfit(why.into()))
}

/// Whether it does no arithmetic at run time.
pub fn only_moves(graph: &Graph<'_>, operator: &Operator<'_>) -> bool {
    let is_constant =
        |input: &Option<usize>| input.is_some_and(|at| !graph.tensors[at].data.is_empty());
    let unpacks_weights = operator.name == "DEQUANTIZE" && operator.inputs.iter().all(is_constant);
    let is_float = |input: &Option<usize>| {
        input.is_some_and(|at| {
            graph.tensors[at]
                .unquantized("x")
                .is_ok_and(|x| x.dtype.is_float())
        })
    };
    let only_clamps = operator.name.starts_with("RELU") && operator.inputs.iter().all(is_float);
    unpacks_weights || only_clamps || ONLY_MOVING.split(' ').any(|name| name == operator.name)
}

struct Reader<'a> {
    graph: &'a Graph<'a>,
    operator: &'a Operator<'a>,
    options: Table<'a>,
    y: Spec,
}

impl Layer {
    pub fn of(graph: &Graph<'_>, operator: &Operator<'_>) -> Result<Self> {
        let &[output] = &operator.outputs[..] else {
            return unfit("no op of ours has its outputs");
        };
        let reader = Reader {
            graph,
            operator,
            options: operator.options,
            y: graph.tensors[output].spec("y")?,
        };
        reader.layer()
    }

    /// Whether it takes floats, and has weights that are codes. Our layers do not.
    pub fn is_mixed(&self) -> bool {
        matches!(&self.inputs[..], [(x, _), (weights, _), _] if x.dtype.is_float() && !weights.dtype.is_float())
    }

    /// Whether its weights are codes around zero.
    pub fn is_symmetric(&self) -> bool {
        let codings = self.inputs[1].0.quantization.iter();
        codings
            .flat_map(|known| &known.zero_points)
            .all(|&zero| zero == 0)
    }

    /// A mixed layer becomes `matmul_nbits`.
    pub fn into_one_op(mut self) -> Result<Self> {
        if !self.is_mixed() {
            return Ok(self);
        }
        let weights = &self.inputs[1].0;
        let (&[channels, depth], "fully_connected", true) =
            (&weights.shape[..], self.op, self.is_symmetric())
        else {
            return unfit("it convolves floats with quantized weights");
        };
        let scales = Tensor::from_values(DType::F32, &[channels, 1], |channel| {
            weights.scale(channel * depth)
        });
        for ((spec, _), name) in self.inputs.iter_mut().zip(["a", "b"]) {
            *spec = Spec::new(name, spec.dtype, &spec.shape);
        }
        self.inputs.insert(
            2,
            (
                Spec::new("block_scales", DType::F32, scales.shape()),
                Source::Made(scales),
            ),
        );
        self.params.push(param("block_size", depth as i64));
        Ok(Self {
            op: "matmul_nbits",
            ..self
        })
    }
}

impl Reader<'_> {
    fn input(&self, position: usize, name: &str) -> Result<(Spec, Source)> {
        match self.operator.inputs.get(position) {
            Some(&Some(at)) => Ok((self.graph.tensors[at].spec(name)?, Source::Tensor(at))),
            _ => Err(format!(
                "it is damaged: a {} lacks its input {position}",
                self.operator.name
            )
            .into()),
        }
    }

    fn constant(&self, position: usize) -> Result<Tensor> {
        let (spec, Source::Tensor(at)) = self.input(position, "constant")? else {
            unreachable!("an input is a tensor of the graph");
        };
        self.graph.tensors[at].constant(&spec)?.map_or_else(
            || unfit(format!("its input {position} is not a constant")),
            Ok,
        )
    }

    fn of_inputs(&self, op: &'static str, names: &[&str], params: Params) -> Result<Layer> {
        let inputs = names
            .iter()
            .enumerate()
            .map(|(position, name)| self.input(position, name));
        Ok(Layer {
            op,
            params,
            inputs: inputs.collect::<Result<_>>()?,
        })
    }

    /// The parameter `output`, if that is quantized.
    fn output(&self) -> Params {
        let quantization = self.y.quantization.iter();
        quantization
            .flat_map(|known| {
                [
                    vec![param("output.dtype", self.y.dtype.name())],
                    known.params_of("output"),
                ]
                .concat()
            })
            .collect()
    }

    fn activation(&self, field: usize) -> Result<Params> {
        match self.options.scalar(field, 0_u8)? {
            0 => Ok(Params::new()),
            number @ 1..=3 => Ok(vec![param(
                "activation",
                ["relu", "relu_n1_to_1", "relu6"][usize::from(number) - 1],
            )]),
            _ => unfit("its activation is not a clamp"),
        }
    }

    /// The width is in the field `first`, and the height in the next.
    fn pair(&self, key: &str, first: usize, default: i32) -> Result<(String, Value)> {
        let [width, height] = [first, first + 1].map(|field| self.options.scalar(field, default));
        Ok(param(key, Value::list([height?, width?])))
    }

    fn window(&self, last: (String, Value)) -> Result<Params> {
        let padding = if self.options.flag(0)? {
            "valid"
        } else {
            "same"
        };
        Ok(vec![
            param("padding", padding),
            self.pair("stride", 1, 0)?,
            last,
        ])
    }

    fn layer(&self) -> Result<Layer> {
        let (name, is_float) = (self.operator.name.as_str(), self.y.dtype.is_float());
        let clamped = |field| Ok::<_, Hindrance>([self.output(), self.activation(field)?].concat());
        match name {
            "CONV_2D" => self.with_weights(
                "conv2d",
                [self.window(self.pair("dilation", 4, 1)?)?, clamped(3)?].concat(),
            ),
            "DEPTHWISE_CONV_2D" => self.with_weights(
                "depthwise_conv2d",
                [self.window(self.pair("dilation", 5, 1)?)?, clamped(4)?].concat(),
            ),
            "FULLY_CONNECTED" if self.options.flag(1)? => unfit("its weights are shuffled"),
            "FULLY_CONNECTED" => self.with_weights("fully_connected", clamped(0)?),
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => {
                let op = if name == "MAX_POOL_2D" {
                    "max_pool"
                } else {
                    "average_pool"
                };
                self.keeping_codes(
                    op,
                    [
                        self.window(self.pair("filter", 3, 0)?)?,
                        self.activation(5)?,
                    ]
                    .concat(),
                )
            }
            "RESIZE_BILINEAR" => self.resize("linear", 2),
            "RESIZE_NEAREST_NEIGHBOR" => self.resize("nearest", 0),
            "ADD" => self.of_inputs("add", &["a", "b"], clamped(0)?),
            "MUL" => self.of_inputs("multiply", &["a", "b"], clamped(0)?),
            "PRELU" if is_float => self.of_inputs("prelu", &["x", "alpha"], Params::new()),
            "DIV" if is_float && !self.options.flag(0)? => {
                self.of_inputs("divide", &["a", "b"], Params::new())
            }
            "BATCH_MATMUL" if is_float && !self.options.flag(0)? && !self.options.flag(1)? => {
                self.of_inputs("matmul", &["a", "b"], Params::new())
            }
            "SOFTMAX" => {
                let beta = Some(self.options.scalar(0, 0.0_f32)?).filter(|&beta| beta != 1.0);
                self.of_inputs(
                    "softmax",
                    &["x"],
                    [
                        self.output(),
                        Vec::from_iter(beta.map(|beta| param("beta", beta))),
                    ]
                    .concat(),
                )
            }
            "ARG_MAX" => {
                let axis = self.constant(1)?.values().next().unwrap_or(0.0) as i64;
                let is_last = axis + 1 == self.input(0, "x")?.0.shape.len() as i64;
                let params = vec![
                    param("axis", if is_last { -1 } else { axis }),
                    param("output.dtype", self.y.dtype.name()),
                ];
                self.of_inputs("argmax", &["x"], params)
            }
            "MEAN" if is_float => {
                let axes = Value::list(self.constant(1)?.values().map(|axis| axis as i64));
                self.of_inputs(
                    "reduce_mean",
                    &["x"],
                    vec![
                        param("axes", axes),
                        param("keep_dims", self.options.flag(0)?),
                    ],
                )
            }
            "MEAN" => unfit("on codes it rounds twice, where reduce_mean rounds once"),
            "RELU" | "RELU6" | "RELU_N1_TO_1" if !is_float => {
                let activation = vec![param("activation", name.to_lowercase().as_str())];
                self.of_inputs("requantize", &["x"], [self.output(), activation].concat())
            }
            "QUANTIZE" if self.input(0, "x")?.0.dtype.is_float() => self.of_inputs(
                "quantize",
                &["x"],
                [self.output(), vec![param("rounding", "half_away")]].concat(),
            ),
            "QUANTIZE" => self.of_inputs("requantize", &["x"], self.output()),
            "DEQUANTIZE" => self.of_inputs("dequantize", &["x"], Params::new()),
            _ => match FUNCTIONS.iter().find(|(known, _)| *known == name) {
                Some((_, op)) if is_float => {
                    let is_tanh_form = name == "GELU" && self.options.flag(0)?;
                    self.of_inputs(
                        op,
                        &["x"],
                        Vec::from_iter(is_tanh_form.then(|| param("approximate", "tanh"))),
                    )
                }
                _ => unfit(format!("no op of ours is {name} of {}", self.y.dtype)),
            },
        }
    }

    /// For an op whose output has its input's quantization.
    fn keeping_codes(&self, op: &'static str, params: Params) -> Result<Layer> {
        let layer = self.of_inputs(op, &["x"], params)?;
        let coding = |spec: &Spec| (spec.dtype, spec.scale(0), spec.zero_point(0));
        if coding(&layer.inputs[0].0) == coding(&self.y) {
            Ok(layer)
        } else {
            unfit("its output is quantized unlike its input")
        }
    }

    /// `field` is that of `align_corners`, and the next is that of `half_pixel_centers`.
    fn resize(&self, mode: &str, field: usize) -> Result<Layer> {
        let coordinates = match (self.options.flag(field)?, self.options.flag(field + 1)?) {
            (false, false) => "asymmetric",
            (true, false) => "align_corners",
            (false, true) => "half_pixel",
            (true, true) => return unfit("it both aligns corners and centres pixels"),
        };
        let size = Value::list(
            self.y
                .shape
                .iter()
                .skip(1)
                .take(2)
                .map(|&length| length as i64),
        );
        self.keeping_codes(
            "resize",
            vec![
                param("size", size),
                param("mode", mode),
                param("coordinates", coordinates),
            ],
        )
    }

    fn with_weights(&self, op: &'static str, mut params: Params) -> Result<Layer> {
        let (mut x, weights) = (self.input(0, "x")?, self.input(1, "weights")?);
        let last = |spec: &Spec| spec.shape.last().copied().unwrap_or(1).max(1);
        let (depth, channels) = (last(&weights.0), last(&self.y));
        if op == "fully_connected" {
            x.0.shape = vec![x.0.element_count() / depth, depth];
        } else if op == "conv2d" && last(&x.0) > depth {
            params.push(param("groups", (last(&x.0) / depth) as i64));
        }
        let bias = if self.operator.inputs.get(2).is_some_and(Option::is_some) {
            // Its scale is not read, and may have underflowed.
            let at = self.operator.inputs[2].unwrap_or_default();
            (
                self.graph.tensors[at].unquantized("bias")?,
                Source::Tensor(at),
            )
        } else {
            let dtype = if x.0.dtype.is_float() {
                x.0.dtype
            } else if x.0.dtype == DType::I16 {
                DType::I64
            } else {
                DType::I32
            };
            (
                Spec::new("bias", dtype, &[channels]),
                Source::Made(Tensor::from_values(dtype, &[channels], |_| 0.0)),
            )
        };
        Ok(Layer {
            op,
            params,
            inputs: vec![x, weights, bias],
        })
    }
}

//! Which operators of ONNX and of onnxruntime are our ops, or are made of them. `import` and `trace`
//! both read nodes through this.

use super::proto::Node;
use super::tensors::BOOL;
use crate::operation::attention::{Attention, Rope};
use crate::operation::whole::param;
use crate::operation::{
    Activations, Axes, Clamp, Codes, Grid, Operation, Padding, RowOp, Size, Sums, Window,
};

/// The operators that are an elementwise op of ours, input for input.
const ELEMENTWISE: [(&str, &str); 14] = [
    ("Abs", "abs"),
    ("Add", "add"),
    ("Cos", "cos"),
    ("Div", "divide"),
    ("Erf", "erf"),
    ("Exp", "exp"),
    ("Log", "log"),
    ("Mul", "multiply"),
    ("PRelu", "prelu"),
    ("Reciprocal", "reciprocal"),
    ("Sigmoid", "sigmoid"),
    ("Sin", "sin"),
    ("Sqrt", "sqrt"),
    ("Tanh", "tanh"),
];

/// Reads a node's inputs by their positions.
struct Inputs<'a>(&'a Node);

impl Inputs<'_> {
    fn at(&self, position: usize) -> Option<String> {
        self.0.input(position).cloned()
    }

    fn grid(&self, scale: usize, zero_point: usize) -> Grid {
        Grid {
            scale: self.at(scale),
            zero_point: self.at(zero_point),
        }
    }

    /// Codes that are followed by their scale and zero point.
    fn codes(&self, position: usize) -> Option<Codes> {
        self.scattered_codes(position, self.grid(position + 1, position + 2))
    }

    fn scattered_codes(&self, position: usize, grid: Grid) -> Option<Codes> {
        let codes = self.at(position)?;
        Some(Codes { codes, grid })
    }
}

/// `opset` is the version of the standard operators that the model uses.
pub fn of(node: &Node, opset: i64) -> Option<Operation> {
    if !matches!(node.domain.as_str(), "" | "ai.onnx" | "com.microsoft") {
        return None;
    }
    elementwise(node)
        .or_else(|| along_rows(node, opset))
        .or_else(|| float_product(node))
        .or_else(|| float_convolution(node))
        .or_else(|| integer_product(node))
        .or_else(|| on_codes(node))
        .or_else(|| on_images(node))
        .or_else(|| of_transformers(node))
}

fn elementwise(node: &Node) -> Option<Operation> {
    let op = match node.op_type.as_str() {
        "Round" | "Floor" | "Ceil" => return Inputs(node).at(0).map(|x| Operation::Round { x }),
        "Cast" if node.integer("to") != Some(BOOL.into()) => {
            return Inputs(node).at(0).map(|x| Operation::Cast { x });
        }
        "Gelu" => "gelu",
        "FastGelu" if node.input(1).is_none() => "gelu",
        "Swish" if node.float("alpha").unwrap_or(1.0) == 1.0 => "silu",
        "QuickGelu" if node.float("alpha") == Some(1.0) => "silu",
        operator => {
            ELEMENTWISE
                .iter()
                .find(|(onnx_name, _)| *onnx_name == operator)?
                .1
        }
    };
    let is_tanh_form = node.op_type == "FastGelu" || node.text("approximate") == Some("tanh");
    Some(Operation::Elementwise {
        op,
        params: Vec::from_iter(is_tanh_form.then(|| param("approximate", "tanh"))),
        inputs: node
            .inputs
            .iter()
            .filter(|name| !name.is_empty())
            .cloned()
            .collect(),
    })
}

fn along_rows(node: &Node, opset: i64) -> Option<Operation> {
    let inputs = Inputs(node);
    let (x, axis) = (inputs.at(0)?, node.integer("axis"));
    let norm = |is_centred| {
        Some(Operation::Norm {
            is_centred,
            x: x.clone(),
            axes: Axes::From(axis.unwrap_or(-1)),
            epsilon: node.float("epsilon").unwrap_or(1e-5),
            scale: inputs.at(1)?,
            bias: inputs.at(2),
            added: Vec::new(),
        })
    };
    let skip_norm = |is_centred: bool| {
        Some(Operation::Norm {
            is_centred,
            x: x.clone(),
            axes: Axes::From(-1),
            epsilon: node.float("epsilon").unwrap_or(1e-12),
            scale: inputs.at(2)?,
            bias: inputs.at(3).filter(|_| is_centred),
            added: [1, 3 + usize::from(is_centred)]
                .into_iter()
                .filter_map(|at| inputs.at(at))
                .collect(),
        })
    };
    let reduced = || match (inputs.at(1), node.attribute("axes")) {
        (Some(tensor), _) => Some(Axes::InTensor(tensor)),
        (None, Some(axes)) => Some(Axes::Listed(axes.integers.clone())),
        (None, None) => (node.integer("noop_with_empty_axes") != Some(1)).then_some(Axes::From(0)),
    };
    let (op, axes) = match node.op_type.as_str() {
        "LayerNormalization" => return norm(true),
        "SimplifiedLayerNormalization" | "RMSNormalization" => return norm(false),
        "SkipLayerNormalization" => return skip_norm(true),
        "SkipSimplifiedLayerNormalization" => return skip_norm(false),
        // Before opset 13, a row of Softmax took in all the axes from the given one.
        "Softmax" if opset < 13 => (RowOp::Softmax, Axes::From(axis.unwrap_or(1))),
        "Softmax" => (RowOp::Softmax, Axes::Listed(vec![axis.unwrap_or(-1)])),
        "ReduceSum" => (RowOp::Sum, reduced()?),
        "ReduceMean" => (RowOp::Mean, reduced()?),
        "ArgMax" => {
            let params = vec![
                param("axis", axis.unwrap_or(0)),
                param("keep_dims", node.integer("keepdims") != Some(0)),
                param("last", node.flag("select_last_index")),
            ];
            return Some(Operation::Argmax { x, params });
        }
        "GlobalAveragePool" => (RowOp::Mean, Axes::From(2)),
        _ => return None,
    };
    Some(Operation::Rows { op, x, axes })
}

/// Whether the node multiplies its left operand as it is, and does not scale the result.
fn is_plain_product(node: &Node) -> bool {
    let is_off = |name| node.integer(name).unwrap_or(0) == 0;
    let is_one = |name| node.float(name).unwrap_or(1.0) == 1.0;
    ["transA", "transBatchA", "transBatchB"]
        .into_iter()
        .all(is_off)
        && ["alpha", "beta"].into_iter().all(is_one)
}

fn float_product(node: &Node) -> Option<Operation> {
    let is_product = matches!(node.op_type.as_str(), "MatMul" | "FusedMatMul" | "Gemm");
    if !is_product || !is_plain_product(node) {
        return None;
    }
    let inputs = Inputs(node);
    Some(Operation::FloatProduct {
        a: inputs.at(0)?,
        b: inputs.at(1)?,
        is_b_transposed: node.integer("transB") == Some(1),
        bias: inputs.at(2),
    })
}

fn float_convolution(node: &Node) -> Option<Operation> {
    let activation = node.text("activation");
    let is_convolution = matches!(node.op_type.as_str(), "Conv" | "FusedConv");
    if !is_convolution || activation.is_some_and(|function| function != "Relu") {
        return None;
    }
    let inputs = Inputs(node);
    Some(Operation::FloatConvolution {
        x: inputs.at(0)?,
        weights: inputs.at(1)?,
        bias: inputs.at(2),
        addend: inputs.at(3),
        clamp: activation.map_or(Clamp::None, |_| Clamp::Relu),
        window: window(node)?,
    })
}

fn integer_product(node: &Node) -> Option<Operation> {
    let inputs = Inputs(node);
    let unscaled = |zero_point| Grid {
        scale: None,
        zero_point: inputs.at(zero_point),
    };
    let (a, b, sums) = match node.op_type.as_str() {
        "MatMulInteger" => (
            Activations::Codes(inputs.scattered_codes(0, unscaled(2))?),
            inputs.scattered_codes(1, unscaled(3))?,
            Sums::Kept,
        ),
        "MatMulIntegerToFloat" => (
            Activations::Codes(inputs.scattered_codes(0, inputs.grid(2, 4))?),
            inputs.scattered_codes(1, inputs.grid(3, 5))?,
            Sums::AsFloats { bias: inputs.at(6) },
        ),
        "DynamicQuantizeMatMul" => (
            Activations::Floats(inputs.at(0)?),
            inputs.codes(1)?,
            Sums::AsFloats { bias: inputs.at(4) },
        ),
        "QLinearMatMul" => (
            Activations::Codes(inputs.codes(0)?),
            inputs.codes(3)?,
            Sums::AsCodes {
                bias: None,
                grid: inputs.grid(6, 7),
                clamp: Clamp::None,
            },
        ),
        "QGemm" if is_plain_product(node) && inputs.at(7).is_some() => (
            Activations::Codes(inputs.codes(0)?),
            inputs.codes(3)?,
            Sums::AsCodes {
                bias: inputs.at(6),
                grid: inputs.grid(7, 8),
                clamp: Clamp::None,
            },
        ),
        _ => return None,
    };
    Some(Operation::IntegerProduct {
        a,
        b,
        is_b_transposed: node.integer("transB") == Some(1),
        sums,
    })
}

fn on_codes(node: &Node) -> Option<Operation> {
    let inputs = Inputs(node);
    let axis = node.integer("axis").unwrap_or(1);
    let block_size = node.integer("block_size").filter(|&size| size != 0);
    Some(match node.op_type.as_str() {
        "QuantizeLinear" => Operation::Quantize {
            x: inputs.at(0)?,
            grid: inputs.grid(1, 2),
            axis,
            block_size,
        },
        "DequantizeLinear" => Operation::Dequantize {
            x: inputs.codes(0)?,
            axis,
            block_size,
        },
        "DynamicQuantizeLinear" => Operation::DynamicQuantize { x: inputs.at(0)? },
        "QLinearAdd" => Operation::IntegerAddition {
            a: inputs.codes(0)?,
            b: inputs.codes(3)?,
            output: inputs.grid(6, 7),
        },
        "QLinearConv" => Operation::IntegerConvolution {
            x: inputs.codes(0)?,
            weights: inputs.codes(3)?,
            output: inputs.grid(6, 7),
            bias: inputs.at(8),
            clamp: Clamp::None,
            window: window(node)?,
        },
        _ => return None,
    })
}

fn lengths(node: &Node, name: &str) -> Option<Vec<usize>> {
    let listed = node
        .attribute(name)
        .map_or(&[][..], |attribute| &attribute.integers);
    listed
        .iter()
        .map(|&length| length.try_into().ok())
        .collect()
}

fn count(node: &Node, name: &str) -> Option<usize> {
    node.integer(name).unwrap_or(0).try_into().ok()
}

fn window(node: &Node) -> Option<Window> {
    Some(Window {
        strides: lengths(node, "strides")?,
        dilations: lengths(node, "dilations")?,
        padding: match node.text("auto_pad") {
            Some("SAME_UPPER") => Padding::Same {
                is_odd_one_first: false,
            },
            Some("SAME_LOWER") => Padding::Same {
                is_odd_one_first: true,
            },
            Some("VALID") => Padding::Listed(Vec::new()),
            _ => Padding::Listed(lengths(node, "pads")?),
        },
        has_channels_last: node.flag("channels_last"),
    })
}

fn on_images(node: &Node) -> Option<Operation> {
    let x = Inputs(node).at(0)?;
    let mut params = vec![param("ceil_mode", node.flag("ceil_mode"))];
    let op = match node.op_type.as_str() {
        "Resize" => return resize(node),
        "MaxPool" | "GlobalMaxPool" => "max_pool",
        "AveragePool" => {
            params.push(param("count_padding", node.flag("count_include_pad")));
            "average_pool"
        }
        _ => return None,
    };
    Some(Operation::Pool {
        op,
        x,
        filter: lengths(node, "kernel_shape")?,
        window: window(node)?,
        params,
    })
}

fn resize(node: &Node) -> Option<Operation> {
    let inputs = Inputs(node);
    let mode = node.text("mode").unwrap_or("nearest");
    let coordinates = node
        .text("coordinate_transformation_mode")
        .unwrap_or("half_pixel");
    let is_plain = !node.flag("antialias")
        && !node.flag("exclude_outside")
        && node.float("cubic_coeff_a").unwrap_or(-0.75) == -0.75
        && node.text("keep_aspect_ratio_policy").unwrap_or("stretch") == "stretch"
        && ["half_pixel", "asymmetric", "align_corners"].contains(&coordinates);
    let mut params = vec![param("mode", mode), param("coordinates", coordinates)];
    let nearest = match node.text("nearest_mode") {
        Some("floor") => "floor",
        Some("ceil") => "ceiling",
        Some("round_prefer_ceil") => "ties_up",
        _ => "ties_down",
    };
    params.extend((mode == "nearest").then(|| param("nearest", nearest)));
    is_plain.then_some(Operation::Resize {
        x: inputs.at(0)?,
        size: inputs
            .at(3)
            .map(Size::Lengths)
            .or(inputs.at(2).map(Size::Factors))?,
        axes: node
            .attribute("axes")
            .map_or(Vec::new(), |axes| axes.integers.clone()),
        params,
    })
}

fn of_transformers(node: &Node) -> Option<Operation> {
    let inputs = Inputs(node);
    let set = |name| node.float(name).filter(|&value| value != 0.0);
    Some(
        match (node.op_type.as_str(), node.domain == "com.microsoft") {
            ("Attention", false) => Operation::Attention(Attention {
                q: inputs.at(0)?,
                k: inputs.at(1)?,
                v: inputs.at(2)?,
                heads: [count(node, "q_num_heads")?, count(node, "kv_num_heads")?],
                mask: inputs.at(3),
                past: inputs.at(4).zip(inputs.at(5)).map(Into::into),
                key_counts: inputs.at(6),
                is_causal: node.flag("is_causal"),
                scale: set("scale"),
                softcap: set("softcap"),
            }),
            ("RotaryEmbedding", is_microsofts) => {
                let [positions, cos, sin] = if is_microsofts { [1, 2, 3] } else { [3, 1, 2] };
                Operation::Rope(Rope {
                    x: inputs.at(0)?,
                    cos: inputs.at(cos)?,
                    sin: inputs.at(sin)?,
                    positions: inputs.at(positions),
                    heads: count(node, "num_heads")?,
                    is_interleaved: node.flag("interleaved"),
                })
            }
            ("MatMulNBits", true) if inputs.at(4).is_none() => Operation::BlockedProduct {
                a: inputs.at(0)?,
                b: inputs.at(1)?,
                scales: inputs.at(2)?,
                zero_points: inputs.at(3),
                bias: inputs.at(5),
                bits: node.integer("bits").unwrap_or(4).try_into().ok()?,
                block_size: count(node, "block_size")?,
            },
            _ => return None,
        },
    )
}

//! Which operators of ONNX and of onnxruntime are our ops, or are made of them. `import` and `trace`
//! both read nodes through this.

use super::proto::Node;
use super::tensors::BOOL;
use crate::operation::{Activations, Axes, Codes, Grid, Operation, RowOp, Sums, Window};

/// The operators that are an elementwise op of ours, input for input.
const ELEMENTWISE: [(&str, &str); 11] = [
    ("Abs", "abs"),
    ("Cos", "cos"),
    ("Div", "divide"),
    ("Erf", "erf"),
    ("Exp", "exp"),
    ("Log", "log"),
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
}

fn elementwise(node: &Node) -> Option<Operation> {
    let op = match node.op_type.as_str() {
        "Round" | "Floor" | "Ceil" => return Inputs(node).at(0).map(|x| Operation::Round { x }),
        "Cast" if node.integer("to") != Some(BOOL.into()) => {
            return Inputs(node).at(0).map(|x| Operation::Cast { x });
        }
        "Gelu"
            if node
                .text("approximate")
                .is_none_or(|approximation| approximation == "none") =>
        {
            "gelu"
        }
        "QuickGelu" if node.float("alpha") == Some(1.0) => "silu",
        operator => {
            ELEMENTWISE
                .iter()
                .find(|(onnx_name, _)| *onnx_name == operator)?
                .1
        }
    };
    let inputs = node.inputs.clone();
    Some(Operation::Elementwise { op, inputs })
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
        // Before opset 13, a row of Softmax took in all the axes from the given one.
        "Softmax" if opset < 13 => (RowOp::Softmax, Axes::From(axis.unwrap_or(1))),
        "Softmax" => (RowOp::Softmax, Axes::Listed(vec![axis.unwrap_or(-1)])),
        "ReduceSum" => (RowOp::Sum, reduced()?),
        "ReduceMean" => (RowOp::Mean, reduced()?),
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
        is_rectified: activation.is_some(),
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
            },
        ),
        "QGemm" if is_plain_product(node) && inputs.at(7).is_some() => (
            Activations::Codes(inputs.codes(0)?),
            inputs.codes(3)?,
            Sums::AsCodes {
                bias: inputs.at(6),
                grid: inputs.grid(7, 8),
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
            window: window(node)?,
        },
        _ => return None,
    })
}

fn window(node: &Node) -> Option<Window> {
    if node
        .text("auto_pad")
        .is_some_and(|padding| padding.starts_with("SAME"))
    {
        return None;
    }
    let first_two = |name, usual| match node
        .attribute(name)
        .map(|attribute| &attribute.integers[..])
    {
        Some(&[height, width, ..]) => Some([height.try_into().ok()?, width.try_into().ok()?]),
        _ => Some([usual; 2]),
    };
    Some(Window {
        strides: first_two("strides", 1)?,
        dilations: first_two("dilations", 1)?,
        padding_before: first_two("pads", 0)?,
        has_channels_last: node.integer("channels_last") == Some(1),
    })
}

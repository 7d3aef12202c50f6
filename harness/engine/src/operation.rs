//! What a node computes, in terms that do not depend on the model's format. Strings name tensors.

/// Integer codes, with what they stand for.
#[derive(Clone)]
pub struct Codes {
    pub codes: String,
    pub grid: Grid,
}

/// A scale and zero point, each one value or one for each channel. Without them they are 1 and 0.
#[derive(Clone)]
pub struct Grid {
    pub scale: Option<String>,
    pub zero_point: Option<String>,
}

/// The axes that an op works along. A negative one counts from the end.
#[derive(Clone)]
pub enum Axes {
    Listed(Vec<i64>),
    /// This axis, and all after it.
    From(i64),
    /// Those that a tensor lists.
    InTensor(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowOp {
    Softmax,
    Sum,
    Mean,
}

impl RowOp {
    pub fn name(self) -> &'static str {
        match self {
            Self::Softmax => "softmax",
            Self::Sum => "sum",
            Self::Mean => "reduce_mean",
        }
    }
}

/// The left operand of an integer product.
#[derive(Clone)]
pub enum Activations {
    Codes(Codes),
    /// Floats, which the node first quantizes as `dynamic_quantize` does.
    Floats(String),
}

/// What becomes of the integer sums of a product.
#[derive(Clone)]
pub enum Sums {
    Kept,
    /// They are multiplied by both scales, and a float bias is added.
    AsFloats {
        bias: Option<String>,
    },
    /// An integer bias is added, and they are rescaled to the codes of `grid`.
    AsCodes {
        bias: Option<String>,
        grid: Grid,
    },
}

/// Where the taps of a two-dimensional convolution fall. Each pair is height, then width.
#[derive(Clone)]
pub struct Window {
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub padding_before: [usize; 2],
    pub has_channels_last: bool,
}

#[derive(Clone)]
pub enum Operation {
    /// An elementwise float op of ours. Its inputs broadcast.
    Elementwise {
        op: &'static str,
        inputs: Vec<String>,
    },
    Rows {
        op: RowOp,
        x: String,
        axes: Axes,
    },
    /// `layer_norm` if it is centred and otherwise `rms_norm`, then times `scale` and plus `bias`.
    Norm {
        is_centred: bool,
        x: String,
        axes: Axes,
        epsilon: f32,
        scale: String,
        bias: Option<String>,
    },
    FloatProduct {
        a: String,
        b: String,
        is_b_transposed: bool,
        bias: Option<String>,
    },
    IntegerProduct {
        a: Activations,
        b: Codes,
        is_b_transposed: bool,
        sums: Sums,
    },
    /// In both convolutions, the weights are laid out as output channels, input channels, height,
    /// width.
    FloatConvolution {
        x: String,
        weights: String,
        bias: Option<String>,
        /// A tensor of the output's shape, which is added to it.
        addend: Option<String>,
        /// Whether negative results then become 0.
        is_rectified: bool,
        window: Window,
    },
    IntegerConvolution {
        x: Codes,
        weights: Codes,
        bias: Option<String>,
        output: Grid,
        window: Window,
    },
    IntegerAddition {
        a: Codes,
        b: Codes,
        output: Grid,
    },
    Quantize {
        x: String,
        grid: Grid,
        /// The axis along which there are several scales, if there are.
        axis: i64,
        block_size: Option<i64>,
    },
    Dequantize {
        x: Codes,
        axis: i64,
        block_size: Option<i64>,
    },
    DynamicQuantize {
        x: String,
    },
    /// Converts each element to the type of the output.
    Cast {
        x: String,
    },
    /// Rounds each float to a whole number, in any direction.
    Round {
        x: String,
    },
}

impl Operation {
    /// Whether it both takes and gives quantized codes.
    pub fn is_on_codes(&self) -> bool {
        matches!(
            self,
            Self::IntegerAddition { .. }
                | Self::IntegerConvolution { .. }
                | Self::IntegerProduct {
                    sums: Sums::AsCodes { .. },
                    ..
                }
        )
    }
}

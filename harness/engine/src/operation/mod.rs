//! What a node computes, in terms that do not depend on the model's format. Strings name tensors.

pub mod arrange;
pub mod attention;
pub mod stored_rows;
pub mod whole;

use driftcheck_core::params::Params;
use driftcheck_core::spec::Spec;

use self::attention::{Attention, Rope};
use self::stored_rows::StoredRows;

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

/// The clamp that ends a layer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clamp {
    #[default]
    None,
    Relu,
    Relu6,
    ReluN1To1,
}

impl Clamp {
    const NAMED: [(Self, &str); 3] = [
        (Self::Relu, "relu"),
        (Self::Relu6, "relu6"),
        (Self::ReluN1To1, "relu_n1_to_1"),
    ];

    /// By the `activation` among one of our ops' parameters.
    pub fn of(params: &Params) -> Self {
        let mut named = Self::NAMED.into_iter().map(|(clamp, _)| clamp);
        named
            .find(|clamp| clamp.params().iter().all(|own| params.contains(own)))
            .unwrap_or_default()
    }

    pub fn params(self) -> Params {
        let named = Self::NAMED.into_iter().filter(|(clamp, _)| *clamp == self);
        named
            .map(|(_, name)| whole::param("activation", name))
            .collect()
    }

    pub fn ends(self) -> [f64; 2] {
        match self {
            Self::None => [f64::NEG_INFINITY, f64::INFINITY],
            Self::Relu => [0.0, f64::INFINITY],
            Self::Relu6 => [0.0, 6.0],
            Self::ReluN1To1 => [-1.0, 1.0],
        }
    }

    pub fn apply(self, value: f64) -> f64 {
        let [low, high] = self.ends();
        value.clamp(low, high)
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
        clamp: Clamp,
    },
}

#[derive(Clone)]
pub enum Padding {
    /// Before each axis, and then after each. It is empty if there is none.
    Listed(Vec<usize>),
    /// Enough for an output at each stride.
    Same { is_odd_one_first: bool },
}

/// Where the taps of a filter fall. An empty list stands for a 1 on each axis.
#[derive(Clone)]
pub struct Window {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub padding: Padding,
    pub has_channels_last: bool,
}

impl Window {
    pub fn stride(&self, axis: usize) -> usize {
        self.strides.get(axis).copied().unwrap_or(1).max(1)
    }

    pub fn dilation(&self, axis: usize) -> usize {
        self.dilations.get(axis).copied().unwrap_or(1)
    }

    /// The padding before each axis and then after each, for an image and a filter of these lengths.
    pub fn pads(&self, image: &[usize], filter: &[usize]) -> Vec<usize> {
        let axes = image.len().min(filter.len());
        let pad = |at: usize| match &self.padding {
            Padding::Listed(pads) => pads.get(at).copied().unwrap_or(0),
            Padding::Same { is_odd_one_first } => {
                let axis = at % axes;
                let last_start =
                    image[axis].saturating_sub(1) / self.stride(axis) * self.stride(axis);
                let reach = filter[axis]
                    .saturating_sub(1)
                    .saturating_mul(self.dilation(axis))
                    .saturating_add(last_start + 1);
                let overhang = reach.saturating_sub(image[axis]);
                overhang / 2 + usize::from((at < axes) == *is_odd_one_first) * (overhang % 2)
            }
        };
        (0..2 * axes).map(pad).collect()
    }
}

/// The size that an image is resized to.
#[derive(Clone)]
pub enum Size {
    Lengths(String),
    Factors(String),
}

#[derive(Clone)]
pub enum Operation {
    /// An elementwise float op of ours. Its inputs broadcast.
    Elementwise {
        op: &'static str,
        params: Params,
        inputs: Vec<String>,
    },
    /// `op` is one of our pools, and `params` are those of its that are no part of the window.
    Pool {
        op: &'static str,
        x: String,
        filter: Vec<usize>,
        window: Window,
        params: Params,
    },
    Argmax {
        x: String,
        params: Params,
    },
    /// Of an image with its channels first. `size` is for `axes`, or for all if that is empty.
    Resize {
        x: String,
        size: Size,
        axes: Vec<i64>,
        params: Params,
    },
    Rope(Rope),
    Attention(Attention),
    /// Floats times weights whose codes are packed into bytes, low bits first, and padded to whole
    /// blocks.
    BlockedProduct {
        a: String,
        b: String,
        scales: String,
        zero_points: Option<String>,
        bias: Option<String>,
        bits: usize,
        block_size: usize,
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
        /// Tensors that are added to `x` first.
        added: Vec<String>,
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
    /// Each row of `x` times each row of weights. ggml first converts `x` to suit them.
    StoredProduct {
        x: String,
        weights: StoredRows,
    },
    /// One of our ops as it stands. Each input has the quantization that the op is to read.
    Layer {
        op: &'static str,
        params: Params,
        inputs: Vec<(Spec, String)>,
        /// Whether each output comes from one element of each input, once those are broadcast.
        is_pointwise: bool,
    },
    /// In each convolution, the weights are laid out as output channels, input channels, height,
    /// width. Weights of two axes are those of a layer that is fully connected.
    FloatConvolution {
        x: String,
        weights: String,
        bias: Option<String>,
        /// A tensor of the output's shape, which is added to it.
        addend: Option<String>,
        clamp: Clamp,
        window: Window,
    },
    /// Floats, with weights that are codes around zero. A kernel may quantize the floats first.
    MixedConvolution {
        x: String,
        weights: Codes,
        bias: Option<String>,
        clamp: Clamp,
        window: Window,
    },
    IntegerConvolution {
        x: Codes,
        weights: Codes,
        bias: Option<String>,
        output: Grid,
        clamp: Clamp,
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

//! What each TFLite operator computes, from the layer that `import` makes of it.

use driftcheck::DType;
use driftcheck_core::params::Params;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use crate::operation::{
    Activations, Axes, Clamp, Codes, Grid, Operation, Padding, RowOp, Sums, Window,
};
use crate::tflite::layers::{Layer, Source};
use crate::tflite::model::{Graph, Operator};
use crate::trace::graph::Derived;

/// Our ops whose outputs read more than one element of an input.
const NOT_POINTWISE: [&str; 5] = ["argmax", "average_pool", "max_pool", "resize", "softmax"];

pub struct Restating<'a> {
    graph: &'a Graph<'a>,
    operator: &'a Operator<'a>,
    /// For each tensor of the graph.
    names: &'a [String],
    pub derived: Vec<(String, Derived)>,
}

fn words(params: &Params, key: &str) -> Vec<String> {
    let found = params.iter().find(|(own, _)| own == key);
    found.map_or(Vec::new(), |(_, value)| value.words())
}

fn window(params: &Params) -> Option<Window> {
    let lengths = |key| Option::from_iter(words(params, key).iter().map(|word| word.parse().ok()));
    Some(Window {
        strides: lengths("stride")?,
        dilations: lengths("dilation")?,
        padding: match words(params, "padding") == ["same"] {
            true => Padding::Same {
                is_odd_one_first: false,
            },
            false => Padding::Listed(Vec::new()),
        },
        has_channels_last: true,
    })
}

impl<'a> Restating<'a> {
    pub fn new(graph: &'a Graph<'a>, operator: &'a Operator<'a>, names: &'a [String]) -> Self {
        Self {
            graph,
            operator,
            names,
            derived: Vec::new(),
        }
    }

    fn input(&self, position: usize) -> Option<String> {
        Some(self.names[(*self.operator.inputs.get(position)?)?].clone())
    }

    /// No tensor's name has a NUL, so this one is free.
    fn derive(&mut self, derived: Derived) -> String {
        let name = format!("\0{}", self.derived.len());
        self.derived.push((name.clone(), derived));
        name
    }

    fn grid(&mut self, spec: &Spec) -> Option<Grid> {
        let coding = spec.quantization.as_ref()?;
        let (scales, zero_points) = (&coding.scales, &coding.zero_points);
        let scales = Tensor::from_values(DType::F32, &[scales.len()], |at| scales[at].into());
        let zero_points = Tensor::from_values(DType::I64, &[zero_points.len()], |at| {
            zero_points[at] as f64
        });
        Some(Grid {
            scale: Some(self.derive(Derived::Values(scales))),
            zero_point: Some(self.derive(Derived::Values(zero_points))),
        })
    }

    fn codes(&mut self, position: usize) -> Option<Codes> {
        let at = (*self.operator.inputs.get(position)?)?;
        Some(Codes {
            codes: self.names[at].clone(),
            grid: self.grid(&self.graph.tensors[at].spec("codes").ok()?)?,
        })
    }

    pub fn operation(&mut self) -> Option<Operation> {
        let (x, y) = (
            self.input(0)?,
            self.graph.tensors[self.operator.outputs[0]]
                .spec("y")
                .ok()?,
        );
        let rows = |op, axes| {
            Some(Operation::Rows {
                op,
                x: x.clone(),
                axes,
            })
        };
        match self.operator.name.as_str() {
            "BATCH_MATMUL" => return self.product(&y),
            "MEAN" if y.dtype.is_float() => {
                return rows(RowOp::Mean, Axes::InTensor(self.input(1)?));
            }
            "SUM" if y.dtype.is_float() => return rows(RowOp::Sum, Axes::InTensor(self.input(1)?)),
            "CAST" => return Some(Operation::Cast { x }),
            "FLOOR" | "CEIL" | "ROUND" => return Some(Operation::Round { x }),
            _ => {}
        }
        let layer = Layer::of(self.graph, self.operator).ok()?;
        match layer.op {
            "conv2d" | "depthwise_conv2d" | "fully_connected" => self.convolution(&layer, &y),
            "softmax" if layer.params.is_empty() => rows(RowOp::Softmax, Axes::From(-1)),
            "quantize" => Some(Operation::Quantize {
                grid: self.grid(&y)?,
                x,
                axis: y.axis().map_or(0, |axis| axis.index as i64),
                block_size: None,
            }),
            op => {
                let named = |(spec, source)| match source {
                    Source::Tensor(at) => Some((spec, self.names[at].clone())),
                    Source::Made(_) => None,
                };
                Some(Operation::Layer {
                    op,
                    params: layer.params,
                    inputs: layer.inputs.into_iter().map(named).collect::<Option<_>>()?,
                    is_pointwise: !NOT_POINTWISE.contains(&op),
                })
            }
        }
    }

    fn product(&mut self, y: &Spec) -> Option<Operation> {
        let options = self.operator.options;
        let is_b_transposed = options
            .flag(1)
            .ok()
            .filter(|_| options.flag(0) == Ok(false))?;
        Some(match (self.codes(0), self.codes(1)) {
            (None, None) if y.dtype.is_float() => Operation::FloatProduct {
                a: self.input(0)?,
                b: self.input(1)?,
                is_b_transposed,
                bias: None,
            },
            (a, b) => Operation::IntegerProduct {
                a: Activations::Codes(a?),
                b: b?,
                is_b_transposed,
                sums: Sums::AsCodes {
                    bias: None,
                    grid: self.grid(y)?,
                    clamp: Clamp::None,
                },
            },
        })
    }

    fn convolution(&mut self, layer: &Layer, y: &Spec) -> Option<Operation> {
        let (x, stored, bias) = (self.input(0)?, self.input(1)?, self.input(2));
        let (window, clamp) = (window(&layer.params)?, Clamp::of(&layer.params));
        let filters = match layer.op {
            "conv2d" => self.derive(Derived::Permuted(stored, [0, 3, 1, 2])),
            "depthwise_conv2d" => self.derive(Derived::Permuted(stored, [3, 0, 1, 2])),
            _ => stored,
        };
        if layer.inputs[1].0.dtype.is_float() {
            return Some(Operation::FloatConvolution {
                x,
                weights: filters,
                bias,
                addend: None,
                clamp,
                window,
            });
        }
        let weights = Codes {
            codes: filters,
            ..self.codes(1)?
        };
        if layer.is_mixed() {
            return layer.is_symmetric().then_some(Operation::MixedConvolution {
                x,
                weights,
                bias,
                clamp,
                window,
            });
        }
        Some(Operation::IntegerConvolution {
            x: self.codes(0)?,
            output: self.grid(y)?,
            weights,
            bias,
            clamp,
            window,
        })
    }
}

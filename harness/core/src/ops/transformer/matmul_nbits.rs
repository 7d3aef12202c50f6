//! Floats times weights of a few bits, which have a scale for each block. Each element is rounded once.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::{DType, INFERENCE_FLOATS};
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::summation::{Layout, Place, Summation};
use crate::op::{Along, Args, Built, Op, Param, ParamKind, fact};
use crate::steps::dynamic;
use crate::steps::float_sum;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "matmul_nbits",
    summary: "Floats times weights of 2 to 8 bits with a scale for each block, rounded once.",
    inputs: &["a", "b", "block_scales"],
    optional_inputs: &["zero_points", "bias"],
    params: &[
        Param::OUTPUT,
        Param::new("block_size", ParamKind::Integer),
        Param::new("bits", ParamKind::Integer).added_later(),
        ACTIVATION,
        CLAMP,
    ],
    elementwise: false,
    build,
};

const B: usize = 1;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &INFERENCE_FLOATS)?;
    let b = args.plain("b", &[DType::I4, DType::U4, DType::I8, DType::U8])?;
    args.ensure(
        a.shape.len() == 2 && a.shape[1] > 0,
        "a",
        "have the shape [m, k], with a k above 0",
    )?;
    let (rows, depth) = (a.shape[0], a.shape[1]);
    let must = format!("have the shape [n, {depth}], since `a` is {:?}", a.shape);
    args.ensure(b.shape.len() == 2 && b.shape[1] == depth, "b", must)?;
    let columns = b.shape[0];
    let block_size = args.optional("block_size", 32, |field| {
        field.integer(1..=TENSOR_ELEMENTS as i64)
    })? as usize;
    let of_type = i64::from(b.dtype.bits());
    let bits = args.optional("bits", of_type, |field| field.integer(2..=of_type))?;
    let of_blocks = [columns, depth.div_ceil(block_size)];
    let what = "one value for each block of each row of `b`";
    args.shaped("block_scales", &INFERENCE_FLOATS, &of_blocks, what)?;
    let has_zero_points = args.has_input("zero_points");
    if has_zero_points {
        args.shaped("zero_points", &[b.dtype], &of_blocks, what)?;
    }
    let half = f64::from(1 << (bits - 1));
    let middle = if b.dtype.is_signed() { 0.0 } else { half };
    args.imply("zero_point", [middle as i64]);
    let layout = Blocked {
        rows,
        depth,
        columns,
        block_size,
        has_zero_points,
        middle,
        half,
    };
    Summation::of_layer(args, a.dtype, layout, &[rows, columns])
}

struct Blocked {
    rows: usize,
    depth: usize,
    columns: usize,
    block_size: usize,
    has_zero_points: bool,
    /// The zero point where the case gives none. The codes reach `half` below it.
    middle: f64,
    half: f64,
}

impl Blocked {
    /// The indices of the scales of the output at `index`.
    fn blocks(&self, index: usize) -> std::ops::Range<usize> {
        let count = self.depth.div_ceil(self.block_size);
        index % self.columns * count..(index % self.columns + 1) * count
    }
}

impl Layout for Blocked {
    fn depth(&self) -> usize {
        self.depth
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let [row, column] = [index / self.columns, index % self.columns].map(|at| at * self.depth);
        move |position| (Some(row + position), column + position)
    }

    fn factors<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
        with: &Behaviours,
    ) -> impl Fn(usize) -> (f64, f64) + use<'a> {
        let [row, column] = [index / self.columns, index % self.columns].map(|at| at * self.depth);
        let mut activations = Vec::from_iter((row..row + self.depth).map(|at| inputs[0].value(at)));
        dynamic::quantize(&mut activations, with);
        let coding = |block| {
            let scale = inputs[SCALES].value(block);
            let zero_point = if self.has_zero_points {
                inputs[ZERO_POINTS].value(block)
            } else {
                self.middle
            };
            (dynamic::kept_scale(scale, with), zero_point)
        };
        let codings: Vec<(f64, f64)> = self.blocks(index).map(coding).collect();
        // A kernel that keeps a running sum has turned each weight into a float of that type.
        let dequantized = float_sum::running_type(inputs[0].dtype(), with).and_then(DType::format);
        move |position| {
            let (scale, zero_point) = codings[position / self.block_size];
            let weight = (inputs[B].value(column + position) - zero_point) * scale;
            (
                activations[position],
                dequantized.map_or(weight, |format| format.round(weight)),
            )
        }
    }

    fn sources(&self, input: usize, index: usize) -> Vec<usize> {
        let line = match input {
            0 => index / self.columns,
            B => index % self.columns,
            _ => return self.blocks(index).collect(),
        };
        (line * self.depth..).take(self.depth).collect()
    }

    fn inputs(&self) -> usize {
        3 + usize::from(self.has_zero_points)
    }

    fn covers(&self, input: usize, value: f64) -> bool {
        let is_code = input == B || (input == ZERO_POINTS && self.has_zero_points);
        !is_code || (-self.half..self.half).contains(&(value - self.middle))
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        dynamic::behaviours(self.block_size)
    }

    fn along(&self) -> Option<Vec<Along>> {
        None
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.rows), fact("columns", self.columns)]
    }
}

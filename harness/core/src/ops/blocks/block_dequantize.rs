//! Blocks as the f32 values that they stand for.

use crate::behaviour::{Behaviour, Behaviours};
use crate::blocks::BlockFormat;
use crate::number::DType;
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, floats, in_runs};
use crate::spec::Spec;
use crate::steps::float::{self, FLUSH_SUBNORMALS, Float};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "block_dequantize",
    summary: "Blocks as a flat tensor of f32 values.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[Param::new("format", ParamKind::BlockFormat)],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let format = args.block_format("format")?;
    let count = args.packed("x", format)?;
    Ok(Box::new(BlockDequantize { format, count }))
}

struct BlockDequantize {
    format: &'static BlockFormat,
    count: usize,
}

impl Reference for BlockDequantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new(
            "y",
            DType::F32,
            &[self.count * self.format.values],
        )]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let float = Float::new(DType::F32, with);
        let values = |index| self.format.block(inputs[0].bytes(), index).values();
        // In every format, all but the last operation behind a value are exact in f32.
        let rounded = move |values: &Vec<f64>, position: usize| float.round(values[position]);
        floats(DType::F32, in_runs(self.format.values, values, rounded)).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        float::behaviours(DType::F32)
    }

    /// No value with an f16 scale is subnormal in f32.
    fn own_behaviours(&self) -> Vec<Behaviour> {
        if self.format.has_f16_scale() {
            vec![(&FLUSH_SUBNORMALS).into()]
        } else {
            Vec::new()
        }
    }

    fn depth(&self) -> Option<usize> {
        Some(self.format.values)
    }

    fn shares_sums(&self) -> bool {
        true
    }
}

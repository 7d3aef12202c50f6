//! f32 values as blocks, as ggml's scalar code quantizes them.

use crate::behaviour::{Behaviour, Behaviours};
use crate::blocks::{Block, BlockFormat, Quantizer};
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::Rounding;
use crate::op::{Args, Built, Correction, Formula, Op, Param, ParamKind, Reference, in_runs};
use crate::spec::Spec;
use crate::steps::block_coding::{self, BlockCoder, EXACT_EXPONENT};
use crate::steps::float::FUSED;
use crate::steps::rounding::named;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "block_quantize",
    summary: "f32 values as blocks of one of ggml's formats.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[Param::new("format", ParamKind::BlockFormat)],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let format = args.block_format("format")?;
    if format.quantizer == Quantizer::Undefined {
        return Err(args.require("format")?.error(format!(
            "{} can only be decoded: ggml searches for its scales, so no one result is right",
            format.name
        )));
    }
    let count = args.values_in_blocks("x", format)?;
    let must = format!("not give an output over the limit of {TENSOR_ELEMENTS} bytes");
    args.ensure(count * format.bytes <= TENSOR_ELEMENTS, "x", must)?;
    Ok(Box::new(BlockQuantize { format, count }))
}

struct BlockQuantize {
    format: &'static BlockFormat,
    count: usize,
}

impl Reference for BlockQuantize {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::of_blocks("y", self.format, self.count)]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let (format, coder) = (self.format, BlockCoder::new(with));
        let block = move |index| format.pack_at(&inputs[0], index, &coder);
        let byte = |block: &Block<'_>, position: usize| u64::from(block.bytes[position]);
        Formula::Outputs(vec![Box::new(in_runs(format.bytes, block, byte))])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let rounding = block_coding::behaviours_of_rounding();
        let of_scales = block_coding::behaviours_of_f16_scales();
        let own = match self.format.quantizer {
            Quantizer::AddsHalf => [rounding, of_scales, vec![(&FUSED).into()]].concat(),
            Quantizer::TiesAway => [rounding, of_scales].concat(),
            Quantizer::TiesEven => [rounding, vec![(&FUSED).into()]].concat(),
            Quantizer::Nearest | Quantizer::Undefined => {
                let ties = [Rounding::TiesAway, Rounding::TiesEven].map(named);
                [&ties[..], &[(&EXACT_EXPONENT).into()]].concat()
            }
        };
        [own, block_coding::behaviours()].concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        match self.format.quantizer {
            Quantizer::TiesAway => vec![named(Rounding::TiesAway)],
            Quantizer::TiesEven => vec![named(Rounding::TiesEven)],
            _ => Vec::new(),
        }
    }

    fn correction(&self) -> Option<Correction> {
        (self.format.quantizer == Quantizer::Nearest).then(|| Correction {
            why: "ggml rounds the peak's logarithm to f32, so a peak just below a power of two gets that power's scale",
            earlier: (&EXACT_EXPONENT).into(),
        })
    }

    fn depth(&self) -> Option<usize> {
        Some(self.format.values)
    }

    fn shares_sums(&self) -> bool {
        true
    }
}

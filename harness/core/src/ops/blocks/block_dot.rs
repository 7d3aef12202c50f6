//! The exact sum of the products of two rows of blocks, rounded once to f32.

mod adding;
mod parts;

use self::parts::Segment;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::blocks::{Block, BlockFormat, Group};
use crate::compare::{SumScale, SumScales};
use crate::number::{DType, Format};
use crate::op::leeway::{self, Leeways};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, fact, floats};
use crate::spec::Spec;
use crate::steps::{block_sum, float, float_sum};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "block_dot",
    summary: "The exact sum of the products of two rows of blocks, rounded once to f32.",
    inputs: &["a", "b"],
    optional_inputs: &[],
    params: &[
        Param::new("a_format", ParamKind::BlockFormat),
        Param::new("b_format", ParamKind::BlockFormat),
    ],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let formats = [
        args.block_format("a_format")?,
        args.block_format("b_format")?,
    ];
    let [a, b] = formats;
    if a.values != b.values {
        return Err(args.require("b_format")?.error(format!(
            "a {} block has {} values and a {} block {}, so they cannot be paired",
            a.name, a.values, b.name, b.values
        )));
    }
    let count = args.packed("a", a)?;
    let count_of_b = args.packed("b", b)?;
    args.ensure(
        count == count_of_b,
        "b",
        format!("have as many blocks as `a`, {count}, but it has {count_of_b}"),
    )?;
    Ok(Box::new(BlockDot { formats, count }))
}

struct BlockDot {
    formats: [&'static BlockFormat; 2],
    count: usize,
}

impl BlockDot {
    fn pairs<'a>(&self, inputs: &'a [Tensor]) -> impl Iterator<Item = (Block<'a>, Block<'a>)> {
        let [a, b] = self.formats;
        a.blocks(inputs[0].bytes()).zip(b.blocks(inputs[1].bytes()))
    }

    fn segments(&self, inputs: &[Tensor], with: &Behaviours) -> Vec<Segment> {
        let kept = self.pairs(inputs).take(block_sum::kept(self.count, with));
        kept.flat_map(|(a, b)| parts::segments(&a, &b, with))
            .collect()
    }

    /// The magnitude of each value, with its scaled level and its offset counted apart, as kernels
    /// multiply them.
    fn magnitudes(block: &Block<'_>) -> Vec<f64> {
        let mut magnitudes = Vec::new();
        for codes in block.codes().chunks(block.format.group_length) {
            let Group { scale, offset } = block.group_at(magnitudes.len());
            let of_code = |&code: &i64| {
                ((block.format.level)(code) as f64 * scale).abs() + offset.unwrap_or(0.0).abs()
            };
            magnitudes.extend(codes.iter().map(of_code));
        }
        magnitudes
    }

    /// Each product, with its sign and with the largest magnitude that it has on its way.
    fn widest_terms(&self, inputs: &[Tensor]) -> Vec<f64> {
        let mut terms = Vec::new();
        for (a, b) in self.pairs(inputs) {
            let magnitudes = Self::magnitudes(&a).into_iter().zip(Self::magnitudes(&b));
            let values = a.values().into_iter().zip(b.values());
            for ((size_of_a, size_of_b), (a, b)) in magnitudes.zip(values) {
                terms.push((size_of_a * size_of_b).copysign(a * b));
            }
        }
        terms
    }
}

impl Reference for BlockDot {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", DType::F32, &[])]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let with = with.clone();
        let sum = move |_| adding::total(&self.segments(inputs, &with), &with);
        floats(DType::F32, sum).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            float::behaviours_of_products(),
            float_sum::accumulators(),
            block_sum::behaviours(self.formats),
        ]
        .concat()
    }

    fn facts(&self) -> Facts {
        vec![fact("blocks", self.count)]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.count * self.formats[0].values)
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        Some(Box::new(move |_| {
            // Scaling a term rounds it as much again as adding it does.
            2.0 * leeway::of_running_sum(&self.widest_terms(inputs), working)
        }))
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let depth = self.depth()?;
        Some(Box::new(move |_| {
            let terms = self.widest_terms(inputs).into_iter();
            // Beside its additions, a term meets two scales and an offset.
            SumScale::of_sum(Format::F32, terms, 1.0, depth + 3, depth)
        }))
    }

    /// Kernels use a block's stored sums in place of its codes, so those have to agree.
    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        for ((format, input), name) in self.formats.iter().zip(inputs).zip(OP.inputs) {
            for (index, block) in format.blocks(input.bytes()).enumerate() {
                if let Some(position) = block.wrong_sums().first() {
                    return Err(format!(
                        "in block {index} of `{name}`, sum {position} is not that of its codes"
                    ));
                }
            }
        }
        Ok(())
    }
}

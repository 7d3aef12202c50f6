//! The exact sum of the products of two rows of blocks, rounded once to f32.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::blocks::{Block, BlockFormat, Group};
use crate::compare::{SumScale, SumScales};
use crate::number::{DType, Exact, Format};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, fact, floats};
use crate::spec::Spec;
use crate::steps::block_sum::{self, DROPPED_MINIMUMS, SCALES_IN_TURN, STORED_SUMS};
use crate::steps::float::{F32_PRODUCTS, FUSED};
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::integer_sum::{IntegerSum, Term};
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "block_dot",
    summary: "The exact sum of the products of two rows of blocks, rounded once to f32.",
    inputs: &["a", "b"],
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

/// A part of the sum: two floats, and the whole number that their product is multiplied by.
struct Part {
    scales: [f64; 2],
    integer: i64,
}

impl BlockDot {
    fn pairs<'a>(&self, inputs: &'a [Tensor]) -> impl Iterator<Item = (Block<'a>, Block<'a>)> {
        let [a, b] = self.formats;
        a.blocks(inputs[0].bytes()).zip(b.blocks(inputs[1].bytes()))
    }

    /// The most neighbouring values that share their scales in both formats.
    fn run_length(&self) -> usize {
        self.formats[0]
            .group_length
            .min(self.formats[1].group_length)
    }

    /// The sum as kernels form it: integer sums over each run, and then floats.
    fn parts(&self, inputs: &[Tensor], with: &Behaviours) -> Vec<Part> {
        let length = self.run_length();
        let integer_sum = IntegerSum::new(length, with);
        let mut parts = Vec::new();
        for (a, b) in self.pairs(inputs).take(block_sum::kept(self.count, with)) {
            let (a_codes, b_codes) = (a.codes(), b.codes());
            for (run, (a_codes, b_codes)) in a_codes
                .chunks(length)
                .zip(b_codes.chunks(length))
                .enumerate()
            {
                let (a_group, b_group) = (a.group_at(run * length), b.group_at(run * length));
                let term = |(&a_code, &b_code): (&i64, &i64)| Term {
                    centred: (a.format.level)(a_code) * (b.format.level)(b_code),
                    stored: a_code * b_code,
                };
                let integer = integer_sum.add(0, a_codes.iter().zip(b_codes).map(term));
                parts.push(Part {
                    scales: [a_group.scale, b_group.scale],
                    integer,
                });
                if with.has(&DROPPED_MINIMUMS) {
                    continue;
                }
                let levels = |block: &Block<'_>, codes: &[i64]| {
                    codes.iter().map(|&code| (block.format.level)(code)).sum()
                };
                if let Some(offset) = a_group.offset {
                    parts.push(if with.has(&STORED_SUMS) && b.format.name == "q8_1" {
                        Part {
                            scales: [offset, b.get("sum", 0)],
                            integer: 1,
                        }
                    } else {
                        Part {
                            scales: [offset, b_group.scale],
                            integer: levels(&b, b_codes),
                        }
                    });
                }
                if let Some(offset) = b_group.offset {
                    parts.push(Part {
                        scales: [a_group.scale, offset],
                        integer: levels(&a, a_codes),
                    });
                    parts.extend(a_group.offset.map(|first| Part {
                        scales: [first, offset],
                        integer: length as i64,
                    }));
                }
            }
        }
        parts
    }

    /// The magnitude of each value, with its scaled level and its offset counted apart, as kernels multiply them.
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
}

fn exact_sum(parts: &[Part]) -> f64 {
    let value = |part: &Part| part.scales[0] * part.scales[1] * part.integer as f64;
    let not_finite: f64 = parts
        .iter()
        .map(value)
        .filter(|value| !value.is_finite())
        .sum();
    if !not_finite.is_finite() {
        return not_finite;
    }
    let exact = |part: &Part| Exact::from(part.scales[0]) * part.scales[1] * part.integer as f64;
    parts.iter().map(exact).sum::<Exact>().round(Format::F32)
}

impl Reference for BlockDot {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", DType::F32, &[])]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let with = with.clone();
        let sum = move |_| {
            let parts = self.parts(inputs, &with);
            let Some(running) = RunningSum::chosen(DType::F32, parts.len(), &with) else {
                return exact_sum(&parts);
            };
            running.of_products(|position| {
                let Part {
                    scales: [a, b],
                    integer,
                } = parts[position];
                if with.has(&SCALES_IN_TURN) {
                    (integer as f64 * a, b)
                } else {
                    (a * b, integer as f64)
                }
            })
        };
        floats(DType::F32, sum).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let fusing = vec![(&FUSED).into(), (&F32_PRODUCTS).into()];
        [fusing, float_sum::accumulators(), block_sum::behaviours()].concat()
    }

    fn facts(&self) -> Facts {
        vec![fact("blocks", self.count)]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.count * self.formats[0].values)
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let depth = self.depth()?;
        Some(Box::new(move |_| {
            let terms = self.pairs(inputs).flat_map(|(a, b)| {
                let products = Self::magnitudes(&a)
                    .into_iter()
                    .zip(Self::magnitudes(&b))
                    .map(|(a, b)| a * b);
                let signs = a.values().into_iter().zip(b.values()).map(|(a, b)| a * b);
                products
                    .zip(signs)
                    .map(|(product, sign)| product.copysign(sign))
            });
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

//! The exact sum of the products of two rows of blocks, rounded once to f32.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::blocks::{Block, BlockFormat, Group};
use crate::compare::{SumScale, SumScales};
use crate::number::{DType, Exact, Format};
use crate::op::leeway::{self, Leeways};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, fact, floats};
use crate::spec::Spec;
use crate::steps::block_sum::{self, DROPPED_MINIMUMS, SCALES_IN_TURN, STORED_SUMS};
use crate::steps::float;
use crate::steps::float_sum::{self, RunningSum};
use crate::steps::integer_sum::{IntegerSum, Term};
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

/// A part of the sum: two floats, and the whole number that their product is multiplied by.
struct Part {
    scales: [f64; 2],
    integer: i64,
}

/// Neighbouring values of one block that share a scale and an offset.
struct Run<'a> {
    block: &'a Block<'a>,
    codes: &'a [i64],
    group: Group,
}

impl<'a> Run<'a> {
    fn of(block: &'a Block<'a>, all_codes: &'a [i64], start: usize, length: usize) -> Self {
        Self {
            block,
            codes: &all_codes[start..start + length],
            group: block.group_at(start),
        }
    }

    fn level(&self, code: i64) -> i64 {
        (self.block.format.level)(code)
    }

    fn sum_of_levels(&self) -> i64 {
        self.codes.iter().map(|&code| self.level(code)).sum()
    }
}

/// Each value is `level × scale + offset`, so a product of two has up to three parts with an offset
/// in them.
fn add_parts_of_offsets(a: &Run<'_>, b: &Run<'_>, with: &Behaviours, parts: &mut Vec<Part>) {
    let mut add = |scales, integer| parts.push(Part { scales, integer });
    if let Some(a_offset) = a.group.offset {
        if with.has(&STORED_SUMS) && b.block.format.name == "q8_1" {
            add([a_offset, b.block.get("sum", 0)], 1);
        } else {
            add([a_offset, b.group.scale], b.sum_of_levels());
        }
    }
    if let Some(b_offset) = b.group.offset {
        add([a.group.scale, b_offset], a.sum_of_levels());
        if let Some(a_offset) = a.group.offset {
            add([a_offset, b_offset], a.codes.len() as i64);
        }
    }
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
        let [lanes, run] = block_sum::split(with);
        let integer_sum = IntegerSum::new(length.div_ceil(lanes), with);
        let mut parts = Vec::new();
        for (a, b) in self.pairs(inputs).take(block_sum::kept(self.count, with)) {
            let (a_codes, b_codes) = (a.codes(), b.codes());
            for start in (0..a_codes.len()).step_by(length) {
                let a = Run::of(&a, &a_codes, start, length);
                let b = Run::of(&b, &b_codes, start, length);
                let term = |(&a_code, &b_code): (&i64, &i64)| Term {
                    centred: a.level(a_code) * b.level(b_code),
                    stored: a_code * b_code,
                };
                for lane in 0..lanes {
                    let pairs = a.codes.iter().zip(b.codes).enumerate();
                    let own = pairs.filter(|(position, _)| position / run % lanes == lane);
                    parts.push(Part {
                        scales: [a.group.scale, b.group.scale],
                        integer: integer_sum.add(0, own.map(|(_, pair)| term(pair))),
                    });
                }
                if !with.has(&DROPPED_MINIMUMS) {
                    add_parts_of_offsets(&a, &b, with, &mut parts);
                }
            }
        }
        parts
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
        [
            float::behaviours_of_products(),
            float_sum::accumulators(),
            block_sum::behaviours(),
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

//! The exact mean over `axes`, rounded once.

use super::Behaviour::*;
use super::spec::read_axis;
use super::steps::codes::{self, Coder, UP_TO_16_BITS};
use super::steps::float::Float;
use super::{Args, Behaviours, Built, Op, Reference, Spec};
use crate::number::{DType, Exact, Format, Rounding};
use crate::params::Value;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "reduce_mean",
    inputs: &["x"],
    params: &["axes", "keep_dims", "output"],
    elementwise: false,
    build,
};

/// Some of a tensor's dimensions, innermost first, each as its length and stride.
struct Dims(Vec<(usize, usize)>);

impl Dims {
    fn count(&self) -> usize {
        self.0.iter().map(|&(length, _)| length).product()
    }

    fn offset(&self, mut index: usize) -> usize {
        self.0.iter().fold(0, |offset, &(length, stride)| {
            let along = index % length;
            index /= length;
            offset + along * stride
        })
    }
}

struct ReduceMean {
    x: Spec,
    y: Spec,
    kept: Dims,
    reduced: Dims,
}

fn build(args: &mut Args<'_>) -> Built {
    let is_float = args.dtype_of("x").is_float();
    let floats = [DType::F16, DType::Bf16, DType::F32, DType::F64];
    let x = if is_float {
        args.plain("x", &floats)?
    } else {
        args.per_tensor("x", &UP_TO_16_BITS)?
    };

    let node = args.require("axes")?;
    let (written, axes): (Vec<i64>, Vec<usize>) = node
        .list(|axis| read_axis(axis, x.shape.len()))?
        .into_iter()
        .unzip();
    if axes.is_empty() {
        return Err(node.error("`axes` must name at least one axis"));
    }
    if let Some(repeated) = (1..axes.len()).find(|&at| axes[..at].contains(&axes[at])) {
        return Err(node.error(format!("axis {} is repeated in `axes`", axes[repeated])));
    }
    args.send("axes", Value::list(written));
    let keep_dims = args.flag("keep_dims")?;

    let dims = |reduced: bool| {
        let chosen = (0..x.shape.len())
            .rev()
            .filter(|axis| axes.contains(axis) == reduced);
        Dims(
            chosen
                .map(|axis| (x.shape[axis], x.shape[axis + 1..].iter().product()))
                .collect(),
        )
    };
    let (kept, reduced) = (dims(false), dims(true));
    args.ensure(
        reduced.count() > 0,
        "x",
        "have something to average along `axes`",
    )?;
    let length = |(axis, &length)| {
        if axes.contains(&axis) {
            keep_dims.then_some(1)
        } else {
            Some(length)
        }
    };
    let shape: Vec<usize> = x.shape.iter().enumerate().filter_map(length).collect();
    let y = if is_float {
        args.plain_output(x.dtype, &shape)?
    } else {
        args.output(&UP_TO_16_BITS, &shape)?
    };
    Ok(Box::new(ReduceMean {
        x,
        y,
        kept,
        reduced,
    }))
}

impl ReduceMean {
    /// The elements of `x` that the output at `index` is the mean of, in row-major order.
    fn group(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        let first = self.kept.offset(index);
        (0..self.reduced.count()).map(move |member| first + self.reduced.offset(member))
    }

    fn float_mean(&self, x: &Tensor, index: usize, with: Behaviours) -> f64 {
        let (float, count) = (Float::new(self.y.dtype, with), self.reduced.count() as f64);
        let values = self.group(index).map(|at| x.value(at));
        match Float::accumulator(with) {
            Some(running) => running_mean(running, values),
            None if with.has(Reciprocal) => {
                float.exact_mean(values.map(|value| (value, float.reciprocal(count))), 1.0)
            }
            None => float.exact_mean(values.map(|value| (value, 1.0)), count),
        }
    }

    fn centred(&self, x: &Tensor, index: usize, with: Behaviours) -> Vec<i64> {
        self.group(index)
            .map(|at| codes::read(x, at, with) - self.x.affine(0).1)
            .collect()
    }

    /// The mean in steps of the output, as a numerator and a denominator.
    fn exact_steps(&self, centred: &[i64], with: Behaviours) -> (Exact, Exact) {
        let sum = Exact::from(centred.iter().sum::<i64>() as f64) * self.x.affine(0).0;
        let (count, scale, float) = (centred.len() as f64, self.y.affine(0).0, Float::f32(with));
        if with.has(Reciprocal) {
            (
                sum * float.reciprocal(count) * float.reciprocal(scale).min(f32::MAX.into()),
                1.0.into(),
            )
        } else {
            (sum, Exact::from(count) * scale)
        }
    }

    fn quantized_mean(&self, centred: &[i64], with: Behaviours) -> i128 {
        let (scale, zero_point) = self.y.affine(0);
        let coder = Coder {
            dtype: self.y.dtype,
            zero_point,
            rounding: Rounding::TiesEven,
            with,
        };
        let in_float = |running: Float, codes: &[i64]| {
            running_mean(
                running,
                codes
                    .iter()
                    .map(|&code| Float::f32(with).multiply(code as f64, self.x.affine(0).0)),
            )
        };
        if with.has(Staged) {
            let running = Float::accumulator(with).unwrap_or(Float::f32(with));
            let coder = Coder {
                rounding: Rounding::TiesAway,
                ..coder
            };
            let rows = centred.chunks(self.reduced.0[0].0);
            let first_stage: Vec<i128> = rows
                .map(|row| coder.quotient(in_float(running, row), scale))
                .collect();
            return self.reduced.0[1..]
                .iter()
                .fold(first_stage, |stage, &(length, _)| {
                    stage
                        .chunks(length)
                        .map(|row| row.iter().sum::<i128>() / length as i128)
                        .collect()
                })[0];
        }
        if let Some(running) = Float::accumulator(with) {
            return coder.quotient(in_float(running, centred), scale);
        }
        let (above, below) = self.exact_steps(centred, with);
        if with.has(ZeroPointFirst) {
            return coder.steps(above.over(&below, Format::F32));
        }
        codes::from_rounded(
            above.over_to_integer(&below, with.rounding(coder.rounding)),
            zero_point,
            coder.dtype,
            with,
        )
    }
}

fn running_mean(running: Float, values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| {
        (running.add(sum, running.round(value)), count + 1.0)
    });
    running.divide(sum, count)
}

impl Reference for ReduceMean {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        if self.y.dtype.is_float() {
            self.y
                .floats(|index| self.float_mean(&inputs[0], index, with))
                .into()
        } else {
            self.y
                .codes(|index| self.quantized_mean(&self.centred(&inputs[0], index, with), with))
                .into()
        }
    }

    fn behaviours(&self) -> Behaviours {
        let summing = Behaviours::of([Reciprocal, F32Accumulate, F16Accumulate]);
        if self.y.dtype.is_float() {
            return summing.and([FlushSubnormals]);
        }
        let rounding =
            Behaviours::roundings_but(Rounding::TiesEven).and([ZeroPointFirst, Wrap, Staged]);
        summing.union(rounding).and(codes::char_sign(&[&self.x]))
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        (!self.y.dtype.is_float()).then(|| {
            let centred = self.centred(&inputs[0], index, Behaviours::NONE);
            let (scale, zero_point) = self.y.affine(0);
            centred.iter().sum::<i64>() as f64 * self.x.affine(0).0 / (centred.len() as f64 * scale)
                + zero_point as f64
        })
    }

    fn lever(&self, _: usize, index: usize) -> Option<usize> {
        self.group(index)
            .next()
            .filter(|_| !self.y.dtype.is_float())
    }
}

//! TensorFlow's FakeQuant: `x`, moved to the nearest of the levels between a nudged `min` and
//! `max`.

use crate::behaviour::{Behaviour, Behaviours};
use crate::fields::Result;
use crate::number::DType::F32;
use crate::number::Rounding;
use crate::op::{Args, Built, Formula, Grid, Op, Param, ParamKind, Reference, Unrounded, floats};
use crate::params::Value;
use crate::spec::Spec;
use crate::steps::codes::FROM_LOWEST_LEVEL;
use crate::steps::division::{self, TRUE_DIVISION};
use crate::steps::float::{self, FUSED, Float};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "fake_quant",
    summary: "TensorFlow's FakeQuant: each value, moved to the nearest quantized level.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::new("min", ParamKind::NumberOrNumbers),
        Param::new("max", ParamKind::NumberOrNumbers),
        Param::new("num_bits", ParamKind::Integer),
        Param::new("narrow_range", ParamKind::Flag),
    ],
    elementwise: true,
    build,
};

struct FakeQuant {
    shape: Vec<usize>,
    /// One, or one for each place on the last axis. `None` where `min` and `max` are both 0.
    channels: Vec<Option<Levels>>,
}

/// How a kernel turns a value into a number of steps.
struct Method {
    float: Float,
    /// It divides by the scale, where the definition multiplies by the inverse.
    divides: bool,
    /// It counts from the lowest level, where the definition counts from zero.
    counts_from_lowest: bool,
}

impl Method {
    fn new(with: &Behaviours) -> Self {
        Self {
            float: Float::f32(with),
            divides: with.has(&TRUE_DIVISION),
            counts_from_lowest: with.has(&FROM_LOWEST_LEVEL),
        }
    }
}

#[derive(Clone, Copy)]
struct Levels {
    scale: f32,
    /// The number of steps divided by the width, which is not always the reciprocal of `scale`.
    inverse: f32,
    lowest: f32,
    highest: f32,
}

impl Levels {
    /// The levels numbered `low` to `high`, moved so that one of them is exactly zero.
    fn nudged(min: f32, max: f32, low: f32, high: f32) -> Self {
        let width = max - min;
        let scale = width / (high - low);
        let zero_point = (low - min / scale).round().clamp(low, high);
        Self {
            scale,
            inverse: (high - low) / width,
            lowest: (low - zero_point) * scale,
            highest: (high - zero_point) * scale,
        }
    }

    /// How many steps `x` lies from the level that `method` counts from, before rounding.
    fn steps(self, x: f64, method: &Method) -> f64 {
        let float = &method.float;
        let lowest = f64::from(self.lowest);
        let inverse = if float.uses_reciprocal() {
            float.reciprocal(self.scale.into())
        } else {
            self.inverse.into()
        };
        let zero_level = if method.counts_from_lowest {
            0.0
        } else {
            float.multiply_add(-lowest, inverse, 0.5).floor()
        };
        let above_lowest = float.add(x.clamp(lowest, self.highest.into()), -lowest);
        if method.divides {
            float.add(float.quotient(above_lowest, self.scale.into()), -zero_level)
        } else {
            float.multiply_add(above_lowest, inverse, -zero_level)
        }
    }
}

fn read_bounds(args: &mut Args<'_>, key: &str, x: &Spec) -> Result<Vec<f32>> {
    let field = args.require(key)?;
    let bounds = field.one_or_list(|bound| Ok(bound.float(F32)? as f32))?;
    if !field.is_list() {
        args.send(key, bounds[0]);
    } else if x.shape.last() == Some(&bounds.len()) {
        args.send(key, Value::list(bounds.clone()));
    } else {
        return Err(field.expected(format!(
            "one number, or one for each place on the last axis of {:?}",
            x.shape
        )));
    }
    Ok(bounds)
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[F32])?;
    let mins = read_bounds(args, "min", &x)?;
    let maxes = read_bounds(args, "max", &x)?;
    if mins.len() != maxes.len() {
        return Err(args.error("`min` and `max` must both be numbers, or both lists"));
    }
    let bits: i32 = args.optional("num_bits", 8, |field| field.integer(2..=16))?;
    let high = ((1 << bits) - 1) as f32;
    let low = if args.flag("narrow_range")? { 1.0 } else { 0.0 };

    let mut channels = Vec::new();
    for (min, max) in mins.into_iter().zip(maxes) {
        if min == 0.0 && max == 0.0 {
            channels.push(None);
            continue;
        }
        let levels = Levels::nudged(min, max, low, high);
        let is_usable =
            min < max && levels.inverse.is_finite() && (levels.highest - levels.lowest).is_finite();
        if !is_usable {
            return Err(args.error(format!(
                "`min` {min:?} must be below `max` {max:?}, by a width that f32 can divide"
            )));
        }
        channels.push(Some(levels));
    }
    Ok(Box::new(FakeQuant {
        shape: x.shape,
        channels,
    }))
}

impl FakeQuant {
    fn levels(&self, index: usize) -> Option<Levels> {
        self.channels[index.checked_rem(self.channels.len())?]
    }
}

impl Reference for FakeQuant {
    fn outputs(&self) -> Vec<Spec> {
        vec![Spec::new("y", F32, &self.shape)]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let method = Method::new(with);
        let float = method.float;
        let rounding = rounding::chosen(with, Rounding::TiesUp);
        let value = move |index| {
            let Some(levels) = self.levels(index) else {
                return 0.0;
            };
            let steps = levels.steps(inputs[0].value(index), &method);
            let level = match rounding {
                // The definition rounds by adding a half in f32.
                Rounding::TiesUp => float.add(steps, 0.5).floor(),
                other => other.round(steps),
            };
            if method.counts_from_lowest {
                return float.multiply_add(level, levels.scale.into(), levels.lowest.into());
            }
            // Adding zero makes a zero result positive.
            float.multiply(level, levels.scale.into()) + 0.0
        };
        floats(F32, value).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            rounding::behaviours(),
            division::behaviours_of_scales(),
            vec![
                (&TRUE_DIVISION).into(),
                (&FUSED).into(),
                (&FROM_LOWEST_LEVEL).into(),
            ],
            float::behaviours(F32),
            float::in_f64(),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesUp)]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let definition = Method::new(&Behaviours::NONE);
        let levels = self.levels(index)?;
        Some(Unrounded {
            formula: "clamped x / scale",
            value: levels.steps(inputs[0].value(index), &definition),
            scale: Some(levels.scale.into()),
            zero_point: None,
        })
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        !value.is_nan()
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let Some(levels) = self.levels(index) else {
            return Some(Grid::Steps {
                origin: 0.0,
                unit: 1.0,
                low: 0.0,
                high: 0.0,
            });
        };
        let step = |bound: f32| f64::from(bound / levels.scale).round();
        Some(Grid::Steps {
            origin: 0.0,
            unit: levels.scale.into(),
            low: step(levels.lowest),
            high: step(levels.highest),
        })
    }
}

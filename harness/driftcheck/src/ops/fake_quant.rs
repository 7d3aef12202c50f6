//! TensorFlow's FakeQuant: `x`, moved to the nearest of the levels between a nudged `min` and `max`.

use super::Behaviour::*;
use super::steps::float::Float;
use super::{Args, Behaviours, Built, Grid, Op, Reference, Spec};
use crate::error::Result;
use crate::number::{DType, Rounding};
use crate::params::Value;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "fake_quant",
    inputs: &["x"],
    params: &["min", "max", "num_bits", "narrow_range"],
    elementwise: true,
    build,
};

struct FakeQuant {
    y: Spec,
    /// One, or one for each place on the last axis. `None` where `min` and `max` are both 0.
    channels: Vec<Option<Levels>>,
}

#[derive(Clone, Copy)]
struct Levels {
    scale: f32,
    /// Its own division, not the reciprocal of `scale`.
    inverse: f32,
    lowest: f32,
    highest: f32,
}

impl Levels {
    fn nudged(min: f32, max: f32, low: f32, high: f32) -> Self {
        let width = max - min;
        let scale = width / (high - low);
        let zero_point = (low - min / scale).round().clamp(low, high);
        let (lowest, highest) = ((low - zero_point) * scale, (high - zero_point) * scale);
        Self {
            scale,
            inverse: (high - low) / width,
            lowest,
            highest,
        }
    }

    fn steps(self, x: f64, with: Behaviours) -> f64 {
        let (float, lowest) = (Float::f32(with), f64::from(self.lowest));
        let by_reciprocal = with.has(Reciprocal) || with.has(ReciprocalEstimate);
        let inverse = if by_reciprocal {
            float.reciprocal(self.scale.into())
        } else {
            self.inverse.into()
        };
        let zero_level = float.multiply_add(-lowest, inverse, 0.5).floor();
        float.multiply_add(
            float.add(x.clamp(lowest, self.highest.into()), -lowest),
            inverse,
            -zero_level,
        )
    }

    fn nearest(self, x: f64, with: Behaviours) -> f64 {
        let (float, steps) = (Float::f32(with), self.steps(x, with));
        let level = match with.rounding(Rounding::TiesUp) {
            Rounding::TiesUp => float.add(steps, 0.5).floor(),
            other => other.round(steps),
        };
        // Adding zero makes a zero result positive.
        float.multiply(level, self.scale.into()) + 0.0
    }
}

fn read_bounds(args: &mut Args<'_>, key: &str, x: &Spec) -> Result<Vec<f32>> {
    let node = args.require(key)?;
    let bounds = node.one_or_list(|bound| Ok(bound.number(DType::F32)? as f32))?;
    if !node.raw().is_array() {
        args.send(key, bounds[0]);
    } else if x.shape.last() == Some(&bounds.len()) {
        args.send(key, Value::list(bounds.clone()));
    } else {
        return Err(node.expected(format!(
            "one number, or one for each place on the last axis of {:?}",
            x.shape
        )));
    }
    Ok(bounds)
}

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &[DType::F32])?;
    let (mins, maxes) = (read_bounds(args, "min", &x)?, read_bounds(args, "max", &x)?);
    if mins.len() != maxes.len() {
        return Err(args.error("`min` and `max` must both be numbers, or both lists"));
    }
    let high = ((1 << args.param("num_bits", Some(8), |node| node.integer(2..=16))?) - 1) as f32;
    let low = f32::from(args.flag("narrow_range")?);
    let channel = |(min, max): (f32, f32)| {
        if min == 0.0 && max == 0.0 {
            return Ok(None);
        }
        let levels = Levels::nudged(min, max, low, high);
        if min < max && levels.inverse.is_finite() && (levels.highest - levels.lowest).is_finite() {
            Ok(Some(levels))
        } else {
            Err(args.error(format!(
                "`min` {min:?} must be below `max` {max:?}, by a width that f32 can divide"
            )))
        }
    };
    let channels = mins
        .into_iter()
        .zip(maxes)
        .map(channel)
        .collect::<Result<_>>()?;
    Ok(Box::new(FakeQuant {
        y: Spec::new("y", DType::F32, &x.shape),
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
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        self.y
            .floats(|index| {
                self.levels(index)
                    .map_or(0.0, |it| it.nearest(inputs[0].value(index), with))
            })
            .into()
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::roundings_but(Rounding::TiesUp).and([
            Reciprocal,
            ReciprocalEstimate,
            Fused,
            FlushSubnormals,
        ])
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        Some(
            self.levels(index)?
                .steps(inputs[0].value(index), Behaviours::NONE),
        )
    }

    fn covers(&self, _: usize, value: f64) -> bool {
        !value.is_nan()
    }

    fn grid(&self, index: usize) -> Option<Grid> {
        let (unit, lowest, highest) = self
            .levels(index)
            .map_or((1.0, 0.0, 0.0), |it| (it.scale, it.lowest, it.highest));
        let step = |bound: f32| f64::from(bound / unit).round();
        Some(Grid::Steps {
            origin: 0.0,
            unit: unit.into(),
            low: step(lowest),
            high: step(highest),
        })
    }
}

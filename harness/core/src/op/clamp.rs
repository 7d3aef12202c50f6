//! The activation that ends a layer. An op only reads it; its computation then applies it.

use super::args::Args;
use super::param::{Param, ParamKind};
use super::reference::Elements;
use crate::fields::{Field, Result};
use crate::number::DType;
use crate::params::Value;
use crate::spec::Spec;

pub(crate) const ACTIVATION: Param = Param::new(
    "activation",
    ParamKind::Choice(&["none", "relu", "relu6", "relu_n1_to_1"]),
)
.added_later();
pub(crate) const CLAMP: Param = Param::new("clamp", ParamKind::NumberOrNumbers).added_later();

/// The real bounds of each activation.
const BOUNDS: [Option<[f32; 2]>; 4] = [
    None,
    Some([0.0, f32::INFINITY]),
    Some([0.0, 6.0]),
    Some([-1.0, 1.0]),
];

/// Two values of the output's type.
#[derive(Clone, Copy, Debug)]
pub struct Clamp {
    low: f64,
    high: f64,
}

impl Clamp {
    /// A NaN stays one.
    pub fn apply(self, value: f64) -> f64 {
        value.clamp(self.low, self.high)
    }

    pub(crate) fn is_a_bound(self, value: f64) -> bool {
        value == self.low || value == self.high
    }

    pub fn elements(self, dtype: DType, unclamped: Elements<'_>) -> Elements<'_> {
        Box::new(move |index| {
            let bits = unclamped(index);
            match dtype.decode(bits) {
                value if value < self.low || value > self.high => dtype.encode(self.apply(value)),
                _ => bits,
            }
        })
    }

    fn of_activation(bounds: [f32; 2], y: &Spec) -> Self {
        let [low, high] = bounds.map(|bound| {
            if y.dtype.is_float() {
                return bound.into();
            }
            let (lowest, highest) = y.dtype.finite_range();
            let steps = f64::from((bound / y.scale(0) as f32).round());
            (steps + y.zero_point(0) as f64).clamp(lowest, highest)
        });
        Self { low, high }
    }

    fn read(field: Field<'_>, dtype: DType) -> Result<Self> {
        let bounds = field.list(|bound| {
            if dtype.is_float() {
                return bound.float(dtype);
            }
            let (lowest, highest) = dtype.codes();
            Ok(bound.integer(lowest..=highest)? as f64)
        })?;
        match bounds[..] {
            [low, high] if low <= high => Ok(Self { low, high }),
            _ => Err(field.error("`clamp` must be [low, high], with the lower first")),
        }
    }

    fn values(self, dtype: DType) -> [Value; 2] {
        [self.low, self.high].map(|bound| {
            if dtype.is_float() {
                bound.into()
            } else {
                (bound as i64).into()
            }
        })
    }
}

impl Args<'_> {
    /// Reads `activation` and `clamp`, for the op's only output.
    pub fn clamp(&mut self, y: &Spec) -> Result<()> {
        let bounds = self.choice("activation", &BOUNDS)?;
        if let Some(field) = self.given("clamp") {
            if bounds.is_some() {
                return Err(field.error("give `activation` or `clamp`, and not both"));
            }
            let clamp = Clamp::read(field, y.dtype)?;
            self.send("clamp", Value::list(clamp.values(y.dtype)));
            self.extra("clamp", &[]);
            self.clamp = Some(clamp);
            return Ok(());
        }
        let clamp = Clamp::of_activation(bounds.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]), y);
        self.imply("clamp", clamp.values(y.dtype));
        if bounds.is_some() {
            if !y.dtype.is_float() && (y.quantization.is_none() || y.is_unscaled()) {
                let cause = "`activation` needs an output with a scale; give its codes as `clamp`";
                return Err(self.require("activation")?.error(cause));
            }
            self.extra("activation", &["clamp"]);
            self.clamp = Some(clamp);
        }
        Ok(())
    }
}

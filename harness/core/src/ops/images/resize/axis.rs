//! Which inputs along one axis an output is made from, and with which weights.

use crate::number::{Exact, Rounding};

/// TFLite's coordinates for codes have this many parts to a pixel.
const PARTS: i64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Linear,
    Nearest,
    Cubic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coordinates {
    HalfPixel,
    Asymmetric,
    AlignCorners,
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub inputs: i64,
    pub outputs: i64,
    /// Outputs for each input, if that is not the ratio of the lengths.
    pub factor: Option<f64>,
    pub mode: Mode,
    pub coordinates: Coordinates,
    pub nearest: Rounding,
}

impl Axis {
    /// So many inputs span so many outputs.
    fn ratio(self) -> (i64, i64) {
        match self.coordinates {
            Coordinates::AlignCorners if self.outputs > 1 => (self.inputs - 1, self.outputs - 1),
            _ => (self.inputs, self.outputs),
        }
    }

    /// Where `output` lies among the inputs, as a numerator and a denominator. Both are exact.
    fn fraction(self, output: i64) -> (f64, f64) {
        let (inputs, outputs) = self.ratio();
        let (inputs, outputs) = self
            .factor
            .map_or((inputs as f64, outputs as f64), |factor| (1.0, factor));
        match self.coordinates {
            Coordinates::HalfPixel => ((2 * output + 1) as f64 * inputs - outputs, 2.0 * outputs),
            _ => (output as f64 * inputs, outputs),
        }
    }

    pub fn coordinate(self, output: i64) -> f64 {
        let (numerator, denominator) = self.fraction(output);
        numerator / denominator
    }

    fn inside(self, position: i64) -> usize {
        position.clamp(0, self.inputs - 1) as usize
    }

    /// Every input that a kernel may read for `output`, however it rounds the coordinate.
    pub fn surroundings(self, output: i64) -> Vec<(usize, ())> {
        let reach = if self.mode == Mode::Cubic { 2 } else { 1 };
        // Coordinates in 1,024ths fall further behind with each output.
        let slip = (output + 1) as f64 / PARTS as f64;
        let coordinate = self.coordinate(output);
        let first = self.inside((coordinate - slip).floor() as i64 + 1 - reach);
        let last = self.inside((coordinate + slip).floor() as i64 + reach);
        (first..=last).map(|input| (input, ())).collect()
    }

    /// The weights are in proportion, and none is zero.
    pub fn exact_weights(self, output: i64) -> Vec<(usize, Exact)> {
        let (numerator, whole) = self.fraction(output);
        let rounded = |rounding| Exact::from(numerator).over_to_integer(&whole.into(), rounding);
        let below = rounded(Rounding::Floor);
        let distance = |offset: i64| (numerator - (below + offset as f64) * whole).abs();
        let weight = |offset: i64| {
            let weight = match self.mode {
                Mode::Cubic => cubic(distance(offset), whole),
                _ => (whole - distance(offset)).into(),
            };
            (self.inside(below as i64 + offset), weight)
        };
        let offsets = match self.mode {
            Mode::Nearest => return vec![(self.inside(rounded(self.nearest) as i64), 1.0.into())],
            Mode::Linear => 0..2,
            Mode::Cubic => -1..3,
        };
        offsets
            .map(weight)
            .filter(|(_, weight)| !weight.is_zero())
            .collect()
    }

    pub fn tflite_weights(self, output: i64) -> Vec<(usize, f64)> {
        if self.mode == Mode::Nearest {
            return self.weights_in_f32(output);
        }
        let (inputs, outputs) = self.ratio();
        let step = (PARTS * inputs + outputs / 2) / outputs;
        let offset = if self.coordinates == Coordinates::HalfPixel {
            step / 2 - PARTS / 2
        } else {
            0
        };
        self.between((output * step + offset) as f64 / PARTS as f64)
    }

    pub fn weights_in_f32(self, output: i64) -> Vec<(usize, f64)> {
        let (inputs, outputs) = self.ratio();
        let half = if self.coordinates == Coordinates::HalfPixel {
            0.5
        } else {
            0.0
        };
        let scaled = (output as f32 + half) * (inputs as f32 / outputs as f32);
        match (self.mode, self.coordinates) {
            (Mode::Nearest, Coordinates::AlignCorners) => {
                vec![(self.inside(scaled.round() as i64), 1.0)]
            }
            (Mode::Nearest, _) => vec![(self.inside(scaled as i64), 1.0)],
            _ => self.between((scaled - half).into()),
        }
    }

    fn between(self, coordinate: f64) -> Vec<(usize, f64)> {
        let below = coordinate.floor();
        let share = coordinate - below;
        vec![
            (self.inside(below as i64), 1.0 - share),
            (self.inside(below as i64 + 1), share),
        ]
    }
}

/// Keys' weight with `a` = −3/4 at `distance / whole`, times `4 × whole³`.
fn cubic(distance: f64, whole: f64) -> Exact {
    let coefficients = if distance <= whole {
        [5.0, -9.0, 0.0, 4.0]
    } else {
        [-3.0, 15.0, -24.0, 12.0]
    };
    let (mut weight, mut power) = (Exact::default(), Exact::from(1.0));
    for coefficient in coefficients {
        weight = weight * distance + power.clone() * coefficient;
        power = power * whole;
    }
    weight
}

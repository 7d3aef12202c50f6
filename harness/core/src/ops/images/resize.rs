//! An image at another size: TFLite's for codes, and ONNX's for floats, rounded once.

mod axis;

use self::axis::{Axis, Coordinates, Mode};
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::compare::{Overflow, SumScale, SumScales, growth};
use crate::number::{DType, Exact, Format, INFERENCE_FLOATS, Rounding};
use crate::op::leeway::{self, Leeways};
use crate::op::window::read_lengths;
use crate::op::{
    Args, Built, Formula, Op, Param, ParamKind, Reference, Unrounded, codes, fact, floats, in_runs,
};
use crate::params::Value;
use crate::spec::Spec;
use crate::steps::codes::Narrowing;
use crate::steps::float::{self, Float};
use crate::steps::operands::{self, Codes};
use crate::steps::rescale::FLOAT_RESCALE;
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "resize",
    summary: "An image at another size, of codes or of floats.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        Param::new("size", ParamKind::Integers),
        Param::new("mode", ParamKind::Choice(&["linear", "nearest", "cubic"])),
        Param::new(
            "coordinates",
            ParamKind::Choice(&["half_pixel", "asymmetric", "align_corners"]),
        ),
        Param::new(
            "nearest",
            ParamKind::Choice(&["usual", "floor", "ceiling", "ties_down", "ties_up"]),
        )
        .added_later(),
        Param::new("factors", ParamKind::NumberOrNumbers).added_later(),
    ],
    elementwise: false,
    build,
};

/// A kernel rounds a coordinate a few times, and each weight and each step of the sum.
const ROUNDINGS_OF_A_COORDINATE: f64 = 4.0;
const ROUNDINGS_OF_A_SUM: f64 = 16.0;

fn build(args: &mut Args<'_>) -> Built {
    let x = match args.dtype_of("x") {
        dtype if dtype.is_float() => args.plain("x", &INFERENCE_FLOATS)?,
        _ => args.any("x", &[DType::I8, DType::U8, DType::I16])?,
    };
    args.ensure(
        x.axis().is_none(),
        "x",
        "have one scale and no `axis` for this op",
    )?;
    let is_image = x.shape.len() == 4 && !x.shape[1..].contains(&0);
    args.ensure(
        is_image,
        "x",
        "have the shape [batch, height, width, channels], and not be empty",
    )?;
    let size = read_lengths(args.require("size")?, 1, 2)?;
    args.send("size", Value::list(size.iter().copied()));
    let mode = args.choice("mode", &[Mode::Linear, Mode::Nearest, Mode::Cubic])?;
    let coordinates = args.choice(
        "coordinates",
        &[
            Coordinates::HalfPixel,
            Coordinates::Asymmetric,
            Coordinates::AlignCorners,
        ],
    )?;
    let usual = if coordinates == Coordinates::Asymmetric {
        Rounding::Floor
    } else {
        Rounding::TiesUp
    };
    let nearest = args.choice(
        "nearest",
        &[
            usual,
            Rounding::Floor,
            Rounding::Ceiling,
            Rounding::TiesDown,
            Rounding::TiesUp,
        ],
    )?;
    let factors = read_factors(args, coordinates)?;
    if !x.dtype.is_float() && (mode == Mode::Cubic || nearest != usual || factors.is_some()) {
        return Err(args.error("`cubic`, `nearest` and `factors` are only for floats"));
    }
    let y = Spec {
        name: "y".to_string(),
        shape: vec![x.shape[0], size[0] as usize, size[1] as usize, x.shape[3]],
        ..x.clone()
    };
    args.implied_output(&y)?;
    let axes = [0, 1].map(|axis| Axis {
        inputs: x.shape[axis + 1] as i64,
        outputs: size[axis],
        factor: factors.map(|factors| factors[axis]),
        mode,
        coordinates,
        nearest,
    });
    Ok(Box::new(Resize { x, y, axes }))
}

fn read_factors(
    args: &mut Args<'_>,
    coordinates: Coordinates,
) -> crate::fields::Result<Option<[f64; 2]>> {
    let Some(field) = args.given("factors") else {
        return Ok(None);
    };
    if coordinates == Coordinates::AlignCorners {
        return Err(field.error("`factors` has no meaning with `align_corners`"));
    }
    let factors = field.list(|item| match item.float(DType::F32)? {
        factor if (1e-4..=1e4).contains(&factor) => Ok(factor),
        _ => Err(item.expected("from 0.0001 to 10000")),
    })?;
    let factors: [f64; 2] = factors
        .try_into()
        .map_err(|_| field.expected("[height, width]"))?;
    args.send("factors", Value::list(factors));
    args.extra("factors", &[]);
    Ok(Some(factors))
}

struct Resize {
    x: Spec,
    y: Spec,
    axes: [Axis; 2],
}

impl Resize {
    fn channels(&self) -> usize {
        self.x.shape[3]
    }

    /// The first element of each input pixel that the output's `pixel` reads, with what `weigh`
    /// makes of its weights along both axes.
    fn taps<W, T>(
        &self,
        pixel: usize,
        along: impl Fn(Axis, i64) -> Vec<(usize, W)>,
        weigh: impl Fn(&W, &W) -> T,
    ) -> Vec<(usize, T)> {
        let [rows, columns] = [0, 1].map(|axis| along(self.axes[axis], self.place(pixel)[axis]));
        let batch = pixel / self.y.shape[2] / self.y.shape[1];
        let mut taps = Vec::new();
        for (row, down) in &rows {
            for (column, across) in &columns {
                let pixel = (batch * self.x.shape[1] + row) * self.x.shape[2] + column;
                taps.push((pixel * self.channels(), weigh(down, across)));
            }
        }
        taps
    }

    fn place(&self, pixel: usize) -> [i64; 2] {
        let width = self.y.shape[2];
        [pixel / width % self.y.shape[1], pixel % width].map(|at| at as i64)
    }

    /// Gives the output at any index before it is rounded, from the weights that `along` gives.
    fn blend<'a>(
        &'a self,
        x: Codes<'a>,
        along: fn(Axis, i64) -> Vec<(usize, f64)>,
    ) -> impl Fn(usize) -> f64 + 'a {
        let sum = move |taps: &Vec<(usize, f64)>, channel| {
            taps.iter()
                .map(|&(start, weight)| x.at(start + channel) as f64 * weight)
                .sum()
        };
        in_runs(
            self.channels(),
            move |pixel| self.taps(pixel, along, |down, across| down * across),
            sum,
        )
    }

    fn of_floats<'a>(&'a self, x: &'a Tensor, with: &Behaviours) -> Formula<'a> {
        let float = Float::new(self.y.dtype, with);
        let weights = move |pixel| {
            let taps = self.taps(pixel, Axis::exact_weights, Exact::times);
            let total: Exact = taps.iter().map(|(_, weight)| weight.clone()).sum();
            (taps, total)
        };
        let mean = move |(taps, total): &(Vec<(usize, Exact)>, Exact), channel| {
            let terms = taps
                .iter()
                .map(|(start, weight)| (float.read(x.value(start + channel)), weight));
            let special = terms.clone().filter(|(value, _)| !value.is_finite());
            let special: f64 = special
                .map(|(value, weight)| value * weight.round(Format::F64))
                .sum();
            match &taps[..] {
                [(only, _)] => float.round(float.read(x.value(only + channel))),
                _ if !special.is_finite() => special,
                _ => float.round(
                    terms
                        .map(|(value, weight)| weight.clone() * value)
                        .sum::<Exact>()
                        .over(total, float.format()),
                ),
            }
        };
        floats(self.y.dtype, in_runs(self.channels(), weights, mean)).into()
    }

    /// The largest magnitude around the output at `index`, and how many roundings of that a kernel
    /// may be off by. Its coordinates are rounded too, and each unit of them spans a whole pixel.
    fn size_and_roundings(&self, x: &Tensor, index: usize) -> (f64, f64) {
        let (pixel, channel) = (index / self.channels(), index % self.channels());
        let around = self.taps(pixel, Axis::surroundings, |(), ()| ());
        let size = around
            .iter()
            .map(|(start, ())| x.value(start + channel).abs())
            .fold(0.0, f64::max);
        let coordinates =
            [0, 1].map(|axis| self.axes[axis].coordinate(self.place(pixel)[axis]).abs() + 1.0);
        (
            size,
            ROUNDINGS_OF_A_SUM + 2.0 * ROUNDINGS_OF_A_COORDINATE * coordinates.iter().sum::<f64>(),
        )
    }

    fn interpolates(&self) -> bool {
        self.axes[0].mode != Mode::Nearest
    }
}

impl Reference for Resize {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        if self.x.dtype.is_float() {
            return self.of_floats(&inputs[0], with);
        }
        let along = if with.has(&FLOAT_RESCALE) {
            Axis::weights_in_f32
        } else {
            Axis::tflite_weights
        };
        let blend = self.blend(Codes::new(&self.x, &inputs[0], with), along);
        let rounding = rounding::F32Rounding::new(with, Rounding::TiesAway);
        let narrowing = Narrowing::new(self.y.dtype, with);
        codes(self.y.dtype, move |index| {
            narrowing.code(rounding.round(blend(index)) as i128, 0)
        })
        .into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        if self.x.dtype.is_float() {
            return float::behaviours(self.x.dtype);
        }
        if !self.interpolates() {
            return Vec::new();
        }
        [
            rounding::behaviours_of_f32(),
            vec![(&FLOAT_RESCALE).into()],
            operands::behaviours(&[&Spec::new("x", self.x.dtype, &[])]),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesAway)]
    }

    fn facts(&self) -> Facts {
        vec![fact("columns", self.channels())]
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        if self.x.dtype.is_float() || !self.interpolates() {
            return None;
        }
        let x = Codes::new(&self.x, &inputs[0], &Behaviours::NONE);
        let value = self.blend(x, Axis::tflite_weights)(index);
        Some(Unrounded {
            zero_point: Some(0),
            ..Unrounded::plain("weighted mean", value)
        })
    }

    fn sources(&self, _: usize, index: usize) -> Option<Vec<usize>> {
        let around = self.taps(index / self.channels(), Axis::surroundings, |(), ()| ());
        Some(
            around
                .iter()
                .map(|(start, ())| start + index % self.channels())
                .collect(),
        )
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let format = self.y.dtype.format()?;
        Some(Box::new(move |index| {
            let (size, roundings) = self.size_and_roundings(&inputs[0], index);
            let of_computing =
                roundings * Format::F32.unit_roundoff() + 4.0 * working.unit_roundoff();
            let leeway = size * of_computing
                + leeway::of_storing(format, size)
                + leeway::of_flushing(working);
            if self.interpolates() { leeway } else { 0.0 }
        }))
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let format = self.y.dtype.format().filter(|_| self.interpolates())?;
        Some(Box::new(move |index| {
            let (size, roundings) = self.size_and_roundings(&inputs[0], index);
            let growth = growth(Format::F32, roundings) + growth(format, ROUNDINGS_OF_A_SUM);
            SumScale {
                magnitude: size,
                worst_case: size * growth + ROUNDINGS_OF_A_SUM * format.spacing(0.0),
                overflow: Overflow::default(),
                usual: size,
                is_narrowed: false,
            }
        }))
    }
}

//! Reading a quantized operand: its codes, its scales and its zero points.

use super::width::{BITS, Width};
use crate::behaviour::{Behaviour, Behaviours, Choice, Fact, Parameter, Trap, Values};
use crate::number::DType;
use crate::spec::Spec;
use crate::tensor::Tensor;

const NAMES: &[&str] = &["x", "a", "b", "weights", "y"];
const OPERAND: &[Parameter] = &[Parameter::new(Parameter::OPERAND, Values::Words(NAMES))];
const ADD_UNEQUAL: &str = "operands with different scales and zero points";

static UNSIGNED_CHAR: Choice =
    Choice::new("signedness", "unsigned_char", "reads every i8 input as u8")
        .common(
            Trap::OrdinaryValues,
            "negative i8 inputs: `generate = \"uniform\"`",
        )
        .bug();
static UNSIGNED: Choice = Choice::new("signedness", "unsigned", "reads `{operand}` as unsigned")
    .taking(OPERAND)
    .bug();
static SIGNED: Choice = Choice::new("signedness", "signed", "reads `{operand}` as signed")
    .taking(OPERAND)
    .bug();
static ZERO_POINT_IGNORED: Choice = Choice::new(
    "zero point",
    "zero_point_ignored",
    "takes the zero point of `{operand}` to be 0",
)
.taking(OPERAND)
.bug();
static ZERO_POINT_NEGATED: Choice = Choice::new(
    "zero point",
    "zero_point_negated",
    "uses the zero point of `{operand}` with the wrong sign",
)
.taking(OPERAND)
.bug();
static FIRST_SCALE_ONLY: Choice = Choice::new(
    "channels",
    "first_scale_only",
    "uses the first scale of `{operand}` for every channel",
)
.taking(OPERAND)
.bug();
static FIRST_ZERO_POINT_ONLY: Choice = Choice::new(
    "channels' zero points",
    "first_zero_point_only",
    "uses the first zero point of `{operand}` for every channel",
)
.taking(OPERAND)
.bug();
pub static EXCHANGED_OPERANDS: Choice = Choice::new(
    "order of operands",
    "exchanged_operands",
    "takes each operand's elements for the other's, and leaves their scales and zero points in place",
)
.common(Trap::OrdinaryValues, ADD_UNEQUAL)
.bug();
static EXCHANGED_SCALES: Choice = Choice::new(
    "order of operands",
    "exchanged_scales",
    "exchanges the scales of its two tensors",
)
.bug();
pub static EXCHANGED_ZERO_POINTS: Choice = Choice::new(
    "order of operands",
    "exchanged_zero_points",
    "exchanges the zero points of its two tensors",
)
.bug();
static WRAPPING_DIFFERENCE: Choice = Choice::new(
    "subtracting the zero point",
    "wrapping_difference",
    "subtracts an input's zero point in {bits} bits, and wraps",
)
.taking(&[BITS]);
static SATURATING_DIFFERENCE: Choice = Choice::new(
    "subtracting the zero point",
    "saturating_difference",
    "subtracts an input's zero point in {bits} bits, and saturates",
)
.taking(&[BITS]);
pub static ZERO_PADDING: Choice = Choice::new(
    "padding",
    "zero_padding",
    "pads with the code 0, and not with the zero point",
)
.bug();

pub static CHOICES: &[&Choice] = &[
    &UNSIGNED_CHAR,
    &UNSIGNED,
    &SIGNED,
    &ZERO_POINT_IGNORED,
    &ZERO_POINT_NEGATED,
    &FIRST_SCALE_ONLY,
    &FIRST_ZERO_POINT_ONLY,
    &EXCHANGED_OPERANDS,
    &EXCHANGED_SCALES,
    &EXCHANGED_ZERO_POINTS,
    &WRAPPING_DIFFERENCE,
    &SATURATING_DIFFERENCE,
    &ZERO_PADDING,
];

fn applied_to(choice: &'static Choice, spec: &Spec) -> Behaviour {
    let position = NAMES.iter().position(|name| *name == spec.name);
    choice.with(&[position.expect("every operand's name is in NAMES") as i32])
}

/// The ways to misread the scales and zero points of an input or an output.
pub fn coding_behaviours(spec: &Spec) -> Vec<Behaviour> {
    let Some(quantization) = &spec.quantization else {
        return Vec::new();
    };
    let mut choices = Vec::new();
    if quantization
        .zero_points
        .iter()
        .any(|&zero_point| zero_point != 0)
    {
        choices.extend([&ZERO_POINT_IGNORED, &ZERO_POINT_NEGATED]);
    }
    if quantization.axis.is_some() {
        choices.extend([&FIRST_SCALE_ONLY, &FIRST_ZERO_POINT_ONLY]);
    }
    choices
        .into_iter()
        .map(|choice| applied_to(choice, spec))
        .collect()
}

/// The ways to misread the integer `inputs` of one op.
pub fn behaviours(inputs: &[&Spec]) -> Vec<Behaviour> {
    let mut behaviours = Vec::new();
    if inputs.iter().any(|spec| spec.dtype == DType::I8) {
        behaviours.push((&UNSIGNED_CHAR).into());
    }
    for spec in inputs {
        match spec.dtype {
            DType::I8 | DType::I16 => behaviours.push(applied_to(&UNSIGNED, spec)),
            DType::U8 | DType::U16 => behaviours.push(applied_to(&SIGNED, spec)),
            _ => {}
        }
        behaviours.extend(coding_behaviours(spec));
    }
    let first = inputs[0];
    if first.quantization.is_some() && !first.dtype.is_float() {
        let bits = [first.dtype.bits() as i32];
        behaviours.extend([
            WRAPPING_DIFFERENCE.with(&bits),
            SATURATING_DIFFERENCE.with(&bits),
        ]);
    }
    behaviours
}

/// The exchanges between two tensors that have one scale and one zero point each.
pub fn exchanges() -> Vec<Behaviour> {
    vec![(&EXCHANGED_SCALES).into(), (&EXCHANGED_ZERO_POINTS).into()]
}

pub fn exchanges_scales(with: &Behaviours) -> bool {
    with.has(&EXCHANGED_OPERANDS) || with.has(&EXCHANGED_SCALES)
}

/// An input's integer codes, as the kernel reads them.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    I8(&'a [i8]),
    U8(&'a [u8]),
    I16(&'a [i16]),
    U16(&'a [u16]),
    Other(&'a Tensor),
}

impl<'a> Codes<'a> {
    pub fn new(spec: &Spec, tensor: &'a Tensor, with: &Behaviours) -> Self {
        let is_misread = match spec.dtype {
            DType::I8 => with.has(&UNSIGNED_CHAR) || with.has_for(&UNSIGNED, &spec.name),
            DType::I16 => with.has_for(&UNSIGNED, &spec.name),
            _ => with.has_for(&SIGNED, &spec.name),
        };
        match (spec.dtype, is_misread) {
            (DType::I8, false) | (DType::U8, true) => Self::I8(tensor.elements()),
            (DType::U8, false) | (DType::I8, true) => Self::U8(tensor.elements()),
            (DType::I16, false) | (DType::U16, true) => Self::I16(tensor.elements()),
            (DType::U16, false) | (DType::I16, true) => Self::U16(tensor.elements()),
            _ => Self::Other(tensor),
        }
    }

    #[inline]
    pub fn at(&self, index: usize) -> i64 {
        match self {
            Self::I8(codes) => codes[index].into(),
            Self::U8(codes) => codes[index].into(),
            Self::I16(codes) => codes[index].into(),
            Self::U16(codes) => codes[index].into(),
            Self::Other(tensor) => tensor.integer(index) as i64,
        }
    }
}

/// A tensor's scales and zero points, as the kernel reads them.
#[derive(Clone, Copy)]
pub struct Coding<'a> {
    scales_from: &'a Spec,
    zero_points_from: &'a Spec,
    first_scale_only: bool,
    first_zero_point_only: bool,
    /// 1, or 0 or −1 for a kernel that ignores or negates the zero point.
    zero_point_factor: i64,
    difference: Option<Width>,
}

impl<'a> Coding<'a> {
    pub fn new(spec: &'a Spec, with: &Behaviours) -> Self {
        let applies = |choice| with.has_for(choice, &spec.name);
        let zero_point_factor = if applies(&ZERO_POINT_IGNORED) {
            0
        } else if applies(&ZERO_POINT_NEGATED) {
            -1
        } else {
            1
        };
        Self {
            scales_from: spec,
            zero_points_from: spec,
            first_scale_only: applies(&FIRST_SCALE_ONLY),
            first_zero_point_only: applies(&FIRST_ZERO_POINT_ONLY),
            zero_point_factor,
            difference: Width::chosen(with, &WRAPPING_DIFFERENCE, &SATURATING_DIFFERENCE),
        }
    }

    /// The codings of two tensors that a kernel may confuse. Each must then have a single scale.
    pub fn pair(first: &'a Spec, second: &'a Spec, with: &Behaviours) -> [Self; 2] {
        // In a sum, exchanging the elements comes to the same as exchanging all the parameters.
        let exchanges_zero_points =
            with.has(&EXCHANGED_OPERANDS) || with.has(&EXCHANGED_ZERO_POINTS);
        [(first, second), (second, first)].map(|(own, other)| Self {
            scales_from: if exchanges_scales(with) { other } else { own },
            zero_points_from: if exchanges_zero_points { other } else { own },
            ..Self::new(own, with)
        })
    }

    pub fn uses_first_scale_only(&self) -> bool {
        self.first_scale_only
    }

    #[inline]
    pub fn scale(&self, index: usize) -> f64 {
        self.scales_from
            .scale(if self.first_scale_only { 0 } else { index })
    }

    #[inline]
    pub fn zero_point(&self, index: usize) -> i64 {
        let index = if self.first_zero_point_only { 0 } else { index };
        self.zero_points_from.zero_point(index) * self.zero_point_factor
    }

    /// `code`, less `zero_point`.
    #[inline]
    pub fn centre(&self, code: i64, zero_point: i64) -> i64 {
        let difference = code - zero_point;
        self.difference
            .map_or(difference, |width| width.fit(difference.into()) as i64)
    }
}

/// The fact `scales` of a case: whether its two tensors have `equal` or `unequal` scales.
pub fn scales_fact(first: &Spec, second: &Spec) -> (String, Fact) {
    let word = if first.scale(0) == second.scale(0) {
        "equal"
    } else {
        "unequal"
    };
    ("scales".to_string(), word.into())
}

//! Rotary position embedding: pairs of each head's values, turned by the angles that two tables give.

use crate::behaviour::{Behaviours, Facts};
use crate::number::{DType, INFERENCE_FLOATS};
use crate::op::summation::{Kind, Layout, Place, Summation};
use crate::op::{Along, Args, Built, Op, Param, ParamKind, fact};
use crate::spec::Spec;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "rope",
    summary: "Pairs of values turned by the angles of two tables, rounded once.",
    inputs: &["x", "cos", "sin"],
    optional_inputs: &[],
    params: &[Param::new("interleaved", ParamKind::Flag).added_later()],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let x = args.plain("x", &INFERENCE_FLOATS)?;
    args.ensure(
        x.shape.len() == 4,
        "x",
        "have the shape [batch, heads, tokens, size]",
    )?;
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| x.shape[axis]);
    let types: &[DType] = if x.dtype == DType::F32 {
        &[DType::F32]
    } else {
        &[x.dtype, DType::F32]
    };
    let cos = args.plain("cos", types)?;
    args.like("sin", &cos)?;
    let (&pairs, outer) = cos.shape.split_last().unwrap_or((&0, &[]));
    args.ensure(
        (outer == [tokens] || outer == [batch, tokens]) && (1..=size / 2).contains(&pairs),
        "cos",
        format!(
            "have the shape [{tokens}, pairs] or [{batch}, {tokens}, pairs], with 1 to {} pairs",
            size / 2
        ),
    )?;
    let layout = Rotation {
        heads,
        tokens,
        size,
        pairs,
        has_batches: outer.len() == 2,
        is_interleaved: args.flag("interleaved")?,
    };
    let y = Spec::new("y", x.dtype, &x.shape);
    Ok(Box::new(Summation::new(
        Kind::SumOfProducts(x.dtype),
        layout,
        y,
    )))
}

struct Rotation {
    heads: usize,
    tokens: usize,
    size: usize,
    /// The values after the first twice as many are not turned.
    pairs: usize,
    /// Whether the tables have rows for each batch.
    has_batches: bool,
    is_interleaved: bool,
}

/// What one output is made from, besides its own element.
#[derive(Clone, Copy)]
struct Turn {
    partner: usize,
    angle: usize,
    sign: f64,
}

impl Rotation {
    fn turn(&self, index: usize) -> Option<Turn> {
        let (row, position) = (index / self.size, index % self.size);
        let (pair, is_second, distance) = if self.is_interleaved {
            (position / 2, position % 2 == 1, 1)
        } else {
            (position % self.pairs, position >= self.pairs, self.pairs)
        };
        let batch = if self.has_batches {
            row / self.tokens / self.heads
        } else {
            0
        };
        (position < 2 * self.pairs).then(|| Turn {
            partner: if is_second {
                index - distance
            } else {
                index + distance
            },
            angle: (batch * self.tokens + row % self.tokens) * self.pairs + pair,
            sign: if is_second { 1.0 } else { -1.0 },
        })
    }
}

impl Layout for Rotation {
    fn depth(&self) -> usize {
        2
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let turn = self.turn(index);
        move |position| {
            let element = if position == 0 {
                Some(index)
            } else {
                turn.map(|turn| turn.partner)
            };
            (element, turn.map_or(0, |turn| turn.angle))
        }
    }

    fn factors<'a>(
        &'a self,
        inputs: &'a [Tensor],
        index: usize,
        _: &Behaviours,
    ) -> impl Fn(usize) -> (f64, f64) + use<'a> {
        let own = inputs[0].value(index);
        let factors = match self.turn(index) {
            Some(Turn {
                partner,
                angle,
                sign,
            }) => [
                (own, inputs[1].value(angle)),
                (sign * inputs[0].value(partner), inputs[2].value(angle)),
            ],
            None => [(own, 1.0), (0.0, 0.0)],
        };
        move |position| factors[position]
    }

    fn sources(&self, input: usize, index: usize) -> Vec<usize> {
        let turn = self.turn(index);
        match input {
            0 => [index]
                .into_iter()
                .chain(turn.map(|turn| turn.partner))
                .collect(),
            _ => Vec::from_iter(turn.map(|turn| turn.angle)),
        }
    }

    fn along(&self) -> Option<Vec<Along>> {
        None
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.tokens), fact("columns", self.size)]
    }
}

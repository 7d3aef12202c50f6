//! The mean of each window: TFLite's for codes, and the exact one for floats.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::number::Rounding;
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::convolution::{CEIL_MODE, Convolution, FILTER};
use crate::op::summation::{Kind, Layout, Summation};
use crate::op::window::{DILATION, PADDING, PADS, STRIDE};
use crate::op::{Args, Built, Formula, Op, Param, ParamKind, Reference, Unrounded, codes};
use crate::spec::Spec;
use crate::steps::codes::Narrowing;
use crate::steps::integer_sum::{self, IntegerSum, Term, check_sums_fit};
use crate::steps::operands::{self, Codes};
use crate::steps::rounding;
use crate::steps::terms::WHOLE_WINDOW;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "average_pool",
    summary: "The mean of each window, of codes or of floats.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[
        FILTER,
        STRIDE,
        DILATION,
        PADDING,
        PADS,
        CEIL_MODE,
        Param::new("count_padding", ParamKind::Flag).added_later(),
        ACTIVATION,
        CLAMP,
    ],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let (x, y, mut pool) = Convolution::of_pool(args)?;
    pool.counts_padding = args.flag("count_padding")?;
    if x.dtype.is_float() {
        return Ok(Box::new(Summation::new(Kind::Mean, pool, y)));
    }
    Ok(Box::new(OfCodes { x, y, pool }))
}

struct OfCodes {
    x: Spec,
    y: Spec,
    pool: Convolution,
}

impl OfCodes {
    /// Gives the sum of the stored codes for the output at any index, and their count.
    fn sums<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> (i64, usize) + use<'a> {
        let x = Codes::new(&self.x, &inputs[0], with);
        let sum = IntegerSum::new(self.pool.depth(), with);
        let is_whole = with.has(&WHOLE_WINDOW);
        move |index| {
            let (inside, count) = (self.pool.sources(0, index), self.pool.count(index));
            // Padding that counts stands for 0.
            let padding = (count - inside.len()) as i64 * self.x.zero_point(0);
            let term = |at| Term {
                centred: x.at(at),
                stored: x.at(at),
            };
            let total = sum.add(padding, inside.into_iter().map(term));
            (total, if is_whole { self.pool.depth() } else { count })
        }
    }
}

impl Reference for OfCodes {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let sums = self.sums(inputs, with);
        let rounding = rounding::chosen(with, Rounding::TiesAway);
        let narrowing = Narrowing::new(self.y.dtype, with);
        let code = move |index| {
            let (sum, count) = sums(index);
            // No quotient of such small numbers is near enough to a tie for f64 to move it there.
            narrowing.code(rounding.round(sum as f64 / count as f64) as i128, 0)
        };
        codes(self.y.dtype, code).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let unquantized = Spec::new("x", self.x.dtype, &[]);
        [
            rounding::behaviours(),
            operands::behaviours(&[&unquantized]),
            integer_sum::behaviours(&[self.x.dtype]),
            Vec::from_iter(self.pool.has_padding().then(|| (&WHOLE_WINDOW).into())),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesAway)]
    }

    fn facts(&self) -> Facts {
        self.pool.facts()
    }

    fn depth(&self) -> Option<usize> {
        Some(self.pool.depth())
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let (sum, count) = self.sums(inputs, &Behaviours::NONE)(index);
        Some(Unrounded {
            zero_point: Some(0),
            ..Unrounded::plain("sum / count", sum as f64 / count as f64)
        })
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        Some(self.pool.sources(input, index))
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        let sums = self.sums(inputs, &Behaviours::NONE);
        check_sums_fit(32, self.y.element_count(), |index| sums(index).0.into())
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        self.pool.sources(input, index).pop()
    }
}

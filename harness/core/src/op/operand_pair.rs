//! The two quantized operands of `add` or `multiply`, which broadcast.

use super::args::{Args, BYTES};
use super::broadcast;
use super::reference::fact;
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::fields::Result;
use crate::number::{DType, INFERENCE_FLOATS};
use crate::spec::Spec;
use crate::steps::operands::{self, Codes, Coding};
use crate::steps::rescale;
use crate::tensor::Tensor;

const CODES: [DType; 3] = [DType::I8, DType::U8, DType::I16];

pub struct OperandPair {
    pub specs: [Spec; 2],
    pub y: Spec,
}

impl OperandPair {
    /// `None` if they are floats.
    pub fn read(args: &mut Args<'_>) -> Result<Option<Self>> {
        let dtype = args.any("a", &[CODES, INFERENCE_FLOATS].concat())?.dtype;
        if dtype.is_float() {
            return Ok(None);
        }
        let a = args.per_tensor("a", &CODES)?;
        let b = args.per_tensor(
            "b",
            if dtype == DType::I16 {
                &[DType::I16]
            } else {
                &BYTES
            },
        )?;
        let shape = args.broadcast(&a, &b)?;
        let y = args.output(&CODES, &shape)?;
        args.clamp(&y)?;
        Ok(Some(Self { specs: [a, b], y }))
    }

    /// The element of the operand at position `input` that feeds the output at `index`.
    pub fn source(&self, input: usize, index: usize) -> usize {
        broadcast::source(index, &self.y.shape, &self.specs[input].shape)
    }

    pub fn codings(&self, with: &Behaviours) -> [Coding<'_>; 2] {
        Coding::pair(&self.specs[0], &self.specs[1], with)
    }

    /// Gives both operands of the output at any index, less their zero points.
    pub fn centred<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> [i64; 2] + use<'a> {
        let codes = [0, 1].map(|input| Codes::new(&self.specs[input], &inputs[input], with));
        let codings = self.codings(with);
        move |index| {
            [0, 1].map(|input| {
                let code = codes[input].at(self.source(input, index));
                codings[input].centre(code, codings[input].zero_point(0))
            })
        }
    }

    /// The ways to misread the operands, and to rescale to the output.
    pub fn behaviours(&self) -> Vec<Behaviour> {
        let [a, b] = &self.specs;
        [
            rescale::behaviours(self.y.dtype),
            operands::behaviours(&[a, b]),
            operands::coding_behaviours(&self.y),
        ]
        .concat()
    }

    pub fn facts(&self) -> Facts {
        let [a, b] = &self.specs;
        let direction = broadcast::direction(&a.shape, &b.shape, &self.y.shape);
        vec![fact("broadcast", direction), operands::scales_fact(a, b)]
    }
}

//! Ops that work on each row of a float tensor: along its last axis.

use super::args::Args;
use super::cached::in_runs;
use super::law::Results;
use super::reference::{Along, Formula, fact, floats};
use super::summation::{Layout, Place};
use crate::behaviour::{Behaviours, Facts};
use crate::fields::Result;
use crate::number::{Format, INFERENCE_FLOATS};
use crate::spec::Spec;
use crate::steps::float::Float;
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub length: usize,
}

impl Rows {
    /// The input `x`, and its rows.
    pub fn read(args: &Args<'_>) -> Result<(Spec, Self)> {
        let x = args.plain("x", &INFERENCE_FLOATS)?;
        let rows = Self::of(args, &x)?;
        Ok((x, rows))
    }

    pub fn of(args: &Args<'_>, x: &Spec) -> Result<Self> {
        args.ensure(!x.shape.is_empty(), "x", "have at least one axis")?;
        let length = x.shape[x.shape.len() - 1];
        args.ensure(
            length > 0,
            "x",
            "not have an empty last axis, as there would be nothing to add",
        )?;
        let count = x.element_count() / length;
        Ok(Self { count, length })
    }

    /// Gives `element` for any index of `x`, from its position in its row and from what `prepare`
    /// makes of that row's values.
    pub fn each<'a, Row: 'a, T: 'a>(
        self,
        x: &'a Tensor,
        prepare: impl Fn(Vec<f64>) -> Row + 'a,
        element: impl Fn(&Row, usize) -> T + 'a,
    ) -> impl Fn(usize) -> T + 'a {
        in_runs(
            self.length,
            move |row| prepare(self.values(x, row)),
            element,
        )
    }

    /// The number and the values of each row of `results` that counts.
    pub fn judged<'a>(
        self,
        results: &'a Results<'_>,
    ) -> impl Iterator<Item = (usize, Vec<f64>)> + 'a {
        let judged = (0..self.count).filter(move |row| (results.is_judged)(row * self.length));
        judged.map(move |row| (row, self.values(results.y, row)))
    }

    pub fn values(self, tensor: &Tensor, row: usize) -> Vec<f64> {
        let indices = (row * self.length..).take(self.length);
        indices.map(|index| tensor.value(index)).collect()
    }

    /// An output with the type and shape of `x`. `rounded` gives the element at a position of a
    /// prepared row.
    pub fn formula<'a, Row: 'a>(
        self,
        x: &'a Tensor,
        with: &Behaviours,
        prepare: impl Fn(Vec<f64>) -> Row + 'a,
        rounded: impl Fn(&Row, usize, Format) -> f64 + 'a,
    ) -> Formula<'a> {
        let float = Float::new(x.dtype(), with);
        let read = move |values: Vec<f64>| {
            prepare(values.into_iter().map(|value| float.read(value)).collect())
        };
        let element =
            move |row: &Row, position| float.round(rounded(row, position, float.format()));
        floats(x.dtype(), self.each(x, read, element)).into()
    }
}

impl Layout for Rows {
    fn depth(&self) -> usize {
        self.length
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        move |position| (Some(index * self.length + position), 0)
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![Along::LastAxis])
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.count)]
    }
}

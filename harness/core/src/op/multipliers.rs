//! The fixed-point multipliers of an op: those that a case gives, or those that its scales imply.

use super::args::Args;
use super::param::{Param, ParamKind};
use crate::fields::Result;
use crate::params::Value;
use crate::steps::rescale::Multiplier;

pub const MULTIPLIER: Param = Param::new("multiplier", ParamKind::IntegerOrIntegers).added_later();
pub const SHIFT: Param = Param::new("shift", ParamKind::IntegerOrIntegers).added_later();

impl Args<'_> {
    /// `ratios` are the scales that each multiplier leads from and to. A case that gives multipliers
    /// has as many as one of the `counts`.
    pub fn multipliers(
        &mut self,
        ratios: &[(f64, f64)],
        counts: &[usize],
    ) -> Result<Vec<Multiplier>> {
        if !self.gives_multipliers() {
            let between = |&(from, to): &(f64, f64)| Multiplier::between(from, to);
            let implied: Result<Vec<_>, _> = ratios.iter().map(between).collect();
            let implied = implied.map_err(|cause| self.error(cause))?;
            self.imply("multiplier", implied.iter().map(|each| each.multiplier));
            self.imply("shift", implied.iter().map(|each| each.shift));
            return Ok(implied);
        }
        let (multiplier, shift) = (self.require("multiplier")?, self.require("shift")?);
        let multipliers = multiplier.one_or_list(|item| item.integer(0..=i32::MAX))?;
        let shifts = shift.one_or_list(|item| {
            item.integer(Multiplier::SMALLEST_SHIFT..=Multiplier::LARGEST_SHIFT)
        })?;
        if !counts.contains(&multipliers.len()) {
            let counts = Vec::from_iter(counts.iter().map(usize::to_string)).join(" or ");
            return Err(multiplier.expected(format!("a list of {counts}")));
        }
        if shifts.len() != multipliers.len() {
            return Err(shift.expected(format!("as long as `multiplier`, {}", multipliers.len())));
        }
        self.send("multiplier", Value::list(multipliers.iter().copied()));
        self.send("shift", Value::list(shifts.iter().copied()));
        self.extra("multiplier", &[]);
        let parts = multipliers.into_iter().zip(shifts);
        Ok(parts
            .map(|(multiplier, shift)| Multiplier::from_parts(multiplier, shift))
            .collect())
    }

    /// For the float form of an op.
    pub fn without_multipliers(&self) -> Result<()> {
        match self.given("multiplier").or(self.given("shift")) {
            Some(field) => Err(field.error(format!("`{}` is only for codes", field.key()))),
            None => Ok(()),
        }
    }

    /// The one multiplier of an op.
    pub fn multiplier(&mut self, from: f64, to: f64) -> Result<Multiplier> {
        Ok(self.multipliers(&[(from, to)], &[1])?[0])
    }
}
